"""Which host goes next.

Hosts wait in a heap until their time comes. Then each stands in the line of the run that it would
serve, and the run that has had least for its priority goes first.
"""

import heapq
import itertools
import math
from collections import deque

from crawld.frontier.host import Host
from crawld.frontier.lane import ActiveRun


class Ready:
    """A host has at most one place here, which its `due_at` marks. Other entries are outdated."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Host]] = []
        self._lines: dict[ActiveRun, deque[Host]] = {}
        self._order = itertools.count()
        self._level = 0.0  # the turns that the run that went last had had

    def next_time(self) -> float:
        if self._lines:
            return -math.inf
        return self._heap[0][0] if self._heap else math.inf

    def schedule(self, host: Host) -> bool:
        """Give the host its place, if it has work and needs an earlier one than it has."""
        at = max(0.0, host.gate.ready_at()) if host.waiting else math.inf
        current = math.inf if host.due_at is None else host.due_at
        if at >= current:
            return False
        host.due_at = at
        heapq.heappush(self._heap, (at, next(self._order), host))
        return True

    def pop(self, now: float) -> Host | None:
        """A host that was due when it was scheduled. The caller schedules it again."""
        while self._heap and self._heap[0][0] <= now:
            at, _, host = heapq.heappop(self._heap)
            if host.due_at == at:
                self._line_up(host)
        if not self._lines:
            return None
        run = min(self._lines, key=lambda run: run.turns)
        self._level = run.turns
        run.turns += 1 / run.job.priority
        host = self._lines[run].popleft()
        if not self._lines[run]:
            del self._lines[run]
        host.due_at = None
        return host

    def _line_up(self, host: Host) -> None:
        if not host.waiting:
            host.due_at = None
            return
        host.due_at = -math.inf
        run = host.waiting.peek().lane.active_run
        if run not in self._lines:
            self._lines[run] = deque()
            run.turns = max(run.turns, self._level)  # no credit for time spent idle
        self._lines[run].append(host)
