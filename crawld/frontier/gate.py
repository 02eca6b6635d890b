"""One host's permits.

A permit comes back `delay` after its response ended, and starts are at least `delay` apart.
Both are worked out from the current delay, so a stricter one applies at once. Nothing here
blocks or reads the clock.
"""

import math
from collections import deque

from gevent.lock import BoundedSemaphore

MIN_BACKOFF = 0.5
MAX_BACKOFF = 30.0


class Permit:
    __slots__ = ("_gate", "_sent", "started_at")

    def __init__(self, gate: "Gate", now: float) -> None:
        self._gate: Gate | None = gate
        self._sent = False
        self.started_at = now

    def sent(self, now: float) -> None:
        """The request has left. Spacing counts from here: connecting takes a varying time."""
        if self._gate:
            self._gate.last_start = now
            self._gate.unsent -= not self._sent
            self._sent = True

    def release(self, now: float) -> None:
        """Safe to call again: only the first call counts."""
        if gate := self._gate:
            self._gate = None
            gate.unsent -= not self._sent
            gate.busy -= 1
            gate.last_end = now
            gate.cooling.append(now)


class Gate:
    def __init__(self, last_end: float = -math.inf, not_before: float = -math.inf) -> None:
        self.size = 1
        self.delay = 0.0
        self.backoff = 0.0
        self.not_before = not_before
        self.last_start = self.last_end = last_end
        self.busy = 0
        self.unsent = 0
        self.cooling: deque[float] = deque()  # when each permit that is on its way back ended
        self._permits = BoundedSemaphore(1)
        self._made_for = 1
        self._slowed_at = -math.inf

    @property
    def spacing(self) -> float:
        return max(self.delay, self.backoff)

    def ready_at(self) -> float:
        """When `acquire` will next succeed; infinity if a request must leave or end first."""
        spacing = self.spacing
        if self.busy >= self.size or (spacing and self.unsent):
            return math.inf
        ready = max(self.not_before, self.last_start + spacing)
        if (over := self.busy + len(self.cooling) - self.size) >= 0:
            ready = max(ready, self.cooling[over] + spacing)
        return ready

    def acquire(self, now: float) -> Permit | None:
        if now < self.ready_at():
            return None
        while self.cooling and self.cooling[0] + self.spacing <= now:
            self.cooling.popleft()
            self._permits.release()
        if self._made_for != self.size:  # being ready, it has drained to below the new size
            self._permits, self._made_for = BoundedSemaphore(self.size), self.size
            for _ in range(self.busy + len(self.cooling)):
                self._permits.acquire(blocking=False)
        if not self._permits.acquire(blocking=False):
            raise RuntimeError("a permit has leaked")
        self.busy += 1
        self.unsent += 1
        self.last_start = now
        return Permit(self, now)

    def slow_down(self, permit: Permit, now: float, wait: float) -> None:
        """The host is struggling. Requests that were already under way count as one signal."""
        if permit.started_at >= self._slowed_at:
            self.backoff = min(MAX_BACKOFF, max(MIN_BACKOFF, 2 * self.spacing))
            self._slowed_at = now
        self.hold(now + max(wait, self.backoff))

    def hold(self, until: float) -> None:
        self.not_before = max(self.not_before, until)

    def speed_up(self) -> None:
        self.backoff = self.backoff / 4 if self.backoff > MIN_BACKOFF else 0.0
