"""The routes that give out what runs have published."""

from typing import Annotated, Any
from urllib.parse import quote

import flask
from gevent.fileobject import FileObjectThread
from msgspec import UNSET, Meta, UnsetType
from werkzeug.exceptions import PreconditionFailed
from werkzeug.wsgi import wrap_file

from crawld.api.results import Results
from crawld.api.service import Service
from crawld.api.web.replies import Download, Error, json_response, page_of
from crawld.api.web.routes import Api, JobName, Query, RunNumber
from crawld.model.files import File, Manifest

READ_AT_ONCE = 256 * 1024  # bytes

_RUNS = "/api/v1/jobs/{job}/runs"
_FILE_ANSWERS = {200: Download, 206: Download, 304: None, 412: Error, 416: Error}


class _Listing(Query, frozen=True):
    limit: Annotated[int, Meta(ge=1, le=100)] = 20
    before: RunNumber | UnsetType = UNSET


def add_routes(api: Api, service: Service, results: Results) -> None:
    @api.route(f"GET {_RUNS}", "admin", {200: list[Manifest]})
    def list_runs(job: JobName, query: _Listing) -> flask.Response:
        """List the manifests of the runs that have ended, newest first."""
        before = None if query.before is UNSET else query.before
        found = results.manifests(job, before, query.limit + 1)
        if not found and not results.manifests(job, None, 1):
            service.job(job)  # so that a mistyped name is an error, and not an empty list
        if len(found) <= query.limit:
            return page_of(found, None)
        return page_of(found[:-1], {"limit": query.limit, "before": found[-2].run})

    @api.route(f"GET {_RUNS}/{{run}}", "admin", {200: Manifest})
    def get_run(job: JobName, run: RunNumber) -> flask.Response:
        """Give a run's manifest. There is none until the run has ended."""
        return json_response(results.manifest(job, run))

    @api.route(f"GET {_RUNS}/{{run}}/files/{{file}}", "admin", _FILE_ANSWERS)
    def get_file(job: JobName, run: RunNumber, file: str) -> flask.Response:
        """Download a file that the manifest lists, or a range of it."""
        listed, descriptor = results.open(job, run, file)
        content: Any = FileObjectThread(descriptor, "rb")
        chunks = wrap_file(flask.request.environ, content, READ_AT_ONCE)
        response = flask.Response(chunks, mimetype="application/octet-stream")
        response.direct_passthrough = True
        response.content_length = listed.size
        response.set_etag(listed.sha256)
        # It holds what a site said, which no browser may take for a page of this origin.
        response.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(file)}"
        response.headers["Content-Security-Policy"] = "sandbox; default-src 'none'"
        response.headers["X-Content-Type-Options"] = "nosniff"
        try:
            _check_conditions(listed)
            response.make_conditional(flask.request, True, complete_length=listed.size)
        except BaseException:
            content.close()
            raise
        return response


def _check_conditions(file: File) -> None:
    """Werkzeug sends the file despite `If-Match`, and refuses ranges that may be answered whole."""
    request = flask.request
    if request.if_match and not request.if_match.contains(file.sha256):
        raise PreconditionFailed("the file is not the one that If-Match names")
    wanted = request.range
    is_one_range = wanted is not None and wanted.units == "bytes" and len(wanted.ranges) == 1
    if not wanted or not is_one_range or wanted.ranges[0][0] <= -file.size:
        request.environ.pop("HTTP_RANGE", None)
