"""The sweeper: asks the store what is over, watches the disk, and tidies up."""

import shutil
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from gevent.event import Event

from crawld.model.job import Job
from crawld.model.units import format_size
from crawld.node.node import Node
from crawld.outputs import transactions
from crawld.outputs.table import LEASABLE
from crawld.stages.committer import Committer
from crawld.stages.dispatcher import Dispatcher
from crawld.stages.feeder import Feeder
from crawld.stages.publisher import Publisher
from crawld.store import consumer_leases, jobs, runs, segments, status
from crawld.store.database import Tx

SWEEP_EVERY = 1.0
BACKLOGS_EVERY = 3.0


class Sweeper:
    def __init__(
        self,
        node: Node,
        dispatcher: Dispatcher,
        feeder: Feeder,
        committer: Committer,
        publisher: Publisher,
        tidy: Callable[[], None],
    ) -> None:
        self.wake = Event()
        self._node = node
        self._dispatcher = dispatcher
        self._feeder = feeder
        self._committer = committer
        self._publisher = publisher
        self._tidy = tidy
        self._counted_at = 0.0

    def run(self, beat: Callable[[], None]) -> None:
        while True:
            beat()
            self.wake.clear()
            self.check_disk()
            self._tidy()
            with self._node.store_trouble("sweeper"):
                self._sweep()
            self.wake.wait(SWEEP_EVERY)

    def check_disk(self) -> None:
        node, problem = self._node, None
        free = {}
        for folder in (node.settings.state_dir, node.settings.output_dir):
            try:
                free[folder] = shutil.disk_usage(folder).free
            except OSError:
                continue  # writing to it will fail too, and say why
        fullest = min(free, key=free.__getitem__, default=None)
        if fullest and free[fullest] < node.settings.min_free:
            amounts = f"{format_size(free[fullest])} free, under min_free"
            problem = f"low disk space pauses the crawl: {fullest} has {amounts}"
        node.metrics.free_bytes = min(free.values(), default=0)
        node.metrics.disk_low = problem is not None
        node.vitals.report("disk", problem)
        self._dispatcher.hold("disk", problem is not None)

    def _sweep(self) -> None:
        node = self._node
        working = self._dispatcher.may_start(time.monotonic())
        sweep = node.store.write(sweep_runs, node.name, node.only, working)
        if sweep.changed:
            self._feeder.survey_now()
        if sweep.again:
            self.wake.set()
        if sweep.sealing:
            self._committer.review_soon()
            self._publisher.wake.set()
        node.metrics.jobs = node.store.read(status.jobs)
        node.metrics.activity.sample(time.time(), node.metrics.urls)
        if time.monotonic() >= self._counted_at + BACKLOGS_EVERY:
            self._counted_at = time.monotonic()
            node.metrics.backlogs = node.store.read(consumer_leases.backlogs, LEASABLE)
            if node.metrics.backlogs:
                node.store.write(consumer_leases.forget_old_leases)


class Sweep(NamedTuple):
    """What a sweep found."""

    changed: bool  # there is new work, or a run's state has changed
    sealing: bool
    again: bool  # there is more to do at once


def sweep_runs(tx: Tx, node: str, only: Mapping[str, Job] | None, working: bool) -> Sweep:
    """Start the runs that are due, and move on those that are out of work or out of time."""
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
