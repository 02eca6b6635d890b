"""What old runs leave behind: rows, which always go, and output, which goes under `keep_runs`."""

from typing import NamedTuple

import msgspec

from crawld.store import consumer_leases
from crawld.store.database import Tx
from crawld.store.locked_run import Tally

PRUNE_AT_ONCE = 2000

_LARGE_TABLES = {"urls": "id", "captures": "id", "refs": "id", "removals": "id", "robots": "lane"}


class Expired(NamedTuple):
    run: int
    job: str
    number: int


def expired(tx: Tx) -> list[Expired]:
    """The runs whose output `keep_runs` lets go."""
    found = []
    for job, keep in tx.rows(
        "SELECT name, keep_runs FROM jobs WHERE keep_runs > 0 AND removed = 0"
    ):
        sql = """SELECT number, id, ending, pruned, tally FROM runs
                 WHERE job = ? AND state = 'ended' ORDER BY number DESC"""
        runs = {number: rest for number, *rest in tx.rows(sql, job)}
        if len(runs) <= keep:
            continue
        latest = [number for number, run in runs.items() if run[1] == "finished"][:1]
        # A run under way may refer to any capture that the job remembers.
        sql = "SELECT DISTINCT needs FROM pages WHERE job = ? AND needs IS NOT NULL"
        kept = [
            *list(runs)[:keep],
            *latest,
            *tx.column(sql, job),
            *consumer_leases.needed_runs(tx, job),
        ]
        sql = "SELECT tally FROM runs WHERE job = ? AND state <> 'ended'"
        kept += [n for tally in tx.column(sql, job) for n in _needs(tally)]
        for number in kept:  # and so do the revisit records of each run that is kept
            kept += [n for n in _needs(runs[number][3]) if n not in kept] if number in runs else []
        found += [Expired(r[0], job, n) for n, r in runs.items() if n not in kept and r[2]]
    return found


def drop(tx: Tx, run: int) -> None:
    """The run's output has been deleted."""
    for table in ("offers", "cursors"):
        tx.run(f"DELETE FROM {table} WHERE segment IN (SELECT id FROM segments WHERE run = ?)", run)
    tx.run("DELETE FROM segments WHERE run = ?", run)
    tx.run("DELETE FROM runs WHERE id = ?", run)


def _needs(tally: bytes) -> list[int]:
    return msgspec.json.decode(tally, type=Tally).needs


def prune(tx: Tx) -> bool:
    """Delete some of what old runs left, and say whether there may be more.

    Each job's newest ended run keeps its rows, so that it can still be explained.
    """
    sql = """SELECT id FROM runs old WHERE pruned = 0 AND EXISTS (SELECT 1 FROM runs
                 WHERE job = old.job AND number > old.number AND state = 'ended')
             LIMIT 1 {skip_locked}"""
    if (run := tx.value(sql)) is None:
        return False
    for table, key in _LARGE_TABLES.items():
        doomed = f"SELECT {key} FROM {table} WHERE run = ? LIMIT {PRUNE_AT_ONCE}"
        if tx.run(f"DELETE FROM {table} WHERE {key} IN ({doomed})", run):
            return True
    doomed = f"SELECT id FROM lanes WHERE run = ? LIMIT {PRUNE_AT_ONCE}"
    if hosts := tx.column(f"DELETE FROM lanes WHERE id IN ({doomed}) RETURNING host", run):
        sql = """DELETE FROM hosts WHERE name IN ? AND owner IS NULL AND next_fetch_at < ?
                 AND NOT EXISTS (SELECT 1 FROM lanes WHERE host = hosts.name)"""
        tx.run(sql, hosts, tx.now)
        return True
    for table in ("cookies", "moves", "specs"):
        tx.run(f"DELETE FROM {table} WHERE run = ?", run)
    tx.run("UPDATE runs SET pruned = 1 WHERE id = ?", run)
    return True
