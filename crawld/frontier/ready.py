"""Which host goes next.

Hosts wait in a heap until their time comes. Then each stands in the line of the run that it would
serve, and the run that has had least for its priority goes first.
"""

import heapq
import itertools
import math
from collections import deque

from crawld.frontier.host import ActiveRun, Host


class Ready:
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Host]] = []
        self._lines: dict[ActiveRun, deque[Host]] = {}
        self._order = itertools.count()
        self._level = 0.0  # how much the run that went last had been served

    def next_time(self) -> float:
        return -math.inf if self._lines else self._heap[0][0] if self._heap else math.inf

    def schedule(self, host: Host) -> bool:
        """Give the host its place, if it has work and needs an earlier one than it has."""
        at = max(0.0, host.gate.ready_at()) if host.waiting else math.inf
        if at >= (math.inf if host.due_at is None else host.due_at):
            return False
        host.due_at = at
        heapq.heappush(self._heap, (at, next(self._order), host))
        return True

    def pop(self, now: float) -> Host | None:
        """A host that was due when it was scheduled. The caller schedules it again."""
        while self._heap and self._heap[0][0] <= now:
            at, _, host = heapq.heappop(self._heap)
            if host.due_at != at:
                continue
            host.due_at = -math.inf if host.waiting else None
            if host.waiting:
                crawl = host.waiting.peek().lane.crawl
                if crawl not in self._lines:
                    self._lines[crawl] = deque()
                    crawl.served = max(crawl.served, self._level)  # no credit for time spent idle
                self._lines[crawl].append(host)
        if not self._lines:
            return None
        crawl = min(self._lines, key=lambda crawl: crawl.served)
        self._level = crawl.served
        crawl.served += 1 / crawl.run.job.priority
        host = self._lines[crawl].popleft()
        if not self._lines[crawl]:
            del self._lines[crawl]
        host.due_at = None
        return host
