"""What a result says about a page's change since earlier runs. Pure functions."""

import zlib

import msgspec

from crawld.model.http import Response
from crawld.model.parsing import Parsed, unpack
from crawld.model.past import Known
from crawld.model.policy import Step
from crawld.model.work import Result
from crawld.runtime.regex import regex

_VALIDATOR = regex(r"[\x20-\x7e\x80-\xff]{1,1000}")


def fingerprint_of(result: Result, step: Step) -> str | None:
    """None unless the page was read."""
    if not step.was_read or not result.task.kind.has_record or not result.parsed:
        return None
    if result.parsed.fingerprint:
        return result.parsed.fingerprint
    assert isinstance(result.answer, Response)
    source = result.revalidated or result.answer
    return source.digest[-32:]


def change_since(before: str | None, fingerprint: str, result: Result) -> str | None:
    """`added`, `changed` or `unchanged`, against an earlier fingerprint. None if unsure."""
    if before and before != fingerprint and was_read_in_part(result):
        return None  # half a page must not replace a whole one
    if not before or result.run.full:
        return "added"
    is_same = before == fingerprint or _only_the_fingerprint_differs(before, result)
    return "unchanged" if is_same else "changed"


def last_reading(result: Result) -> Parsed | None:
    """What was last found in the page, by whichever rules, less its content."""
    past = result.task.past
    before = past and (past.known or past.outdated)
    return unpack(before.memo, Parsed) if before and before.memo else None


def is_only_reread(result: Result) -> bool:
    """Whether the page has been read by other rules than last time, and is itself as it was."""
    old = result.task.past and result.task.past.outdated
    response = result.answer
    if not old or old.signature == result.run.signature or not isinstance(response, Response):
        return False
    if old.digest == response.digest:
        return True
    then = last_reading(result)
    if then and then.source_hash and result.parsed:
        return then.source_hash == result.parsed.source_hash
    validators = (_validator(response, "etag"), _validator(response, "last-modified"))
    return any(validators) and validators == (old.etag, old.modified)


def may_differ_by_rules_alone(result: Result, parsed: Parsed) -> bool:
    """Whether only a reading by the job's former rules can tell if the page has been edited."""
    past = result.task.past
    if not past or not past.outdated or not result.task.former_job or result.rendering:
        return False
    if not parsed.source_hash or parsed.fingerprint == past.fingerprint:
        return False
    return not is_only_reread(msgspec.structs.replace(result, parsed=parsed))


def known_from(result: Result, step: Step) -> Known | None:
    """What spares the next run the body, or else at least its parsing."""
    response = result.answer
    parsed = result.parsed
    if not isinstance(response, Response) or not parsed:
        return None
    if step.status != 200 or was_read_in_part(result):
        return None
    if result.rendering:  # a shell that is as it was says nothing of the data behind it
        return None
    etag = _validator(response, "etag")
    modified = _validator(response, "last-modified")
    lastmod = result.task.lastmod
    known = result.revalidated
    if known:
        return msgspec.structs.replace(known, etag=etag or known.etag, lastmod=lastmod)
    before = result.remembered
    return Known(
        signature=result.run.signature,
        etag=etag,
        modified=modified,
        status=response.status,
        media_type=response.media_type,
        size=response.body.size,
        digest=response.digest,
        noindex=parsed.noindex,
        nofollow=parsed.nofollow,
        language=parsed.language,
        memo=before.memo if before else parsed.memo,
        lastmod=lastmod,
        framing=result.framing,
    )


def _only_the_fingerprint_differs(before: str, result: Result) -> bool:
    """Whether a page that was read afresh has the same body, and gives readers what they have.

    Under `content: html` or `none` the fingerprint is of the main content, which readers do not
    get. A version that finds the main content otherwise would have them sent every page again.
    """
    past = result.task.past
    if not past or not past.outdated or past.fingerprint != before:
        return False
    old = past.outdated
    parsed = result.parsed
    assert parsed and isinstance(result.answer, Response)
    if old.digest != result.answer.digest or not old.memo:
        return False
    return _has_content_of(old, parsed, result.run.job.content) and _is_described_as(old, parsed)


def _has_content_of(old: Known, parsed: Parsed, kind: str) -> bool:
    """Only a page record leaves a checksum of its content."""
    if kind == "none":
        return True
    if not old.content:
        return False
    content = parsed.content
    return old.content.length == len(content) and old.content.crc == zlib.crc32(content)


def _is_described_as(old: Known, parsed: Parsed) -> bool:
    then = unpack(old.memo, Parsed)
    then.language = old.language  # which may have come from a header
    return then.about == parsed.about and then.chunks_digest == parsed.chunks_digest


def _validator(response: Response, header: str) -> str | None:
    value = response.header(header)
    return value if value and _VALIDATOR.fullmatch(value) else None


def was_read_in_part(result: Result) -> bool:
    cut = isinstance(result.answer, Response) and result.answer.truncated
    return cut or bool(result.parsed and result.parsed.partial)
