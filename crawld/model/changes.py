"""What a result says about a page's change since earlier runs. Pure functions."""

import re

import msgspec

from crawld.model.http import Response
from crawld.model.job import Job
from crawld.model.past import Known
from crawld.model.policy import Step
from crawld.model.work import Kind, Result

ALWAYS_REMOVABLE = 10  # removals that are never held back

_VALIDATOR = re.compile(r"[\x20-\x7e\x80-\xff]{1,1000}").fullmatch


def fingerprint_of(result: Result, step: Step) -> str | None:
    """None unless the page was read."""
    if not (step.succeeded and result.task.kind.has_record and result.parsed) or step.error:
        return None
    assert isinstance(result.answer, Response)
    known = result.recalled
    return result.parsed.fingerprint or (known.digest if known else result.answer.digest)[-32:]


def belongs_in_feed(result: Result) -> bool:
    parsed = result.parsed
    if not parsed or "changes" not in result.run.job.outputs:
        return False
    # A page that turns into something without text is changed, or its old text would stand.
    listed = parsed.readable or bool(result.task.past and result.task.past.fed)
    return listed and not parsed.noindex and result.task.kind is not Kind.ASSET


def change_of(result: Result, step: Step) -> str | None:
    """`added`, `changed` or `unchanged`; None if that cannot be told."""
    if not (fingerprint := fingerprint_of(result, step)):
        return None
    past = result.task.past
    before = past and (past.fed if belongs_in_feed(result) else past.fingerprint)
    if before and before != fingerprint and _in_part(result):
        return None  # half a page must not replace a whole one
    if not before or result.run.full:
        return "added"
    return "unchanged" if before == fingerprint else "changed"


def is_gone(result: Result, step: Step) -> bool:
    """Whether this is evidence that a page should leave the feed. A failure never is."""
    if step.action == "retry" or not result.task.kind.has_record or result.task.held:
        return False
    if step.succeeded:
        return bool(result.parsed and result.parsed.noindex)
    if step.outcome == "blocked":
        return step.error == "robots"
    moved = step.status in (301, 308) and step.redirect is not None and not step.error
    return moved or step.status in (404, 410)


def known_from(result: Result, step: Step) -> Known | None:
    """What to keep for a conditional request, if the response allows one."""
    response, parsed = result.answer, result.parsed
    if not (isinstance(response, Response) and parsed and step.status == 200) or _in_part(result):
        return None
    etag, modified = (
        value if value and _VALIDATOR(value) else None
        for value in (response.header("etag"), response.header("last-modified"))
    )
    if known := result.recalled:
        return msgspec.structs.replace(known, etag=etag or known.etag)
    if not (etag or modified):
        return None
    facts = (response.status, response.media_type, response.body.size, response.digest)
    said = (parsed.noindex, parsed.nofollow, parsed.language)
    return Known(result.run.signature, etag, modified, *facts, *said, parsed.memo)


def too_many(removals: int, known: int, job: Job) -> bool:
    return removals > ALWAYS_REMOVABLE and removals > known * job.changes.max_removed


def _in_part(result: Result) -> bool:
    cut = isinstance(result.answer, Response) and result.answer.truncated
    return cut or bool(result.parsed and result.parsed.partial)
