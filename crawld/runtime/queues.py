"""Named queues, bounded by the weight of what they hold.

`put` never blocks, so handing an item on cannot be interrupted half-way. A producer waits for
room *after* it has put, and a queue therefore holds at most its capacity plus one item a producer.
"""

from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import gevent.queue
from gevent.event import Event

T = TypeVar("T")


class Queue(Generic[T]):
    """First in, first out. `on_demand` is set whenever a consumer comes for an item."""

    def __init__(
        self, name: str, capacity: int, weigh: Callable[[T], int], on_demand: Event | None = None
    ) -> None:
        self.name = name
        self.capacity = capacity
        self.weight = 0
        self._weigh = weigh
        self._on_demand = on_demand
        self._items: gevent.queue.SimpleQueue[tuple[T, int]] = gevent.queue.SimpleQueue()
        self._consumers = 0  # that are in `get`
        self._room = Event()
        self._room.set()

    def __len__(self) -> int:
        return self._items.qsize()

    @property
    def full(self) -> bool:
        return self.weight >= self.capacity

    @property
    def demand(self) -> int:
        """How many more items would be taken at once."""
        return self._consumers - len(self)

    def put(self, item: T) -> None:
        weight = self._weigh(item)
        self._items.put((item, weight))
        self.weight += weight
        if self.full:
            self._room.clear()

    def get(self) -> T:
        if self._on_demand is not None:
            self._on_demand.set()
        self._consumers += 1
        try:
            item, weight = self._items.get()
        finally:
            self._consumers -= 1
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
    """Has every queue by its name, so that stages share queues without knowing each other."""

    def __init__(self) -> None:
        self._queues: dict[str, Queue[Any]] = {}

    def create(
        self,
        name: str,
        capacity: int,
        weigh: Callable[[Any], int] = lambda _: 1,
        on_demand: Event | None = None,
    ) -> Queue[Any]:
        if name in self._queues:
            raise ValueError(f"queue {name!r} exists already")
        self._queues[name] = Queue(name, capacity, weigh, on_demand)
        return self._queues[name]

    def __iter__(self) -> Iterator[Queue[Any]]:
        return iter(self._queues.values())
