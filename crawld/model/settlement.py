"""A result with all that has been decided about it, on its way into the files and the store."""

import msgspec

from crawld.model import changes, policy
from crawld.model.http import Failure, Response
from crawld.model.parsing import PageItems, PageWarning, has_value
from crawld.model.past import Capture, Known, Span
from crawld.model.policy import Step
from crawld.model.record import record_line, warning_of
from crawld.model.shown_urls import shown_url
from crawld.model.status import Failed
from crawld.model.units import printable
from crawld.model.work import Kind, Result, Task


class Settlement(msgspec.Struct):
    """The committer makes one for each result. Outputs read it, and fill in its last fields."""

    result: Result
    step: Step
    at: float = 0.0  # dates a failure, which has no response to take the time from
    deferred_record: bytes | None = None  # a redirect's, which must wait for its chain to end
    fingerprint: str | None = None  # None unless the page was read
    change: str | None = None  # None where that cannot be told
    is_useless: bool = False  # nothing vouches for it, and it says nothing new
    counted: bool = True  # its change counts in the manifest
    content: Span | None = None  # where an output has put the page's content
    chunks: Span | None = None  # and its chunks
    capture: Capture | None = None  # and where one has put its response

    @property
    def task(self) -> Task:
        return self.result.task

    @property
    def items(self) -> dict[str, PageItems]:
        """Those that count: of a page that is done, and was read."""
        parsed = self.result.parsed
        is_page = self.task.kind in (Kind.SEED, Kind.PAGE) and self.step.action == "done"
        was_read = self.step.was_read and parsed and parsed.warning != "not_found"
        return parsed.items if parsed and parsed.items and is_page and was_read else {}

    @property
    def was_requested(self) -> bool:
        """As opposed to refused, given up with its site, or taken on a sitemap's word."""
        answer = self.result.answer
        if isinstance(answer, Response):
            return answer.asked
        has_failed = isinstance(answer, Failure) and self.step.outcome == "failed"
        return has_failed or self.task.deferred_record is not None

    @property
    def matches(self) -> dict[str, bool]:
        """Whether each field has a value, if the page was read."""
        parsed = self.result.parsed
        fields = parsed.fields if parsed and self.step.was_read else {}
        return {name: has_value(value) for name, value in fields.items()}

    @property
    def warning(self) -> PageWarning | None:
        return warning_of(self.result, self.step)

    @property
    def failure(self) -> Failed | None:
        """Of a row that is done, and gave no page through the site's fault or crawld's."""
        step = self.step
        has_error = step.error is not None and step.outcome != "blocked"
        if not has_error and (step.status or 0) < 400:
            return None
        error = step.error or f"status {step.status}"
        job = self.result.run.job.name
        detail = "" if error in ("parse", "plugin") else step.detail  # they may quote the body
        return Failed(self.at, job, shown_url(self.task.url), error, printable(detail or "")[:300])

    def known(self) -> Known | None:
        """What the next run needs in order to ask whether the page has changed."""
        known = changes.known_from(self.result, self.step)
        compares_bodies = self.result.run.job.warc.revisits == "digest"
        if known is None:
            return Known.only(self.capture) if self.capture and compares_bodies else None
        capture = self.capture if compares_bodies or known.allows_asking else None
        return msgspec.structs.replace(
            known, content=self.content, chunks=self.chunks, capture=capture
        )


def settlement_of(result: Result, now: float) -> Settlement:
    step = policy.next_step(result)
    settlement = Settlement(result, step, now)
    if result.task.kind.has_record and step.action == "follow":
        settlement.deferred_record = record_line(result, step, now)
    settlement.fingerprint = changes.fingerprint_of(result, step)
    if settlement.fingerprint:
        past = result.task.past
        before = past.fingerprint if past else None
        settlement.change = changes.change_since(before, settlement.fingerprint, result)
    return settlement
