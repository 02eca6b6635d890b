"""The feeder: keeps the frontier stocked from the store, so that the dispatcher never waits on it.

It is the only greenlet that leases hosts and claims rows. A row that is not in a lane's hand when
a claim is sent has therefore been committed or put back, and may be claimed.
"""

import functools
import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from gevent.event import Event

from crawld.fetch.profile import Profile
from crawld.frontier.frontier import Frontier
from crawld.frontier.host import ActiveRun, Host, Lane
from crawld.frontier.rules import Rules
from crawld.model.errors import Invalid
from crawld.model.work import Claim, LaneRef, Run, Task, Want
from crawld.node.node import Node
from crawld.runtime.queues import Queue
from crawld.stages.dispatcher import Dispatcher
from crawld.store import claims, leases, robots, runs, sharing

SURVEY_EVERY = 1.0  # twice as often where other nodes bring work and orders too
MAKE_WAY = 2.0  # seconds for another node to take a host that was given up for it
TEND_EVERY = 0.1
CLAIM_AT_ONCE = 2000  # rows


class Feeder:
    def __init__(
        self, node: Node, frontier: Frontier, dispatcher: Dispatcher, outlets: Sequence[Queue[Any]]
    ) -> None:
        self.wake = Event()
        self._node = node
        self._frontier = frontier
        self._dispatcher = dispatcher
        self._outlets = outlets
        self._survey_at = self._tend_at = 0.0
        self._lease_wanted = False

    def survey_now(self) -> None:
        """Runs have started or changed."""
        self._survey_at = 0.0
        self.wake.set()

    def committed(self, tasks: Iterable[Task], woken: Iterable[LaneRef]) -> None:
        for task in tasks:
            self._frontier.settled(task)
        self._lease_wanted |= self._frontier.note(woken, certain=True)
        if self._frontier.hungry or self._lease_wanted:
            self.wake.set()

    def dropped(self, tasks: Iterable[Task]) -> None:
        """These results were not committed, so their rows may be pending still."""
        for task in tasks:
            self._frontier.settled(task)
            if lane := self._frontier.lanes.get(task.lane):
                self._frontier.refresh(lane)
        self.wake.set()

    def reload(self) -> None:
        """The settings have changed, and with them perhaps the bounds and the secrets."""
        for crawl in self._frontier.crawls.values():
            if not crawl.foreign:
                self._load_profile(crawl)
            self._reconsider(crawl)
        self.survey_now()

    def hold(self, run: int, held: bool) -> None:
        """Claim nothing for a run while its output cannot be written."""
        if (crawl := self._frontier.crawls.get(run)) and crawl.held != held:
            crawl.held = held
            self._reconsider(crawl)
            self.survey_now()

    def lose(self, hosts: Iterable[Host]) -> None:
        """These hosts may be another node's by now."""
        for host in list(hosts):
            self._dispatcher.detach(set(host.lanes.values()))
            self._frontier.drop_host(host)

    def run(self, beat: Callable[[], None]) -> None:
        while True:
            beat()
            self.wake.clear()
            with self._node.store_trouble("feeder"):
                self._step()
            due = self._survey_at
            if self._frontier.hosts:
                due = min(due, self._tend_at)
            self.wake.wait(max(0.001, due - time.monotonic()))

    def _step(self) -> None:
        if time.monotonic() >= self._survey_at:
            self._survey_at = time.monotonic() + SURVEY_EVERY / (1 + self._node.store.clustered)
            self._survey()
        if self._lease_wanted:
            self._lease()
        if time.monotonic() >= self._tend_at:
            self._tend()
            # A pass over many lanes takes a while, and then no single one matters much.
            self._tend_at = time.monotonic() + TEND_EVERY * (1 + len(self._frontier.lanes) / 250)
        self._claim()

    def _survey(self) -> None:
        node, crawls = self._node, self._frontier.crawls
        found = {run.id: run for run in node.store.read(runs.active, node.only)}
        for gone in crawls.keys() - found.keys():
            crawl = crawls.pop(gone)
            node.vitals.report(f"job {crawl.run.job.name}", None)
            self._dispatcher.detach(crawl.lanes)
            for lane in list(crawl.lanes):
                self._frontier.drop_lane(lane)
        for run in found.values():
            self._update(crawls.setdefault(run.id, ActiveRun(run, None, time.monotonic())), run)
        if crawls:
            lanes = node.store.read(leases.lanes_of, node.name)
            self._frontier.note(lanes)
            # Ours in the store but not here: they lapsed, or a grant's answer was lost.
            if strays := {lane.host for lane in lanes} - self._frontier.hosts.keys():
                node.store.write(leases.abandon, node.name, sorted(strays))
            if node.store.clustered:
                self._share_out(lanes)
        self._lease_wanted = bool(crawls)

    def _share_out(self, lanes: list[LaneRef]) -> None:
        """Part with hosts that this node has too many of, or that others' runs are waiting for."""
        node, frontier = self._node, self._frontier
        shares = node.store.read(sharing.shares, node.name, self._labels())
        now, period = time.monotonic(), node.settings.lease
        frontier.shed({run: share.surplus for run, share in shares.items()}, now - period / 4)
        for ref in lanes:
            crawl, host = frontier.crawls.get(ref.run), frontier.hosts.get(ref.host)
            wanted = crawl and crawl.foreign and not crawl.run.paused and not crawl.active
            if wanted and host and host.leaving is None and now - host.leased_at > period:
                frontier.part_with(host, MAKE_WAY)

    def _labels(self) -> dict[int, Sequence[str]]:
        """Of the runs that this node fetches for, and shares with whichever others can."""
        crawls = self._frontier.crawls.items() if self._node.only is None else ()
        return {run: crawl.run.job.labels for run, crawl in crawls if crawl.fetching}

    def _update(self, crawl: ActiveRun, run: Run) -> None:
        before, crawl.run = crawl.run, run
        crawl.foreign = not self._node.may_crawl(run.job)
        if crawl.request is None and not crawl.foreign:
            self._load_profile(crawl)
        if run.stopping and not before.stopping:
            self._dispatcher.detach(crawl.lanes)
        if _standing(before) != _standing(run):
            self._reconsider(crawl)

    def _reconsider(self, crawl: ActiveRun) -> None:
        for lane in crawl.lanes:
            self._frontier.unclaim(lane)
            lane.host.set_limits(self._frontier.bounds)
            self._dispatcher.schedule(lane.host)

    def _load_profile(self, crawl: ActiveRun) -> None:
        """A run whose secrets cannot be read waits for them, rather than failing its URLs."""
        problem = None
        try:
            crawl.request = Profile(crawl.run.job, self._node.settings).request
        except Invalid as error:
            crawl.request, problem = None, error
        self._node.vitals.report(f"job {crawl.run.job.name}", problem)

    def _lease(self) -> None:
        self._lease_wanted = False
        node, frontier, share = self._node, self._frontier, self._frontier.share
        quotas = {
            run: share - len(crawl.lanes)
            for run, crawl in frontier.crawls.items()
            if crawl.active and len(crawl.lanes) < share
        }
        if not quotas or not self._dispatcher.may_start(time.monotonic()):
            return
        labels = self._labels() if node.store.clustered else None
        taken = node.store.write(leases.take, node.name, node.settings.lease, quotas, labels)
        now = time.monotonic()
        for lease in taken.leases:
            frontier.add_host(lease, now)
        frontier.note(taken.lanes)
        node.metrics.leases_expired += taken.lapsed

    def _claim(self) -> None:
        frontier, now = self._frontier, time.monotonic()
        if not frontier.hungry or any(queue.full for queue in self._outlets):
            return  # some rows need no fetch, and would go straight into those queues
        limits: dict[Lane, int] = {}
        room = CLAIM_AT_ONCE
        while frontier.hungry and room > 0:
            lane = frontier.hungry.pop()
            if frontier.holds(lane) and (limit := frontier.appetite(lane, now)):
                limits[lane] = limit
                room -= limit
                for sibling in lane.host.lanes.values():
                    if sibling.ref.origin == lane.ref.origin and _may_tag_along(sibling):
                        limits.setdefault(sibling, 0)
        if frontier.hungry:
            self.wake.set()
        if not limits:
            return
        wants = [_want(lane, limit) for lane, limit in limits.items()]
        for lane in limits:
            lane.more_at, lane.empty = math.inf, True  # news that comes meanwhile undoes this
        try:
            output = self._node.settings.output_dir
            exists = functools.cache(lambda path: os.path.exists(output / path))
            claimed, jars = self._node.store.read(claims.claim, wants, exists)
        except Exception:
            for lane in limits:
                frontier.refresh(lane)
            raise
        for jar in jars:
            self._dispatcher.cookies.load(jar)
        now = time.monotonic()
        found = [pair for pair in zip(limits, claimed, strict=True) if frontier.holds(pair[0])]
        for lane, claim in found:
            self._note_claim(lane, claim, now)
        for lane, claim in found:
            self._stock(lane, claim.tasks, now)
        if bare := [lane for lane, claim in found if claim.needs_robots]:
            for lane in bare:
                frontier.refresh(lane)
            self.committed([], self._node.store.write(robots.ask, [lane.ref for lane in bare]))

    def _note_claim(self, lane: Lane, claim: Claim, now: float) -> None:
        lane.version = max(lane.version, claim.version)
        lane.empty &= claim.empty
        lane.outage.served |= claim.has_served
        lane.robots_stamp = claim.robots_stamp
        if claim.more_in is not None:
            lane.more_at = min(lane.more_at, now + claim.more_in)
        if claim.robots:
            lane.rules = Rules(claim.robots)
            lane.host.set_limits(self._frontier.bounds)

    def _stock(self, lane: Lane, tasks: list[Task], now: float) -> None:
        # The run may have paused, or the site gone down, while the store was asked.
        if (
            not lane.crawl.active
            or lane.host.leaving is not None
            or (lane.probing(now) and len(lane.in_hand) + len(tasks) > 1)
        ):
            self._frontier.refresh(lane)
            return
        self._dispatcher.offer(lane, tasks, now)
        if self._frontier.appetite(lane, now):
            self._frontier.hungry.add(lane)
            self.wake.set()

    def _tend(self) -> None:
        """Wake lanes whose time has come, and let go of lanes and hosts that are done."""
        node, frontier, now = self._node, self._frontier, time.monotonic()
        spent = []
        for lane in list(frontier.lanes.values()):
            if lane.more_at <= now and lane.crawl.active:
                if lane.waiting <= 1 or len(frontier.lanes) < 100:
                    frontier.hungry.add(lane)
            elif not lane.in_hand and not lane.crawl.active:
                frontier.drop_lane(lane)
            elif not lane.in_hand and lane.empty:
                spent.append(lane)
        if spent:
            retired = set(node.store.write(claims.retire, [lane.ref for lane in spent]))
            for lane in filter(frontier.holds, spent):
                if lane.ref.id in retired and lane.empty:
                    frontier.drop_lane(lane)
                    self._dispatcher.wake.set()
                else:
                    frontier.refresh(lane)
        self.give_back(list(frontier.spare_hosts(time.monotonic(), node.settings.lease)))

    def give_back(self, hosts: list[Host]) -> None:
        if not hosts:
            return
        node, now = self._node, time.monotonic()
        handbacks = [host.handback(now) for host in hosts]
        for host in hosts:
            self._frontier.drop_host(host)
        node.store.write(leases.give_back, node.name, handbacks)
        self._lease_wanted = True
        self.wake.set()


def _standing(run: Run) -> tuple[int, bool, bool]:
    return run.edition, run.stopping, run.paused


def _may_tag_along(lane: Lane) -> bool:
    """Whether a lane that wants nothing may still be given the URLs that a sibling claims."""
    return lane.crawl.fetching and lane.outage.since is None and lane.host.leaving is None


def _want(lane: Lane, limit: int) -> Want:
    run, token, probe = lane.crawl.run, lane.host.token, lane.probing(time.monotonic())
    return Want(lane.ref, run, token, limit, list(lane.in_hand), lane.robots_stamp, probe)
