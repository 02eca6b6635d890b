"""The routes that answer with content: a search of a job's pages, and one page on demand."""

from pathlib import Path
from typing import Annotated, Any, Literal

import flask
import msgspec
from msgspec import Meta
from werkzeug.exceptions import GatewayTimeout, ServiceUnavailable, TooManyRequests

from crawld.api.on_demand import NotNow, OnDemand
from crawld.api.service import Service
from crawld.api.web.replies import Error, json_response
from crawld.api.web.routes import Api, JobName, Query, read_json
from crawld.history import sites
from crawld.model.errors import Fatal, Invalid
from crawld.model.job import Job, Render
from crawld.model.values import parse_seed
from crawld.runtime.pool import CalledOff
from crawld.runtime.thread import Thread
from crawld.search import HITS, MAX_HITS, index, ranking
from crawld.search.query import MAX_QUERY

MAX_BODY = 100_000  # bytes


class Fetch(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`content` and `render` are a job's `content` and `render.when`."""

    url: str
    content: Literal["markdown", "text", "html", "none"] = "markdown"
    render: Literal["never", "needed", "always"] = "never"


class _Searching(Query, frozen=True):
    q: Annotated[str, Meta(max_length=MAX_QUERY, description="Any text. Quotes make a phrase.")]
    limit: Annotated[int, Meta(ge=1, le=MAX_HITS)] = HITS


def add_routes(api: Api, service: Service, on_demand: OnDemand, output_dir: Path) -> None:
    thread = Thread()

    @api.route("GET /api/v1/jobs/{job}/search", "admin", {200: list[ranking.Hit]})
    def search(job: JobName, query: _Searching) -> flask.Response:
        """Give the chunks of a job's pages that best match a query."""
        if not (output_dir / job).is_dir():
            service.job(job)  # so that a mistyped name is told as that
        return json_response(thread.call(_search, output_dir / job, query))

    answers = {200: dict[str, Any], 413: Error, 429: Error, 504: Error}

    @api.route("POST /api/v1/fetch", "admin", answers, body=Fetch)
    def fetch() -> flask.Response:
        """Fetch one page or document as a job would, and give its record."""
        wanted = read_json(Fetch, MAX_BODY, 'send {"url": "https://..."}')
        try:
            seeds = (parse_seed(wanted.url.strip()),)
        except ValueError as error:
            raise Invalid(f"url: {error}") from None
        job = Job(
            name="fetch", seeds=seeds, content=wanted.content, render=Render(when=wanted.render)
        )
        try:
            record = on_demand.record_of(job.without_idle_routes())
        except NotNow as refusal:
            raise TooManyRequests(str(refusal), retry_after=refusal.wait) from None
        except TimeoutError as error:
            raise GatewayTimeout(str(error)) from None
        except CalledOff:
            raise ServiceUnavailable("the daemon is stopping") from None
        return json_response(msgspec.Raw(record.rstrip()))


def _search(folder: Path, query: _Searching) -> list[ranking.Hit]:
    try:
        with sites.opened(folder, index.CONTENTS) as db:
            return ranking.search(db, query.q, query.limit)
    except Invalid:
        raise
    except Fatal as error:
        raise ServiceUnavailable(str(error)) from None
