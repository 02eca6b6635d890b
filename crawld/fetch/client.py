"""Turns a request into a response with a bounded, decoded body."""

import hashlib
import resource
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from crawld.fetch.adapter import Adapter, Trust
from crawld.fetch.decoding import decode, known_codings
from crawld.fetch.direct import KEEP_ALIVE, DirectAdapter
from crawld.fetch.guard import SHORTAGES, Guard
from crawld.fetch.pacing import Pacer
from crawld.model.http import Failure, FetchError, Request, Response
from crawld.runtime.body import Body, ScratchError


class Client:
    def __init__(self, guard: Guard, trust: Trust, scratch: Path) -> None:
        self._guard = guard
        self._trust = trust
        self._scratch = scratch
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._direct = DirectAdapter(guard, trust, max_idle=min(1000, descriptors // 4))
        self._proxied: dict[str, tuple[Adapter, float]] = {}

    def fetch(
        self, request: Request, on_sent: Callable[[], None] = lambda: None
    ) -> Response | Failure:
        """Waits for as long as the server takes: the caller's deadline is the only one."""
        try:
            return self._fetch(request, on_sent)
        except FetchError as error:
            failure = error.failure
        except ScratchError as error:
            failure = Failure("local", str(error))
        except OSError as error:
            if error.errno not in SHORTAGES:
                raise
            failure = Failure("local", str(error.strerror))
        if failure.error == "local":
            self.close()  # idle connections hold descriptors
        return failure

    def close(self, idle_for: float = 0.0) -> None:
        self._direct.close(idle_for)
        for proxy, (adapter, used_at) in list(self._proxied.items()):
            if time.monotonic() - used_at >= idle_for:
                adapter.close()
                del self._proxied[proxy]

    def evict(self) -> None:
        self.close(KEEP_ALIVE)

    def _adapter(self, proxy: str | None) -> Adapter:
        if proxy is None:
            return self._direct
        from crawld.fetch.proxied import ProxiedAdapter  # requests is slow to load

        known = self._proxied.get(proxy)
        adapter = known[0] if known else ProxiedAdapter(proxy, self._guard, self._trust)
        self._proxied[proxy] = (adapter, time.monotonic())
        return adapter

    def _fetch(self, request: Request, on_sent: Callable[[], None]) -> Response:
        fetched_at = time.time()
        with self._adapter(request.proxy).send(request, on_sent) as exchange:
            payload, cut = Body.collect(exchange.payload, request.max_size, self._scratch)
        head, pace = exchange.head, Pacer()
        body, truncated = payload, cut
        codings = known_codings(head.tokens("content-encoding") + head.tokens("transfer-encoding"))
        if codings and payload.size:
            try:
                decoded = decode(payload.chunks(), codings, cut, pace)
                body, truncated = Body.collect(decoded, request.max_size, self._scratch)
            except FetchError:
                if not 300 <= head.status < 400:  # nobody reads the body of a redirect
                    raise
        return Response(
            status=head.status,
            headers=head.headers,
            head=head.raw,
            request_head=exchange.request_head,
            address=exchange.address,
            payload=payload,
            payload_cut=cut,
            body=body,
            truncated=cut or truncated,
            digest=_digest(pace(body.chunks())),
            fetched_at=fetched_at,
        )


def _digest(chunks: Iterator[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return f"sha256:{digest.hexdigest()}"
