"""The starter: starts the runs that are due, no faster than this node keeps up with them.

A thousand jobs may fall due in one second. Started together, they would fill every stage's queue,
and each run that came after them would wait behind them all.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from crawld.model.job import Job
from crawld.node.identity import Identity
from crawld.node.stage import Stage
from crawld.node.wakeups import Wakeups
from crawld.runtime.clock import Clock
from crawld.runtime.queues import Queue
from crawld.store import jobs, runs
from crawld.store.database import Database, Tx

AT_ONCE = 10  # runs
LOOK_EVERY = 1.0  # and so often some are started, however far behind the node is
LEAST_GAP = 0.1  # between starts, while more runs are due
BEHIND_AT = 10  # runs that wait for this node, and not for their sites


@dataclass(eq=False, repr=False)
class Starter(Stage):
    """`queues` are those in which results wait, by their runs."""

    name = "starter"

    _store: Database
    _identity: Identity
    _queues: Sequence[Queue[Any]]
    _wakeups: Wakeups
    _clock: Clock

    def __post_init__(self) -> None:
        self.wake = self._wakeups.starter
        self._clock_ahead: int | None = None
        self._crowd_since: float | None = None  # the last start, if it left others due

    def step(self) -> float:
        if not self._must_hold_back():
            only = self._identity.only
            started, self._clock_ahead = self._store.write(start_due, only, self._clock_ahead)
            self._crowd_since = self._clock() if started == AT_ONCE else None
            if started:
                self._wakeups.jobs_started()
        return LOOK_EVERY if self._crowd_since is None else LEAST_GAP

    def _must_hold_back(self) -> bool:
        if self._crowd_since is None:
            return False
        waited = self._clock() - self._crowd_since
        if waited >= LOOK_EVERY:
            return False
        return waited < LEAST_GAP or self._runs_waiting_for_us() >= BEHIND_AT

    def _runs_waiting_for_us(self) -> int:
        return sum(queue.owners for queue in self._queues) + self._store.read(runs.count_sealing)


def start_due(tx: Tx, only: Mapping[str, Job] | None, was_ahead: int | None) -> tuple[int, int]:
    """Returns how many runs it saw, and how far the store's time is ahead of the wall clock."""
    ahead = tx.now - tx.wall
    if only is None:
        if ahead != was_ahead:
            jobs.mend_schedules(tx)
        jobs.want_due(tx)
    return jobs.start_wanted(tx, only, AT_ONCE), ahead
