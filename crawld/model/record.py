"""The page record. `preview` shows it, and a redirect's is stored until its chain has ended."""

import hashlib

import msgspec

from crawld.model.http import Response
from crawld.model.job import Job
from crawld.model.parsing import PageWarning, Parsed
from crawld.model.policy import Step
from crawld.model.units import format_time
from crawld.model.work import Result

AFTER_CONTENT = b"}\n"  # the content is always the last field

_encode = msgspec.json.Encoder().encode


def url_id(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()


def warning_of(result: Result, step: Step) -> PageWarning | None:
    if step.by_script:  # the shell's own emptiness is of no concern
        return None
    return step.wall or (result.parsed.warning if result.parsed else None)


def record_line(result: Result, step: Step, now: float, change: str | None = None) -> bytes:
    """`now` dates a failure, which has no response to take the time from."""
    task = result.task
    job = result.run.job
    parsed = result.parsed or Parsed()
    response = result.answer if isinstance(result.answer, Response) else None
    tried_at = now if step.outcome == "failed" else None
    content_type = size = digest = None
    if response:
        tried_at = response.fetched_at if response.asked else None
        known = result.revalidated
        content_type = known.media_type if known else response.media_type
        size = known.size if known else response.body.size
        digest = known.digest if known else response.digest
    record = {  # docs/output.md says what each field means
        "job": job.name,
        "run": result.run.number,
        "url": task.url,
        "id": url_id(task.url),
        "outcome": step.outcome,
        "status": step.status,
        "error": step.error,
        "warning": warning_of(result, step),
        "rendered": result.rendered is not None,
        "fetched_at": None if tried_at is None else format_time(tried_at),
        "depth": task.depth,
        "referrer": task.referrer,
        "redirect": step.redirect,
        "content_type": content_type,
        "size": size,
        "digest": digest,
        "truncated": bool(response and response.truncated) or parsed.partial,
        "change": change,
        "title": parsed.title,
        "description": parsed.description,
        "language": parsed.language,
        "canonical": parsed.canonical,
        "duplicate_of": None,  # it is known only when the run has ended
        "noindex": parsed.noindex,
        "profile": parsed.profile,
        "profile_rule": parsed.left_out,
        "published_at": parsed.published_at,
        "modified_at": parsed.modified_at,
        "fields": parsed.fields,
    }
    return with_content(_encode(record), job, parsed)


def with_content(line: bytes, job: Job, parsed: Parsed) -> bytes:
    """A JSON object as a line, with the page's chunks and content as its last fields."""
    if job.extract.structured_data:
        line = b'%b,"structured_data":%b}' % (line[:-1], parsed.structured_data)
    if job.content == "none":
        return line + b"\n"
    chunks = b',"chunks":' + parsed.chunks if job.chunks else b""
    return b"".join((line[:-1], chunks, before_content(job), parsed.content, AFTER_CONTENT))


def before_content(job: Job) -> bytes:
    return b',"%b":' % job.content.encode()
