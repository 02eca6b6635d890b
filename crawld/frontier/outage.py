"""Tells a site that is down from pages that are broken.

While a site is down it gets one probe at a time and its URLs spend no attempts, so a deploy or a
lost link costs no pages.
"""

import math

from crawld.model.http import Failure, Response
from crawld.model.job import Fetch
from crawld.model.work import Kind, Task, Verdict

DOWN_AFTER = 5  # different URLs in a row
# A site that has not served a page in this run is not owed `max_outage`. But one that is slow to
# fail, and so is backed off from, would take minutes over each URL; it gets this long for them all.
STRANGERS_PATIENCE = 30.0
MAX_PROBE_GAP = 30.0


class Outage:
    __slots__ = ("_failing", "_last", "cause", "next_probe", "served", "since")

    def __init__(self) -> None:
        self.served = False  # the origin has served a page in this run
        self.since: float | None = None
        self.cause = ""
        self.next_probe = -math.inf
        self._failing: set[str] = set()
        self._last = Verdict("failed")

    def observe(self, task: Task, answer: Response | Failure, fetch: Fetch, now: float) -> bool:
        """Note an answer, and say whether the outage excuses it."""
        if isinstance(answer, Response):
            if answer.status not in (502, 503, 504):
                self.served |= task.kind.has_record and answer.status < 500
                self.since = None
                self._failing.clear()
                return False
            error, detail, slow = "protocol", f"status {answer.status}", answer.status == 503
        elif answer.error in ("connect", "dns", "timeout") or self.since is not None:
            error, detail, slow = answer.error, answer.detail, answer.error == "timeout"
        else:
            return False
        if error in ("address", "local", "internal") or (
            task.kind is Kind.ROBOTS and not self.served
        ):
            return False
        self.cause = detail
        self._last = Verdict("failed", error, f"the site stayed down: {detail}")
        if self.since is None:
            # A URL that fails again says no more about its site than it did the first time.
            if not task.attempts and len(self._failing) < DOWN_AFTER:
                self._failing.add(task.url)
            needed = DOWN_AFTER if self.served or slow else math.inf
            # A refused connection is no page's fault, so it never costs a page its last attempt.
            unreachable = self.served and error in ("connect", "dns")
            if len(self._failing) >= needed or (unreachable and task.attempts >= fetch.retries):
                self.since = now
        if self.since is None or now >= self.ends_at(fetch):
            return False
        gap = min(MAX_PROBE_GAP, max(0.5, (now - self.since) / 4))
        self.next_probe = min(now + gap, self.ends_at(fetch))
        return True

    def ends_at(self, fetch: Fetch) -> float:
        """When the site will have been waited for long enough."""
        patience = fetch.max_outage if self.served else min(fetch.max_outage, STRANGERS_PATIENCE)
        return math.inf if self.since is None else self.since + patience

    def verdict(self, fetch: Fetch, now: float) -> Verdict | None:
        """What becomes of the waiting URLs, once the site has been down for too long."""
        if now >= self.ends_at(fetch):
            return self._last
        return None
