"""Turns a request into a response with a bounded, decoded body."""

import hashlib
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext

from cachetools import FIFOCache

from crawld.fetch.decoding import decode, known_codings
from crawld.fetch.guard import SHORTAGES, Guard
from crawld.fetch.idle import IdleConnections
from crawld.fetch.pacing import Pacer
from crawld.fetch.tls import Trust
from crawld.fetch.transport import KEEP_ALIVE, Exchange, Transport
from crawld.fetch.wire import Head, ends_at_close, lacks_a_part
from crawld.model.http import Failure, FetchError, Request, Response
from crawld.model.url import origin_of
from crawld.model.walls import challenge_in
from crawld.runtime.body import Body, ScratchError
from crawld.runtime.scratch import Scratch, Writer

_HUNG_UP = "the server hung up while the body waited for room in the temporary files"
_MOST_HUNG_UP = 10_000


class Client:
    """Makes requests. Whatever goes wrong on the way is returned as a Failure."""

    def __init__(
        self, guard: Guard, trust: Trust, scratch: Scratch, hosts_per_address: int | None = None
    ) -> None:
        # Origins whose requests a function answers, without the network.
        self.stand_ins: dict[str, Callable[[Request], Exchange]] = {}
        self._scratch = scratch
        # Hashes of the URLs whose server may have tired of a wait for room.
        # Their next fetch waits before it asks, so that its outcome is the server's own.
        self._hung_up: FIFOCache[int, None] = FIFOCache(_MOST_HUNG_UP)
        self._transport = _new_transport(guard, trust, hosts_per_address)

    def reconfigure(self, guard: Guard, trust: Trust, hosts_per_address: int | None = None) -> None:
        """Requests under way go on, but no connection is reused that the new guard has not seen."""
        self._transport.retire()
        self._transport = _new_transport(guard, trust, hosts_per_address)

    def fetch(
        self, request: Request, on_sent: Callable[[], None] | None = None, run: int = 0
    ) -> Response | Failure:
        """Waits for as long as the server takes: the caller's deadline is the only one."""
        writer = Writer(self._scratch, run)
        try:
            with writer:
                if hash(request.url) in self._hung_up:
                    writer.take_pass()
                    self._hung_up.pop(hash(request.url), None)
                return self._fetch(request, on_sent, writer)
        except FetchError as error:
            failure = error.failure
            if writer.has_waited and failure.error == "incomplete":
                self._hung_up[hash(request.url)] = None
                failure = Failure("local", _HUNG_UP)
        except ScratchError as error:
            failure = Failure("local", str(error))
        except OSError as error:
            if error.errno not in SHORTAGES:
                raise
            failure = Failure("local", str(error.strerror))
        if failure.error == "local":
            self.close()  # idle connections hold descriptors
        return failure

    def addresses(self, host: str) -> list[str]:
        """Where `host` may be reached. Raises FetchError if that is nowhere."""
        return self._transport.guard.addresses(host)

    def close(self) -> None:
        """Close the idle connections."""
        self._transport.close_idle()

    def evict(self) -> None:
        self._transport.close_idle(KEEP_ALIVE)

    def _send(
        self, request: Request, on_sent: Callable[[], None] | None
    ) -> AbstractContextManager[Exchange]:
        stand_in = self.stand_ins.get(origin_of(request.url)) if self.stand_ins else None
        if not stand_in:
            return self._transport.send(request, on_sent)
        if on_sent:
            on_sent()
        return nullcontext(stand_in(request))

    def _fetch(
        self, request: Request, on_sent: Callable[[], None] | None, writer: Writer
    ) -> Response:
        fetched_at = time.time()
        with self._send(request, on_sent) as exchange:
            pace = Pacer()  # one read from the socket may hold thousands of chunks
            payload, cut = Body.collect(pace(exchange.payload), request.max_size, writer)
        head = exchange.head
        if writer.has_waited and not cut and ends_at_close(head):
            raise FetchError("incomplete", _HUNG_UP)
        partial = lacks_a_part(head) and not _asks_for_range(request)
        body, truncated = _decoded(head, payload, cut or partial, request.max_size, pace, writer)
        return Response(
            status=head.status,
            headers=head.headers,
            head=head.raw,
            request_head=exchange.request_head,
            address=exchange.address,
            payload=payload,
            payload_cut=cut,
            body=body,
            truncated=cut or partial or truncated,
            digest=_digest(pace(body.chunks())),
            fetched_at=fetched_at,
            partial=partial,
            challenge=challenge_in(head.status, head.headers, body.data),
        )


def _decoded(
    head: Head, payload: Body, cut: bool, max_size: int, pace: Pacer, writer: Writer
) -> tuple[Body, bool]:
    """The payload without its codings, and whether that passed `max_size`."""
    codings = known_codings(head.tokens("content-encoding") + head.tokens("transfer-encoding"))
    if not codings or not payload.size:
        return payload, False
    try:
        chunks = decode(payload.chunks(), codings, cut, pace)
        return Body.collect(chunks, max_size, writer)
    except FetchError:
        if 300 <= head.status < 400:  # nobody reads the body of a redirect
            return payload, False
        raise


def _new_transport(guard: Guard, trust: Trust, hosts_per_address: int | None) -> Transport:
    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return Transport(guard, trust, IdleConnections(min(1000, descriptors // 4), hosts_per_address))


def _asks_for_range(request: Request) -> bool:
    return any(name.lower() == "range" for name, _ in request.headers)


def _digest(chunks: Iterator[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return f"sha256:{digest.hexdigest()}"
