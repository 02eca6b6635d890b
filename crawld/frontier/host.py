"""A host. Politeness is kept here, across all the runs that have work on it.

It is leased if it has rows. One that has only subrequests is visited, without a lease.
"""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from crawld.frontier.lane import ClaimedUrl, Lane
from crawld.frontier.throttle import HostThrottle, Permit
from crawld.model import policy
from crawld.model.http import Failure, Request, Response
from crawld.model.job import Job
from crawld.model.settings import PolitenessSettings
from crawld.model.work import Handback, Lease, Subrequest
from crawld.runtime.keyed_queue import KeyedQueue

# How far a host that challenges is slowed down: to so many times its delay, or so many seconds.
# Patience opens no wall, so a full back-off would only keep a run of many known pages for days.
CHALLENGED_FACTOR = 4
CHALLENGED_GAP = 1.0
OWN_AT_ONCE = 8  # requests to a server of crawld's own

_YEAR = 365 * 86400.0


class _Terms(NamedTuple):
    """What one lane, or one subrequest, asks of its host."""

    per_host: int
    delay: float
    priority: float


class Host:
    """Its queue has the rows of all its lanes in order of arrival, grouped by their requests."""

    def __init__(self, lease: Lease, now: float) -> None:
        self.name = lease.host
        self.token = lease.token
        self.leased_at = now
        self.leaving: float | None = None  # it is being handed back, and then shunned so long
        self.throttle = HostThrottle(now - lease.idle_for, now + lease.wait)
        self.asked_until = now + lease.wait  # by Retry-After, as opposed to our own back-off
        self.lanes: dict[int, Lane] = {}
        self.waiting: KeyedQueue[Request, ClaimedUrl] = KeyedQueue()
        self.rows_go_next = False  # the last request was for a page on demand
        self.pace = 0.05  # seconds that a fetch takes, smoothed
        self.priorities = (1.0, 1.0)  # the lowest and the highest of the runs that fetch here
        self._terms: dict[int, _Terms] = {}  # of each lane that fetches
        self._lanes_by_terms: Counter[_Terms] = Counter()
        self._lanes_by_run: Counter[int] = Counter()

    @property
    def has_several_runs(self) -> bool:
        return len(self._lanes_by_run) > 1

    @property
    def is_quiet(self) -> bool:
        """No request to it is under way, and none of its rows is in hand."""
        return not self.throttle.busy and not any(lane.in_hand for lane in self.lanes.values())

    @property
    def is_in_use(self) -> bool:
        """A lane fetches from it, or a subrequest waits for it."""
        return bool(self._lanes_by_terms)

    def take_lease(self, lease: Lease, now: float) -> None:
        """It was only visited until now. Its throttle stays, and hears of other nodes' requests."""
        self.token = lease.token
        self.leased_at = now
        self.leaving = None
        self.catch_up(lease, now)

    def catch_up(self, lease: Lease, now: float) -> None:
        """With the last request and the wait that the store knows of."""
        self.asked_until = max(self.asked_until, now + lease.wait)
        self.throttle.hear_of(now - lease.idle_for, now + lease.wait)

    def add_subrequest(self, subrequest: Subrequest, settings: PolitenessSettings) -> None:
        self._lanes_by_terms[_terms_of(subrequest.run.job, subrequest.crawl_delay)] += 1
        self._set_limits(settings)

    def remove_subrequest(self, subrequest: Subrequest, settings: PolitenessSettings) -> None:
        _count_one_less(self._lanes_by_terms, _terms_of(subrequest.run.job, subrequest.crawl_delay))
        self._set_limits(settings)

    def add_lane(self, lane: Lane, settings: PolitenessSettings) -> None:
        self.lanes[lane.ref.id] = lane
        self._lanes_by_run[lane.ref.run] += 1
        self.reconsider(lane, settings)

    def remove_lane(self, lane: Lane, settings: PolitenessSettings) -> None:
        del self.lanes[lane.ref.id]
        _count_one_less(self._lanes_by_run, lane.ref.run)
        self._forget_terms(lane)
        self._set_limits(settings)

    def reconsider(self, lane: Lane, settings: PolitenessSettings) -> None:
        """The lane's job, its robots.txt or the settings have changed."""
        self._forget_terms(lane)
        if lane.active_run.fetching:
            terms = _terms_of(lane.job, lane.crawl_delay)
            self._terms[lane.ref.id] = terms
            self._lanes_by_terms[terms] += 1
        self._set_limits(settings)

    def learn(
        self, permit: Permit, answer: Response | Failure, now: float, guests: Iterable[Job] = ()
    ) -> float:
        """Slow down or speed up after an answer. Returns the wait that the host asked for.

        `guests` are the jobs whose subrequests asked.
        """
        took = now - permit.started_at
        self.pace += (took - self.pace) / 4
        if isinstance(answer, Failure):
            if answer.error == "timeout":
                self.throttle.slow_down(permit, now, 0.0)
            return 0.0
        if not policy.is_transient(answer.status) and not answer.challenge:
            self.throttle.speed_up()
            return 0.0
        wait = 0.0
        if "retry-after" in answer.headers:
            jobs = [*guests, *(lane.job for lane in self.lanes.values())]
            wait = max((policy.host_wait(answer, job) for job in jobs), default=0.0)
        if wait:
            self.asked_until = max(self.asked_until, now + wait)
        if answer.challenge:
            most = max(CHALLENGED_GAP, CHALLENGED_FACTOR * self.throttle.delay)
            self.throttle.slow_down(permit, now, wait, most)
        elif wait or answer.status in (429, 503):
            self.throttle.slow_down(permit, now, wait)
        return wait

    def handback(self, now: float) -> Handback:
        throttle = self.throttle
        shunned_until = now + (self.leaving or 0)
        ready_at = max(throttle.not_before, throttle.last_end + throttle.spacing, shunned_until)
        lanes = [
            (lane.ref.id, lane.version, _return_at(lane, ready_at, now) - now)
            for lane in self.lanes.values()
            if lane.active_run.fetching
        ]
        idle_for = min(now - throttle.last_end, _YEAR)
        return Handback(self.name, self.token, idle_for, max(0.0, self.asked_until - now), lanes)

    def _forget_terms(self, lane: Lane) -> None:
        if lane.ref.id in self._terms:
            _count_one_less(self._lanes_by_terms, self._terms.pop(lane.ref.id))

    def _set_limits(self, settings: PolitenessSettings) -> None:
        """The strictest job with work here sets the pace for all."""
        if not self._lanes_by_terms:
            return
        sizes, delays, priorities = zip(*self._lanes_by_terms, strict=True)
        is_own = self.name in settings.own_hosts
        self.throttle.resize(OWN_AT_ONCE if is_own else min(settings.max_per_host, *sizes))
        self.throttle.delay = 0.0 if is_own else max(settings.min_delay, *delays)
        self.priorities = (min(priorities), max(priorities))


def _terms_of(job: Job, crawl_delay: float | None) -> _Terms:
    delay = job.politeness.delay
    if crawl_delay and not policy.too_long(crawl_delay, job):
        return _Terms(1, max(delay, crawl_delay), job.priority)
    return _Terms(job.politeness.per_host, delay, job.priority)


def _count_one_less(counts: Counter[Any], key: object) -> None:
    counts[key] -= 1
    if not counts[key]:
        del counts[key]


def _return_at(lane: Lane, ready_at: float, now: float) -> float:
    if lane.waiting:
        return ready_at
    if lane.more_at == math.inf:
        return max(ready_at, now + 1)
    return max(ready_at, lane.more_at)
