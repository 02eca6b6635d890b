"""Named queues, bounded by the weight of what they hold.

`put` never blocks, so handing an item on cannot be interrupted half-way. A producer waits for
room *after* it has put, and a queue therefore holds at most its bound plus one item a producer.
"""

from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import gevent.queue
from gevent.event import Event

T = TypeVar("T")


class Queue(Generic[T]):
    def __init__(self, name: str, bound: int, weigh: Callable[[T], int]) -> None:
        self.name = name
        self.bound = bound
        self.weight = 0
        self._weigh = weigh
        self._items: gevent.queue.SimpleQueue[tuple[T, int]] = gevent.queue.SimpleQueue()
        self._room = Event()
        self._room.set()

    def __len__(self) -> int:
        return self._items.qsize()

    @property
    def full(self) -> bool:
        return self.weight >= self.bound

    def put(self, item: T) -> None:
        weight = self._weigh(item)
        self._items.put((item, weight))
        self.weight += weight
        if self.full:
            self._room.clear()

    def get(self) -> T:
        item, weight = self._items.get()
        was_full = self.full
        self.weight -= weight
        if was_full and not self.full:
            self._room.set()
        return item

    def wait_for_item(self, timeout: float) -> bool:
        try:
            self._items.peek(timeout=timeout)
        except gevent.queue.Empty:
            return False
        return True

    def wait_for_room(self) -> None:
        while self.full:
            self._room.wait()


class QueueRegistry:
    """Hands out queues by name, so that stages share queues without knowing each other."""

    def __init__(self) -> None:
        self._queues: dict[str, Queue[Any]] = {}

    def create(self, name: str, bound: int, weigh: Callable[[Any], int] = lambda _: 1) -> None:
        if name in self._queues:
            raise ValueError(f"queue {name!r} exists already")
        self._queues[name] = Queue(name, bound, weigh)

    def __getitem__(self, name: str) -> Queue[Any]:
        return self._queues[name]

    def __iter__(self) -> Iterator[Queue[Any]]:
        return iter(self._queues.values())
