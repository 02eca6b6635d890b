"""The adapter for jobs with a proxy: the stock `HTTPAdapter`, on connections that we open.

The guard checks the proxy's address. The proxy resolves the site's name, so the site is checked
only where the URL gives an address.
"""

import http.client
import io
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import requests
import urllib3
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection, HTTPSConnection

from crawld.fetch.adapter import Exchange, Trust, request_head, tls_failure
from crawld.fetch.guard import Guard, is_address
from crawld.fetch.pacing import Pacer
from crawld.fetch.wire import Head, Reader, declared_length
from crawld.model.http import FetchError
from crawld.model.url import endpoint_of, target_of
from crawld.runtime.body import CHUNK

_PARCEL = "X-Crawld-Parcel"


class _Parcel(str):
    """Carries what urllib3 has no argument for down to the connection, as a header value."""

    target: str
    on_sent: Callable[[], None]


class _Response(http.client.HTTPResponse):
    """Takes its head from our reader: `http.client` would take a 103 for the answer."""

    head: Head

    def begin(self) -> None:
        reader = Reader(self.fp.readline)
        self.head = reader.head()
        source = self.fp
        self.fp = _tidied(self.head)
        try:
            super().begin()
        finally:
            self.fp = source


def _tidied(head: Head) -> Any:
    """Just the lines that frame the body, in the form that `http.client` is strict about."""
    lines = [f"HTTP/1.{int(head.modern)} {head.status} -"]
    lines += [f"Connection: {t}" for t in ("close", "keep-alive") if t in head.tokens("connection")]
    if "chunked" in head.tokens("transfer-encoding"):
        lines.append("Transfer-Encoding: chunked")
    elif (length := declared_length(head)) is not None:
        lines.append(f"Content-Length: {length}")
    return io.BytesIO("\r\n".join([*lines, "", ""]).encode())


def _pool_classes(guard: Guard) -> dict[str, Any]:
    class Plain(HTTPConnection):
        response_class = _Response

        def _new_conn(self) -> Any:
            return guard.connect(self.host.strip("[]"), self.port)

        def request(self, method: str, url: str, **kwargs: Any) -> None:  # type: ignore[override]
            headers = dict(kwargs.pop("headers"))
            parcel = headers.pop(_PARCEL)
            super().request(method, parcel.target, headers=headers, **kwargs)
            parcel.on_sent()

    class Secure(Plain, HTTPSConnection):
        pass

    return {
        "http": type("PlainPool", (urllib3.HTTPConnectionPool,), {"ConnectionCls": Plain}),
        "https": type("SecurePool", (urllib3.HTTPSConnectionPool,), {"ConnectionCls": Secure}),
    }


class _Stock(HTTPAdapter):
    def __init__(self, guard: Guard, trust: Trust) -> None:
        super().__init__(pool_connections=32, pool_maxsize=8, pool_block=False)
        self._pools = _pool_classes(guard)
        self._trust = trust

    def proxy_manager_for(self, proxy: str, **kwargs: Any) -> Any:
        if proxy.startswith("https"):
            kwargs["proxy_ssl_context"] = self._trust.context
        manager = super().proxy_manager_for(proxy, **kwargs)
        manager.pool_classes_by_scheme = self._pools
        return manager

    def build_connection_pool_key_attributes(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        host, options = super().build_connection_pool_key_attributes(request, *args, **kwargs)
        if host["scheme"] == "https":
            options["ssl_context"] = self._trust.context
        return host, options

    def cert_verify(self, *args: Any, **kwargs: Any) -> None:
        """The context above verifies; the stock method would reload its bundle each time."""


class ProxiedAdapter:
    def __init__(self, proxy: str, guard: Guard, trust: Trust) -> None:
        self._proxies = {"http": proxy, "https": proxy}
        self._guard = guard
        self._stock = _Stock(guard, trust)

    @contextmanager
    def send(
        self, request: requests.PreparedRequest, on_sent: Callable[[], None]
    ) -> Iterator[Exchange]:
        assert request.url
        if is_address(host := endpoint_of(request.url)[0]):
            self._guard.addresses(host)
        sent = request_head(request)
        parcel = request.headers[_PARCEL] = _Parcel()
        parcel.target = target_of(request.url) if request.url.startswith("https") else request.url
        parcel.on_sent = on_sent
        try:
            response = self._stock.send(request, stream=True, proxies=self._proxies)
        except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
            raise _explained(error, "connect") from None
        with response:
            head = cast(_Response, response.raw._original_response).head
            yield Exchange(head, Pacer()(_payload(response)), sent, None)

    def close(self) -> None:
        self._stock.close()


def _payload(response: requests.Response) -> Iterator[bytes]:
    try:
        while data := response.raw.read1(CHUNK, decode_content=False):
            yield data
    except (urllib3.exceptions.HTTPError, OSError) as error:
        raise _explained(error, "incomplete") from None


def _explained(error: BaseException, kind: Any) -> FetchError:
    """The innermost cause. The wrappers' messages are long, and may quote the proxy's URL."""
    while True:
        inner = [a for a in (*error.args, getattr(error, "reason", 0)) if isinstance(a, Exception)]
        if not inner:
            break
        error = inner[-1]
    if isinstance(error, ssl.SSLError):
        return tls_failure(error)
    return FetchError(kind, f"through the proxy: {str(error)[:200]}")
