"""The manager: kills workers past their deadline, and restores the pools.

It limits the wall-clock time of each fetch and parse. Only a worker in state `run` has a deadline.
"""

import logging
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import gevent
import msgspec

from crawld.runtime.heartbeat import beat
from crawld.runtime.histogram import Histogram
from crawld.runtime.pool import Pool
from crawld.runtime.queues import QueueRegistry

log = logging.getLogger(__name__)

TICK = 0.1
KEPT_KILLS = 20
STANDSTILL = 0.5  # seconds; a tick that is later found the process stopped, or its hub blocked


class WorkerStatus(msgspec.Struct, frozen=True):
    """A line of `crawld workers`."""

    name: str
    pool: str
    state: str
    item: str | None
    time_left: float | None


class Kill(NamedTuple):
    """A worker that was past its deadline."""

    at: float  # since the epoch
    worker: str
    item: str


class Manager:
    """One loop over all the pools: first the kills, then the count."""

    def __init__(self, pools: Sequence[Pool[Any, Any]], queues: QueueRegistry) -> None:
        self.lag = Histogram(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 5)
        self.kills: deque[Kill] = deque(maxlen=KEPT_KILLS)
        self.pools = pools
        self.queues = queues

    def run(self) -> None:
        while True:
            beat()
            due = time.monotonic() + TICK
            for pool in self.pools:
                for worker in pool.kill_overdue(due - TICK):
                    log.warning("killing %s, past its deadline on %s", worker.name, worker.item)
                    self.kills.append(Kill(time.time(), worker.name, str(worker.item)))
                pool.restore()
            gevent.sleep(TICK)
            late = max(0.0, time.monotonic() - due)
            self.lag.observe(late)
            if late > STANDSTILL:
                for pool in self.pools:
                    pool.excuse(late)

    def workers(self) -> list[WorkerStatus]:
        now = time.monotonic()
        return [
            WorkerStatus(
                name=worker.name,
                pool=pool.name,
                state=worker.state,
                item=None if worker.item is None else str(worker.item),
                time_left=round(worker.deadline - now, 3) if worker.state == "run" else None,
            )
            for pool in self.pools
            for worker in pool.workers.values()
        ]
