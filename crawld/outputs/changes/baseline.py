"""The feed's baseline: what its readers have of each page. It lies in the table `pages`.

It moves in the very transaction that commits a page's line of the feed, and every run publishes
what it committed. Removals wait for the end of a complete run.
"""

from collections.abc import Iterator, Sequence

from crawld.model.work import Chain, Kind
from crawld.outputs.changes import policy
from crawld.store.admission import Admission, Link, key_of
from crawld.store.database import LOCK, Database, Tx
from crawld.store.locked_run import LockedRun
from crawld.store.pages import PAGES_BY_KEY
from crawld.store.states import PARKED, SEED

ASK_AT_ONCE = 2000

# `pages.held`: where a page's removal stands.
NOT_HELD = 0
HELD = 1
APPROVED = 2


def mark_fed(run: LockedRun, urls: Sequence[str]) -> None:
    """The readers have these pages as they were just read."""
    behind = f"fed IS NULL OR fed <> fingerprint OR held <> {NOT_HELD} OR gone_in IS NOT NULL"
    _update(run, urls, f"fed = fingerprint, held = {NOT_HELD}, gone_in = NULL", behind)


def mark_gone(run: LockedRun, urls: Sequence[str]) -> None:
    _update(run, urls, "gone_in = ?", "fed IS NOT NULL", run.number)


def unmark_gone(run: LockedRun, urls: Sequence[str]) -> None:
    _update(run, urls, "gone_in = NULL", "gone_in IS NOT NULL")


def distrust(run: LockedRun) -> None:
    """The run's feed is lost, so its readers may not have what the baseline says."""
    sql = """UPDATE pages SET fed = 'lost', known = NULL
             WHERE job = ? AND seen_in = ? AND fed IS NOT NULL"""
    run.tx.run(sql, run.job.name, run.number)


def ask_for_missed(run: LockedRun) -> bool:
    """Ask directly for some of the feed's pages that no link led to. False once none is left."""
    after = run.tally.missed_up_to
    sql = f"SELECT key FROM pages WHERE job = ? AND key > ? ORDER BY key LIMIT {ASK_AT_ONCE}"
    keys = run.tx.column(sql, run.job.name, after)
    if not keys:
        return False
    run.tally.missed_up_to = keys[-1]
    sql = """SELECT p.url, p.depth, p.referrer, p.bounds, u.state FROM pages p
             LEFT JOIN urls u ON u.run = ? AND u.key = p.key
             WHERE p.job = ? AND p.key > ? AND p.key <= ? AND p.fed IS NOT NULL AND p.seen_in < ?"""
    rows = run.tx.rows(sql, run.id, run.job.name, after, keys[-1], run.number)
    if not rows:
        return len(keys) == ASK_AT_ONCE
    admission = Admission(run)
    sql = f"SELECT DISTINCT COALESCE(status, 0) FROM urls WHERE run = ? AND kind = {SEED}"
    seed_statuses = run.tx.column(sql, run.id)
    exclusions = policy.Exclusions(
        run.job, admission.scope, run.spec.scope_hash, seed_statuses, run.tally.counts
    )
    missed = []
    excluded = []
    for url, depth, referrer, scope_hash, state in rows:
        if state not in (None, PARKED):
            continue
        is_excluded = exclusions.excludes(url, depth, scope_hash)
        if is_excluded:
            excluded.append(url)
        elif is_excluded is not None:  # with a chain, it takes no place under max_pages
            missed.append(Link(url, Kind.PAGE, depth, referrer, Chain()))
    mark_gone(run, excluded)
    admission.offer(missed)
    return True


def release_removals(run: LockedRun) -> int:
    """Move what is gone or approved to the run's feed, holding back new removals if too many."""
    tx = run.tx
    job = run.job
    new = _count(run, f"gone_in = ? AND held <> {APPROVED}", run.number)
    few = new <= policy.ALWAYS_REMOVABLE  # then the pages need not be counted
    known = 0 if few else _count(run, "fed IS NOT NULL") - run.tally.newly_fed
    # Each condition is in the form that a partial index has.
    approved = f"job = ? AND held > {NOT_HELD} AND held = {APPROVED}"
    released = _move_to_removals(run, approved, job.name)
    if policy.too_many(new, known, job):
        sql = f"UPDATE pages SET held = {HELD} WHERE job = ? AND gone_in = ? AND held = {NOT_HELD}"
        tx.run(sql, job.name, run.number)
        return released
    return released + _move_to_removals(run, "job = ? AND gone_in = ?", job.name, run.number)


def count_held(run: LockedRun) -> int:
    """Also stores the count with the job, where `status` reads it."""
    held = _count(run, f"held > {NOT_HELD} AND held = {HELD}")
    run.tx.run("UPDATE jobs SET held = ? WHERE name = ?", held, run.job.name)
    return held


def approve(tx: Tx, job: str) -> int:
    """Let the removals that are held back into the next complete run's feed."""
    tx.rows(f"SELECT id FROM runs WHERE job = ? AND state <> 'ended' {LOCK}", job)
    tx.run("UPDATE jobs SET held = 0 WHERE name = ?", job)
    sql = (
        f"UPDATE pages SET held = {APPROVED} WHERE job = ? AND held > {NOT_HELD} AND held = {HELD}"
    )
    return tx.run(sql, job)


def removals(store: Database, run: int) -> Iterator[list[str]]:
    sql = "SELECT id, url FROM removals WHERE run = ? AND id > ? ORDER BY id LIMIT 2000"
    for rows in store.in_slices(sql, run):
        yield [url for _, url in rows]


def _move_to_removals(run: LockedRun, where: str, *params: str | int) -> int:
    sql = f"INSERT INTO removals (run, url) SELECT ?, url FROM pages WHERE {where}"
    run.tx.run(sql, run.id, *params)
    return run.tx.run(f"DELETE FROM pages WHERE {where}", *params)


def _count(run: LockedRun, where: str, *params: int) -> int:
    sql = f"SELECT COUNT(*) FROM pages WHERE job = ? AND {where}"
    return int(run.tx.value(sql, run.job.name, *params))


def _update(run: LockedRun, urls: Sequence[str], changes: str, where: str, *values: int) -> None:
    if urls:
        sql = f"UPDATE pages SET {changes} WHERE {PAGES_BY_KEY} AND ({where})"
        run.tx.run(sql, *values, run.job.name, [key_of(url) for url in urls])
