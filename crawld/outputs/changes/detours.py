"""Keeps strangers out of the feed: pages that are new, and were found only by way of a detour.

A page that leads astray gets a row in `detours`. A claim then marks each new page that it referred
to as a stranger, which leads astray in its turn. A row knows only its first referrer, though. So
the run also watches for an ordinary page that links to a stranger, and thereby vouches for it.
"""

from collections.abc import Sequence

from crawld.model.settlement import Settlement
from crawld.model.work import Kind
from crawld.outputs.changes import policy
from crawld.store.admission import URLS_BY_KEY, key_of
from crawld.store.database import Row
from crawld.store.locked_run import LockedRun
from crawld.store.pages import PAGES_BY_KEY

MOST_WATCHED = 100  # strangers; they are in the run's tally, which each commit stores

_SEED_COLUMNS = "pages (job, key, url, depth, bounds, seen_in, fingerprint, leads_to)"
_NOTE_TARGET = "ON CONFLICT (job, key) DO UPDATE SET leads_to = excluded.leads_to"


def note(run: LockedRun, settlements: Sequence[Settlement]) -> None:
    progress = run.tally.feed
    astray = []
    ordinary = []
    seeds = []
    for each in settlements:
        task = each.task
        leads_astray = policy.leads_astray(each.result, each.step, progress.seed_astray)
        if leads_astray:
            astray.append((run.id, key_of(task.url)))
            _watch_links_of(run, each)
        elif each.step.was_read:
            ordinary.append(each)
        if task.kind is Kind.SEED and task.stranger:
            progress.seed_astray = True
        elif task.kind is Kind.SEED and policy.is_temporary_redirect(each.step):
            seeds.append(_seed_row(run, each, leads_astray))
    for each in ordinary if progress.watched else ():
        for url in progress.watched.keys() & _links_of(each):
            progress.watched[url] = True
    run.tx.insert("detours (run, key)", astray, "ON CONFLICT DO NOTHING")
    run.tx.insert(_SEED_COLUMNS, seeds, _NOTE_TARGET)


def _watch_links_of(run: LockedRun, settlement: Settlement) -> None:
    """Those that it was the first to link to, and that the job does not know."""
    watched = run.tally.feed.watched
    keys = [key_of(url) for url in _links_of(settlement)[:1000]]
    if not keys or len(watched) >= MOST_WATCHED:
        return
    sql = f"SELECT key, url FROM urls WHERE {URLS_BY_KEY} AND referrer = ?"
    found: dict[str, str] = dict(run.tx.rows(sql, run.id, keys, settlement.task.url))
    known = run.tx.column(f"SELECT key FROM pages WHERE {PAGES_BY_KEY}", run.job.name, list(found))
    for key in sorted(found.keys() - known)[: MOST_WATCHED - len(watched)]:
        watched.setdefault(found[key], False)


def _links_of(settlement: Settlement) -> list[str]:
    parsed = settlement.result.parsed
    return parsed.links if parsed else []


def _seed_row(run: LockedRun, settlement: Settlement, is_astray: bool) -> Row:
    """Where a seed usually redirects to, so that a later run can tell a detour from that."""
    task = settlement.task
    usual = settlement.step.redirect or task.url
    if is_astray:
        usual = (task.past and task.past.leads_to) or task.url
    return run.job.name, key_of(task.url), task.url, 0, run.spec.scope_hash, run.number, "", usual
