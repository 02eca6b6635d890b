"""Looks names up with c-ares, and follows changes of resolv.conf.

A lookup on a thread cannot be killed, and ten stuck ones would stall all others; hence c-ares.
"""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gevent import socket


def _open_channel() -> Any:
    from gevent.resolver.ares import Resolver as Channel  # a crawl of addresses never needs it

    return Channel()


class Resolver:
    """Each lookup uses resolv.conf as it is when the lookup starts.

    c-ares reads that file only when a channel is opened, so each change gets a new channel. An
    old one is closed when its last lookup has ended.
    """

    def __init__(
        self,
        resolv_conf: Path = Path("/etc/resolv.conf"),
        open_channel: Callable[[], Any] = _open_channel,
    ) -> None:
        self._resolv_conf = resolv_conf
        self._open_channel = open_channel
        self._channel: Any = None
        self._configuration: bytes | None = None  # what the channel was opened with
        self._lookups: Counter[Any] = Counter()  # under way, by channel

    def look_up(self, host: str) -> list[str]:
        """The addresses of `host`, best first. Raises OSError."""
        channel = self._current_channel()
        self._lookups[channel] += 1
        try:
            # As bytes: Python's IDNA codec would raise on labels that DNS merely fails to find.
            found = channel.getaddrinfo(host.encode(), 0, 0, socket.SOCK_STREAM)
        finally:
            self._lookups[channel] -= 1
            self._close_if_done(channel)
        return list(dict.fromkeys(entry[4][0] for entry in found))

    def _current_channel(self) -> Any:
        configuration = self._read_configuration()
        if configuration != self._configuration:
            outdated = self._channel
            self._channel = self._open_channel()
            self._configuration = configuration
            if outdated is not None:
                self._close_if_done(outdated)
        return self._channel

    def _read_configuration(self) -> bytes:
        try:
            return self._resolv_conf.read_bytes()
        except (FileNotFoundError, PermissionError):
            return b""  # c-ares then uses its defaults

    def _close_if_done(self, channel: Any) -> None:
        if channel is not self._channel and not self._lookups[channel]:
            del self._lookups[channel]
            channel.close()
