"""The latest responses from hosts that several runs crawl, for whichever run lags."""

import itertools
from typing import NamedTuple

from crawld.model.http import Request, Response
from crawld.runtime.bounded import Bounded

CACHE_SIZE = 32_000_000
CACHE_AGE = 600.0


class _Entry(NamedTuple):
    started_at: float
    response: Response


class ResponseCache:
    """Bounded in bytes and in age; the oldest goes first."""

    def __init__(self, capacity: int = CACHE_SIZE) -> None:
        self._entries: Bounded[Request, _Entry] = Bounded(capacity)

    def add(self, request: Request, response: Response, started_at: float) -> None:
        size = response.weight + 3000
        if size <= self._entries.capacity / 4:
            self._entries.put(request, _Entry(started_at, response), size)

    def get(self, request: Request, since: float) -> Response | None:
        """The response, if it was asked for at `since` or later."""
        entry = self._entries.get(request)
        return entry.response if entry and entry.started_at >= since else None

    def evict(self, now: float, oldest_run_at: float) -> None:
        """Drop the old responses, and those asked for before every active run began.

        No run takes a response from before it began.
        """
        since = max(now - CACHE_AGE, oldest_run_at)

        def is_stale(request: Request) -> bool:
            return self.get(request, since) is None

        for request in list(itertools.takewhile(is_stale, self._entries)):
            self._entries.remove(request)
