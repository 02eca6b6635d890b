"""Tells a bad day in an update run, which by itself sees too few pages to know one.

Once some page is in doubt, the run asks for others at random. As many of the site's pages as are in
doubt among those are presumed to be so too. It also asks again for the pages that are held.
"""

import random
from collections.abc import Sequence

from crawld.model.parsing import Parsed
from crawld.model.settlement import Settlement
from crawld.model.work import Chain, Kind
from crawld.outputs.changes import baseline, policy, undecided
from crawld.outputs.changes.state import entry_of, progress_of
from crawld.store.admission import Admission
from crawld.store.database import FIRST_ONLY
from crawld.store.locked_run import LockedRun, add_count
from crawld.store.url_rows import Link, key_of

AT_ONCE = 5
ENOUGH = 10  # pages, to show that all is well, or that next to nothing is
MOST = 40
NEXT_TO_ALL = 0.8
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
    progress.was_holding |= bool(links)
    return _ask(run, links)


def _ask_for_controls(run: LockedRun) -> bool:
    progress = progress_of(run)
    limit = run.job.changes.max_removed
    met = sum(run.tally.counts.changes.values()) - progress.new_entries
    gone = baseline.count(run, baseline.GONE)
    doubts = gone + undecided.count_doubts(run)
    if run.tally.update.is_only_named and doubts == gone < policy.MANY_ALIKE:
        return False  # the site itself has said so
    if not doubts:
        return _may_hide_a_notice(run) and _ask_at_random(run, policy.MANY_ALIKE - 1)
    if met >= ENOUGH and doubts <= limit * met and not (progress.controls or progress.was_holding):
        return False
    answered, doubtful = _look_at(run, progress.controls)
    share = doubtful / answered if answered else float(bool(progress.controls))
    # A hold must not end by the luck of one sample.
    least, limit = (2 * ENOUGH, limit / 2) if progress.was_holding else (AT_ONCE, limit)
    is_well = answered >= least and share <= limit
    is_bad = len(progress.controls) >= ENOUGH and share >= NEXT_TO_ALL
    if not (is_well or is_bad or len(progress.controls) >= MOST) and _ask_at_random(run, AT_ONCE):
        return True
    progress.presumed = 0.0 if share <= limit else min(1.0, share * (1 + progress.was_holding))
    return False


def _may_hide_a_notice(run: LockedRun) -> bool:
    """One shows only once several pages have turned into it, and a small budget asks for fewer."""
    counts = run.tally.counts
    announced = sum(counts.asked.get(why, 0) for why in ("named", "feeds", "sitemaps"))
    has_others = counts.changes.get("unchanged", 0) > len(run.job.seeds)
    is_unannounced = counts.changes.get("changed", 0) > announced
    return is_unannounced and not has_others and not progress_of(run).controls


def _ask_at_random(run: LockedRun, count: int) -> bool:
    """Keys sort by origin, and the sample begins in that of some page of the run."""
    sql = "SELECT url FROM undecided WHERE run = ? LIMIT 1"
    near = run.tx.value(sql, run.id) or next(iter(baseline.some(run, baseline.GONE)), "")
    start = f"{key_of(near)[:8]}{random.getrandbits(64):016x}"
    links: list[Link] = []
    for side in (">", "<="):
        where = f"{baseline.IN_FEED} AND key {side} ? ORDER BY key LIMIT {count - len(links)}"
        links += _links(run, where, start)
    progress_of(run).controls += [link.url for link in links]
    return _ask(run, links)


def _look_at(run: LockedRun, urls: list[str]) -> tuple[int, int]:
    """How many of them have answered, and how many of those are in doubt."""
    doubtful = baseline.among(run, urls, baseline.GONE) | undecided.in_doubt_among(run, urls)
    return len(doubtful | baseline.among(run, urls, baseline.READ)), len(doubtful)


def _links(run: LockedRun, where: str, *params: object) -> list[Link]:
    sql = f"SELECT url, depth, referrer FROM pages WHERE job = ? AND {_NOT_ASKED} AND {where}"
    rows = run.tx.rows(sql, run.job.name, run.id, *params)
    return [Link(url, Kind.PAGE, depth, referrer, Chain()) for url, depth, referrer in rows]


def _ask(run: LockedRun, links: list[Link]) -> bool:
    add_count(run.tally.counts.asked, "checks", Admission(run).offer(links))
    return bool(links)
