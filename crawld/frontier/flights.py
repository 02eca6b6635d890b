"""Fetches under way and lately done, so that identical requests are made once."""

from collections import OrderedDict

from crawld.frontier.gate import Permit
from crawld.frontier.host import Host, Waiter
from crawld.model.http import Request, Response

CACHE_SIZE = 32_000_000
CACHE_AGE = 600.0


class Flight:
    """A fetch. It owns its key: waiters may all leave, and a newcomer still joins it."""

    __slots__ = ("host", "permit", "request", "waiters")

    def __init__(self, request: Request, host: Host, permit: Permit) -> None:
        self.request = request
        self.host = host
        self.permit = permit
        self.waiters: list[Waiter] = []

    def __str__(self) -> str:
        return self.request.url


class Recent:
    """The latest responses from shared hosts, bounded in bytes, for runs that lag."""

    def __init__(self, capacity: int = CACHE_SIZE) -> None:
        self._capacity = capacity
        self._size = 0
        self._entries: OrderedDict[Request, tuple[float, Response]] = OrderedDict()

    def add(self, request: Request, response: Response, started_at: float) -> None:
        if _cost(response) > self._capacity / 4:
            return
        self._remove(request)
        self._entries[request] = (started_at, response)
        self._size += _cost(response)
        while self._size > self._capacity:
            self._remove(next(iter(self._entries)))

    def get(self, request: Request, since: float) -> Response | None:
        """The response, if it was asked for at `since` or later."""
        entry = self._entries.get(request)
        return entry[1] if entry and entry[0] >= since else None

    def evict(self, now: float) -> None:
        while self._entries and next(iter(self._entries.values()))[0] < now - CACHE_AGE:
            self._remove(next(iter(self._entries)))

    def _remove(self, request: Request) -> None:
        if entry := self._entries.pop(request, None):
            self._size -= _cost(entry[1])


def _cost(response: Response) -> int:
    return response.weight + 3000
