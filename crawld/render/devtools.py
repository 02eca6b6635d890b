"""The DevTools protocol over a pair of pipes: JSON messages, each ended by a zero byte."""

import itertools
import json
import os
from abc import ABC, abstractmethod
from typing import Any

import gevent
import gevent.os
import gevent.queue
import msgspec
from gevent.event import AsyncResult

MAX_MESSAGE = 80_000_000
_READ_AT_ONCE = 1 << 18

Params = dict[str, Any]


class BrowserGone(Exception):
    """The browser has ended, or been ended."""


class Refused(Exception):
    """The browser answered a command with an error, as when its tab has just closed."""


class Connection(ABC):
    """A greenlet of its own does the writing, so that no kill can leave half a message."""

    def __init__(self, to_it: int, from_it: int) -> None:
        self.is_alive = True
        self._numbers = itertools.count(1)
        self._answers: dict[int, AsyncResult[Params]] = {}
        self._outbox: gevent.queue.SimpleQueue[bytes] = gevent.queue.SimpleQueue()
        for fd in (to_it, from_it):
            os.set_blocking(fd, False)
        self._greenlets = [gevent.spawn(self._write, to_it), gevent.spawn(self._read, from_it)]
        for greenlet in self._greenlets:
            greenlet.link(lambda _: self.close())

    def call(self, method: str, session: str | None = None, **params: Any) -> Params:
        """Waits for as long as it takes. Raises Refused or BrowserGone."""
        if not self.is_alive:
            raise BrowserGone
        number = self.tell(method, session, **params)
        answer = self._answers[number] = AsyncResult()
        try:
            return answer.get() or {}
        finally:
            del self._answers[number]

    def tell(self, method: str, session: str | None = None, **params: Any) -> int:
        """Send a command whose answer does not matter. It never blocks. Bytes go as base64."""
        number = next(self._numbers)
        message = {"id": number, "method": method, "params": params}
        if session:
            message["sessionId"] = session
        if self.is_alive:
            self._outbox.put(msgspec.json.encode(message) + b"\0")
        return number

    def close(self) -> None:
        if not self.is_alive:
            return
        self.is_alive = False
        gevent.killall(self._greenlets)  # before their descriptors are closed
        self._on_end()
        for answer in self._answers.values():
            answer.set_exception(BrowserGone())

    @abstractmethod
    def _on_event(self, session: str | None, method: str, params: Params) -> None:
        """It may not block."""

    @abstractmethod
    def _on_end(self) -> None:
        """Nor may this."""

    def _write(self, fd: int) -> None:
        try:
            while True:
                unsent = memoryview(self._outbox.get())
                while unsent:
                    unsent = unsent[gevent.os.nb_write(fd, unsent) :]
        except BrokenPipeError:
            return

    def _read(self, fd: int) -> None:
        unread = bytearray()
        while len(unread) < MAX_MESSAGE and (data := gevent.os.nb_read(fd, _READ_AT_ONCE)):
            *ends, rest = data.split(b"\0")
            for end in ends:
                self._take(json.loads(unread + end))  # which allows a page's half surrogates
                unread.clear()
            unread += rest
            gevent.sleep(0)

    def _take(self, message: Params) -> None:
        answer = self._answers.get(message.get("id", 0))
        if "method" in message:
            self._on_event(message.get("sessionId"), message["method"], message.get("params", {}))
        elif answer is not None and "error" in message:
            answer.set_exception(Refused(message["error"].get("message")))
        elif answer is not None:
            answer.set(message["result"])
