"""What old runs leave behind: rows, which always go, and output, which goes under `keep_runs`."""

from typing import NamedTuple

from crawld.store import consumer_leases
from crawld.store.database import SKIP_LOCKED, Tx
from crawld.store.locked_run import decode_tally

PRUNE_AT_ONCE = 2000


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


def expired(tx: Tx, leasable: list[str]) -> list[Expired]:
    """`leasable` are the kinds of segment that consumers read."""
    found = []
    sql = "SELECT name, keep_runs FROM jobs WHERE keep_runs > 0 AND removed = 0"
    for job, keep in tx.rows(sql):
        sql = """SELECT number, id, ending, pruned, tally FROM runs
                 WHERE job = ? AND state = 'ended' ORDER BY number DESC"""
        ended = [_EndedRun(*row) for row in tx.rows(sql, job)]
        if len(ended) > keep:
            kept = _kept(tx, job, ended, keep, leasable)
            doomed = [run for run in ended if run.pruned and run.number not in kept]
            found += [Expired(run.id, job, run.number) for run in doomed]
    return found


def drop(tx: Tx, run: int) -> None:
    """The run's output has been deleted."""
    for table in ("offers", "cursors"):
        tx.run(f"DELETE FROM {table} WHERE segment IN (SELECT id FROM segments WHERE run = ?)", run)
    tx.run("DELETE FROM segments WHERE run = ?", run)
    tx.run("DELETE FROM runs WHERE id = ?", run)


def next_to_prune(tx: Tx) -> int | None:
    """Each job's newest ended run keeps its rows, so that it can still be explained."""
    sql = f"""SELECT id FROM runs old WHERE pruned = 0 AND EXISTS (SELECT 1 FROM runs
                  WHERE job = old.job AND number > old.number AND state = 'ended')
              LIMIT 1 {SKIP_LOCKED}"""
    run: int | None = tx.value(sql)
    return run


def prune(tx: Tx, run: int) -> None:
    """Delete some of the run's rows. The last call marks it as pruned."""
    if delete_some(tx, "urls", run) or delete_some(tx, "robots", run, key="lane"):
        return
    doomed = f"SELECT id FROM lanes WHERE run = ? LIMIT {PRUNE_AT_ONCE}"
    hosts = tx.column(f"DELETE FROM lanes WHERE id IN ({doomed}) RETURNING host", run)
    if hosts:
        # Another node may be adding a lane for one of them, unseen. `leases.take` mends that.
        sql = """DELETE FROM hosts WHERE name IN ? AND owner IS NULL AND next_fetch_at < ?
                 AND NOT EXISTS (SELECT 1 FROM lanes WHERE host = hosts.name)"""
        tx.run(sql, hosts, tx.now)
        return
    for table in ("cookies", "moves", "specs"):
        tx.run(f"DELETE FROM {table} WHERE run = ?", run)
    tx.run("UPDATE runs SET pruned = 1 WHERE id = ?", run)


def delete_some(tx: Tx, table: str, run: int, key: str = "id") -> bool:
    """Delete a slice of the run's rows from a table, and say whether there were any."""
    doomed = f"SELECT {key} FROM {table} WHERE run = ? LIMIT {PRUNE_AT_ONCE}"
    return bool(tx.run(f"DELETE FROM {table} WHERE {key} IN ({doomed})", run))


def _kept(tx: Tx, job: str, ended: list[_EndedRun], keep: int, leasable: list[str]) -> set[int]:
    """The numbers of the job's runs that are still wanted. `ended` has the newest first."""
    wanted = [run.number for run in ended[:keep]]
    wanted += [run.number for run in ended if run.ending == "finished"][:1]
    wanted += consumer_leases.needed_runs(tx, job, leasable)
    # A run under way may come to refer to any file that the job remembers.
    wanted += tx.column("SELECT DISTINCT needs FROM pages WHERE job = ? AND needs IS NOT NULL", job)
    for tally in tx.column("SELECT tally FROM runs WHERE job = ? AND state <> 'ended'", job):
        wanted += decode_tally(tally).needs
    tallies = {run.number: run.tally for run in ended}
    kept = set()
    while wanted:
        number = wanted.pop()
        if number not in kept and number in tallies:
            kept.add(number)
            wanted += decode_tally(tallies[number]).needs
    return kept
