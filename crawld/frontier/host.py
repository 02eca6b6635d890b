"""A leased host, and its lanes: one for each run and origin with work on it."""

import math
from collections.abc import Callable
from typing import NamedTuple

from crawld.frontier.gate import Gate
from crawld.frontier.outage import Outage
from crawld.frontier.rules import Rules
from crawld.model.http import Request
from crawld.model.policy import too_long
from crawld.model.settings import PolitenessSettings
from crawld.model.units import format_duration
from crawld.model.work import Handback, Kind, LaneRef, Lease, Run, Task, Verdict
from crawld.runtime.keyed_queue import KeyedQueue

GIVE_UP_AFTER = 7  # crashes of the process with one URL under way


class ActiveRun:
    """A run, as this node works on it."""

    __slots__ = ("foreign", "held", "lanes", "request", "run", "seen_at", "served")

    def __init__(self, run: Run, request: Callable[[Task], Request] | None, now: float) -> None:
        self.run = run
        self.request = request  # None while the run's secrets cannot be read
        self.foreign = False  # it needs labels that this node lacks
        self.held = False  # its output cannot be written
        self.seen_at = now
        self.served = 0.0  # fetches so far, over its priority
        self.lanes: set[Lane] = set()

    @property
    def fetching(self) -> bool:
        return self.active and not self.run.stopping

    @property
    def active(self) -> bool:
        """Whether its rows are claimed: to be fetched, or to expire."""
        able = self.request is not None and not self.foreign
        willing = self.run.stopping or (able and not self.run.paused)
        return willing and not self.held


class Lane:
    __slots__ = (
        "crawl",
        "empty",
        "host",
        "in_hand",
        "more_at",
        "outage",
        "ref",
        "robots_stamp",
        "rules",
        "version",
        "waiting",
    )

    def __init__(self, ref: LaneRef, crawl: ActiveRun, host: "Host") -> None:
        self.ref = ref
        self.crawl = crawl
        self.host = host
        self.version = ref.version
        self.in_hand: set[int] = set()  # rows that are claimed and not yet committed
        self.waiting = 0  # how many of those are in the host's queue
        self.more_at = -math.inf  # when the store will have another row due
        self.empty = False  # the store has no other row at all
        self.rules: Rules | None = None
        self.robots_stamp: int | None = None
        self.outage = Outage()

    @property
    def crawl_delay(self) -> float | None:
        obeys = self.rules and self.crawl.run.job.politeness.robots
        return self.rules.delay if self.rules and obeys else None

    def probing(self, now: float) -> bool:
        """The site is down, and is still being waited for."""
        if self.outage.since is None or self.crawl.run.stopping:
            return False
        return self.outage.verdict(self.crawl.run.job.fetch, now) is None

    def outage_note(self, now: float) -> str | None:
        if self.outage.since is None:
            return None
        left = max(0, round(self.outage.ends_at(self.crawl.run.job.fetch) - now))
        wait = f"waiting up to {format_duration(left)} more"
        return f"{self.ref.origin} is down ({self.outage.cause}); {wait}"

    def verdict(self, task: Task, now: float) -> Verdict | None:
        """The task's outcome, if it is not to be requested."""
        run = self.crawl.run
        job = run.job
        if task.deferred_record:
            return Verdict("fetched")
        if run.stopping or task.unwanted or (run.edition and _past_limits(task, run)):
            return Verdict("expired")
        if task.crashes >= GIVE_UP_AFTER:
            return Verdict("failed", "internal", f"crawld died {task.crashes} times while on it")
        if self.rules and job.politeness.robots and task.kind is not Kind.ROBOTS:
            if verdict := self.rules.verdict(task.url):
                return verdict
            if too_long(self.rules.delay or 0.0, job):
                return _blocked("Crawl-delay", self.rules.delay or 0.0)
        if too_long(wait := self.host.asked_until - now, job):
            return _blocked("Retry-After", wait)
        return self.outage.verdict(job.fetch, now)


class Waiter(NamedTuple):
    task: Task
    lane: Lane


class Host:
    __slots__ = (
        "asked_until",
        "due_at",
        "gate",
        "lanes",
        "leased_at",
        "leaving",
        "name",
        "pace",
        "token",
        "waiting",
    )

    def __init__(self, lease: Lease, now: float) -> None:
        self.name = lease.host
        self.token = lease.token
        self.leased_at = now
        self.leaving: float | None = None  # it is being handed back, and then shunned so long
        self.gate = Gate(now - lease.idle_for, now + lease.wait)
        self.asked_until = now + lease.wait  # by Retry-After, as opposed to our own back-off
        self.lanes: dict[int, Lane] = {}
        self.waiting: KeyedQueue[Request, Waiter] = KeyedQueue()
        self.pace = 0.05  # seconds that a fetch takes, smoothed
        self.due_at: float | None = None  # its place among the ready hosts, if it has one

    @property
    def shared(self) -> bool:
        return len(self.lanes) > 1 and len({lane.ref.run for lane in self.lanes.values()}) > 1

    def state(self, now: float) -> str:
        if any(lane.outage.since is not None for lane in self.lanes.values()):
            return "down"
        if self.gate.busy:
            return "fetching"
        if self.gate.backoff or self.gate.not_before > now:
            return "backoff"
        if not self.waiting:
            return "idle"
        return "ready" if self.gate.ready_at() <= now else "waiting"

    def set_limits(self, bounds: PolitenessSettings) -> None:
        """The strictest job with work here sets the pace for all."""
        sizes, delays = [bounds.max_per_host], [bounds.min_delay]
        for lane in self.lanes.values():
            if lane.crawl.fetching:
                job = lane.crawl.run.job
                sizes.append(job.politeness.per_host)
                delays.append(job.politeness.delay)
                if lane.crawl_delay and not too_long(lane.crawl_delay, job):
                    sizes.append(1)
                    delays.append(lane.crawl_delay)
        if len(sizes) > 1:
            self.gate.size, self.gate.delay = min(sizes), max(delays)

    def handback(self, now: float) -> Handback:
        ready_at = max(
            self.gate.not_before, self.gate.last_end + self.gate.spacing, now + (self.leaving or 0)
        )
        lanes = [
            (lane.ref.id, lane.version, _return_at(lane, ready_at, now) - now)
            for lane in self.lanes.values()
            if lane.crawl.fetching
        ]
        idle_for = min(now - self.gate.last_end, 365 * 86400.0)
        return Handback(self.name, self.token, idle_for, max(0.0, self.asked_until - now), lanes)


def _return_at(lane: Lane, ready_at: float, now: float) -> float:
    if lane.waiting or lane.more_at == math.inf:
        return ready_at if lane.waiting else max(ready_at, now + 1)
    return max(ready_at, lane.more_at)


def _past_limits(task: Task, run: Run) -> bool:
    """Only an edit can leave an admitted URL past a limit."""
    limits = run.job.limits
    return task.kind.has_record and (
        (limits.max_depth is not None and task.depth > limits.max_depth)
        or (limits.max_pages is not None and task.rank > limits.max_pages)
    )


def _blocked(cause: str, wait: float) -> Verdict:
    return Verdict("blocked", "delay", f"{cause} asks for {format_duration(wait)}, over max_wait")
