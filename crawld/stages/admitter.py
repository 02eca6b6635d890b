"""The admitter: works off the runs' backlogs, such as the URLs of a large sitemap.

Each transaction is short and serves one run, and the runs take turns. So commits and commands,
which share the connection, never wait long.
"""

from collections.abc import Callable

from crawld.frontier.frontier import Frontier
from crawld.model.work import LaneRef
from crawld.node.identity import Identity
from crawld.node.problems import Problems
from crawld.node.wakeups import Wakeups
from crawld.store import backlog
from crawld.store.admission import Admission
from crawld.store.database import Database, Tx
from crawld.store.locked_run import LockedRun

LOOK_EVERY = 1.0


class Admitter:
    """Any node may do this for any run, since the run's lock keeps them apart."""

    def __init__(
        self,
        store: Database,
        identity: Identity,
        frontier: Frontier,
        problems: Problems,
        wakeups: Wakeups,
    ) -> None:
        self._store = store
        self._identity = identity
        self._frontier = frontier
        self._problems = problems
        self._wakeups = wakeups

    def run(self, beat: Callable[[], None]) -> None:
        wake = self._wakeups.admitter
        while True:
            wake.clear()
            with self._problems.waiting_out_the_store("admitter"):
                if not self.step(beat):
                    wake.wait(LOOK_EVERY)
            beat()

    def step(self, beat: Callable[[], None]) -> bool:
        """Give each run with a backlog one turn, and say whether there was any."""
        runs = self._store.read(backlog.runs_with_some, self._identity.only)
        for run in runs:
            beat()
            self._frontier.note_lanes(self._store.write(admit_some, run), certain=True)
            self._wakeups.sweep_soon([run])
        return bool(runs)


def admit_some(tx: Tx, run_id: int) -> list[LaneRef]:
    run = LockedRun(tx, run_id)
    if run.state != "running":
        return []
    Admission(run).work_off_backlog()
    return run.close()
