"""The two ways in which a destination says no: not now, and never."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Trouble(Exception):
    """The destination cannot take it now. `wait` is the seconds for which it asked to be left."""

    def __init__(self, cause: str, wait: float = 0.0) -> None:
        super().__init__(cause)
        self.wait = wait


class Unacceptable(Exception):
    """Something in what was sent will never be accepted, and the answer does not say what."""


class Refusal(NamedTuple):
    """A page, or a part of one, that the destination will never accept."""

    url: str
    cause: str


def send_in_halves(
    items: Sequence[T], send: Callable[[Sequence[T]], None], refuse: Callable[[T, str], None]
) -> None:
    """Send all that can be sent, in order, by halving until each bad item stands alone."""
    try:
        send(items)
    except Unacceptable as error:
        if len(items) == 1:
            refuse(items[0], str(error))
            return
        middle = len(items) // 2
        send_in_halves(items[:middle], send, refuse)
        send_in_halves(items[middle:], send, refuse)
