"""What the two transport adapters have in common."""

import ssl
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from typing import NamedTuple, Protocol

import gevent.ssl

from crawld.fetch.wire import Head
from crawld.model.errors import Invalid
from crawld.model.http import FetchError, Request
from crawld.model.url import target_of


class Exchange(NamedTuple):
    head: Head
    payload: Iterator[bytes]  # without chunking; raises FetchError
    request_head: bytes
    address: str | None


class Adapter(Protocol):
    def send(
        self, request: Request, on_sent: Callable[[], None]
    ) -> AbstractContextManager[Exchange]:
        """Make one request. Leaving the block frees the connection, whatever happened."""

    def close(self) -> None:
        """Close idle connections."""


class _Socket(gevent.ssl.SSLSocket):
    def do_handshake(self) -> None:  # type: ignore[override]
        # urllib3 shakes hands inside the constructor, where nobody else could close the socket.
        try:
            super().do_handshake()
        except BaseException:
            self.close()
            raise


class Trust:
    """The authorities that certificates are verified against. Loading them is slow, so lazy."""

    def __init__(self, ca_file: str | None = None) -> None:
        self._ca_file = ca_file
        if ca_file:
            try:
                ssl.create_default_context(cafile=ca_file)
            except OSError as error:
                cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else None
                raise Invalid(f"network.ca_file: {ca_file}: {cause or error.strerror}") from None

    @cached_property
    def context(self) -> ssl.SSLContext:
        # Not `create_default_context`: since Python 3.13 it refuses what browsers accept.
        context = gevent.ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.sslsocket_class = _Socket
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.set_alpn_protocols(["http/1.1"])
        try:
            import certifi

            context.load_default_certs()
            for bundle in filter(None, (certifi.where(), self._ca_file)):
                context.load_verify_locations(bundle)
        except OSError as error:
            raise FetchError("local", f"cannot load the trusted certificates: {error}") from None
        return context


def request_head(request: Request) -> bytes:
    lines = "".join(f"{name}: {value}\r\n" for name, value in request.headers)
    return f"{request.method} {target_of(request.url)} HTTP/1.1\r\n{lines}\r\n".encode("latin-1")


def tls_failure(error: BaseException) -> FetchError:
    cause = getattr(error, "verify_message", None) or getattr(error, "reason", None)
    return FetchError("tls", str(cause or error))
