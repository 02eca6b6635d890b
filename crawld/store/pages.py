"""Each job's memory of its pages, which is also the baseline of its change feed.

The baseline moves in the very transaction that commits a page's line of the feed, and every run
publishes what it committed. Removals wait for the end of a complete run.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from crawld.model import changes
from crawld.model.past import Known, Past
from crawld.model.scope import Scope
from crawld.model.url import cleaner
from crawld.model.work import Chain, Kind, Run, Task
from crawld.store.admission import Admission, Link, key_of
from crawld.store.database import Database, Tx
from crawld.store.locked_run import LockedRun, spec_of
from crawld.store.migrations import State

RECALL_AT_ONCE = 5000

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Known).decode


class Sighting(NamedTuple):
    """A page that was read."""

    task: Task
    fingerprint: str
    fed: bool  # the feed's readers have this content, once the batch is committed
    known: Known | None


def with_past(tx: Tx, run: Run, tasks: list[Task], exists: Callable[[str], bool]) -> None:
    """Give each task what is remembered of its page."""
    places = {key_of(t.url): i for i, t in enumerate(tasks) if t.kind.has_record and not t.held}
    sql = "SELECT key, fingerprint, fed, known FROM pages WHERE job = ? AND key IN ?"
    for key, fingerprint, fed, stored in tx.rows(sql, run.job.name, list(places)):
        known = _decode(stored) if stored and not run.full else None
        if known and not (
            known.signature == run.signature
            and all(exists(part.path) for part in (known.content, known.capture) if part)
        ):
            known = None
        past = Past(fingerprint, fed, known)
        tasks[places[key]] = msgspec.structs.replace(tasks[places[key]], past=past)


def remember(ledger: LockedRun, run: Run, sightings: Sequence[Sighting]) -> None:
    into = "pages (job, key, url, depth, referrer, bounds, seen_in, fingerprint, fed, known, needs)"
    tail = """ON CONFLICT (job, key) DO UPDATE SET depth = excluded.depth,
              referrer = excluded.referrer, bounds = excluded.bounds, seen_in = excluded.seen_in,
              fingerprint = excluded.fingerprint, fed = COALESCE(excluded.fed, pages.fed),
              known = excluded.known, needs = excluded.needs, gone_in = NULL,
              held = CASE WHEN excluded.fed IS NULL THEN pages.held ELSE 0 END"""
    rows = (
        (
            *(run.job.name, key_of(task.url), task.url, task.depth, task.referrer),
            *(run.bounds, run.number, fingerprint, fingerprint if fed else None),
            _encode(known) if known else None,
            known.capture.run if known and known.capture else None,
        )
        for task, fingerprint, fed, known in sightings
    )
    ledger.tx.insert(into, rows, tail)


def forget(ledger: LockedRun, urls: Sequence[str]) -> None:
    """Ask for these pages whole next time."""
    if urls:
        sql = "UPDATE pages SET known = NULL, needs = NULL WHERE job = ? AND key IN ?"
        ledger.tx.run(sql, ledger.job.name, [key_of(url) for url in urls])


def mark_gone(ledger: LockedRun, urls: Sequence[str]) -> None:
    if urls and "changes" in ledger.job.outputs:
        sql = "UPDATE pages SET gone_in = ? WHERE job = ? AND key IN ? AND fed IS NOT NULL"
        ledger.tx.run(sql, ledger.number, ledger.job.name, [key_of(url) for url in urls])


def unmark_gone(ledger: LockedRun, urls: Sequence[str]) -> None:
    """A permanent redirect that comes back to where it started has moved nothing."""
    sql = "UPDATE pages SET gone_in = NULL WHERE job = ? AND key IN ?"
    ledger.tx.run(sql, ledger.job.name, [key_of(url) for url in urls])


def distrust(ledger: LockedRun) -> None:
    """The run's feed is lost, so its readers may not have what the baseline says."""
    sql = """UPDATE pages SET fed = 'lost', known = NULL
             WHERE job = ? AND seen_in = ? AND fed IS NOT NULL"""
    ledger.tx.run(sql, ledger.job.name, ledger.number)


def recall_missed(ledger: LockedRun) -> bool:
    """Ask directly for some of the feed's pages that no link led to. False once none is left."""
    tx, job, tally = ledger.tx, ledger.job, ledger.tally
    if "changes" not in job.outputs or ledger.state != "running" or ledger.cut_short():
        return False
    sql = """SELECT p.key, p.url, p.depth, p.referrer, p.bounds, u.state FROM pages p
             LEFT JOIN urls u ON u.run = ? AND u.key = p.key
             WHERE p.job = ? AND p.key > ? AND p.fed IS NOT NULL AND p.seen_in < ?
             ORDER BY p.key LIMIT ?"""
    rows = tx.rows(sql, ledger.run, job.name, tally.recalled, ledger.number, RECALL_AT_ONCE)
    if not rows:
        return False
    tally.recalled = rows[-1][0]
    admission, judge = Admission(ledger), _Exclusions(ledger)
    links, excluded = [], []
    for _, url, depth, referrer, bounds, state in rows:
        if state in (None, State.PARKED):
            verdict = judge.excludes(admission.scope, url, depth, bounds)
            if verdict:
                excluded.append(url)
            elif verdict is not None:  # with a chain, it takes no place under max_pages
                links.append(Link(url, Kind.PAGE, depth, referrer, Chain()))
    mark_gone(ledger, excluded)
    admission.offer(links)
    return True


class _Exclusions:
    """Tells pages that the job has shut out from those that a failure or a detour has hidden."""

    def __init__(self, ledger: LockedRun) -> None:
        self._job = job = ledger.job
        self._bounds = spec_of(ledger.tx, ledger.run, ledger.edition).bounds
        sql = "SELECT DISTINCT COALESCE(status, 0) FROM urls WHERE run = ? AND kind = 2"
        seeds = ledger.tx.column(sql, ledger.run)
        self._seeds_answered = all(map(_is_answer, seeds))
        self._as_written = Scope(job.scope, job.seeds) if {302, 303, 307} & {*seeds} else None
        counts = ledger.tally.counts
        statuses = map(int, counts.statuses)
        self._all_answered = not counts.outcomes.get("failed") and all(map(_is_answer, statuses))

    def excludes(self, scope: Scope, url: str, depth: int, bounds: str) -> bool | None:
        """None if this run cannot tell."""
        job = self._job
        if scope.excluded_by(url) or cleaner(job.scope.drop_params)(url) != url:
            return True
        if job.limits.max_depth is not None and depth > job.limits.max_depth:
            return self._all_answered or None  # a shorter way may lie behind a page that failed
        if bounds == self._bounds or not scope.refusal(url):
            return False
        if self._as_written and not self._as_written.refusal(url):
            return False
        return self._seeds_answered or None


def _is_answer(status: int) -> bool:
    return 200 <= status < 400 or status in (404, 410)


def settle_removals(ledger: LockedRun, complete: bool) -> None:
    """Release the run's removals for its feed, or hold them back if they are too many."""
    tx, job = ledger.tx, ledger.job
    if "changes" not in job.outputs:
        return
    counts, count = ledger.tally.counts.changes, "SELECT COUNT(*) FROM pages WHERE job = ? AND "
    if complete:
        new = tx.value(count + "gone_in = ? AND held < 2", job.name, ledger.number)
        known = tx.value(count + "fed IS NOT NULL", job.name) - ledger.tally.newly_fed if new else 0
        due, params = "(held = 2 OR gone_in = ?)", [ledger.number]
        if changes.too_many(new, known, job):
            sql = "UPDATE pages SET held = 1 WHERE job = ? AND gone_in = ? AND held = 0"
            tx.run(sql, job.name, ledger.number)
            due, params = "held = 2", []
        sql = f"INSERT INTO removals (run, url) SELECT ?, url FROM pages WHERE job = ? AND {due}"
        counts["removed"] = tx.run(f"{sql} ORDER BY url", ledger.run, job.name, *params)
        tx.run(f"DELETE FROM pages WHERE job = ? AND {due}", job.name, *params)
    counts["held"] = tx.value(count + "held = 1", job.name)
    tx.run("UPDATE jobs SET held = ? WHERE name = ?", counts["held"], job.name)
    for name in ("added", "changed", "unchanged", "removed"):
        counts.setdefault(name, 0)


def approve(tx: Tx, job: str) -> int:
    """Let the removals that are held back into the next complete run's feed."""
    tx.run("UPDATE jobs SET held = 0 WHERE name = ?", job)
    return tx.run("UPDATE pages SET held = 2 WHERE job = ? AND held = 1", job)


def forget_unseen(ledger: LockedRun) -> None:
    """After a complete run, pages that it did not see matter only to the feed."""
    sql = "DELETE FROM pages WHERE job = ? AND seen_in < ? AND fed IS NULL"
    ledger.tx.run(sql, ledger.job.name, ledger.number)


def removals(database: Database, run: int) -> Iterator[list[str]]:
    sql = "SELECT id, url FROM removals WHERE run = ? AND id > ? ORDER BY id LIMIT 2000"
    return ([url for _, url in rows] for rows in database.pages(sql, run))
