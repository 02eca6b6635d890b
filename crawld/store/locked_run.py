"""A run's row, locked for one transaction.

Whatever adds, settles or counts a run's URLs holds this lock, so a transaction that holds it sees
the whole truth about the run.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from crawld.model.files import Counts
from crawld.model.job import Job
from crawld.model.signature import scope_hash_of, signature_of
from crawld.model.work import LaneRef
from crawld.store.database import Row, Tx


class Tally(msgspec.Struct):
    """What a run has done. For limits and for display: it never decides that a run is over."""

    counts: Counts = msgspec.field(default_factory=Counts)
    admitted: int = 0  # against max_pages
    urls: int = 0  # that will have a record: those admitted, and redirects' targets
    usable: int = 0  # pages that answered with success
    sitemaps: int = 0
    moves: int = 0
    newly_fed: int = 0  # pages that the change feed did not have before
    recalled: str = ""  # the key up to which missed pages have been asked for directly
    needs: list[int] = []  # the runs that its revisit records refer to
    segments: dict[str, int] = {}  # by kind

    @property
    def pending(self) -> int:
        return self.urls - sum(self.counts.outcomes.values())

    def skip(self, rules: Mapping[str, int]) -> None:
        for rule, count in rules.items():
            if count:
                self.counts.skipped[rule] = self.counts.skipped.get(rule, 0) + count


class LockedRun:
    def __init__(self, tx: Tx, run: int) -> None:
        self.tx = tx
        self.run = run
        self.woken: set[int] = set()  # lanes that gained work
        sql = "SELECT state, number, edition, tally FROM runs WHERE id = ? {lock}"
        # A node that was frozen for long enough may ask for a run that has been deleted.
        gone: list[Row] = [("ended", 0, 0, msgspec.json.encode(Tally()))]
        [(self.state, self.number, self.edition, self._stored)] = tx.rows(sql, run) or gone
        self.tally = msgspec.json.decode(self._stored, type=Tally)

    @property
    def job(self) -> Job:
        return spec_of(self.tx, self.run, self.edition).job

    def stop(self, ending: str, reason: str | None) -> None:
        """Fetch no more: whatever is still waiting expires."""
        if self.state != "running":
            return
        self.state = "stopping"
        sql = "UPDATE runs SET state = 'stopping', ending = ?, reason = ? WHERE id = ?"
        self.tx.run(sql, ending, reason, self.run)
        self.wake_all()

    def parked(self) -> tuple[int, int]:
        """How many URLs `max_pages` has kept out, and how many `max_depth`."""
        depth = self.job.limits.max_depth
        sql = "SELECT COUNT(*) FROM urls WHERE run = ? AND state = 2 AND depth {} ?"
        params = (self.run, 2**31 - 1 if depth is None else depth)
        return self.tx.value(sql.format("<="), *params), self.tx.value(sql.format(">"), *params)

    def cut_short(self) -> bool:
        most = self.job.limits.max_pages
        return most is not None and (self.tally.admitted > most or self.parked()[0] > 0)

    def wake_all(self) -> None:
        sql = "SELECT id FROM lanes WHERE run = ? AND ready_at IS NOT NULL"
        self.woken.update(self.tx.column(sql, self.run))

    def close(self) -> list[LaneRef]:
        """Store what changed, and return the lanes that were woken."""
        if (tally := msgspec.json.encode(self.tally)) != self._stored:
            self.tx.run("UPDATE runs SET tally = ? WHERE id = ?", tally, self.run)
        return wake(self.tx, self.woken)


def wake(tx: Tx, lanes: Iterable[int]) -> list[LaneRef]:
    if not (ids := sorted(lanes)):
        return []
    sql = """UPDATE lanes SET version = version + 1,
                 ready_at = CASE WHEN ready_at <= ? THEN ready_at ELSE ? END
             WHERE id IN ? RETURNING id, run, host, origin, version"""
    return [LaneRef(*row) for row in tx.rows(sql, tx.now, tx.now, ids)]


class Spec(NamedTuple):
    edition: int
    job: Job
    signature: str
    bounds: str


def spec_of(tx: Tx, run: int, edition: int) -> Spec:
    """The job as this run has it."""
    spec: Spec | None = tx.cache.get((run, "job"))
    if spec is None or spec.edition != edition:
        job = msgspec.json.decode(tx.value("SELECT spec FROM specs WHERE run = ?", run), type=Job)
        spec = tx.cache[run, "job"] = Spec(edition, job, signature_of(job), scope_hash_of(job))
    return spec


def forget_all_but(tx: Tx, runs: Iterable[int]) -> None:
    kept = set(runs)
    for key in [key for key in tx.cache if key[0] not in kept]:
        del tx.cache[key]
