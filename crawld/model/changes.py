"""What a result says about a page's change since earlier runs. Pure functions."""

import re

import msgspec

from crawld.model.http import Response
from crawld.model.past import Known
from crawld.model.policy import Step
from crawld.model.work import Result

_VALIDATOR = re.compile(r"[\x20-\x7e\x80-\xff]{1,1000}")


def fingerprint_of(result: Result, step: Step) -> str | None:
    """None unless the page was read."""
    was_read = step.succeeded and not step.error and result.task.kind.has_record
    if not was_read or not result.parsed:
        return None
    if result.parsed.fingerprint:
        return result.parsed.fingerprint
    assert isinstance(result.answer, Response)
    source = result.recalled or result.answer
    return source.digest[-32:]


def change_since(before: str | None, fingerprint: str, result: Result) -> str | None:
    """`added`, `changed` or `unchanged`, against an earlier fingerprint. None if unsure."""
    if before and before != fingerprint and _was_read_in_part(result):
        return None  # half a page must not replace a whole one
    if not before or result.run.full:
        return "added"
    return "unchanged" if before == fingerprint else "changed"


def known_from(result: Result, step: Step) -> Known | None:
    """What to keep for a conditional request, if the response allows one."""
    response = result.answer
    parsed = result.parsed
    if not isinstance(response, Response) or not parsed:
        return None
    if step.status != 200 or _was_read_in_part(result):
        return None
    etag = _validator(response, "etag")
    modified = _validator(response, "last-modified")
    known = result.recalled
    if known:
        return msgspec.structs.replace(known, etag=etag or known.etag)
    if not etag and not modified:
        return None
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
        memo=parsed.memo,
    )


def _validator(response: Response, header: str) -> str | None:
    value = response.header(header)
    return value if value and _VALIDATOR.fullmatch(value) else None


def _was_read_in_part(result: Result) -> bool:
    cut = isinstance(result.answer, Response) and result.answer.truncated
    return cut or bool(result.parsed and result.parsed.partial)
