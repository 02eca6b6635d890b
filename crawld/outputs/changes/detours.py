"""Keeps strangers out of the feed: pages that are new, and were found only by way of a detour.

A page that leads astray gets a row in `detours`. A claim then marks each new page that it referred
to as a stranger, which leads astray in its turn.
"""

from collections.abc import Sequence

from crawld.model.settlement import Settlement
from crawld.model.work import Kind
from crawld.outputs.changes import policy
from crawld.store.admission import key_of
from crawld.store.locked_run import LockedRun

_SEED_COLUMNS = "pages (job, key, url, depth, bounds, seen_in, fingerprint, leads_to)"
_NOTE_TARGET = "ON CONFLICT (job, key) DO UPDATE SET leads_to = excluded.leads_to"


def note(run: LockedRun, settlements: Sequence[Settlement]) -> None:
    progress = run.tally.feed
    astray = []
    seeds = []
    for each in settlements:
        task = each.task
        leads_astray = policy.leads_astray(each.result, each.step, progress.seed_astray)
        if leads_astray:
            astray.append((run.id, key_of(task.url)))
        if task.stranger:
            _note_stranger(run, each)
        elif task.kind is Kind.SEED and policy.is_temporary_redirect(each.step):
            seeds.append(_seed_row(run, each, leads_astray))
    run.tx.insert("detours (run, key)", astray, "ON CONFLICT DO NOTHING")
    run.tx.insert(_SEED_COLUMNS, seeds, _NOTE_TARGET)


def _note_stranger(run: LockedRun, settlement: Settlement) -> None:
    task = settlement.task
    if task.kind is Kind.SEED:
        run.tally.feed.seed_astray = True
    if settlement.fingerprint and policy.belongs_in_feed(settlement.result):
        run.tally.signs.add_stranger(task.url)


def _seed_row(run: LockedRun, settlement: Settlement, is_astray: bool) -> tuple[str | int, ...]:
    """Where a seed usually redirects to, so that a later run can tell a detour from that."""
    task = settlement.task
    usual = settlement.step.redirect or task.url
    if is_astray:
        usual = (task.past and task.past.leads_to) or task.url
    return run.job.name, key_of(task.url), task.url, 0, run.spec.scope_hash, run.number, "", usual
