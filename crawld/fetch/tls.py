"""TLS: whom to trust, and the handshake, on a socket or inside another TLS connection."""

import ssl
from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol, TypeVar

import gevent.ssl

from crawld.model.errors import Invalid
from crawld.model.http import FetchError

R = TypeVar("R")

_READ = 64 * 1024


class Stream(Protocol):
    """What a connection needs of a socket."""

    def sendall(self, data: bytes, /) -> Any: ...

    def recv(self, size: int, /) -> bytes: ...

    def close(self) -> None: ...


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


def secure(stream: Any, context: ssl.SSLContext, host: str) -> Stream:
    """Shake hands with `host` over `stream`, which is closed if that fails or is killed."""
    name = host.rstrip(".")
    try:
        if isinstance(stream, gevent.ssl.SSLSocket):
            stream = _InnerTls(stream, context, name)
        else:
            stream = context.wrap_socket(
                stream, do_handshake_on_connect=False, server_hostname=name
            )
        stream.do_handshake()
    except BaseException as error:
        stream.close()
        if isinstance(error, OSError | ValueError):
            cause = getattr(error, "verify_message", None) or getattr(error, "reason", None)
            raise FetchError("tls", str(cause or error)) from None
        raise
    return stream  # type: ignore[no-any-return]


class _InnerTls:
    """TLS with a site, through a tunnel that is itself TLS. A socket can be wrapped only once."""

    def __init__(self, outer: Stream, context: ssl.SSLContext, name: str) -> None:
        self._outer = outer
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=name)

    def do_handshake(self) -> None:
        self._pump(self._tls.do_handshake)

    def sendall(self, data: bytes) -> None:
        unsent = memoryview(data)
        while unsent:
            unsent = unsent[self._pump(self._tls.write, unsent) :]

    def recv(self, size: int) -> bytes:
        try:
            return self._pump(self._tls.read, size)
        except (ssl.SSLEOFError, ssl.SSLZeroReturnError):
            return b""  # as a wrapped socket does, whether or not the server said goodbye

    def close(self) -> None:
        self._outer.close()

    def _pump(self, step: Callable[..., R], *args: Any) -> R:
        """Carry records to and from the tunnel until `step` has what it needs."""
        while True:
            try:
                result = step(*args)
            except ssl.SSLWantReadError:
                self._flush()
                self._fill()
            else:
                self._flush()
                return result

    def _flush(self) -> None:
        if self._outgoing.pending:
            self._outer.sendall(self._outgoing.read())

    def _fill(self) -> None:
        data = self._outer.recv(_READ)
        if data:
            self._incoming.write(data)
        else:
            self._incoming.write_eof()
