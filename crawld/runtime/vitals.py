"""The greenlets that the process cannot live without.

None of them is ever respawned. If one dies or sticks, the process exits non-zero and its
supervisor starts a fresh one, which recovers from the store like after any crash.
"""

import os
import threading
import time
from collections.abc import Callable, Container, Iterable
from functools import partial

import gevent
from gevent.event import Event

from crawld.runtime.heartbeat import on_beat

STUCK_AFTER = 300  # seconds without a beat


class Vitals:
    """Starts those greenlets, and notices when one ends or stops beating."""

    def __init__(self) -> None:
        self.died = Event()
        self.cause: BaseException | None = None
        self._greenlets: dict[str, gevent.Greenlet[..., None]] = {}
        self._silence: dict[str, int] = {}
        self._beat_at: dict[str, float] = {}
        self._watching = False

    @property
    def alive(self) -> bool:
        return not self.died.is_set()

    def spawn(self, name: str, loop: Callable[[], None]) -> None:
        """Run `loop` for good. It must call `beat` every few seconds, busy or idle."""
        self._greenlets[name] = gevent.spawn(self._run, name, loop)
        self._greenlets[name].name = name
        self._silence[name] = 0  # last: the watcher drops names that have no greenlet
        if not self._watching:
            self._watching = True
            threading.Thread(target=self._watch, daemon=True).start()

    def stop_all(self, but: Container[str] = ()) -> None:
        for name in [name for name in self._greenlets if name not in but]:
            self._greenlets.pop(name).kill()
            self._silence.pop(name, None)

    def fail(self, cause: BaseException) -> None:
        """Have the process exit."""
        self.cause = self.cause or cause
        self.died.set()

    def all_beat_since(self, moment: float, names: Iterable[str]) -> bool:
        return all(self._beat_at.get(name, moment) > moment for name in names)

    def _run(self, name: str, loop: Callable[[], None]) -> None:
        on_beat.set(partial(self._beat, name))
        try:
            loop()
            raise RuntimeError(f"the {name} returned")
        except BaseException as error:  # gevent.Timeout and GreenletExit are no Exceptions
            if isinstance(error, Exception) or name in self._greenlets:  # else it was stopped
                self.fail(error)

    def _beat(self, name: str) -> None:
        if name in self._silence:
            self._silence[name] = 0
            self._beat_at[name] = time.monotonic()

    def _watch(self) -> None:
        # A real thread sees a blocked hub too. It counts its own ticks rather than reading the
        # clock, so that a process that was suspended is not taken for a stuck one.
        while self._greenlets:
            time.sleep(1)
            for name, seconds in list(self._silence.items()):
                if seconds >= STUCK_AFTER and name in self._greenlets:
                    os.write(2, f"crawld: the {name} is stuck; exiting\n".encode())
                    os._exit(1)
                self._silence[name] = seconds + 1
            for name in self._silence.keys() - self._greenlets.keys():
                self._silence.pop(name, None)
        self._watching = False
