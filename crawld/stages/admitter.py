"""The admitter: works off the runs' backlogs, such as the URLs of a large sitemap.

Each transaction is short and serves one run, and the runs take turns. So commits and commands,
which share the connection, never wait long.
"""

from dataclasses import dataclass

from crawld.frontier.frontier import Frontier
from crawld.model.work import LaneRef
from crawld.node.identity import Identity
from crawld.node.stage import Stage
from crawld.node.wakeups import Wakeups
from crawld.runtime.heartbeat import beating
from crawld.store import backlog
from crawld.store.admission import Admission
from crawld.store.database import Database, Tx
from crawld.store.locked_run import LockedRun

LOOK_EVERY = 1.0


@dataclass(eq=False, repr=False)
class Admitter(Stage):
    """Any node may do this for any run, since the run's lock keeps them apart."""

    name = "admitter"

    _store: Database
    _identity: Identity
    _frontier: Frontier
    _wakeups: Wakeups

    def __post_init__(self) -> None:
        self.wake = self._wakeups.admitter

    def step(self) -> float:
        """Admit a slice for each run that has a backlog."""
        runs = self._store.read(backlog.runs_with_some, self._identity.only)
        for run in beating(runs):
            self._frontier.note_lanes(self._store.write(admit_some, run), certain=True)
            self._wakeups.sweep_soon([run])
        return 0.0 if runs else LOOK_EVERY


def admit_some(tx: Tx, run_id: int) -> list[LaneRef]:
    run = LockedRun(tx, run_id)
    if run.state != "running":
        return []
    Admission(run).work_off_backlog()
    return run.close()
