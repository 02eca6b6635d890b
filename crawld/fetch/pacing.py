"""Lets other greenlets in during a long body.

A gevent socket yields only when it has to wait, so a fast sender, or a body that inflates a
thousandfold, would keep the manager from ever reaching the worker.
"""

import time
from collections.abc import Iterator

import gevent

SLICE = 0.005


class Pacer:
    """Yields to the hub whenever one slice of time has been used."""

    __slots__ = ("_due",)

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._due = time.monotonic() + SLICE

    def step(self) -> None:
        if time.monotonic() > self._due:
            gevent.sleep(0.00001)  # a timer, so that the loop polls sockets and fires timers too
            self.restart()

    def __call__(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            yield chunk
            self.step()
