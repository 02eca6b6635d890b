"""The routes of the TCP listener, and the server that carries them."""

import contextlib
import logging
import socket
import time
from collections.abc import Iterator
from typing import Any

import flask
import gevent.socket
from gevent.pywsgi import WSGIHandler, WSGIServer
from prometheus_client.exposition import choose_encoder

from crawld.api.consumers import Consumers
from crawld.api.crowd import Crowd
from crawld.api.service import Service
from crawld.api.token import Token
from crawld.api.web import leasing, page
from crawld.api.web.replies import json_response
from crawld.api.web.series import registry_of
from crawld.engine import Engine
from crawld.model.errors import Fatal
from crawld.store.database import Unavailable

log = logging.getLogger(__name__)

MAX_CLIENTS = 200
CLIENT_TIMEOUT = 30.0


def create_app(service: Service, engine: Engine, consumers: Consumers, token: Token) -> flask.Flask:
    app = flask.Flask("crawld", static_folder=None)
    app.register_blueprint(leasing.routes(consumers, token))
    registry = registry_of(engine.metrics, engine.manager)
    activity = engine.metrics.activity

    @app.get("/")
    def status_page() -> flask.Response:
        try:
            listed = service.jobs()
        except Unavailable:
            listed = None  # the rest of the page matters most now
        text = page.render(
            time.time(), listed, service.workers(), engine.problems.shown(), activity
        )
        headers = {
            "Content-Security-Policy": page.policy(),
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
        }
        return flask.Response(text, headers=headers, mimetype="text/html")

    @app.get("/metrics")
    def scrape() -> flask.Response:
        encode, content_type = choose_encoder(flask.request.headers.get("Accept", ""))
        return flask.Response(encode(registry), content_type=content_type)

    @app.get("/healthz")
    def health() -> flask.Response:
        problems = engine.problems.shown()
        state = {"status": "unhealthy" if problems else "ok", "problems": problems}
        return json_response(state, 503 if problems else 200)

    @app.get("/api/v1/jobs")
    def list_jobs() -> flask.Response:
        return json_response(service.jobs())

    @app.errorhandler(Unavailable)
    def unavailable(_: Unavailable) -> flask.Response:
        return json_response({"error": "the database is unavailable"}, 503)

    return app


class _Server(WSGIServer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.crowd = Crowd(MAX_CLIENTS)


class _Handler(WSGIHandler):
    server: _Server

    def handle(self) -> None:
        self.socket.settimeout(CLIENT_TIMEOUT)  # a silent client must not keep its place for ever
        with self.server.crowd.admitted(self.socket):
            super().handle()

    def run_application(self) -> None:
        self.server.crowd.heard_from(self.socket)
        super().run_application()

    def log_error(self, msg: str, *args: object) -> None:
        log.debug(msg, *args)


def bind(listen: str) -> gevent.socket.socket:
    host, _, port = listen.rpartition(":")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        bound = socket.create_server((host.strip("[]"), int(port)), family=family, backlog=128)
        return gevent.socket.socket(family, socket.SOCK_STREAM, fileno=bound.detach())
    except OSError as error:
        cause = str(error.strerror or error).partition(" (while")[0]
        raise Fatal(f"cannot listen on {listen}: {cause}; choose another with --listen") from None


@contextlib.contextmanager
def serving(listener: Any, app: flask.Flask) -> Iterator[None]:
    server = _Server(
        listener,
        app,
        log=None,
        error_log=log,
        handler_class=_Handler,
        environ={"SERVER_NAME": "crawld"},  # or gevent asks DNS for one
    )
    server.start()
    try:
        yield
    finally:
        server.stop(timeout=0.2)
