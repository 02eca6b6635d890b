"""A leased host. Politeness is kept here, across all the runs that have work on it."""

import math

from crawld.frontier.gate import Gate, Permit
from crawld.frontier.lane import Lane, Waiter
from crawld.model import policy
from crawld.model.http import Failure, Request, Response
from crawld.model.settings import PolitenessSettings
from crawld.model.work import Handback, Lease
from crawld.runtime.keyed_queue import KeyedQueue

_YEAR = 365 * 86400.0


class Host:
    """Its queue has the rows of all its lanes in order of arrival, grouped by their requests."""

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
    def has_several_runs(self) -> bool:
        return len(self.lanes) > 1 and len({lane.ref.run for lane in self.lanes.values()}) > 1

    @property
    def is_quiet(self) -> bool:
        """No request to it is under way, and none of its rows is in hand."""
        return not self.gate.busy and not any(lane.in_hand for lane in self.lanes.values())

    def state(self, now: float) -> str:
        if any(lane.is_down for lane in self.lanes.values()):
            return "down"
        if self.gate.busy:
            return "fetching"
        if self.gate.backoff or self.gate.not_before > now:
            return "backoff"
        if not self.waiting:
            return "idle"
        return "ready" if self.gate.ready_at() <= now else "waiting"

    def set_limits(self, settings: PolitenessSettings) -> None:
        """The strictest job with work here sets the pace for all."""
        fetching = [lane for lane in self.lanes.values() if lane.active_run.fetching]
        if not fetching:
            return
        size = settings.max_per_host
        delay = settings.min_delay
        for lane in fetching:
            politeness = lane.job.politeness
            size = min(size, politeness.per_host)
            delay = max(delay, politeness.delay)
            if lane.crawl_delay and not policy.too_long(lane.crawl_delay, lane.job):
                size = 1
                delay = max(delay, lane.crawl_delay)
        self.gate.resize(size)
        self.gate.delay = delay

    def learn(self, permit: Permit, answer: Response | Failure, now: float) -> float:
        """Slow down or speed up after an answer. Returns the wait that the host asked for."""
        took = now - permit.started_at
        self.pace += (took - self.pace) / 4
        if isinstance(answer, Failure):
            if answer.error == "timeout":
                self.gate.slow_down(permit, now, 0.0)
            return 0.0
        if not policy.is_transient(answer.status):
            self.gate.speed_up()
            return 0.0
        waits = [policy.host_wait(answer, lane.job) for lane in self.lanes.values()]
        wait = max(waits, default=0.0)
        if wait:
            self.asked_until = max(self.asked_until, now + wait)
        if wait or answer.status in (429, 503):
            self.gate.slow_down(permit, now, wait)
        return wait

    def handback(self, now: float) -> Handback:
        gate = self.gate
        shunned_until = now + (self.leaving or 0)
        ready_at = max(gate.not_before, gate.last_end + gate.spacing, shunned_until)
        lanes = [
            (lane.ref.id, lane.version, _return_at(lane, ready_at, now) - now)
            for lane in self.lanes.values()
            if lane.active_run.fetching
        ]
        idle_for = min(now - gate.last_end, _YEAR)
        return Handback(self.name, self.token, idle_for, max(0.0, self.asked_until - now), lanes)


def _return_at(lane: Lane, ready_at: float, now: float) -> float:
    if lane.waiting:
        return ready_at
    if lane.more_at == math.inf:
        return max(ready_at, now + 1)
    return max(ready_at, lane.more_at)
