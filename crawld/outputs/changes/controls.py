"""Tells a bad day in an update run, which by itself sees too few pages to know one.

Once some page is suspect, the run asks for others at random, until a sequential test shows the site
to be well or not. If it is not, the share of doubts that it has seen is presumed of all the rest.
"""

import math
import random
from collections.abc import Sequence

from crawld.model.parsing import Parsed
from crawld.model.settlement import Settlement
from crawld.model.work import Chain, Kind
from crawld.outputs.changes import baseline, missed, policy, undecided
from crawld.outputs.changes.state import entry_of, progress_of
from crawld.store import pages
from crawld.store.admission import Admission
from crawld.store.database import FIRST_ONLY
from crawld.store.locked_run import LockedRun, add_count
from crawld.store.url_rows import Link, key_of

AT_ONCE = 5
MOST = 60
WELL = math.log(1 / 20)  # log-odds for a bad day, at which it has seen enough
BAD = math.log(100)
HELD_AT_ONCE = 10
DUPLICATES_AT_ONCE = 50

_NOT_ASKED = f"NOT EXISTS (SELECT 1 FROM urls WHERE run = ? AND key = pages.key {FIRST_ONLY})"


def ask_for_some(run: LockedRun) -> bool:
    """False once the run has seen enough."""
    return _ask_for_held(run) or _ask_for_controls(run)


def duplicates_of(run: LockedRun, settlements: Sequence[Settlement]) -> list[Link]:
    """Which page stands for the others may change with any of them."""
    keys = set()
    for each in settlements:
        past, parsed = each.task.past, each.result.parsed
        is_same = past and past.fingerprint == each.fingerprint
        if each.step.action != "retry" and not (is_same and policy.belongs_in_feed(each.result)):
            keys.add(entry_of(each.task).duplicate_key)
            keys.add(policy.duplicate_key_of(each.task.url, parsed or Parsed(), run.job)[0])
    where = f"twin = ? AND twin IS NOT NULL ORDER BY standing LIMIT {DUPLICATES_AT_ONCE}"
    return [link for key in filter(None, keys) for link in _links(run, where, key)]


def _ask_for_held(run: LockedRun) -> bool:
    """For as long as most of them have come back."""
    progress = progress_of(run)
    if progress.held_asked is not None:
        answered, doubtful = _look_at(run, progress.held_asked)
        if 2 * (answered - doubtful) <= len(progress.held_asked):
            return False
    links = _links(run, f"{baseline.IS_HELD} LIMIT {HELD_AT_ONCE}")
    progress.held_asked = [link.url for link in links]
    return _ask(run, links)


def _ask_for_controls(run: LockedRun) -> bool:
    progress = progress_of(run)
    limit = run.job.changes.max_removed
    gone = baseline.count(run, baseline.GONE)
    doubts = gone + undecided.count_doubts(run)
    suspects = max(doubts, gone + progress.replaced)
    if not suspects or limit >= 1:
        return False
    many = policy.ALWAYS_REMOVABLE + 1
    if progress.held_asked and baseline.count(run, baseline.IS_HELD, many) == many:
        progress.presumed = 1.0  # a hold must not end by the luck of one sample
        return False
    counts = run.tally.counts
    # Pages that were named are no sample of the site, and those that are held are none either.
    named = sum(counts.asked.get(why, 0) for why in ("named", "feeds", "sitemaps"))
    named += len(progress.held_asked or ())
    read = sum(counts.changes.values()) - progress.new_entries
    well = max(0, read - (suspects - gone))
    are_just_gone = suspects == gone < policy.MANY_ALIKE and not progress.controls
    if run.tally.update.is_only_named and are_just_gone:  # which is believed while the seed is not
        return _check_the_seed(run)
    odds = _odds_of_a_bad_day(max(0, suspects - named), well, limit)
    if WELL < odds < BAD and progress.controls < MOST and _ask_at_random(run):
        return True
    sampled = max(0, doubts - named)
    progress.presumed = sampled / (sampled + well) if sampled and odds > WELL else 0.0
    return False


def _odds_of_a_bad_day(suspects: int, well: int, limit: float) -> float:
    """As logarithms: that half as many again as `limit` are suspect, against half as many."""
    limit = max(limit, 0.02)
    low, high = limit / 2, min(1.5 * limit, (1 + limit) / 2)
    return suspects * math.log(high / low) + well * math.log((1 - high) / (1 - low))


def _check_the_seed(run: LockedRun) -> bool:
    """And then other pages, if it is gone too."""
    seed = run.job.seeds[0]
    if missed.ask_to_check(run, seed):
        return True
    return (missed.status_of_check(run, seed) or 500) >= 400 and _ask_at_random(run)


def _ask_at_random(run: LockedRun) -> bool:
    """Keys sort by origin, and the sample begins in that of some page of the run."""
    sql = "SELECT url FROM undecided WHERE run = ? LIMIT 1"
    near = run.tx.value(sql, run.id) or next(iter(baseline.some(run, baseline.GONE)), "")
    start = f"{key_of(near)[:8]}{random.getrandbits(64):016x}"
    links: list[Link] = []
    for side in (">", "<="):
        where = f"{baseline.IN_FEED} AND key {side} ? ORDER BY key LIMIT {AT_ONCE - len(links)}"
        links += _links(run, where, start)
    progress_of(run).controls += len(links)
    return _ask(run, links)


def _look_at(run: LockedRun, urls: list[str]) -> tuple[int, int]:
    """How many of them have answered, and how many of those are in doubt."""
    doubtful = pages.among(run, urls, baseline.GONE) | undecided.in_doubt_among(run, urls)
    return len(doubtful | pages.among(run, urls, baseline.READ)), len(doubtful)


def _links(run: LockedRun, where: str, *params: object) -> list[Link]:
    sql = f"SELECT url, depth, referrer FROM pages WHERE job = ? AND {_NOT_ASKED} AND {where}"
    rows = run.tx.rows(sql, run.job.name, run.id, *params)
    return [Link(url, Kind.PAGE, depth, referrer, Chain()) for url, depth, referrer in rows]


def _ask(run: LockedRun, links: list[Link]) -> bool:
    add_count(run.tally.counts.asked, "checks", Admission(run).offer(links))
    return bool(links)
