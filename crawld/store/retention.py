"""What old runs leave behind: rows, which always go, and output, which goes under `keep_runs`."""

from collections.abc import Iterable
from typing import NamedTuple

from crawld.model.past import Capture
from crawld.store import consumer_leases, deliveries
from crawld.store.database import FIRST_ONLY, SKIP_LOCKED, Tx
from crawld.store.locked_run import LockedRun

RUNS_AT_ONCE = 500
PRUNE_AT_ONCE = 2000

_ENDED = "SELECT number FROM runs WHERE job = ? AND state = 'ended'"
_RUN_IS_GONE = f"""NOT EXISTS (SELECT 1 FROM runs
                   WHERE job = o.job AND number = o.number {FIRST_ONLY})"""
_LARGE_TABLES = ("urls", "backlog", "robots", "lastmods", "patterns", "texts")


class Expired(NamedTuple):
    """What `keep_runs` lets go, among a slice of a job's runs."""

    up_to: int  # the number of the slice's last run
    spared: dict[int, list[str]]  # each run that loses files, and the paths of those that stay


def keeping_jobs(tx: Tx) -> list[str]:
    return tx.column("SELECT name FROM jobs WHERE keep_runs > 0 AND removed = 0")


def note_originals(run: LockedRun, captures: Iterable[Capture]) -> None:
    """The run has written these responses, or refers to them."""
    rows = {(run.job.name, capture.run, capture.path, run.number) for capture in captures}
    run.tx.upsert("originals", "job, number, path", "used_in", sorted(rows))


def expired(tx: Tx, job: str, leasable: list[str], after: int) -> Expired | None:
    """None at the end. `leasable` are the kinds of segment that consumers read."""
    keep = tx.value("SELECT keep_runs FROM jobs WHERE name = ? AND removed = 0", job)
    if not keep:
        return None
    last = tx.value(f"{_ENDED} ORDER BY number DESC LIMIT 1 OFFSET ?", job, keep) or 0
    delivered = deliveries.last_done(tx, job)
    last = last if delivered is None else min(last, delivered)
    sql = f"{_ENDED} AND pruned = 1 AND number > ? AND number <= ? ORDER BY number LIMIT ?"
    old = tx.column(sql, job, after, last, RUNS_AT_ONCE)
    if not old:
        return None
    finished = tx.value(f"{_ENDED} AND ending = 'finished' ORDER BY number DESC LIMIT 1", job)
    wanted = {finished, *consumer_leases.needed_runs(tx, job, old, leasable)}
    going = [number for number in old if number not in wanted]
    return Expired(old[-1], _spared(tx, job, going) if going else {})


def drop(tx: Tx, job: str, number: int, spared: list[str]) -> None:
    """The run's output has been deleted, but for the files at these paths."""
    sql = "DELETE FROM originals WHERE job = ? AND number = ? AND NOT path IN ?"
    tx.run(sql, job, number, spared)
    for run in tx.column("DELETE FROM runs WHERE job = ? AND number = ? RETURNING id", job, number):
        segments = tx.column("DELETE FROM segments WHERE run = ? RETURNING id", run)
        for table in ("offers", "cursors"):
            tx.run(f"DELETE FROM {table} WHERE segment IN ?", segments)
        deliveries.note_deleted(tx, job, number)


def thinned(tx: Tx, job: str) -> list[int]:
    """The numbers of the runs of which only some responses are left."""
    return tx.column(f"SELECT number FROM originals o WHERE job = ? AND {_RUN_IS_GONE}", job)


def outdate(tx: Tx, job: str) -> None:
    """A job's newest ended run keeps its rows, so that it can be explained, until it is removed."""
    newest = tx.value(f"{_ENDED} ORDER BY number DESC LIMIT 1", job) or 0
    is_removed = tx.value("SELECT removed FROM jobs WHERE name = ?", job)
    sql = "UPDATE runs SET outdated = 1 WHERE job = ? AND number <= ? AND outdated = 0"
    tx.run(sql, job, newest if is_removed else newest - 1)


def next_to_prune(tx: Tx) -> tuple[int, str] | None:
    """A run, and its job."""
    sql = f"SELECT id, job FROM runs WHERE outdated = 1 AND pruned = 0 LIMIT 1 {SKIP_LOCKED}"
    return next(((run, job) for run, job in tx.rows(sql)), None)


def prune(tx: Tx, run: int) -> None:
    """Delete a slice of the run's rows, and with the last mark it as pruned."""
    deleted = 0
    for table in _LARGE_TABLES:
        deleted += delete_some(tx, table, run)
        if deleted >= PRUNE_AT_ONCE:
            return
    doomed = f"SELECT id FROM lanes WHERE run = ? LIMIT {PRUNE_AT_ONCE}"
    hosts = tx.column(f"DELETE FROM lanes WHERE id IN ({doomed}) RETURNING host", run)
    if hosts:
        # Another node may be adding a lane for one of them, unseen. `leases.take` mends that.
        sql = f"""DELETE FROM hosts WHERE name IN ? AND owner IS NULL AND next_fetch_at < ?
                  AND NOT EXISTS (SELECT 1 FROM lanes WHERE host = hosts.name {FIRST_ONLY})"""
        tx.run(sql, hosts, tx.now)
    if len(hosts) == PRUNE_AT_ONCE:
        return
    for table in ("cookies", "moves", "specs"):
        tx.run(f"DELETE FROM {table} WHERE run = ?", run)
    tx.run("UPDATE runs SET pruned = 1 WHERE id = ?", run)


def delete_some(tx: Tx, table: str, run: int) -> int:
    """Delete a slice of the run's rows from a table, and say how many that was."""
    key = "lane" if table == "robots" else "id"
    doomed = f"SELECT {key} FROM {table} WHERE run = ? LIMIT {PRUNE_AT_ONCE}"
    return tx.run(f"DELETE FROM {table} WHERE {key} IN ({doomed})", run)


def _spared(tx: Tx, job: str, going: list[int]) -> dict[int, list[str]]:
    """The files that stay, of these runs and of each that went before and now loses some more.

    A file stays while a run that stays may refer to it, or a later run may come to, by what the
    job remembers of a page. Files that merely stay keep no others: on a site that changes bit by
    bit each run has a revisit of an earlier one, so following those would keep every run.
    """
    sql = f"""SELECT number, path,
                  EXISTS (SELECT 1 FROM pages WHERE job = o.job AND needs = o.number
                          AND needs_path IN (o.path, '') {FIRST_ONLY})
                  OR EXISTS (SELECT 1 FROM runs WHERE job = o.job AND number > o.number
                             AND number <= o.used_in AND NOT number IN ? {FIRST_ONLY})
              FROM originals o WHERE job = ? AND number <= ? AND (number IN ? OR {_RUN_IS_GONE})"""
    files = tx.rows(sql, going, job, going[-1], going)
    # Those that went before come first, so that after a crash they are looked at again.
    losing = [number for number, _, is_needed in files if not is_needed and number not in going]
    spared: dict[int, list[str]] = {number: [] for number in losing + going}
    for number, path, is_needed in files:
        if is_needed and number in spared:
            spared[number].append(path)
    return spared
