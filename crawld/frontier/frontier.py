"""The part of the frontier that is in memory: leased hosts, and a few seconds' work for each.

Claims are not written down, so forgetting a claimed row loses nothing: the store offers it again.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from crawld.frontier.host import ActiveRun, Host, Lane, Waiter
from crawld.frontier.ready import Ready
from crawld.model.settings import PolitenessSettings
from crawld.model.work import LaneRef, Lease, Task

MAX_LANES = 2000  # shared between runs; beyond it, hosts take turns
MAX_WAITING = 16_000
LOOKAHEAD = 1.0  # seconds of work to keep in hand for a lane
MIN_DEPTH, MAX_DEPTH = 4, 256
WORTH_KEEPING = 10.0  # a host with nothing to do for longer is given back


class Frontier:
    def __init__(self, bounds: PolitenessSettings) -> None:
        self.bounds = bounds
        self.crawls: dict[int, ActiveRun] = {}
        self.hosts: dict[str, Host] = {}
        self.lanes: dict[int, Lane] = {}
        self.ready = Ready()
        self.hungry: set[Lane] = set()  # lanes that may want a claim

    @property
    def share(self) -> int:
        """How many lanes each run may have in memory."""
        return max(20, MAX_LANES // max(1, sum(crawl.active for crawl in self.crawls.values())))

    def add_host(self, lease: Lease, now: float) -> None:
        self.hosts[lease.host] = Host(lease, now)

    def drop_host(self, host: Host) -> None:
        for lane in list(host.lanes.values()):
            self.drop_lane(lane)
        del self.hosts[host.name]

    def note(self, refs: Iterable[LaneRef], certain: bool = False) -> bool:
        """Take in lanes that have work. Says whether some are on hosts that are not leased.

        `certain` is for our own commits: a claim may have seen their versions while it still
        had to pass over their rows.
        """
        strangers = False
        for ref in refs:
            if lane := self.lanes.get(ref.id):
                if certain or ref.version > lane.version:
                    lane.version = max(lane.version, ref.version)
                    self.refresh(lane)
            elif (crawl := self.crawls.get(ref.run)) and not crawl.active:
                continue
            elif crawl and (host := self.hosts.get(ref.host)):
                lane = self.lanes[ref.id] = host.lanes[ref.id] = Lane(ref, crawl, host)
                crawl.lanes.add(lane)
                host.set_limits(self.bounds)
                self.hungry.add(lane)
            else:
                strangers = True
        return strangers

    def refresh(self, lane: Lane, at: float = -math.inf) -> None:
        """The store has rows for the lane that are worth asking for at `at`."""
        lane.more_at, lane.empty = min(at, lane.more_at), False
        self.hungry.add(lane)

    def drop_lane(self, lane: Lane) -> None:
        self.unclaim(lane)
        del self.lanes[lane.ref.id], lane.host.lanes[lane.ref.id]
        lane.crawl.lanes.discard(lane)
        self.hungry.discard(lane)
        lane.host.set_limits(self.bounds)
        self.ready.schedule(lane.host)

    def unclaim(self, lane: Lane) -> None:
        """Forget the lane's waiting rows, so that they are claimed and judged afresh."""
        queue = lane.host.waiting
        for ticket in [t for t, waiter in queue if waiter.lane is lane] if lane.waiting else ():
            lane.in_hand.discard(queue.remove(ticket).task.id)
        lane.waiting = 0
        self.refresh(lane)

    def put_back(self, waiter: Waiter, until: float = -math.inf) -> None:
        waiter.lane.in_hand.discard(waiter.task.id)
        if self.holds(waiter.lane):
            self.refresh(waiter.lane, until)

    def settled(self, task: Task) -> None:
        if (lane := self.lanes.get(task.lane)) and lane.host.token == task.token:
            lane.in_hand.discard(task.id)
            if lane.outage.since is not None:
                self.hungry.add(lane)

    def lanes_of(self, job: str) -> list[Lane]:
        crawls = (crawl for crawl in self.crawls.values() if crawl.run.job.name == job)
        return [lane for crawl in crawls for lane in crawl.lanes]

    def part_with(self, host: Host, shun: float = 0.0) -> None:
        """Start nothing more on the host, so that it can be given back once all is committed."""
        host.leaving = shun
        for lane in host.lanes.values():
            self.unclaim(lane)

    def shed(self, surpluses: Mapping[int, int], held_since: float) -> None:
        """Part with so many hosts of each run, counting those that are on their way already."""
        leaving = sum(host.leaving is not None for host in self.hosts.values())
        for run, surplus in surpluses.items():
            for lane in list(self.crawls[run].lanes):
                host = lane.host
                if leaving < surplus and host.leaving is None and host.leased_at < held_since:
                    self.part_with(host)
                    leaving += 1

    def holds(self, lane: Lane) -> bool:
        return self.lanes.get(lane.ref.id) is lane

    def appetite(self, lane: Lane, now: float) -> int:
        """How many rows to claim for the lane now."""
        if lane.more_at > now or not lane.crawl.active or lane.host.leaving is not None:
            return 0
        if lane.probing(now):
            return int(not lane.in_hand and now >= lane.outage.next_probe)
        if lane.crawl.run.stopping or lane.outage.since is not None:
            return MAX_DEPTH  # none of them will be fetched
        depth = self._depth(lane)
        return depth - lane.waiting if lane.waiting <= depth // 2 else 0

    def spare_hosts(self, now: float, tenure: float) -> Iterator[Host]:
        """Hosts to give back: those with nothing to do soon, and those whose turn is over."""
        share = self.share
        crowded = {crawl for crawl in self.crawls.values() if len(crawl.lanes) >= share}
        for host in self.hosts.values():
            lanes = host.lanes.values()
            if host.leaving is None and crowded and _turn_is_over(host, crowded, now, tenure):
                self.part_with(host)
            quiet = not host.gate.busy and not any(lane.in_hand for lane in lanes)
            if quiet and (host.leaving is not None or not lanes):
                yield host

    def census(self, now: float) -> Counter[str]:
        return Counter(host.state(now) for host in self.hosts.values())

    def _depth(self, lane: Lane) -> int:
        host, gate = lane.host, lane.host.gate
        each = max(gate.spacing, (host.pace + gate.spacing) / gate.size, 0.001)
        most = min(MAX_DEPTH, MAX_WAITING // len(self.lanes))
        depth: float = max(MIN_DEPTH, min(most, max(LOOKAHEAD / each, 2 * gate.size)))
        if len(host.lanes) > 1:
            # The host's queue is first come, first served, so places in it are shares of the host.
            priorities = [other.crawl.run.job.priority for other in host.lanes.values()]
            unit = max(depth / max(priorities), MIN_DEPTH / min(priorities))
            depth = min(MAX_DEPTH, unit * lane.crawl.run.job.priority)
        return round(depth)


def _turn_is_over(host: Host, crowded: set[ActiveRun], now: float, tenure: float) -> bool:
    lanes = host.lanes.values()
    if not any(lane.crawl in crowded for lane in lanes):
        return False
    if any(lane.outage.since is not None for lane in lanes):
        return False  # only this node knows how long it has been down
    if now - host.leased_at > tenure and host.gate.last_end > host.leased_at:
        return True
    if host.gate.busy or any(len(lane.in_hand) > lane.waiting for lane in lanes):
        return False
    work_at = min(now if lane.waiting else lane.more_at for lane in lanes)
    return max(work_at, host.gate.ready_at()) - now > WORTH_KEEPING
