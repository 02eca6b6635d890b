"""A queue in which keys take turns, so that no key waits behind another's backlog."""

from collections import OrderedDict, deque
from collections.abc import Hashable
from typing import Generic, TypeVar

V = TypeVar("V")


class Rota(Generic[V]):
    """First in, first out within each key. No key's line is empty."""

    __slots__ = ("_lines",)

    def __init__(self) -> None:
        self._lines: OrderedDict[Hashable, deque[V]] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._lines)

    def add(self, key: Hashable, value: V) -> None:
        if key not in self._lines:
            self._lines[key] = deque()
        self._lines[key].append(value)

    def peek(self) -> V:
        return next(iter(self._lines.values()))[0]

    def take(self, ends_turn: bool = True) -> V:
        key = next(iter(self._lines))
        line = self._lines[key]
        value = line.popleft()
        if not line:
            del self._lines[key]
        elif ends_turn:
            self._lines.move_to_end(key)
        return value
