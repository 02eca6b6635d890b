"""The life of a run: running, perhaps stopping, then sealing, and at last ended.

A run leaves `running` or `stopping` only when the store has no pending row for it, and ends only
when every segment is sealed and its manifest is on disk.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from crawld.model import items
from crawld.model.files import FEED, Manifest, Segment
from crawld.model.job import Job
from crawld.model.logins import STILL_TURNED_AWAY
from crawld.model.units import format_time
from crawld.model.work import OUTCOMES, Run
from crawld.store import backlog, dead_ends, notices, retention, segments, waiting_assets
from crawld.store.admission import Admission
from crawld.store.database import SKIP_LOCKED, Only, Tx, among_jobs
from crawld.store.locked_run import LockedRun, decode_tally, forget_all_but, spec_of
from crawld.store.nodes import ALIVE
from crawld.store.states import LANE_HAS_ROWS, WAITING_ASSET
from crawld.store.updates import course


class Sealed(NamedTuple):
    """A run that lacks only its last files."""

    run: int
    manifest: Manifest  # whose files are only the segments so far
    job: Job
    parts: list[Segment]


def active(tx: Tx, only: Only) -> list[Run]:
    """The runs that have rows to fetch or to expire."""
    where, among = among_jobs(only, "r.job")
    sql = f"""SELECT r.id, r.number, r.edition, r.state, r.afresh, j.paused
              FROM runs r JOIN jobs j ON j.name = r.job
              WHERE r.state <> 'ended' AND r.state <> 'sealing' {where} ORDER BY r.id"""
    runs = []
    for run, number, edition, state, full, paused in tx.rows(sql, *among):
        spec = spec_of(tx, run, edition)
        stopping = state == "stopping"
        runs.append(
            Run(
                id=run,
                number=number,
                job=spec.job,
                edition=edition,
                stopping=stopping,
                paused=bool(paused) and not stopping,
                full=bool(full),
                signature=spec.signature,
                scope_hash=spec.scope_hash,
            )
        )
    forget_all_but(tx, (run.id for run in runs))
    return runs


def unfinished_ids(tx: Tx, only: Only) -> list[int]:
    where, among = among_jobs(only)
    return tx.column(f"SELECT id FROM runs WHERE state <> 'ended' {where} ORDER BY id", *among)


def lock_each(tx: Tx, ids: list[int]) -> Iterator[tuple[LockedRun, bool]]:
    """Each of these runs that has not ended, and whether its job is paused."""
    sql = """SELECT r.id, j.paused FROM runs r JOIN jobs j ON j.name = r.job
             WHERE r.id IN ? AND r.state <> 'ended' ORDER BY r.id"""
    for run, paused in tx.rows(sql, ids):
        yield LockedRun(tx, run), bool(paused)


def is_out_of_work(run: LockedRun) -> bool:
    """Whether the run has no row left to settle. Rows that were deferred in vain are freed."""
    if run.state not in ("running", "stopping"):
        return False
    with_rows = f"SELECT id FROM lanes WHERE run = ? AND {LANE_HAS_ROWS}"
    if run.tx.value(f"{with_rows} AND ready_at IS NOT NULL LIMIT 1", run.id):
        return False
    if run.state == "running" and backlog.has(run):
        return False
    # The rows have the last word, whatever the lanes say of them.
    run.woken.update(run.tx.column(with_rows, run.id))
    if not run.woken:
        run.release_deferred(f"run = ? AND NOT ({WAITING_ASSET})", run.id)
    if not run.woken and run.tally.waits_for_sitemaps and run.state == "running":
        run.tally.waits_for_sitemaps = False
        Admission(run).admit_parked()
        return False
    if run.woken or (run.state == "running" and dead_ends.sample(run)):
        return False
    if not waiting_assets.release_some(run):
        return True
    if run.state == "running":
        Admission(run).admit_parked()
    return False


def check_limits(run: LockedRun, longest_tick: int) -> None:
    """Count the time since the last call as spent, and stop the run if it is past a limit.

    A gap of more than `longest_tick` milliseconds is downtime, which `max_time` does not count.
    """
    now = run.tx.now
    limits = run.job.limits
    sql = """UPDATE runs SET ticked_at = ?, active_ms = active_ms
                 + CASE WHEN ? - ticked_at BETWEEN 0 AND ? THEN ? - ticked_at ELSE 0 END
             WHERE id = ? RETURNING active_ms"""
    active_ms = run.tx.value(sql, now, now, longest_tick, now, run.id)
    if limits.max_time is not None and active_ms >= limits.max_time * 1000:
        run.stop("finished", "max_time")
    elif limits.max_bytes and run.tally.counts.bytes >= limits.max_bytes:
        run.stop("finished", "max_bytes")


def begin_sealing(run: LockedRun) -> None:
    tx = run.tx
    if not run.tally.waits_for_sitemaps:  # else it was not the limits that kept them out
        run.tally.skip({limit: run.parked(limit) for limit in ("max_pages", "max_depth")})
    if run.state == "running":  # else whatever stopped it has said how it ends
        sql = "UPDATE runs SET ending = ?, reason = ? WHERE id = ?"
        if run.job.fetch.login and run.tally.is_locked_out:
            run.tally.signs.login_failure = STILL_TURNED_AWAY
            tx.run(sql, "failed", "login", run.id)
        elif run.tally.usable or (run.tally.update.is_only_named and run.tally.counts.statuses):
            tx.run(sql, "finished", "max_pages" if run.cut_short() else None, run.id)
        else:
            tx.run(sql, "failed", "no_usable_seed", run.id)
    if reason := _fault_of_items(run):
        sql = "UPDATE runs SET ending = 'failed', reason = ? WHERE id = ? AND ending = 'finished'"
        tx.run(sql, reason, run.id)
    run.state = "sealing"
    tx.run("UPDATE runs SET state = 'sealing', finished_at = ? WHERE id = ?", tx.wall, run.id)
    tx.run("UPDATE lanes SET ready_at = NULL WHERE run = ? AND ready_at IS NOT NULL", run.id)


def _fault_of_items(run: LockedRun) -> str | None:
    """Why its tables must not replace those of the last good run. A full run starts afresh."""
    if not run.job.writes_items:
        return None
    counts = run.tally.counts
    is_whole = run.state == "running" and not run.cut_short()
    if items.lacks_required(run.job.extract.items, counts, is_whole):
        return "fields"
    sql = """SELECT tally FROM runs WHERE job = ? AND number < ? AND ending = 'finished'
                 AND (SELECT afresh FROM runs WHERE id = ?) = 0 ORDER BY number DESC LIMIT 1"""
    last_good = run.tx.value(sql, run.job.name, run.number, run.id)
    has_lost = last_good and items.has_lost_items(counts, decode_tally(last_good).counts)
    return "items_lost" if has_lost else None


def fail_for_lost_output(run: LockedRun) -> None:
    """The run cannot keep its promise, and says so."""
    run.stop("failed", "output_lost")
    run.tx.run("UPDATE runs SET ending = 'failed', reason = 'output_lost' WHERE id = ?", run.id)


def claim_sealed(
    tx: Tx, node: str, only: Only, under_way: Sequence[int] = (), newest: bool = False
) -> Sealed | None:
    """A run whose segments are all sealed, and that no other living node is publishing.

    It is the one that has waited longest, or with `newest` the last begun of those never tried.
    """
    where, among = among_jobs(only)
    order = "publisher IS NULL DESC, id DESC" if newest else "ticked_at"
    sql = f"""SELECT id, job, ending, reason, started_at, finished_at FROM runs
              WHERE state = 'sealing' AND NOT id IN ? {where}
                AND NOT EXISTS (SELECT 1 FROM segments WHERE run = runs.id AND state <> 'sealed')
                AND (publisher IS NULL OR publisher = ?
                     OR publisher NOT IN {ALIVE})
              ORDER BY {order} LIMIT 1 {SKIP_LOCKED}"""
    found = tx.rows(sql, list(under_way), *among, node, tx.now)
    for run_id, job, ending, reason, started_at, finished_at in found:
        # To the back of the line, so that a run that cannot be published holds up no other.
        tx.run("UPDATE runs SET publisher = ?, ticked_at = ? WHERE id = ?", node, tx.now, run_id)
        run = LockedRun(tx, run_id)
        counts = run.tally.counts
        counts.outcomes = {outcome: counts.outcomes.get(outcome, 0) for outcome in OUTCOMES}
        counts.statuses = dict(sorted(counts.statuses.items()))
        files, parts = segments.of_sealed_run(tx, run_id)
        manifest = Manifest(
            job=job,
            run=run.number,
            state=ending,
            reason=reason,
            started_at=format_time(started_at / 1000),
            finished_at=format_time(finished_at / 1000),
            counts=counts,
            files=files,
            partial=run.tally.update.is_partial,
            freshness=run.tally.update.site.freshness if ending == "finished" else None,
            login_failure=run.tally.signs.login_failure or None,
        )
        return Sealed(run_id, manifest, run.job, parts)
    return None


def count_sealing(tx: Tx) -> int:
    return int(tx.value("SELECT COUNT(*) FROM runs WHERE state = 'sealing'"))


def is_publishing(tx: Tx, node: str, run: int) -> bool:
    sql = "SELECT 1 FROM runs WHERE id = ? AND state = 'sealing' AND publisher = ?"
    return bool(tx.value(sql, run, node))


def mark_ended(run: LockedRun, manifest: Manifest) -> None:
    tx = run.tx
    job = run.job
    run.tally.counts = manifest.counts
    feed_lines = sum(file.records for file in manifest.files if file.name == FEED)
    sql = """UPDATE runs SET state = 'ended', feed_lines = ?, files = ?
             WHERE id = ? RETURNING finished_at"""
    finished_at = tx.value(sql, feed_lines, len(manifest.files) + 1, run.id)
    if manifest.state == "finished":
        tx.run("UPDATE jobs SET last_success = ? WHERE name = ?", finished_at, job.name)
    course.end(run, manifest)
    retention.outdate(tx, job.name)
    if job.notify:
        notices.add(tx, job, msgspec.json.encode(manifest))
