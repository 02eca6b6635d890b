"""The adapter for direct connections: it sends the URL as resolved and keeps the exact bytes."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from crawld.fetch.adapter import Exchange, Trust, request_head, tls_failure
from crawld.fetch.guard import Guard
from crawld.fetch.pacing import Pacer
from crawld.fetch.wire import Head, Reader
from crawld.model.http import FetchError, Request
from crawld.model.url import endpoint_of, origin_of

KEEP_ALIVE = 30.0


class _Connection:
    __slots__ = ("_pacer", "address", "idle_since", "origin", "sock")

    def __init__(self, origin: str, sock: Any, address: str) -> None:
        self.origin = origin
        self.sock = sock
        self.address = address
        self.idle_since = 0.0
        self._pacer = Pacer()

    def ask(self, data: bytes, reader: Reader, on_sent: Callable[[], None]) -> Head:
        self._pacer.restart()
        try:
            self.sock.sendall(data)
        except OSError as error:
            raise FetchError("connect", f"cannot send the request: {error}") from None
        on_sent()
        return reader.head()

    def recv(self, size: int) -> bytes:
        self._pacer.step()
        try:
            return self.sock.recv(size)  # type: ignore[no-any-return]
        except OSError as error:
            raise FetchError("incomplete", str(error.strerror or error)) from None


class DirectAdapter:
    def __init__(self, guard: Guard, trust: Trust, max_idle: int = 1000) -> None:
        self._guard = guard
        self._trust = trust
        self._max_idle = max_idle
        self._idle: dict[str, list[_Connection]] = {}
        self._by_age: OrderedDict[_Connection, None] = OrderedDict()

    @contextmanager
    def send(self, request: Request, on_sent: Callable[[], None]) -> Iterator[Exchange]:
        origin, data = origin_of(request.url), request_head(request)
        kept = self._take(origin)
        while True:
            connection = kept or self._connect(origin)
            reader = Reader(connection.recv)
            try:
                try:
                    head = connection.ask(data + request.body, reader, on_sent)
                except FetchError:
                    if not kept or reader.started:
                        raise
                    head = None
                # A server may close an idle connection, in silence or with a 408. That is no
                # answer to this request, which goes again on a new one.
                if head and not (kept and head.status == 408):
                    payload = reader.payload(head, request.method)
                    yield Exchange(head, payload, data, connection.address)
                    return
                kept = None
            finally:
                if reader.reusable:
                    self._keep(connection)
                else:
                    connection.sock.close()

    def close(self, idle_for: float = 0.0) -> None:
        now = time.monotonic()
        while self._by_age and now - next(iter(self._by_age)).idle_since >= idle_for:
            self._close_oldest()

    def _connect(self, origin: str) -> _Connection:
        host, port = endpoint_of(origin)
        context = self._trust.context if origin.startswith("https") else None
        sock: Any = self._guard.connect(host, port)
        try:
            address = sock.getpeername()[0]
            if context:
                name = host.rstrip(".")
                sock = context.wrap_socket(sock, False, False, server_hostname=name)
                sock.do_handshake()
        except BaseException as error:
            sock.close()
            if isinstance(error, OSError | ValueError):
                raise (
                    tls_failure(error) if context else FetchError("connect", str(error))
                ) from None
            raise
        return _Connection(origin, sock, address)

    def _take(self, origin: str) -> _Connection | None:
        if origin not in self._idle:
            return None
        connection = self._idle[origin][-1]
        self._unlist(connection)
        return connection

    def _keep(self, connection: _Connection) -> None:
        connection.idle_since = time.monotonic()
        self._idle.setdefault(connection.origin, []).append(connection)
        self._by_age[connection] = None
        if len(self._by_age) > self._max_idle:
            self._close_oldest()

    def _close_oldest(self) -> None:
        connection = next(iter(self._by_age))
        self._unlist(connection)
        connection.sock.close()

    def _unlist(self, connection: _Connection) -> None:
        del self._by_age[connection]
        siblings = self._idle[connection.origin]
        siblings.remove(connection)
        if not siblings:
            del self._idle[connection.origin]
