"""Puts all the routes of the TCP listener together."""

import functools
import logging

import flask
from prometheus_client.exposition import choose_encoder
from werkzeug.exceptions import HTTPException

from crawld.api.consumers import Consumers
from crawld.api.on_demand import OnDemand
from crawld.api.results import Results
from crawld.api.service import Service
from crawld.api.spool import Spool
from crawld.api.token import Tokens
from crawld.api.web import answers, jobs, leasing, openapi, runs
from crawld.api.web.pages import routes as pages
from crawld.api.web.public import check_host
from crawld.api.web.replies import Error, Health, json_response
from crawld.api.web.routes import Api
from crawld.api.web.series import registry_of
from crawld.engine import Engine
from crawld.node.current_settings import CurrentSettings
from crawld.node.data_folder import DataFolder
from crawld.store.database import Unavailable

log = logging.getLogger(__name__)


def create_app(
    service: Service,
    engine: Engine,
    spool: Spool,
    folder: DataFolder,
    tokens: Tokens,
    settings: CurrentSettings,
    address: str,
) -> flask.Flask:
    """`address` is the IP address that the listener is bound to."""
    app = flask.Flask("crawld", static_folder=None)
    app.url_map.merge_slashes = False  # or a name with a slash would redirect to another route
    api = Api(app, tokens)
    output_dir = settings.get().output_dir
    jobs.add_routes(api, service)
    runs.add_routes(api, service, Results(folder.query_store, output_dir))
    answers.add_routes(api, service, OnDemand(engine, folder, service.node_name), output_dir)
    leasing.add_routes(api, Consumers(folder.store, output_dir))
    pages.add_routes(app, service, engine, spool)
    registry = registry_of(engine.metrics, engine.manager)
    document = functools.cache(lambda: openapi.document(api.routes))

    @app.before_request
    def refuse_other_names() -> None:
        if not api.needs_token(flask.request.endpoint):
            check_host(flask.request.headers.get("Host", ""), address, settings.get())

    @app.get("/metrics")
    def scrape() -> flask.Response:
        encode, content_type = choose_encoder(flask.request.headers.get("Accept", ""))
        return flask.Response(encode(registry), content_type=content_type)

    @api.route("GET /healthz", None, {200: Health, 503: Health})
    def health() -> flask.Response:
        """Say whether this node has a problem, such as low disk space."""
        problems = engine.problems.shown()
        state = Health("unhealthy" if problems else "ok", problems)
        return json_response(state, 503 if problems else 200)

    @app.get("/api/v1/openapi.json")
    def describe() -> flask.Response:
        return json_response(document())

    app.register_error_handler(Exception, _as_json)
    return app


def _as_json(error: Exception) -> flask.Response:
    if isinstance(error, HTTPException):
        response = json_response(Error(error.description or error.name), error.code or 500)
        response.headers.update([each for each in error.get_headers() if each[0] != "Content-Type"])
        return response
    if isinstance(error, Unavailable):
        return json_response(Error("the database is unavailable"), 503)
    if isinstance(error, OSError):
        return json_response(Error(f"cannot read the output: {error.strerror}"), 503)
    log.error("bug in an HTTP route", exc_info=error)
    return json_response(Error(f"the daemon met a bug ({type(error).__name__}); see its log"), 500)
