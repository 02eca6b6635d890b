"""The page record: one line of `pages-*.jsonl`."""

import hashlib

import msgspec

from crawld.model.http import Response
from crawld.model.parsing import Parsed
from crawld.model.policy import Step
from crawld.model.units import format_time
from crawld.model.work import Outcome, Result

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


def record_line(result: Result, step: Step, now: float) -> bytes:
    """`now` dates a failure, which has no response to take the time from."""
    task, job = result.task, result.run.job
    response = result.answer if isinstance(result.answer, Response) else None
    parsed = result.parsed or Parsed()
    tried_at = response.fetched_at if response else now if step.outcome == "failed" else None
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
        content_type=response.media_type if response else None,
        size=response.body.size if response else None,
        digest=response.digest if response else None,
        truncated=bool(response and response.truncated) or parsed.partial,
        change=None,
        title=parsed.title,
        description=parsed.description,
        language=parsed.language,
        canonical=parsed.canonical,
        noindex=parsed.noindex,
        fields={},
    )
    if job.content == "none":
        return _encode(record) + b"\n"
    return b'%b,"%b":%b}\n' % (_encode(record)[:-1], job.content.encode(), parsed.content)
