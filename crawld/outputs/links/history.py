"""The links that are still broken, as the store keeps them for a job from one run to the next.

A run reads the rows that the job's head points to, and writes its own beside them, a slice at a
time. The head moves to those as the run ends. Until then nothing that the run reads has changed, so
a second attempt gives the same. Rows that the head has left behind are pruned.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from crawld.store.database import Database, Tx
from crawld.store.locked_run import LockedRun
from crawld.store.retention import PRUNE_AT_ONCE

SLICE_ROWS = 500
SLICE_BYTES = 1_000_000


class _Head(NamedTuple):
    run: int
    places: int


def read(store: Database, job: str) -> Iterator[list[bytes]]:
    """The job's rows, a slice at a time."""
    head = store.read(_head, job)
    done = 0
    while head and (rows := store.read(_slice_after, job, head, done)):
        done += len(rows)
        yield rows


def next_slice(rows: Iterator[bytes]) -> list[bytes]:
    """As many as one transaction should write."""
    taken = []
    size = 0
    for row in rows:
        taken.append(row)
        size += len(row)
        if len(taken) == SLICE_ROWS or size >= SLICE_BYTES:
            break
    return taken


def write(tx: Tx, run: int, job: str, done: int, rows: Sequence[bytes]) -> None:
    """Store the rows that follow the first `done`, over those of any earlier attempt."""
    if LockedRun(tx, run).state == "ended":  # by another node, whose rows must stand
        return
    numbered = ((job, run, place, row) for place, row in enumerate(rows, done + 1))
    overwrite = "ON CONFLICT (job, run, place) DO UPDATE SET problem = excluded.problem"
    tx.insert("link_history (job, run, place, problem)", numbered, overwrite)


def move_head(places: int, run: LockedRun) -> None:
    """From now on the run's first `places` rows are the job's history."""
    sql = """INSERT INTO link_history_heads VALUES (?, ?, ?)
             ON CONFLICT (job) DO UPDATE SET run = excluded.run, places = excluded.places"""
    run.tx.run(sql, run.job.name, run.id, places)


def adopt(tx: Tx, job: str, rows: Iterable[bytes]) -> None:
    """Make these rows the history of a job that has had no run in this store."""
    numbered = ((job, 0, place, row) for place, row in enumerate(rows, 1))
    tx.insert("link_history (job, run, place, problem)", numbered)
    sql = "INSERT INTO link_history_heads SELECT ?, 0, COUNT(*) FROM link_history WHERE job = ?"
    tx.run(sql, job, job)


def prune(tx: Tx, run: int) -> int:
    """Delete a slice of the rows that this outdated run's job has no use for. Says how many."""
    job = tx.value("SELECT job FROM runs WHERE id = ?", run)
    is_removed = tx.value("SELECT removed FROM jobs WHERE name = ?", job)
    has_reader = tx.value("SELECT 1 FROM runs WHERE job = ? AND state <> 'ended'", job)
    if is_removed and not has_reader:
        tx.run("DELETE FROM link_history_heads WHERE job = ?", job)
    head = _head(tx, job)
    last_unused = head.run - 1 if head else run
    sql = f"""SELECT run, place, LENGTH(problem) FROM link_history WHERE job = ? AND run <= ?
              ORDER BY run, place LIMIT {SLICE_ROWS}"""
    rows = tx.rows(sql, job, last_unused)
    if not rows:
        return 0
    last_run, last_place, _ = rows[_fitting([size for _, _, size in rows]) - 1]
    sql = "DELETE FROM link_history WHERE job = ? AND (run, place) <= (?, ?)"
    tx.run(sql, job, last_run, last_place)
    return PRUNE_AT_ONCE  # these rows are large, so fewer of them make a whole slice


def _head(tx: Tx, job: str) -> _Head | None:
    rows = tx.rows("SELECT run, places FROM link_history_heads WHERE job = ?", job)
    return _Head(*rows[0]) if rows else None


def _slice_after(tx: Tx, job: str, head: _Head, done: int) -> list[bytes]:
    among = (
        "FROM link_history WHERE job = ? AND run = ? AND place > ? AND place <= ? ORDER BY place"
    )
    last = min(done + SLICE_ROWS, head.places)
    sizes = tx.column(f"SELECT LENGTH(problem) {among}", job, head.run, done, last)
    return tx.column(f"SELECT problem {among}", job, head.run, done, done + _fitting(sizes))


def _fitting(sizes: Sequence[int]) -> int:
    """How many rows of these sizes make a slice."""
    total = 0
    for count, size in enumerate(sizes, 1):
        total += size
        if total >= SLICE_BYTES:
            return count
    return len(sizes)
