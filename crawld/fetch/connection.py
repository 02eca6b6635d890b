"""Opens a connection for a request: straight to its site, to a proxy, or through a tunnel.

The guard checks a proxy's own address. The proxy resolves the site's name, so behind one a site is
checked only where its URL gives an address.
"""

import base64
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from crawld.fetch.guard import Guard, is_address
from crawld.fetch.pacing import Pacer
from crawld.fetch.tls import Stream, Trust, secure
from crawld.fetch.wire import Reader
from crawld.model.http import FetchError, Request
from crawld.model.url import endpoint_of, origin_of
from crawld.model.values import split_proxy


class Route(NamedTuple):
    """Where a connection leads. Requests with equal routes may use the same one."""

    proxy: str | None
    origin: str | None  # None where the proxy reads each request, and so takes any http URL


class Connection:
    """An open connection, whose faults are raised as FetchError."""

    __slots__ = ("_pacer", "_stream", "address", "idle_since", "route")

    def __init__(self, route: Route, stream: Stream, address: str | None) -> None:
        self.route = route
        self.address = address  # the site's, where that is known
        self.idle_since = 0.0
        self._stream = stream
        self._pacer = Pacer()

    def send(self, data: bytes) -> None:
        self._pacer.restart()
        try:
            self._stream.sendall(data)
        except OSError as error:
            raise FetchError("connect", f"cannot send the request: {error}") from None

    def recv(self, size: int) -> bytes:
        self._pacer.step()
        try:
            return self._stream.recv(size)
        except OSError as error:
            raise FetchError("incomplete", str(error.strerror or error)) from None

    def close(self) -> None:
        self._stream.close()


def route_of(request: Request, guard: Guard) -> Route:
    """Raises FetchError if the request may not go through its proxy."""
    origin = origin_of(request.url)
    if request.proxy is None:
        return Route(None, origin)
    host, _ = endpoint_of(origin)
    if is_address(host):
        guard.addresses(host)
    return Route(request.proxy, origin if origin.startswith("https") else None)


def connect(route: Route, guard: Guard, trust: Trust) -> Connection:
    if route.proxy is None:
        assert route.origin
        return Connection(route, *_open(route.origin, guard, trust))
    proxy_origin, _ = split_proxy(route.proxy)
    stream, _ = _open(proxy_origin, guard, trust)
    if route.origin is None:
        return Connection(route, stream, None)
    host, port = endpoint_of(route.origin)
    try:
        _ask_for_tunnel(Connection(route, stream, None), host, port, route.proxy)
        return Connection(route, secure(stream, trust.context, host), None)
    except BaseException:
        stream.close()
        raise


def proxy_headers(proxy: str) -> tuple[tuple[str, str], ...]:
    """What is meant for the proxy alone."""
    _, userinfo = split_proxy(proxy)
    if not userinfo:
        return ()
    login = unquote_to_bytes(userinfo if ":" in userinfo else f"{userinfo}:")
    return (("Proxy-Authorization", f"Basic {base64.b64encode(login).decode()}"),)


def request_head(method: str, target: str, headers: tuple[tuple[str, str], ...]) -> bytes:
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers)
    return f"{method} {target} HTTP/1.1\r\n{lines}\r\n".encode("latin-1")


def _open(origin: str, guard: Guard, trust: Trust) -> tuple[Stream, str]:
    """A stream to a site or a proxy, and the address at its other end."""
    host, port = endpoint_of(origin)
    context = trust.context if origin.startswith("https") else None
    sock = guard.connect(host, port)
    try:
        address = sock.getpeername()[0]
    except OSError as error:
        sock.close()
        raise FetchError("connect", str(error)) from None
    return secure(sock, context, host) if context else sock, address


def _ask_for_tunnel(connection: Connection, host: str, port: int, proxy: str) -> None:
    target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    connection.send(request_head("CONNECT", target, (("Host", target), *proxy_headers(proxy))))
    try:
        status = Reader(connection.recv).head().status
    except FetchError as error:
        raise FetchError("connect", f"the proxy opened no tunnel: {error}") from None
    if status >= 300:
        raise FetchError("connect", f"the proxy refused a tunnel, with status {status}")
