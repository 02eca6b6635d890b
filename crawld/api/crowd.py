"""Keeps a server's connections to a bounded number, without letting idle ones shut others out."""

import socket
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


class Crowd:
    """A newcomer always gets in. Past the bound, the longest silent connection is ended for it."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._sockets: OrderedDict[Any, None] = OrderedDict()

    @contextmanager
    def admitted(self, sock: Any) -> Iterator[None]:
        self._sockets[sock] = None
        if len(self._sockets) > self._most:
            longest_silent, _ = self._sockets.popitem(last=False)
            with suppress(OSError):
                longest_silent.shutdown(socket.SHUT_RDWR)  # its handler sees the end, and closes it
        try:
            yield
        finally:
            self._sockets.pop(sock, None)

    def heard_from(self, sock: Any) -> None:
        if sock in self._sockets:
            self._sockets.move_to_end(sock)
