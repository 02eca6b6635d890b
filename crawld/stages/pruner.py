"""The pruner: clears away the rows of old runs, a slice at a time, and output past `keep_runs`."""

import logging
import shutil
import time
from pathlib import Path

from crawld.files import manifest
from crawld.files.reader import removals_in
from crawld.model.files import FEED, run_folder
from crawld.node.stage import Stage
from crawld.node.wakeups import Wakeups
from crawld.outputs import transactions
from crawld.outputs.table import LEASABLE, OUTPUTS
from crawld.runtime.heartbeat import beat, beating
from crawld.runtime.thread import Thread
from crawld.store import consumer_leases, deliveries, retention
from crawld.store.database import Database

log = logging.getLogger(__name__)

LOOK_EVERY = 10.0
TIDY_ALL_EVERY = 60.0


class Pruner(Stage):
    """Every step may be repeated, and any node may take it."""

    name = "pruner"

    def __init__(self, store: Database, output_dir: Path, wakeups: Wakeups) -> None:
        self._store = store
        self._output_dir = output_dir
        self.wake = wakeups.pruner
        self._to_tidy = wakeups.jobs_to_tidy
        self._thread = Thread()
        self._tidy_all_at = 0.0
        self._resting = False

    @property
    def quiet(self) -> bool:
        """Nothing is left to clear away."""
        return self._resting and not self.wake.is_set()

    def close(self) -> None:
        self._thread.close()

    def step(self) -> float:
        """Do a slice of each kind of clearing."""
        self._resting = False
        pruned_for = self._store.write(transactions.prune)
        if pruned_for:
            self._to_tidy[pruned_for] = None
        pruned_offers = self._store.write(consumer_leases.prune)
        if time.monotonic() >= self._tidy_all_at:  # consumers may have finished with some runs
            self._to_tidy.update(dict.fromkeys(self._store.read(retention.keeping_jobs)))
            self._tidy_all_at = time.monotonic() + TIDY_ALL_EVERY
        if self._to_tidy:
            self._delete_expired(next(iter(self._to_tidy)))
        self._resting = not (pruned_for or pruned_offers or self._to_tidy)
        return LOOK_EVERY if self._resting else 0.0

    def _delete_expired(self, job: str) -> None:
        del self._to_tidy[job]  # first, since a run of it may end meanwhile
        after = 0
        while expired := self._store.read(retention.expired, job, LEASABLE, after):
            beat()
            after = expired.up_to
            for number, spared in beating(expired.spared.items()):
                folder = self._output_dir / run_folder(job, number)
                try:
                    self._keep_removals(job, number, folder / FEED)
                    self._thread.call(_delete_run, folder, spared)
                except OSError as error:
                    log.warning("%s: cannot delete run %d: %s", job, number, error)
                else:
                    self._store.write(retention.drop, job, number, spared)

    def _keep_removals(self, job: str, number: int, feed: Path) -> None:
        """For a destination that is named again, or that a frozen node sends something old."""
        if not self._store.read(deliveries.has_feed_reader, job):
            return
        position, lines = self._thread.call(removals_in, feed, 0)
        while lines:
            beat()
            self._store.write(deliveries.keep_removals, job, number, lines)
            position, lines = self._thread.call(removals_in, feed, position)


def _delete_run(folder: Path, spared: list[str]) -> None:
    """The manifest goes first, so that what is left at any moment is not taken for a whole run."""
    if not folder.exists():
        return
    (folder / manifest.MANIFEST).unlink(missing_ok=True)
    if not spared:
        shutil.rmtree(folder)
        return
    names = [Path(path).name for path in spared]
    names += [name for output in OUTPUTS for name in output.thin(folder, names)]
    for path in folder.iterdir():
        if path.name not in names and not path.is_dir():
            path.unlink(missing_ok=True)
