"""The table `visits`: each URL that a job with a budget has met, and when it has its next turn.

A page has a `pace`, by which it competes for the budget. Any other URL only waits for its turn:
one that has failed is then tried again, and the rest are forgotten, so that a link finds them anew.
"""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from crawld.model.changes import last_reading
from crawld.model.freshness import DAY, Rate
from crawld.model.http import Response
from crawld.model.policy import is_transient
from crawld.model.settlement import Settlement
from crawld.model.updates import Source, teller_of
from crawld.model.work import Chain, Kind
from crawld.store import pages
from crawld.store.database import Tx, each_of
from crawld.store.locked_run import LockedRun
from crawld.store.states import PARKED
from crawld.store.url_rows import Link, key_of

LOOK_AGAIN = 3600.0  # at a page that was named but is as it was, since a cache may have answered
BACK_OFF = 3  # times as long as a URL has been missing

BY_KEY = each_of("visits", "job", "key")


class Visit(msgspec.Struct):
    """A row. Its times are the store's, but for `dated`."""

    key: str
    url: str
    depth: int = 0
    referrer: str | None = None
    kind: int = int(Kind.PAGE)
    pace: int | None = None
    changes: float = 0.0  # these two are its `Rate`
    seconds: float = 0.0
    read_at: int = 0  # 0 until it has been asked for
    turn_from: int = 0  # its turn comes `max_age` after this
    missing_since: int | None = None  # only while it is being tried again
    asked_in: int = 0  # a run's number
    named_by: int = 0  # a `Source`, until it is next asked for
    dated: int | None = None  # by a sitemap, in seconds

    @property
    def link(self) -> Link:
        """With a chain, a known URL takes no place under the limits."""
        chain = Chain() if self.read_at else None
        return Link(self.url, Kind(self.kind), self.depth, self.referrer, chain)


COLUMNS = ", ".join(Visit.__struct_fields__)


def key_for(url: str) -> str:
    """Without the part that sorts by origin, so that the next after a random key is any page."""
    return key_of(url)[8:]


def select(tx: Tx, where: str, *params: object) -> list[Visit]:
    return [Visit(*row) for row in tx.rows(f"SELECT {COLUMNS} FROM visits WHERE {where}", *params)]


def load(run: LockedRun, urls: Iterable[str]) -> dict[str, Visit]:
    keys = list(map(key_for, urls))
    found = select(run.tx, BY_KEY, run.job.name, keys) if keys else []
    return {visit.url: visit for visit in found}


def save(run: LockedRun, visits: Iterable[Visit]) -> None:
    rows = [(run.job.name, *msgspec.structs.astuple(visit)) for visit in visits]
    run.tx.upsert("visits", "job, key", COLUMNS.removeprefix("key, "), rows)


def depths_among(run: LockedRun, urls: Sequence[str]) -> dict[str, int]:
    """Of those that the job knows."""
    if not run.job.updates:
        return dict(pages.select(run, urls, "url, depth"))
    sql = f"SELECT url, depth FROM visits WHERE {BY_KEY}"
    return dict(run.tx.rows(sql, run.job.name, list(map(key_for, urls)))) if urls else {}


def make_pages(run: LockedRun, links: Iterable[Link]) -> None:
    """Those that the job knows only as assets are news, if `max_depth` lets them be pages."""
    if not run.job.updates or not run.job.assets:
        return
    by_depth = defaultdict(list)
    for link in links:
        if link.depth <= run.deepest:
            by_depth[link.depth].append(key_for(link.url))
    sql = f"""UPDATE visits SET kind = {Kind.PAGE:d}, named_by = {Source.CERTAIN:d},
                  depth = COALESCE(?, depth) WHERE {BY_KEY} AND kind = {Kind.ASSET:d}"""
    for depth, keys in by_depth.items():
        run.tx.run(sql, depth if run.job.assets == "site" else None, run.job.name, keys)


def keep_parked(run: LockedRun) -> None:
    """The new URLs for which `max_pages` has left no room are news for the next run."""
    sql = f"""INSERT INTO visits (job, {COLUMNS})
              SELECT ?, substr(key, 9), url, depth, referrer, kind, NULL, 0, 0, 0, ?, NULL, 0,
                  {Source.CERTAIN:d}, NULL
              FROM urls WHERE run = ? AND state = {PARKED} AND depth <= ? ON CONFLICT DO NOTHING"""
    run.tx.run(sql, run.job.name, run.tx.now, run.id, run.deepest)


def record(run: LockedRun, batch: Sequence[Settlement]) -> None:
    """Learn from a batch's rows that are done, or parked in a dead end."""
    over = [each for each in batch if each.step.action == "done" or each.step.parks]
    over = [each for each in over if each.task.kind.has_record]
    visits = load(run, (each.task.url for each in over))
    for each in over:
        url = each.task.url
        _learn(run, visits.setdefault(url, Visit(key_for(url), url)), each)
    save(run, visits.values())
    if run.tally.update.is_partial:  # a URL that gave no page may have one now that it is linked
        linked = load(run, {url for each in over for url in _new_links(each)}).values()
        waiting = [each for each in linked if each.pace is None and each.asked_in < run.number]
        save(run, (replace(each, named_by=Source.CERTAIN.value) for each in waiting))


def _new_links(settlement: Settlement) -> set[str]:
    """Those that a known page has gained."""
    result, parsed = settlement.result, settlement.result.parsed
    if not parsed or result.remembered or not (before := last_reading(result)):
        return set()
    return set(parsed.links).difference(parsed.unwanted, before.links)


def _learn(run: LockedRun, visit: Visit, settlement: Settlement) -> None:
    task = settlement.task
    update = run.tally.update
    was_page = visit.pace is not None
    is_page = settlement.change is not None and not settlement.result.is_asset
    has_changed = was_page != is_page or _differs(settlement)
    # Its request was under way when the news came, or another run had made it before.
    is_outdated = visit.named_by and _asked_at(run, settlement) < update.news_at
    if update.is_partial and settlement.step.status and not is_outdated:
        _judge_news(run, visit, has_changed, task.kind)
    if has_changed and visit.read_at and visit.named_by != Source.SITEMAP:
        visit.dated = None  # its next date may only tell of this change
    if is_page:
        wait = _after_reading(run, visit, settlement, has_changed)
    else:
        wait = _after_missing(run, visit, settlement)
    max_age = run.job.recrawl.max_age
    visit.turn_from = run.tx.after(min(wait, max_age) - max_age)
    visit.depth, visit.referrer = task.depth, task.referrer
    visit.kind = int(Kind.ASSET if task.is_only_embedded else Kind.PAGE)
    visit.asked_in = run.number
    visit.named_by = visit.named_by if is_outdated else 0
    update.site.pages += is_page - was_page
    update.read += is_page


def _asked_at(run: LockedRun, settlement: Settlement) -> int:
    """In the store's time. An edit since then may not be in the answer."""
    answer = settlement.result.answer
    age = run.tx.wall / 1000 - answer.fetched_at if isinstance(answer, Response) else 0.0
    return run.tx.after(-max(age, 0.0))


def _differs(settlement: Settlement) -> bool:
    """From the page's last reading. One that was read by other rules cannot tell."""
    past = settlement.task.past
    result = settlement.result
    if not past or not settlement.change or result.run.full:
        return False
    is_reshaped = past.outdated is not None and past.outdated.signature != result.run.signature
    return past.fingerprint != settlement.fingerprint and not is_reshaped


def _judge_news(run: LockedRun, visit: Visit, has_changed: bool, kind: Kind) -> None:
    update = run.tally.update
    if visit.named_by in (Source.SITEMAP, Source.FEED):
        update.site.judge(teller_of(visit.named_by, visit.url), has_changed)
    elif not visit.named_by and visit.dated and kind is Kind.PAGE and not update.is_only_named:
        update.unannounced += has_changed and visit.pace is not None
    if visit.key in (update.samples or ()):
        update.site.estimate.add(has_changed)


def _after_reading(
    run: LockedRun, visit: Visit, settlement: Settlement, has_changed: bool
) -> float:
    """Returns the seconds until its turn."""
    tx = run.tx
    now = tx.wall / 1000
    parsed = settlement.result.parsed
    assert parsed
    if visit.seconds:  # the budget is for the changes that nothing announces
        interval = max(0, tx.now - visit.read_at) / 1000
        rate = Rate(visit.changes, visit.seconds).after(
            interval, has_changed and not visit.named_by
        )
    else:
        stated = parsed.modified_at and datetime.fromisoformat(parsed.modified_at).timestamp()
        rate = Rate.at_first(now - (visit.dated or stated or now))
    visit.changes, visit.seconds = rate
    visit.pace = rate.pace
    visit.read_at = _asked_at(run, settlement)
    visit.missing_since = None
    if parsed.noindex_until > now:
        return parsed.noindex_until - now
    if visit.dated and not visit.dated % DAY and 0 <= now - visit.dated < DAY:
        return visit.dated + DAY - now + LOOK_AGAIN  # a second edit that day has no later date
    if visit.named_by and not has_changed:
        return LOOK_AGAIN
    # The pages of a whole run must not all have their turns at once.
    return run.job.recrawl.max_age * (1 if run.tally.update.is_partial else random.uniform(0.5, 1))


def _after_missing(run: LockedRun, visit: Visit, settlement: Settlement) -> float:
    """Returns the seconds until its turn."""
    now = run.tx.now
    if visit.missing_since is None and _is_worth_another_try(run, visit, settlement):
        visit.missing_since = now
    visit.pace = None
    visit.read_at = visit.read_at or now
    if visit.missing_since is None:
        return run.job.recrawl.max_age
    return (now - visit.missing_since) / 1000 * BACK_OFF


def _is_worth_another_try(run: LockedRun, visit: Visit, settlement: Settlement) -> bool:
    """It has been a page, or has been announced, or the cause may pass."""
    step = settlement.step
    if settlement.result.is_asset:  # the budget is for pages
        return False
    if visit.pace is not None or settlement.task.past:
        return not step.parks
    if step.outcome == "blocked" or step.redirect:
        return False
    may_pass = step.outcome != "fetched" or step.wall == "challenge" or step.error == "render"
    may_be_early = run.tally.update.is_partial and step.status == 404  # its link has come first
    return may_pass or may_be_early or is_transient(step.status or 0) or bool(visit.named_by)
