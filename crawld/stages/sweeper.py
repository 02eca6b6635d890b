"""The sweeper: asks the store which runs are out of time or out of work, and moves them on.

It looks at once at each run that another stage has named, and at the others in turn, so many each
second. Its work therefore does not grow with the number of runs that are under way.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from crawld.frontier.scheduling.pause import FetchPause
from crawld.node.identity import Identity
from crawld.node.metrics import Metrics
from crawld.node.stage import Stage
from crawld.node.wakeups import Wakeups
from crawld.outputs import transactions
from crawld.outputs.table import LEASABLE
from crawld.runtime.clock import Clock
from crawld.stages.committer import Committer
from crawld.store import consumer_leases, runs, segments, status
from crawld.store.database import Database, Tx

SWEEP_EVERY = 1.0
SWEEP_AT_ONCE = 100  # runs
LONGEST_TICK = 5000  # milliseconds from one round to the next, for each sweep that a round takes
BACKLOGS_EVERY = 3.0
FEW_JOBS = 10  # so many are counted anew after each sweep
JOBS_COUNTED_A_SECOND = 250


class Sweep(NamedTuple):
    """What a sweep found."""

    changed: bool  # there is new work, or a run has stopped
    sealing: list[int]
    again: list[int]  # the runs for which there is more to do at once


@dataclass(eq=False, repr=False)
class Sweeper(Stage):
    """It also copies the jobs' figures to the metrics, so that no scrape waits on the store."""

    name = "sweeper"

    _store: Database
    _identity: Identity
    _pause: FetchPause
    _committer: Committer
    _metrics: Metrics
    _wakeups: Wakeups
    _clock: Clock

    def __post_init__(self) -> None:
        self.wake = self._wakeups.sweeper
        self._round: deque[int] = deque()  # the runs that have yet to have their turn
        self._longest_tick = LONGEST_TICK
        self._next_sweep_at = 0.0
        self._count_jobs_at = 0.0
        self._count_backlogs_at = 0.0

    def step(self) -> float:
        self._sweep(self._named_runs())
        if self._clock() >= self._next_sweep_at:
            self._next_sweep_at = self._clock() + SWEEP_EVERY
            self._store.write(segments.fence_orphans, self._identity.name)
            self._sweep(self._next_in_turn())
        self._count()
        return max(0.01, self._next_sweep_at - self._clock())

    def _named_runs(self) -> list[int]:
        named = self._wakeups.runs_to_sweep
        some = [named.pop() for _ in range(min(len(named), SWEEP_AT_ONCE))]
        if named:
            self.wake.set()
        return some

    def _next_in_turn(self) -> list[int]:
        if not self._round:
            self._round.extend(self._store.read(runs.unfinished_ids, self._identity.only))
            sweeps = max(1, math.ceil(len(self._round) / SWEEP_AT_ONCE))
            self._longest_tick = LONGEST_TICK * sweeps
        return [self._round.popleft() for _ in range(min(len(self._round), SWEEP_AT_ONCE))]

    def _sweep(self, ids: list[int]) -> None:
        if not ids:
            return
        working = self._pause.allow(self._clock())
        sweep = self._store.write(sweep_runs, ids, working, self._longest_tick)
        if sweep.changed:
            self._wakeups.survey_now()
        self._wakeups.sweep_soon(sweep.again)
        if sweep.sealing:
            self._committer.seal_soon(sweep.sealing)
            self._wakeups.publisher.set()

    def _count(self) -> None:
        now = self._clock()
        if now >= self._count_jobs_at:
            listed = self._store.read(status.jobs)
            self._metrics.note_jobs(listed)
            if len(listed) > FEW_JOBS:
                self._count_jobs_at = now + len(listed) / JOBS_COUNTED_A_SECOND
        if now >= self._count_backlogs_at:
            self._count_backlogs_at = now + BACKLOGS_EVERY
            self._metrics.backlogs = self._store.read(consumer_leases.backlogs, LEASABLE)
            if self._metrics.backlogs:
                self._store.write(consumer_leases.forget_old_leases)


def sweep_runs(tx: Tx, ids: list[int], working: bool, longest_tick: int = LONGEST_TICK) -> Sweep:
    """`working` says that this node may fetch, so that the time counts against `max_time`."""
    changed = False
    sealing = []
    again = []
    for run, paused in runs.lock_each(tx, ids):
        if runs.is_out_of_work(run) and not transactions.conclude(run):
            again.append(run.id)
        if run.state == "running" and working and not paused:
            runs.check_limits(run, longest_tick)
        woken = run.close()
        changed |= bool(woken) or (run.state_changed and run.state == "stopping")
        if run.state == "sealing":
            sealing.append(run.id)
    return Sweep(changed, sealing, again)
