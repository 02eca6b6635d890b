"""The page record: one line of `pages-*.jsonl`."""

import hashlib

import msgspec

from crawld.model.http import Response
from crawld.model.parsing import Parsed
from crawld.model.policy import Step
from crawld.model.units import format_time
from crawld.model.work import Outcome, Result

AFTER_CONTENT = b"}\n"  # the content is always the last field

_encode = msgspec.json.Encoder().encode


class Record(msgspec.Struct):
    job: str
    run: int
    url: str
    id: str
    outcome: Outcome
    status: int | None
    error: str | None
    fetched_at: str | None
    depth: int
    referrer: str | None
    redirect: str | None
    content_type: str | None
    size: int | None
    digest: str | None
    truncated: bool
    change: str | None
    title: str | None
    description: str | None
    language: str | None
    canonical: str | None
    noindex: bool
    fields: dict[str, str | None]


def url_id(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()


def record_line(result: Result, step: Step, now: float, change: str | None = None) -> bytes:
    """`now` dates a failure, which has no response to take the time from."""
    task, job = result.task, result.run.job
    response = result.answer if isinstance(result.answer, Response) else None
    parsed = result.parsed or Parsed()
    tried_at = response.fetched_at if response else now if step.outcome == "failed" else None
    facts: tuple[str | None, int | None, str | None] = (None, None, None)
    if known := result.recalled:
        facts = (known.media_type, known.size, known.digest)
    elif response:
        facts = (response.media_type, response.body.size, response.digest)
    record = Record(
        job=job.name,
        run=result.run.number,
        url=task.url,
        id=url_id(task.url),
        outcome=step.outcome,
        status=step.status,
        error=step.error,
        fetched_at=None if tried_at is None else format_time(tried_at),
        depth=task.depth,
        referrer=task.referrer,
        redirect=step.redirect,
        content_type=facts[0],
        size=facts[1],
        digest=facts[2],
        truncated=bool(response and response.truncated) or parsed.partial,
        change=change,
        title=parsed.title,
        description=parsed.description,
        language=parsed.language,
        canonical=parsed.canonical,
        noindex=parsed.noindex,
        fields=parsed.fields,
    )
    return _with_content(_encode(record), job.content, parsed)


def change_line(result: Result, change: str) -> bytes:
    """A line of `changes.jsonl` for a page that was added or changed."""
    url, parsed = result.task.url, result.parsed
    assert parsed
    line = {"change": change, "url": url, "id": url_id(url)} | {
        name: getattr(parsed, name)
        for name in ("title", "description", "language", "canonical", "fields")
    }
    return _with_content(_encode(line), result.run.job.content, parsed)


def removal_line(url: str) -> bytes:
    return _encode({"change": "removed", "url": url, "id": url_id(url)}) + b"\n"


def _with_content(line: bytes, name: str, parsed: Parsed) -> bytes:
    if name == "none":
        return line + b"\n"
    return b'%b,"%b":%b%b' % (line[:-1], name.encode(), parsed.content, AFTER_CONTENT)
