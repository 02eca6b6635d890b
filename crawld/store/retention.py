"""What old runs leave behind: rows, which always go, and output, which goes under `keep_runs`."""

from typing import NamedTuple

from crawld.store import consumer_leases, deliveries
from crawld.store.database import FIRST_ONLY, SKIP_LOCKED, Tx
from crawld.store.locked_run import decode_tally

PRUNE_AT_ONCE = 2000

_LARGE_TABLES = {
    "urls": "id",
    "backlog": "id",
    "robots": "lane",
    "lastmods": "id",
}  # with their keys


class Expired(NamedTuple):
    """A run whose output `keep_runs` lets go."""

    run: int
    job: str
    number: int


class _EndedRun(NamedTuple):
    number: int
    id: int
    ending: str
    pruned: int
    tally: bytes


def keeping_jobs(tx: Tx) -> list[str]:
    return tx.column("SELECT name FROM jobs WHERE keep_runs > 0 AND removed = 0")


def expired(tx: Tx, job: str, leasable: list[str]) -> list[Expired]:
    """`leasable` are the kinds of segment that consumers read."""
    keep = tx.value("SELECT keep_runs FROM jobs WHERE name = ? AND removed = 0", job)
    if not keep:
        return []
    sql = """SELECT number, id, ending, pruned, tally FROM runs
             WHERE job = ? AND state = 'ended' ORDER BY number DESC"""
    ended = [_EndedRun(*row) for row in tx.rows(sql, job)]
    if not any(run.pruned for run in ended[keep:]):
        return []
    kept = _kept(tx, job, ended, keep, leasable)
    return [
        Expired(run.id, job, run.number) for run in ended if run.pruned and run.number not in kept
    ]


def drop(tx: Tx, run: int) -> None:
    """The run's output has been deleted."""
    for table in ("offers", "cursors"):
        tx.run(f"DELETE FROM {table} WHERE segment IN (SELECT id FROM segments WHERE run = ?)", run)
    tx.run("DELETE FROM segments WHERE run = ?", run)
    tx.run("DELETE FROM runs WHERE id = ?", run)


def outdate(tx: Tx, job: str) -> None:
    """A job's newest ended run keeps its rows, so that it can be explained, until it is removed."""
    newest = tx.value("SELECT MAX(number) FROM runs WHERE job = ? AND state = 'ended'", job) or 0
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
    for table, key in _LARGE_TABLES.items():
        deleted += delete_some(tx, table, run, key)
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


def delete_some(tx: Tx, table: str, run: int, key: str = "id") -> int:
    """Delete a slice of the run's rows from a table, and say how many that was."""
    doomed = f"SELECT {key} FROM {table} WHERE run = ? LIMIT {PRUNE_AT_ONCE}"
    return tx.run(f"DELETE FROM {table} WHERE {key} IN ({doomed})", run)


def _kept(tx: Tx, job: str, ended: list[_EndedRun], keep: int, leasable: list[str]) -> set[int]:
    """The numbers of the job's runs that are still wanted. `ended` has the newest first.

    A run that is kept only for its responses keeps no others. On a site that changes bit by bit
    each run has a revisit of an earlier one, so following those would keep every run.
    """
    wanted = {run.number for run in ended[:keep]}
    finished = [run.number for run in ended if run.ending == "finished"]
    wanted.update(finished[:1])
    wanted.update(consumer_leases.needed_runs(tx, job, leasable))
    delivered = deliveries.last_done(tx, job)
    if delivered is not None:
        wanted.update(run.number for run in ended if run.number > delivered)

    # A run under way may come to refer to any file that the job remembers.
    sql = "SELECT DISTINCT needs FROM pages WHERE job = ? AND needs IS NOT NULL"
    referred_to = set(tx.column(sql, job))
    tallies = tx.column("SELECT tally FROM runs WHERE job = ? AND state <> 'ended'", job)
    tallies += [run.tally for run in ended if run.number in wanted]
    for tally in tallies:
        referred_to.update(decode_tally(tally).needs)
    return wanted | referred_to
