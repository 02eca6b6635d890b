"""The life of a run: running, perhaps stopping, then sealing, and at last ended.

A run leaves `running` or `stopping` only when the store has no pending row for it, and ends only
when every segment is sealed and its manifest is on disk.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from crawld.model.files import Manifest, run_folder
from crawld.model.job import Job
from crawld.model.links import Problem
from crawld.model.units import format_time
from crawld.model.work import OUTCOMES, Run
from crawld.store import jobs, notices, pages, reports, segments
from crawld.store.commit import release
from crawld.store.database import Tx
from crawld.store.locked_run import LockedRun, forget_all_but, spec_of

LONGEST_TICK = 5000  # a longer gap between sweeps is downtime, which max_time does not count

Only = Sequence[str] | None  # the jobs that this process works on; None for all


class Sweep(NamedTuple):
    changed: bool  # there is new work, or a run's state has changed
    sealing: bool
    again: bool  # there is more to do at once


class Ended(NamedTuple):
    run: int
    manifest: Manifest
    job: Job
    feed_parts: list[str]


def active(tx: Tx, only: Only) -> list[Run]:
    sql = """SELECT r.id, r.job, r.number, r.edition, r.state, r.afresh, j.paused
             FROM runs r JOIN jobs j ON j.name = r.job WHERE r.state <> 'ended' ORDER BY r.id"""
    runs = []
    for run, job, number, edition, state, full, paused in tx.rows(sql):
        if state != "sealing" and (only is None or job in only):
            spec, stopping = spec_of(tx, run, edition), state == "stopping"
            standing = (stopping, bool(paused) and not stopping, bool(full))
            runs.append(Run(run, number, spec.job, edition, *standing, spec.signature, spec.bounds))
    forget_all_but(tx, (run.id for run in runs))
    return runs


def sweep(tx: Tx, node: str, only: Only, working: bool) -> Sweep:
    """Count each run's time, and move on those that are out of time or out of work."""
    if only is None:
        jobs.want_due(tx)
    changed, sealing, again = jobs.start_wanted(tx, only), False, False
    segments.fence_orphans(tx, node)
    sql = """SELECT r.id, r.job, j.paused FROM runs r JOIN jobs j ON j.name = r.job
             WHERE r.state <> 'ended' ORDER BY r.id"""
    for run, job, paused in tx.rows(sql):
        if only is not None and job not in only:
            continue
        ledger = LockedRun(tx, run)
        before = ledger.state
        if ledger.state in ("running", "stopping") and not _has_pending(ledger):
            release(ledger, "run = ?", run)
            if not ledger.woken and pages.recall_missed(ledger):
                again = True
            elif not ledger.woken:
                _begin_sealing(ledger)
        if ledger.state == "running" and working and not paused:
            _check_limits(ledger)
        changed |= bool(ledger.close()) or ledger.state != before
        sealing |= ledger.state == "sealing"
    return Sweep(changed, sealing, again)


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
        ledger = LockedRun(tx, run)
        counts = ledger.tally.counts
        counts.outcomes = {outcome: counts.outcomes.get(outcome, 0) for outcome in OUTCOMES}
        counts.statuses = dict(sorted(counts.statuses.items()))
        times = (format_time(started_at / 1000), format_time(finished_at / 1000))
        files = segments.files_of(tx, run)
        manifest = Manifest(job, ledger.number, ending, reason, *times, counts, files)
        return Ended(run, manifest, ledger.job, segments.feed_parts(tx, run))
    return None


def is_publishing(tx: Tx, node: str, run: int) -> bool:
    sql = "SELECT 1 FROM runs WHERE id = ? AND state = 'sealing' AND publisher = ?"
    return bool(tx.value(sql, run, node))


def mark_ended(tx: Tx, run: int, manifest: Manifest, problems: Sequence[Problem] = ()) -> None:
    """`problems` are the links that are still open."""
    ledger = LockedRun(tx, run)
    if ledger.state == "ended":
        return
    job, ledger.tally.counts = ledger.job, manifest.counts
    ledger.close()
    finished_at = tx.value(
        "UPDATE runs SET state = 'ended' WHERE id = ? RETURNING finished_at", run
    )
    if manifest.state == "finished":
        tx.run("UPDATE jobs SET last_success = ? WHERE name = ?", finished_at, job.name)
        if not manifest.reason:
            pages.forget_unseen(ledger)
    if feed := next((file for file in manifest.files if file.name == "changes.jsonl"), None):
        segments.add_removals(
            tx, run, str(run_folder(job.name, ledger.number) / feed.name), feed.size
        )
    if "links" in job.outputs:
        reports.replace_history(tx, job.name, problems)
    if job.notify:
        notices.add(tx, job, msgspec.json.encode(manifest))


def _has_pending(ledger: LockedRun) -> bool:
    sql = """SELECT id FROM lanes WHERE run = ? {}
             AND EXISTS (SELECT 1 FROM urls WHERE lane = lanes.id AND state = 0)"""
    if ledger.tx.value(sql.format("AND ready_at IS NOT NULL") + " LIMIT 1", ledger.run):
        return True
    # The rows have the last word, whatever the lanes say of them.
    ledger.woken.update(ledger.tx.column(sql.format(""), ledger.run))
    return bool(ledger.woken)


def _check_limits(ledger: LockedRun) -> None:
    tx, limits = ledger.tx, ledger.job.limits
    sql = """UPDATE runs SET ticked_at = ?, active_ms = active_ms
                 + CASE WHEN ? - ticked_at BETWEEN 0 AND ? THEN ? - ticked_at ELSE 0 END
             WHERE id = ? RETURNING active_ms"""
    active_ms = tx.value(sql, tx.now, tx.now, LONGEST_TICK, tx.now, ledger.run)
    if limits.max_time is not None and active_ms >= limits.max_time * 1000:
        ledger.stop("finished", "max_time")
    elif limits.max_bytes and ledger.tally.counts.bytes >= limits.max_bytes:
        ledger.stop("finished", "max_bytes")


def _begin_sealing(ledger: LockedRun) -> None:
    tx, tally, cut_short = ledger.tx, ledger.tally, ledger.cut_short()
    tally.skip(dict(zip(("max_pages", "max_depth"), ledger.parked(), strict=True)))
    pages.settle_removals(ledger, complete=ledger.state == "running" and not cut_short)
    if ledger.state == "running":
        ending, reason = "finished", "max_pages" if cut_short else None
        if not tally.usable:
            ending, reason = "failed", "no_usable_seed"
        tx.run("UPDATE runs SET ending = ?, reason = ? WHERE id = ?", ending, reason, ledger.run)
    ledger.state = "sealing"
    tx.run("UPDATE runs SET state = 'sealing', finished_at = ? WHERE id = ?", tx.now, ledger.run)
    tx.run("UPDATE lanes SET ready_at = NULL WHERE run = ? AND ready_at IS NOT NULL", ledger.run)
