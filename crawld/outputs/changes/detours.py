"""Keeps out of the feed the pages that are new, and were found only by way of a detour.

A page on a detour gets a row in `detours`. A claim then notes that each new page that it referred
to is on the detour too. A row knows only its first referrer, though. So the run also watches for an
ordinary page that links to such a page, and thereby vouches for it.
"""

from collections.abc import Sequence

from crawld.model.settlement import Settlement
from crawld.model.work import Kind, Run, Task
from crawld.outputs.changes import policy
from crawld.outputs.changes.state import NAME, Entry, entry_of, progress_of
from crawld.store.database import Tx, each_of
from crawld.store.locked_run import LockedRun
from crawld.store.pages import among
from crawld.store.url_rows import URLS_BY_KEY, key_of

MOST_WATCHED = 100  # pages; they are in the run's tally, which each commit stores

_SEED_COLUMNS = "pages (job, key, url, depth, bounds, seen_in, fingerprint, leads_to)"
_NOTE_TARGET = "ON CONFLICT (job, key) DO UPDATE SET leads_to = excluded.leads_to"


def note_new_pages(tx: Tx, run: Run, tasks: Sequence[Task]) -> None:
    """Those of them whose referrer is on a detour."""
    pages = [task for task in tasks if task.kind.has_record and not task.deferred_record]
    new = [(task, key_of(task.referrer)) for task in pages if task.referrer and not task.past]
    sql = f"SELECT key FROM detours WHERE {each_of('detours', 'run', 'key')}"
    detours = set(tx.column(sql, run.id, list({key for _, key in new}))) if new else ()
    for task, referrer in new:
        if referrer in detours:
            task.notes[NAME] = Entry(via_detour=True)


def commit(run: LockedRun, settlements: Sequence[Settlement]) -> None:
    progress = progress_of(run)
    detours = []
    ordinary = []
    seeds = []
    for each in settlements:
        task = each.task
        on_detour = policy.is_on_detour(each.result, each.step, progress.seed_on_detour)
        if on_detour:
            detours.append((run.id, key_of(task.url)))
            _watch_links_of(run, each)
        elif each.step.was_read:
            ordinary.append(each)
        if task.kind is Kind.SEED and entry_of(task).via_detour:
            progress.seed_on_detour = True
        elif task.kind is Kind.SEED and policy.is_temporary_redirect(each.step):
            # Where it usually leads, so that a later run can tell a detour from that.
            usual = entry_of(task).leads_to if on_detour else each.step.redirect
            seed = (run.job.name, key_of(task.url), task.url, 0, run.spec.scope_hash, run.number)
            seeds.append((*seed, "", usual or task.url))
    for each in ordinary if progress.watched else ():
        for url in progress.watched.keys() & _links_of(each):
            progress.watched[url] = True
    run.tx.insert("detours (run, key)", detours, "ON CONFLICT DO NOTHING")
    run.tx.insert(_SEED_COLUMNS, seeds, _NOTE_TARGET)


def _watch_links_of(run: LockedRun, settlement: Settlement) -> None:
    """Those that it was the first to link to, and that the job does not know."""
    watched = progress_of(run).watched
    keys = [key_of(url) for url in _links_of(settlement)[:1000]]
    if not keys or len(watched) >= MOST_WATCHED:
        return
    sql = f"SELECT key, url FROM urls WHERE {URLS_BY_KEY} AND referrer = ?"
    found = [url for _, url in sorted(run.tx.rows(sql, run.id, keys, settlement.task.url))]
    known = among(run, found)
    for url in [url for url in found if url not in known][: MOST_WATCHED - len(watched)]:
        watched.setdefault(url, False)


def _links_of(settlement: Settlement) -> list[str]:
    parsed = settlement.result.parsed
    return parsed.links if parsed else []
