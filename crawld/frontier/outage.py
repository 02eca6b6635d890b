"""Tells a site that is down from pages that are broken.

While a site is down it gets one probe at a time and its URLs spend no attempts, so a deploy or a
lost link costs no pages.
"""

import math
from typing import NamedTuple

from crawld.model.fetch_keys import Fetch
from crawld.model.http import Failure, Response
from crawld.model.policy import is_transient
from crawld.model.units import format_duration
from crawld.model.work import Kind, Task, Verdict

DOWN_AFTER = 5  # different URLs in a row
# A site that has not served a page in this run is not owed `max_outage`. But one that is slow to
# fail, and so is backed off from, would take minutes over each URL; it gets this long for them all.
PATIENCE_BEFORE_FIRST_PAGE = 30.0
MAX_PROBE_GAP = 30.0

_TOO_MANY_REQUESTS = 429
_REFUSALS = (_TOO_MANY_REQUESTS, 502, 503, 504)
_UNREACHABLE = ("connect", "dns")
_HANG_UPS = ("without an answer", "reset by peer")  # as by a proxy with nothing behind it
_NOT_THE_SITES_FAULT = ("address", "local", "internal")


class OutageNote(NamedTuple):
    """An outage, as people are told of it."""

    origin: str
    cause: str
    seconds_left: float

    @property
    def state(self) -> str:
        return f"down ({self.cause}); waiting up to {format_duration(self.seconds_left)} more"

    def __str__(self) -> str:
        return f"{self.origin} is {self.state}"


class Outage:
    """Whether one lane's origin is down, and since when."""

    def __init__(self) -> None:
        self.has_served = False  # the origin has served a page in this run
        self.since: float | None = None
        self.cause = ""
        self.next_probe = -math.inf
        self._failures = 0  # requests in a row, whether or not they are signs of an outage
        self._failing: set[str] = set()
        self._last = Verdict("failed")
        self._throttled = False  # the site is there, but asks us to come back later

    @property
    def failure_note(self) -> str | None:
        """For people, since a try that will be repeated is counted nowhere else."""
        if self._failures < DOWN_AFTER or self.since is not None:
            return None
        return f"the last {self._failures:,} requests failed ({self.cause})"

    def observe(self, task: Task, answer: Response | Failure, fetch: Fetch, now: float) -> bool:
        """Note an answer, and say whether the outage excuses it."""
        self._count(task, answer)
        if isinstance(answer, Response) and (answer.status not in _REFUSALS or answer.challenge):
            self.has_served |= task.kind.has_record and answer.status < 500
            self.since = None
            self._failing.clear()
            return False
        if not self._is_a_sign(task, answer):
            return False
        if isinstance(answer, Response):
            failure = Failure("protocol", f"status {answer.status}")
            slows_us_down = answer.status in (_TOO_MANY_REQUESTS, 503)
        else:
            failure = answer
            slows_us_down = answer.error == "timeout"
        self._throttled = isinstance(answer, Response) and answer.status == _TOO_MANY_REQUESTS
        self._last = Verdict("failed", failure.error, f"the site stayed down: {failure.detail}")
        if self.since is None and self._begins(task, failure, slows_us_down, fetch):
            self.since = now
        if self.since is None or now >= self.ends_at(fetch):
            return False
        gap = min(MAX_PROBE_GAP, max(0.5, (now - self.since) / 4))
        self.next_probe = min(now + gap, self.ends_at(fetch))
        return True

    def ends_at(self, fetch: Fetch) -> float:
        """When the site will have been waited for long enough."""
        patience = fetch.max_outage
        if not self.has_served and not self._throttled:
            patience = min(patience, PATIENCE_BEFORE_FIRST_PAGE)
        return math.inf if self.since is None else self.since + patience

    def excuse(self, seconds: float) -> None:
        if self.since is not None:
            self.since += seconds

    def verdict(self, fetch: Fetch, now: float) -> Verdict | None:
        """What becomes of the waiting URLs, once the site has been down for too long."""
        if now >= self.ends_at(fetch):
            return self._last
        return None

    def _count(self, task: Task, answer: Response | Failure) -> None:
        if isinstance(answer, Response) and not is_transient(answer.status):
            self._failures = 0
        elif isinstance(answer, Response) or answer.error != "address":
            self._failures += task.kind is not Kind.CHECK  # a dead link is a finding
            self.cause = answer.detail if isinstance(answer, Failure) else f"status {answer.status}"

    def _is_a_sign(self, task: Task, answer: Response | Failure) -> bool:
        if task.kind is Kind.ROBOTS and not self.has_served:
            return False
        if task.method == "HEAD" and self.since is None:  # it may be only the method that fails
            return False
        if isinstance(answer, Response):
            return True
        if self.since is None:
            has_hung_up = answer.detail.endswith(_HANG_UPS)
            return has_hung_up or answer.error in (*_UNREACHABLE, "timeout", "tls")
        return answer.error not in _NOT_THE_SITES_FAULT

    def _begins(self, task: Task, failure: Failure, slows_us_down: bool, fetch: Fetch) -> bool:
        # A URL that fails again says no more about its site than it did the first time.
        if not task.attempts and len(self._failing) < DOWN_AFTER:
            self._failing.add(task.url)
        if len(self._failing) >= DOWN_AFTER and (self.has_served or slows_us_down):
            return True
        # A refused connection is no page's fault, so it never costs a page its last attempt.
        is_last_attempt = task.attempts >= fetch.retries
        return self.has_served and failure.error in _UNREACHABLE and is_last_attempt
