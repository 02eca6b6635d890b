"""The sweeper: asks the store which runs are due, out of time or out of work, and moves them on."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from crawld.frontier.brakes import Brakes
from crawld.model.job import Job
from crawld.node.identity import Identity
from crawld.node.metrics import Metrics
from crawld.node.problems import Problems
from crawld.node.wakeups import Wakeups
from crawld.outputs import transactions
from crawld.outputs.table import LEASABLE
from crawld.runtime.clock import Clock
from crawld.stages.committer import Committer
from crawld.store import consumer_leases, jobs, runs, segments, status
from crawld.store.database import Database, Tx

SWEEP_EVERY = 1.0
BACKLOGS_EVERY = 3.0


class Sweep(NamedTuple):
    """What a sweep found."""

    changed: bool  # there is new work, or a run's state has changed
    sealing: bool
    again: bool  # there is more to do at once


class Sweeper:
    """It also copies the jobs' figures to the metrics, so that no scrape waits on the store."""

    def __init__(
        self,
        store: Database,
        identity: Identity,
        brakes: Brakes,
        committer: Committer,
        metrics: Metrics,
        problems: Problems,
        wakeups: Wakeups,
        clock: Clock = time.monotonic,
    ) -> None:
        self._store = store
        self._identity = identity
        self._brakes = brakes
        self._committer = committer
        self._metrics = metrics
        self._problems = problems
        self._wakeups = wakeups
        self._clock = clock
        self._count_backlogs_at = 0.0

    def run(self, beat: Callable[[], None]) -> None:
        wake = self._wakeups.sweeper
        while True:
            beat()
            wake.clear()
            with self._problems.waiting_out_the_store("keeper"):  # its name in /healthz
                self.step()
            wake.wait(SWEEP_EVERY)

    def step(self) -> None:
        identity = self._identity
        wakeups = self._wakeups
        working = self._brakes.allow(self._clock())
        sweep = self._store.write(sweep_runs, identity.name, identity.only, working)
        if sweep.changed:
            wakeups.survey_now()
        if sweep.again:
            wakeups.sweeper.set()
        if sweep.sealing:
            self._committer.review_soon()
            wakeups.publisher.set()
        self._metrics.note_jobs(self._store.read(status.jobs))
        if self._clock() >= self._count_backlogs_at:
            self._count_backlogs_at = self._clock() + BACKLOGS_EVERY
            self._metrics.backlogs = self._store.read(consumer_leases.backlogs, LEASABLE)
            if self._metrics.backlogs:
                self._store.write(consumer_leases.forget_old_leases)


def sweep_runs(tx: Tx, node: str, only: Mapping[str, Job] | None, working: bool) -> Sweep:
    """`working` says that this node may fetch, so that the time counts against `max_time`."""
    if only is None:
        jobs.want_due(tx)
    changed = jobs.start_wanted(tx, only)
    segments.fence_orphans(tx, node)
    sealing = False
    again = False
    for run, paused in runs.unfinished(tx, only):
        if runs.is_out_of_work(run) and not transactions.conclude(run):
            again = True
        if run.state == "running" and working and not paused:
            runs.check_limits(run)
        woken = run.close()
        changed |= bool(woken) or run.state_changed
        sealing |= run.state == "sealing"
    return Sweep(changed, sealing, again)
