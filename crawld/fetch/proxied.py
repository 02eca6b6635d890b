"""The adapter for jobs with a proxy: the stock `HTTPAdapter`, on connections that we open.

The guard checks the proxy's address. The proxy resolves the site's name, so the site is checked
only where the URL gives an address.
"""

import base64
import http.client
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast
from urllib.parse import unquote_to_bytes, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict
from urllib3.connection import HTTPConnection, HTTPSConnection

from crawld.fetch.adapter import Exchange, Trust, request_head, tls_failure
from crawld.fetch.guard import Guard, is_address
from crawld.fetch.pacing import Pacer
from crawld.fetch.wire import Head, Reader
from crawld.model.http import FetchError, Request
from crawld.model.url import endpoint_of, target_of

_PARCEL = "X-Crawld-Parcel"


class _Parcel(str):
    """Carries what urllib3 has no argument for down to the connection, as a header value."""

    target: str
    on_sent: Callable[[], None]
    kept = False  # it went out on a connection that had been used before


class _NoAnswer(FetchError):
    """The connection ended before the first byte."""


class _Response(http.client.HTTPResponse):
    """Leaves the bytes to our reader: `http.client` is strict, and takes a 103 for the answer."""

    head: Head
    reader: Reader

    def begin(self) -> None:
        source, pacer = self.fp, Pacer()

        def recv(size: int) -> bytes:
            pacer.step()
            try:
                return source.read1(size)
            except OSError as error:
                raise _explained(error, "incomplete") from None

        self.reader = Reader(recv)
        try:
            self.head = self.reader.head()
        except FetchError as error:
            if self.reader.started:
                raise
            raise _NoAnswer(error.failure.error, error.failure.detail) from None
        self.status, self.reason, self.version = self.head.status, "", 11
        self.headers = self.msg = http.client.HTTPMessage()
        self.will_close = False  # the reader decides


def _pool_classes(guard: Guard) -> dict[str, Any]:
    class Plain(HTTPConnection):
        response_class = _Response
        _used = False

        def _new_conn(self) -> Any:
            self._used = False
            return guard.connect(self.host.strip("[]"), self.port)

        def request(self, method: str, url: str, **kwargs: Any) -> None:  # type: ignore[override]
            headers = dict(kwargs.pop("headers"))
            parcel = headers.pop(_PARCEL)
            parcel.kept = self._used and not self.is_closed
            super().request(method, parcel.target, headers=headers, **kwargs)
            self._used = True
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

    def proxy_headers(self, proxy: str) -> dict[str, str]:
        """The stock method raises on a password beyond Latin-1, and drops a name without one."""
        url = urlsplit(proxy)
        if url.username is None:
            return {}
        login = unquote_to_bytes(f"{url.username}:{url.password or ''}")
        return {"Proxy-Authorization": f"Basic {base64.b64encode(login).decode()}"}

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
    def send(self, request: Request, on_sent: Callable[[], None]) -> Iterator[Exchange]:
        if is_address(host := endpoint_of(request.url)[0]):
            self._guard.addresses(host)
        sent = request_head(request)
        # Filled in directly, because `prepare` would requote the URL.
        prepared, parcel = requests.PreparedRequest(), _Parcel()
        prepared.method, prepared.url = request.method, request.url
        prepared.headers = CaseInsensitiveDict([*request.headers, (_PARCEL, parcel)])
        parcel.target = target_of(request.url) if request.url.startswith("https") else request.url
        parcel.on_sent = on_sent
        # As on a direct connection, silence or a 408 on a kept one is no answer to this request.
        for may_repeat in (True, False):
            try:
                response = self._ask(prepared)
            except _NoAnswer:
                if not (may_repeat and parcel.kept):
                    raise
            else:
                with response:
                    ours = cast(_Response, response.raw._original_response)
                    if not (may_repeat and parcel.kept and ours.status == 408):
                        payload = ours.reader.payload(ours.head, request.method)
                        yield Exchange(ours.head, payload, sent, None)
                        if ours.reader.reusable:
                            ours.close()
                            response.raw.release_conn()
                        return
            self.close()  # the other idle connections may be as stale

    def close(self) -> None:
        self._stock.close()

    def _ask(self, request: requests.PreparedRequest) -> requests.Response:
        try:
            return self._stock.send(request, stream=True, proxies=self._proxies)
        except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
            raise _explained(error, "connect") from None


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
