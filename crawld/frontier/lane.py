"""A run as this node works on it, and its lanes: one for each origin on which it has work.

Only the frontier changes a lane. Everyone else reads.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

from crawld.frontier.outage import Outage, OutageNote
from crawld.frontier.refusals import refusal_of, refusal_to_wait
from crawld.frontier.rules import Rules
from crawld.model.job import Job
from crawld.model.work import PARKING, Claim, LaneRef, Run, Task, Verdict, Want

if TYPE_CHECKING:
    from crawld.frontier.host import Host


class ActiveRun:
    """A run that has rows to fetch or to expire."""

    def __init__(self, run: Run, now: float) -> None:
        self.run = run
        self.is_equipped = False  # it has its secrets, and any browser or session that it needs
        self.foreign = False  # it needs labels that this node lacks
        self.output_blocked = False  # its output cannot be written
        self.seen_at = now
        self.served = 0.0  # fetches so far, over its priority
        self.lanes: set[Lane] = set()

    @property
    def job(self) -> Job:
        return self.run.job

    @property
    def claiming(self) -> bool:
        """Whether its rows are claimed: to be fetched, or to expire."""
        if self.output_blocked:
            return False
        able = self.is_equipped and not self.foreign
        return self.run.stopping or (able and not self.run.paused)

    @property
    def is_logging_in(self) -> bool:
        is_halted = self.foreign or self.run.is_halted
        return self.job.fetch.login is not None and not self.is_equipped and not is_halted

    @property
    def fetching(self) -> bool:
        return self.claiming and not self.run.stopping


class Lane:
    """One run's work on one origin: the rows that are in hand, and what the store has besides."""

    def __init__(self, ref: LaneRef, active_run: ActiveRun, host: "Host") -> None:
        self.ref = ref
        self.active_run = active_run
        self.host = host
        self.version = ref.version
        self.in_hand: set[int] = set()  # rows that are claimed and not yet committed
        self.places: dict[int, int] = {}  # of those of them that are in the host's queue
        self.being_checked: list[ClaimedUrl] = []  # those that are with the robots checker
        self.more_at = -math.inf  # when the store will have another row due
        self.empty = False  # the store has no other row at all
        self.rules: Rules | None = None
        self.has_large_robots = False  # then `rules` has only the delay, and rows are checked apart
        self.robots_stamp: int | None = None
        self.outage = Outage()

    @property
    def run(self) -> Run:
        return self.active_run.run

    @property
    def job(self) -> Job:
        return self.active_run.job

    @property
    def waiting(self) -> int:
        """How many of its rows are in the host's queue."""
        return len(self.places)

    @property
    def is_down(self) -> bool:
        return self.outage.since is not None

    @property
    def is_open(self) -> bool:
        """Whether it may be given rows."""
        return self.active_run.claiming and self.host.leaving is None

    @property
    def needs_robots_check(self) -> bool:
        return self.has_large_robots and self.job.politeness.robots and not self.run.stopping

    @property
    def crawl_delay(self) -> float | None:
        return self.rules.delay if self.rules and self.job.politeness.robots else None

    def probing(self, now: float) -> bool:
        """The site is down, and is still being waited for."""
        if not self.is_down or self.run.stopping:
            return False
        return self.outage.verdict(self.job.fetch, now) is None

    def outage_note(self, now: float) -> OutageNote | None:
        if not self.is_down:
            return None
        left = max(0, round(self.outage.ends_at(self.job.fetch) - now))
        return OutageNote(self.ref.origin, self.outage.cause, left)

    def verdict(self, task: Task, now: float, refusal: Verdict | None = None) -> Verdict | None:
        """The task's outcome, if it is not to be requested. `refusal` is by a large robots.txt."""
        run = self.run
        job = run.job
        if task.deferred_record:
            return Verdict("fetched")
        if task.parks and not refusal_of(task, job, self.rules, refusal):
            return PARKING
        if run.stopping or task.unwanted or (run.edition and _past_limits(task, job)):
            return Verdict("expired")
        return (
            refusal_of(task, job, self.rules, refusal)
            or refusal_to_wait("Retry-After", self.host.asked_until - now, job)
            or self.outage.verdict(job.fetch, now)
        )

    def forbids_as_page(self, task: Task, refusal: Verdict | None) -> bool:
        """Of an embedded URL, which `robots_for_assets` may let be fetched all the same."""
        politeness = self.job.politeness
        if not task.embedded or not politeness.robots or politeness.robots_for_assets:
            return False
        return bool(refusal or (self.rules and self.rules.verdict(task.url)))

    def expect_rows(self) -> None:
        """The store has rows for it that are worth asking for."""
        self.more_at = -math.inf
        self.empty = False

    def begin_claim(self, limit: int, now: float) -> Want:
        """Until the answer comes the store counts as empty, so that news meanwhile is not lost."""
        self.more_at = math.inf
        self.empty = True
        return Want(
            lane=self.ref,
            run=self.run,
            token=self.host.token,
            limit=limit,
            in_hand=list(self.in_hand),
            robots_stamp=self.robots_stamp,
            probe=self.probing(now),
        )

    def end_claim(self, claim: Claim, now: float) -> None:
        self.version = max(self.version, claim.version)
        self.empty &= claim.empty
        self.outage.has_served |= claim.has_served
        self.robots_stamp = claim.robots_stamp
        if claim.more_in is not None:
            self.more_at = min(self.more_at, now + claim.more_in)
        if claim.robots_are_new:
            self.has_large_robots = claim.robots is None
        if claim.robots:
            self.rules = Rules(claim.robots)


class ClaimedUrl(NamedTuple):
    """A row that is in hand, and waits for its turn or for an answer."""

    task: Task
    lane: Lane


def _past_limits(task: Task, job: Job) -> bool:
    """Only an edit can leave an admitted URL past a limit."""
    limits = job.limits
    too_deep = limits.max_depth is not None and task.depth > limits.max_depth
    too_many = limits.max_pages is not None and task.rank > limits.max_pages
    is_part = job.assets == "site" and task.is_only_embedded
    return task.kind.has_record and not is_part and (too_deep or too_many)
