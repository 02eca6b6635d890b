"""How long work shows that it is not stuck. It must not import gevent."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

# `Vitals` sets it for each greenlet that it watches, and `Thread` takes it along with each call.
on_beat: ContextVar[Callable[[], None]] = ContextVar("on_beat", default=lambda: None)


def beat() -> None:
    """A sign of life from the stage that this code works for, if any."""
    on_beat.get()()


def beating(items: Iterable[T]) -> Iterator[T]:
    """`items`, with a beat for each."""
    for item in items:
        beat()
        yield item
