"""The life of a run: running, perhaps stopping, then sealing, and at last ended.

A run leaves `running` or `stopping` only when the store has no pending row for it, and ends only
when every segment is sealed and its manifest is on disk.
"""

from collections.abc import Sequence
from typing import NamedTuple

from crawld.model.files import Manifest
from crawld.model.units import format_time
from crawld.model.work import OUTCOMES, Run
from crawld.store import jobs, segments
from crawld.store.commit import release
from crawld.store.database import Tx
from crawld.store.ledger import Ledger, forget_all_but, job_of

LONGEST_TICK = 5000  # a longer gap between sweeps is downtime, which max_time does not count
PRUNE_AT_ONCE = 2000

Only = Sequence[str] | None  # the jobs that this process works on; None for all


class Sweep(NamedTuple):
    changed: bool  # there is new work, or a run's state has changed
    sealing: bool


class Ended(NamedTuple):
    run: int
    manifest: Manifest
    indexed: bool  # it has WARC output


def active(tx: Tx, only: Only) -> list[Run]:
    sql = """SELECT r.id, r.job, r.number, r.edition, r.state, j.paused
             FROM runs r JOIN jobs j ON j.name = r.job WHERE r.state <> 'ended' ORDER BY r.id"""
    runs = [
        Run(run, number, job_of(tx, run, edition), edition, stopping, bool(paused) and not stopping)
        for run, job, number, edition, state, paused in tx.rows(sql)
        if ((stopping := state == "stopping") or state == "running")
        and (only is None or job in only)
    ]
    forget_all_but(tx, (run.id for run in runs))
    return runs


def sweep(tx: Tx, node: str, only: Only, working: bool) -> Sweep:
    """Count each run's time, and move on those that are out of time or out of work."""
    changed, sealing = jobs.start_wanted(tx, only), False
    segments.fence_orphans(tx, node)
    sql = """SELECT r.id, r.job, j.paused FROM runs r JOIN jobs j ON j.name = r.job
             WHERE r.state <> 'ended' ORDER BY r.id"""
    for run, job, paused in tx.rows(sql):
        if only is not None and job not in only:
            continue
        ledger = Ledger(tx, run)
        before = ledger.state
        if ledger.state != "sealing" and not _has_pending(ledger):
            release(ledger, "run = ?", run)
            if not ledger.woken:
                _begin_sealing(ledger)
        if ledger.state == "running" and working and not paused:
            _check_limits(ledger)
        changed |= bool(ledger.close()) or ledger.state != before
        sealing |= ledger.state == "sealing"
    return Sweep(changed, sealing)


def claim_ended(tx: Tx, node: str, only: Only) -> Ended | None:
    """A run that lacks only its manifest, and that no living node is writing one for."""
    sql = """SELECT id, job, ending, reason, started_at, finished_at FROM runs
             WHERE state <> 'ended' AND state = 'sealing'
               AND NOT EXISTS (SELECT 1 FROM segments WHERE run = runs.id AND state <> 'sealed')
               AND (publisher IS NULL OR publisher = ?
                    OR publisher NOT IN (SELECT name FROM nodes WHERE expires_at >= ?))
             ORDER BY ticked_at {skip_locked}"""
    for run, job, ending, reason, started_at, finished_at in tx.rows(sql, node, tx.now):
        if only is not None and job not in only:
            continue
        # To the back of the line, so that a run that cannot be published holds up no other.
        tx.run("UPDATE runs SET publisher = ?, ticked_at = ? WHERE id = ?", node, tx.now, run)
        ledger = Ledger(tx, run)
        counts = ledger.tally.counts
        counts.outcomes = {outcome: counts.outcomes.get(outcome, 0) for outcome in OUTCOMES}
        counts.statuses = dict(sorted(counts.statuses.items()))
        times = (format_time(started_at / 1000), format_time(finished_at / 1000))
        files = segments.files_of(tx, run)
        manifest = Manifest(job, ledger.number, ending, reason, *times, counts, files)
        return Ended(run, manifest, "warc" in ledger.job.outputs)
    return None


def mark_ended(tx: Tx, run: int) -> None:
    sql = "UPDATE runs SET state = 'ended' WHERE id = ? RETURNING job, ending, finished_at"
    [(job, ending, finished_at)] = tx.rows(sql, run)
    if ending == "finished":
        tx.run("UPDATE jobs SET last_success = ? WHERE name = ?", finished_at, job)


def prune(tx: Tx) -> bool:
    """Delete some of what old runs left, and say whether there may be more.

    Each job's newest ended run keeps its rows, so that it can still be explained.
    """
    sql = """SELECT id FROM runs old WHERE pruned = 0 AND EXISTS (SELECT 1 FROM runs
                 WHERE job = old.job AND number > old.number AND state = 'ended')
             LIMIT 1 {skip_locked}"""
    if (run := tx.value(sql)) is None:
        return False
    for table, key in (("urls", "id"), ("captures", "id"), ("robots", "lane")):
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


def _has_pending(ledger: Ledger) -> bool:
    sql = """SELECT id FROM lanes WHERE run = ? {}
             AND EXISTS (SELECT 1 FROM urls WHERE lane = lanes.id AND state = 0)"""
    if ledger.tx.value(sql.format("AND ready_at IS NOT NULL") + " LIMIT 1", ledger.run):
        return True
    # The rows have the last word, whatever the lanes say of them.
    ledger.woken.update(ledger.tx.column(sql.format(""), ledger.run))
    return bool(ledger.woken)


def _check_limits(ledger: Ledger) -> None:
    tx, limits = ledger.tx, ledger.job.limits
    sql = """UPDATE runs SET ticked_at = ?, active_ms = active_ms
                 + CASE WHEN ? - ticked_at BETWEEN 0 AND ? THEN ? - ticked_at ELSE 0 END
             WHERE id = ? RETURNING active_ms"""
    active_ms = tx.value(sql, tx.now, tx.now, LONGEST_TICK, tx.now, ledger.run)
    if limits.max_time is not None and active_ms >= limits.max_time * 1000:
        ledger.stop("finished", "max_time")
    elif limits.max_bytes and ledger.tally.counts.bytes >= limits.max_bytes:
        ledger.stop("finished", "max_bytes")


def _begin_sealing(ledger: Ledger) -> None:
    tx, tally, limits = ledger.tx, ledger.tally, ledger.job.limits
    depth = 2**31 - 1 if limits.max_depth is None else limits.max_depth
    sql = "SELECT COUNT(*) FROM urls WHERE run = ? AND state = 2 AND depth {} ?"
    too_many, too_deep = (tx.value(sql.format(side), ledger.run, depth) for side in ("<=", ">"))
    tally.skip({"max_pages": too_many, "max_depth": too_deep})
    if ledger.state == "running":
        cut_short = too_many or tally.admitted > (limits.max_pages or tally.admitted)
        ending, reason = "finished", "max_pages" if cut_short else None
        if not tally.usable:
            ending, reason = "failed", "no_usable_seed"
        tx.run("UPDATE runs SET ending = ?, reason = ? WHERE id = ?", ending, reason, ledger.run)
    ledger.state = "sealing"
    tx.run("UPDATE runs SET state = 'sealing', finished_at = ? WHERE id = ?", tx.now, ledger.run)
    tx.run("UPDATE lanes SET ready_at = NULL WHERE run = ? AND ready_at IS NOT NULL", ledger.run)
