"""The scripts, styles and images that runs' pages have loaded, so that each is fetched once."""

from collections import OrderedDict
from collections.abc import Container, Hashable
from typing import NamedTuple

from crawld.model.rendering import Loaded

CAPACITY = 100_000_000  # bytes; large bodies are in temporary files


class _Entry(NamedTuple):
    asker: Hashable
    loaded: Loaded


class Shelf:
    """Runs share its room and nothing else. What has been unused for longest goes first."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        self._capacity = capacity
        self._size = 0
        self._entries: OrderedDict[tuple[int, str], _Entry] = OrderedDict()

    def add(self, run: int, loaded: Loaded, asker: Hashable) -> None:
        """`asker` is all about the page that could have changed the response."""
        key = (run, loaded.request.url)
        self._remove(key)
        self._entries[key] = _Entry(asker, loaded)
        self._size += _cost(loaded)
        while self._size > self._capacity:
            self._remove(next(iter(self._entries)))

    def get(self, run: int, url: str, asker: Hashable = None) -> Loaded | None:
        """With no `asker`, whoever it was for."""
        entry = self._entries.get((run, url))
        if not entry or asker not in (None, entry.asker):
            return None
        self._entries.move_to_end((run, url))
        return entry.loaded

    def keep_only(self, runs: Container[int]) -> None:
        for key in [key for key in self._entries if key[0] not in runs]:
            self._remove(key)

    def _remove(self, key: tuple[int, str]) -> None:
        entry = self._entries.pop(key, None)
        if entry:
            self._size -= _cost(entry.loaded)


def _cost(loaded: Loaded) -> int:
    return loaded.response.weight + 5000
