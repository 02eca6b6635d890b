"""The routes that list, store and command jobs."""

from collections.abc import Callable
from typing import Annotated

import flask
import msgspec
from gevent.lock import Semaphore
from msgspec import UNSET, Meta, UnsetType

from crawld.api.service import Service, Submitted
from crawld.api.web.public import public_status
from crawld.api.web.replies import Error, Problem, json_response, page_of
from crawld.api.web.routes import Api, JobName, Query, read_body, read_json
from crawld.config.binder import BadFile
from crawld.config.tree import MAX_SIZE
from crawld.model.errors import Invalid
from crawld.model.job import Job
from crawld.model.status import JobDetail, JobStatus
from crawld.model.values import parse_name, parse_seed
from crawld.store.updates.course import MOST_NAMED

READ_AT_ONCE = 4  # jobs; each may take megabytes

_JOB = "/api/v1/jobs/{job}"


class Done(msgspec.Struct, frozen=True):
    """What came of a command, in words."""

    job: str
    message: str


class Accepted(Done, frozen=True):
    """`run` is under way, or is the next to start."""

    run: int


class Explanation(msgspec.Struct, frozen=True):
    """As `crawld explain --json` prints it."""

    job: str
    url: str | None
    explanation: list[str]


class Trigger(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """With `urls`, the run is of just those pages, and the new ones that they link to."""

    urls: Annotated[list[str], Meta(min_length=1, max_length=MOST_NAMED)] | UnsetType = UNSET


class _Listing(Query, frozen=True, forbid_unknown_fields=False):
    limit: Annotated[int, Meta(ge=1, le=10_000, description="Default: all.")] | UnsetType = UNSET
    after: Annotated[str, Meta(description="Only jobs whose names sort after this.")] = ""


class _Triggering(Query, frozen=True):
    full: Annotated[bool, Meta(description="Ignore what earlier runs learnt.")] = False


class _Asking(Query, frozen=True):
    url: Annotated[str, Meta(description="Without it, the job is explained.")] | UnsetType = UNSET


def add_routes(api: Api, service: Service) -> None:
    reading = Semaphore(READ_AT_ONCE)

    @api.route("GET /api/v1/jobs", None, {200: list[JobStatus]})
    def list_jobs(query: _Listing) -> flask.Response:
        """List the jobs by name, each with its newest run."""
        jobs = [public_status(job) for job in service.jobs() if job.job > query.after]
        jobs.sort(key=lambda job: job.job)  # databases differ in how they sort names
        if query.limit is UNSET or len(jobs) <= query.limit:
            return page_of(jobs, None)
        jobs = jobs[: query.limit]
        return page_of(jobs, {"limit": query.limit, "after": jobs[-1].job})

    @api.route(f"PUT {_JOB}", "admin", {200: Accepted, 201: Accepted, 413: Error}, body=Job)
    def put_job(job: Annotated[str, Meta(min_length=1)]) -> flask.Response:
        """Take a job, as the spool would. It is YAML or JSON, and needs no name."""
        try:
            name = parse_name(job)
            if "\ufffd" in name:  # which stands for any bytes that were not
                raise ValueError("it is not UTF-8")
        except ValueError as error:
            return _refusal(f"the job's name: {error}", "name")
        try:
            with reading:
                submitted, is_new = service.put(name, read_body(MAX_SIZE))
        except BadFile:
            raise
        except Invalid as error:
            return _refusal(str(error), "")
        return _accepted(submitted, 201 if is_new else 200)

    @api.route(f"GET {_JOB}", "admin", {200: JobDetail})
    def get_job(job: JobName) -> flask.Response:
        """Give a job's status and its definition, with credentials hidden."""
        return json_response(service.detail(job))

    @api.route(f"POST {_JOB}/trigger", "admin", {200: Accepted, 413: Error}, body=Trigger)
    def trigger(job: JobName, query: _Triggering) -> flask.Response:
        """Start a run now, or when the one under way has ended."""
        return _accepted(service.trigger(job, query.full, _named_urls()))

    @api.route(f"GET {_JOB}/explain", "admin", {200: Explanation})
    def explain(job: JobName, query: _Asking) -> flask.Response:
        """Say what a job waits for, or why a URL was or was not fetched."""
        text = "" if query.url is UNSET else query.url.strip()
        try:
            url = parse_seed(text) if text else None
        except ValueError as error:
            raise Invalid(f"url: {error}") from None
        return json_response(Explanation(job, url, service.explain(job, url)))

    _add_command(api, f"DELETE {_JOB}", service.remove)
    for command in (service.pause, service.resume, service.cancel, service.approve):
        _add_command(api, f"POST {_JOB}/{command.__name__}", command)


def _add_command(api: Api, request: str, command: Callable[[str], str]) -> None:
    def handler(job: JobName) -> flask.Response:
        return json_response(Done(job, command(job)))

    handler.__name__ = command.__name__
    handler.__doc__ = command.__doc__
    api.route(request, "admin", {200: Done})(handler)


def _accepted(submitted: Submitted, status: int = 200) -> flask.Response:
    return json_response(Accepted(submitted.job, submitted.message, submitted.run), status)


def _refusal(cause: str, key: str) -> flask.Response:
    return json_response(Error(cause, [Problem(1, key, cause)]), 400)


def _named_urls() -> list[str]:
    fix = 'send {"urls": [...]} or nothing; for a full run, add ?full=true'
    named = read_json(Trigger, MAX_SIZE, fix)
    try:
        return [] if named.urls is UNSET else [parse_seed(url.strip()) for url in named.urls]
    except ValueError as error:
        raise Invalid(f"urls: {error}") from None
