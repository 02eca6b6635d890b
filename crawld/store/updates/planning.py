"""Says which known pages an update run asks for, a slice each time that it has nothing pending.

News comes first, then the pages whose turn has come, then the best for the rest of the budget,
and last a few at random.
"""

import random
from collections.abc import Iterator

from msgspec.structs import replace

from crawld.model import freshness
from crawld.model.policy import is_transient
from crawld.model.updates import Source, teller_of
from crawld.store import pages
from crawld.store.admission import Admission
from crawld.store.locked_run import LockedRun, add_count
from crawld.store.updates import news, visits
from crawld.store.updates.visits import Visit

AT_ONCE = 1000
ON_CREDIT = 20  # pages that a source may name before any has been seen to be true
SWEEP_AMONG = 5000

_NOT_ASKED = "job = ? AND asked_in < ?"
_NAMES = {Source.SITEMAP: "sitemaps", Source.FEED: "feeds", Source.CERTAIN: "new"}


def ask_for_more(run: LockedRun, kept: str) -> bool:
    """False once nothing is left. `kept` is the condition on the rows of `pages` that must stay."""
    update = run.tally.update
    if not update.is_partial:
        return not run.cut_short() and _forget_unmet(run)
    is_down = all(is_transient(int(status)) for status in run.tally.counts.statuses)
    if update.is_only_named or not run.job.updates or is_down:
        return False
    if any(_ask_for_news(run, source) for source in Source):
        return True
    if update.samples is not None:
        return False
    return _ask_in_turn(run, kept) or _ask_for_the_best(run) or _ask_at_random(run)


def _ask_for_news(run: LockedRun, source: Source) -> bool:
    """A source gets more credit as it proves true."""
    update = run.tally.update
    room = max(run.tally.counts.asked.get(_NAMES[source], 0), ON_CREDIT)
    room = AT_ONCE if source is Source.CERTAIN else min(room, AT_ONCE)
    named = _select(run, f"named_by > 0 AND named_by = ? LIMIT {AT_ONCE}", int(source))
    believed, doubted = [], []
    for visit in named:
        teller = teller_of(source, visit.url)
        if update.site.is_doubted(teller):
            add_count(update.probes, teller)
            if update.probes[teller] > news.PROBES:
                doubted.append(replace(visit, named_by=0))
                continue
        believed.append(visit)
    visits.save(run, doubted)
    _ask(run, believed[:room], _NAMES[source])
    return bool(named)


def _ask_in_turn(run: LockedRun, kept: str) -> bool:
    """Those that would else go unasked for longer than `max_age`, and those to be tried again."""
    max_age = run.job.recrawl.max_age
    until = run.tx.after(-max_age) + min(run.tally.update.gap, int(max_age * 500))
    due = _select(run, f"turn_from <= ? ORDER BY turn_from LIMIT {AT_ONCE}", until)
    needed = pages.among(run, [visit.url for visit in due], kept)
    given_up_before = run.tx.after(-max_age)
    wanted: list[Visit] = []
    forgotten: list[Visit] = []
    for visit in due:
        is_awaited = (visit.missing_since or 0) > given_up_before or visit.url in needed
        (wanted if visit.pace is not None or is_awaited else forgotten).append(visit)
    if forgotten:
        keys = [visit.key for visit in forgotten]
        run.tx.run(f"DELETE FROM visits WHERE {visits.BY_KEY}", run.job.name, keys)
        pages.forget(run, [visit.url for visit in forgotten])
    _ask(run, _still_pages(run, wanted), "due")
    return bool(due)


def _ask_for_the_best(run: LockedRun) -> bool:
    asked = run.tally.counts.asked
    spent = asked.get("due", 0) + asked.get("budget", 0)
    count = min(_budget(run) - _samples(run) - spent, AT_ONCE)
    if count <= 0:
        return False

    def oldest(pace: int) -> Iterator[tuple[float, Visit]]:
        where = f"pace IS NOT NULL AND pace = ? ORDER BY read_at LIMIT {count}"
        return (((run.tx.now - each.read_at) / 1000, each) for each in _select(run, where, pace))

    best = freshness.best({pace: oldest(pace) for pace in freshness.PACES}, count)
    _ask(run, _still_pages(run, best), "budget")
    return bool(best)


def _ask_at_random(run: LockedRun) -> bool:
    count = _samples(run)
    start = f"{random.getrandbits(64):016x}"
    some: list[Visit] = []
    for side in (">", "<="):
        where = f"key {side} ? AND pace + 0 >= 0 ORDER BY key LIMIT {count - len(some)}"
        some += _select(run, where, start)
    some = _still_pages(run, some)
    run.tally.update.samples = [visit.key for visit in some]
    return _ask(run, some, "budget")


def _budget(run: LockedRun) -> int:
    return run.job.recrawl.budget or 0


def _samples(run: LockedRun) -> int:
    return freshness.samples_in(_budget(run), random.Random(run.number).random())


def _still_pages(run: LockedRun, some: list[Visit]) -> list[Visit]:
    """Without the pages that the feed has had forgotten, as a detour's and a dead end's."""
    remembered = pages.among(run, [visit.url for visit in some])
    dropped = [visit for visit in some if visit.pace is not None and visit.url not in remembered]
    kept = [visit for visit in some if visit.pace is None or visit.url in remembered]
    for visit in dropped:
        visit.pace = None
    visits.save(run, dropped)
    run.tally.update.site.pages -= len(dropped)
    return kept


def _select(run: LockedRun, where: str, parameter: object) -> list[Visit]:
    return visits.select(run.tx, f"{_NOT_ASKED} AND {where}", run.job.name, run.number, parameter)


def _ask(run: LockedRun, some: list[Visit], why: str) -> bool:
    if some:
        sql = f"UPDATE visits SET asked_in = ? WHERE {visits.BY_KEY}"
        run.tx.run(sql, run.number, run.job.name, [visit.key for visit in some])
        add_count(run.tally.counts.asked, why, Admission(run).offer([each.link for each in some]))
    return bool(some)


def _forget_unmet(run: LockedRun) -> bool:
    """Of a whole run, a slice at a time. Without a budget it has noted none, and so all go."""
    update = run.tally.update
    job = run.job.name
    sql = f"SELECT key FROM visits WHERE job = ? AND key > ? ORDER BY key LIMIT {SWEEP_AMONG}"
    keys = run.tx.column(sql, job, update.swept_to)
    if keys:
        sql = f"DELETE FROM visits WHERE {_NOT_ASKED} AND key > ? AND key <= ? RETURNING pace"
        paces = run.tx.column(sql, job, run.number, update.swept_to, keys[-1])
        update.site.pages -= len(paces) - paces.count(None)
        update.swept_to = keys[-1]
    if len(keys) < SWEEP_AMONG:
        run.tx.run("DELETE FROM sources WHERE job = ? AND read_in < ?", job, run.number)
    return len(keys) == SWEEP_AMONG
