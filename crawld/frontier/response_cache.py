"""The latest responses from hosts that several runs crawl, for whichever run lags."""

from collections import OrderedDict
from typing import NamedTuple

from crawld.model.http import Request, Response

CACHE_SIZE = 32_000_000
CACHE_AGE = 600.0


class _Entry(NamedTuple):
    started_at: float
    response: Response


class ResponseCache:
    """Bounded in bytes and in age; the oldest goes first."""

    def __init__(self, capacity: int = CACHE_SIZE) -> None:
        self._capacity = capacity
        self._size = 0
        self._entries: OrderedDict[Request, _Entry] = OrderedDict()

    def add(self, request: Request, response: Response, started_at: float) -> None:
        if _cost(response) > self._capacity / 4:
            return
        self._remove(request)
        self._entries[request] = _Entry(started_at, response)
        self._size += _cost(response)
        while self._size > self._capacity:
            self._remove(self._oldest())

    def get(self, request: Request, since: float) -> Response | None:
        """The response, if it was asked for at `since` or later."""
        entry = self._entries.get(request)
        return entry.response if entry and entry.started_at >= since else None

    def evict(self, now: float) -> None:
        while self._entries and self._entries[self._oldest()].started_at < now - CACHE_AGE:
            self._remove(self._oldest())

    def _oldest(self) -> Request:
        return next(iter(self._entries))

    def _remove(self, request: Request) -> None:
        entry = self._entries.pop(request, None)
        if entry:
            self._size -= _cost(entry.response)


def _cost(response: Response) -> int:
    return response.weight + 3000
