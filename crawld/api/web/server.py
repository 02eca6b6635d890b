"""The TCP listener, and the server that carries the routes."""

import contextlib
import logging
import socket
from collections.abc import Iterator
from typing import Any

import flask
import gevent.socket
from gevent.pywsgi import WSGIHandler, WSGIServer

from crawld.api.crowd import Crowd
from crawld.model.errors import Fatal

log = logging.getLogger(__name__)

MAX_CLIENTS = 200
CLIENT_TIMEOUT = 30.0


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
