"""A mapping that holds no more than so many bytes."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Bounded(Generic[K, V]):
    """Its keys are in the order in which they were put or renewed, and the first go first."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._size = 0
        self._entries: OrderedDict[K, tuple[V, int]] = OrderedDict()

    def __iter__(self) -> Iterator[K]:
        return iter(self._entries)

    def get(self, key: K) -> V | None:
        return self._entries[key][0] if key in self._entries else None

    def put(self, key: K, value: V, size: int) -> None:
        self.remove(key)
        self._entries[key] = (value, size)
        self._size += size
        while self._size > self.capacity:
            self.remove(next(iter(self._entries)))

    def renew(self, key: K) -> None:
        self._entries.move_to_end(key)

    def remove(self, key: K) -> None:
        if key in self._entries:
            self._size -= self._entries.pop(key)[1]
