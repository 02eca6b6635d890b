"""Takes from sitemaps and feeds which pages are new or have changed, and marks those in `visits`.

The table `sources` remembers each of those files, so that one which is as it was costs no more.
"""

import zlib
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from crawld.model.changes import known_from
from crawld.model.freshness import DAY
from crawld.model.parsing import Parsed, pack
from crawld.model.past import Known, Past
from crawld.model.patterns import any_of
from crawld.model.policy import Step
from crawld.model.profile import unpack_profiles
from crawld.model.scope import Scope
from crawld.model.shown_urls import shown_url
from crawld.model.updates import Source, teller_of
from crawld.model.url import authority_of, origin_of
from crawld.model.values import compile_pattern
from crawld.model.work import GUESSED, Chain, Kind, Result, Run, Task
from crawld.store import backlog, pages
from crawld.store.backlog import News
from crawld.store.database import Tx, each_of
from crawld.store.locked_run import LockedRun, add_count, decode_tally
from crawld.store.updates import visits
from crawld.store.updates.visits import Visit
from crawld.store.url_rows import Link, key_of

PROBES = 3  # of a source whose dates have proved false, in case they come true
MOST_FEEDS = 4  # of a seed
MOST_PRODUCTS = 100
MOST_AHEAD = 2 * DAY  # a date beyond that is no date

_BY_KEY = each_of("sources", "job", "key")
_NOTHING_NEW = pack(Parsed(is_sitemap=True))

Listed = tuple[Parsed, list[News]]  # the links and sitemaps that are to be offered, and the news


def add_past(tx: Tx, run: Run, tasks: list[Task]) -> None:
    """So that an update run asks for these claimed sitemaps and feeds only if they have changed."""
    places = {_key(task.url): n for n, task in enumerate(tasks) if task.kind is Kind.SITEMAP}
    if not places:
        return
    update = decode_tally(tx.value("SELECT tally FROM runs WHERE id = ?", run.id)).update
    sql = f"SELECT key, known FROM sources WHERE {_BY_KEY} AND read_in > ? AND known IS NOT NULL"
    rows = tx.rows(sql, run.job.name, list(places), update.site.cut_in) if update.is_partial else []
    for key, stored in rows:
        known = msgspec.msgpack.decode(stored, type=Known)
        tasks[places[key]] = replace(tasks[places[key]], past=Past(None, known))


def feeds_of(run: LockedRun, seed: str, parsed: Parsed) -> list[str]:
    """Those of its own site. It notes the seed's profile, which knows what their entries mean."""
    products = run.tally.update.products
    if parsed.profile and len(products) < MOST_PRODUCTS:
        products[origin_of(seed)] = (parsed.profile, parsed.base)
    own = [url for url in parsed.feeds if authority_of(url) == authority_of(seed)]
    return [url for url in own if url not in run.job.recrawl.feeds][:MOST_FEEDS]


def read(run: LockedRun, result: Result, step: Step, parsed: Parsed) -> Listed:
    update = run.tally.update
    task = result.task
    is_as_it_was = result.remembered and update.is_partial
    if is_as_it_was and task.kind is Kind.SITEMAP:
        sql = """UPDATE sources SET read_in = ?, read_at = ? WHERE job = ? AND key = ?
                 RETURNING entries"""
        entries = run.tx.value(sql, run.number, run.tx.now, run.job.name, _key(task.url))
        update.feeds_unread -= entries is not None
        return Parsed(is_sitemap=True), []
    if is_as_it_was and not parsed.sitemaps and update.site.cut_in < run.number - 1:
        return Parsed(is_sitemap=True), []
    if parsed.is_feed:
        return _read_feed(run, result, step, parsed)
    _remember(run, result, step, parsed, None)
    dates = {url: parsed.dates[url] for url in parsed.links if url in parsed.dates}
    links = [url for url in parsed.links if url not in dates or not update.is_partial]
    rest = replace(parsed, links=links, sitemaps=_worth_reading(run, parsed))
    return rest, [News(Source.SITEMAP, some) for some in backlog.in_slices(dates)]


def _read_feed(run: LockedRun, result: Result, step: Step, parsed: Parsed) -> Listed:
    """An entry that it lacked last time is news, whatever its date."""
    update = run.tally.update
    url = result.task.url
    update.feeds_unread -= result.task.kind is Kind.SITEMAP
    dates = {link: parsed.dates.get(link, 0) for link in parsed.links}
    entries = {zlib.crc32(f"{link} {date}".encode()): link for link, date in dates.items()}
    sql = "SELECT entries, read_at, read_in FROM sources WHERE job = ? AND key = ?"
    [(stored, read_at, read_in)] = run.tx.rows(sql, run.job.name, _key(url)) or [(None, 0, 0)]
    has_baseline = stored is not None and update.is_partial and read_in > update.site.cut_in
    before = set(msgspec.msgpack.decode(stored)) if has_baseline else set()
    oldest = min(dates.values(), default=0)
    reaches_back = 0 < oldest < run.tx.on_the_wall(read_at) // 1000 - DAY
    is_all_new = before and len(entries) >= max(2, len(before)) and before.isdisjoint(entries)
    if is_all_new and not reaches_back:
        update.overflowed = shown_url(url)
    _remember(run, result, step, parsed, list(entries))
    unseen = {link: dates[link] for entry, link in entries.items() if entry not in before}
    news = _pages_of(run, result, unseen)
    if result.task.depth == GUESSED and run.job.limits.max_depth is not None:
        news = {url: news[url] for url in visits.depths_among(run, list(news))}  # no depth is known
        links = []
    else:
        links = [] if update.is_partial else list(news)
    slices = [News(Source.FEED, some, has_baseline) for some in backlog.in_slices(news)]
    return replace(parsed, links=links), slices


def _pages_of(run: LockedRun, result: Result, dates: dict[str, int]) -> dict[str, int]:
    """A wiki's entries lead to what has changed in each page, and its profile knows to which."""
    profiles = unpack_profiles(result.run.profiles)
    latest: dict[str, int] = {}
    for url, date in dates.items():
        name, base = run.tally.update.products.get(origin_of(url), ("", ""))
        if profile := profiles.get(name):
            entry = profile.feed_entries and compile_pattern(profile.feed_entries).search(url)
            url = base + entry[1] if entry else url
            if any_of(profile.scope.exclude)(url):
                continue
        latest[url] = max(date, latest.get(url, 0))
    return latest


def _remember(
    run: LockedRun, result: Result, step: Step, parsed: Parsed, entries: list[int] | None
) -> None:
    """An index is always read, since it names the others."""
    known = None if parsed.sitemaps or parsed.error else known_from(result, step)
    stored = known and msgspec.msgpack.encode(replace(known, memo=_NOTHING_NEW))
    packed = None if entries is None else msgspec.msgpack.encode(entries)
    row = (run.job.name, _key(result.task.url), run.number, run.tx.now, stored, packed)
    run.tx.upsert("sources", "job, key", "read_in, read_at, known, entries", [row])


def _worth_reading(run: LockedRun, index: Parsed) -> list[str]:
    """For a day, its word is taken that a sitemap is as it was. A date needs a time for that."""
    update = run.tally.update
    dates = {_key(url): index.dates[url] for url in index.sitemaps if index.dates.get(url, 0) % DAY}
    sql = f"SELECT key, dated, read_in, read_at FROM sources WHERE {_BY_KEY}"
    skipped = set()
    for key, dated, read_in, read_at in run.tx.rows(sql, run.job.name, list(dates)):
        if dated == dates[key]:
            del dates[key]
            if update.is_partial and read_in > update.site.cut_in and read_at > run.tx.after(-DAY):
                skipped.add(key)
    rows = [(run.job.name, key, date, 0) for key, date in dates.items()]
    run.tx.upsert("sources", "job, key", "dated, read_at", rows)
    return [url for url in index.sitemaps if _key(url) not in skipped]


def mark(run: LockedRun, news: News, scope: Scope) -> None:
    """Have those of these pages asked for that are news."""
    update = run.tally.update
    now = run.tx.wall // 1000
    known = visits.load(run, news.dates)
    marked: list[Visit] = []
    new = []
    for url, date in news.dates.items():
        dated = date if news.source == Source.SITEMAP and date <= now + MOST_AHEAD else None
        if date <= now:
            ago = max(0, run.tx.wall - (date + 1) * 1000)
            update.news_at = max(update.news_at, run.tx.now - ago)
        visit = known.get(url)
        if not visit:
            if not scope.refusal(url):
                visit = Visit(visits.key_for(url), url, turn_from=run.tx.now, dated=dated)
                visit.named_by = Source.CERTAIN.value
                new.append(visit)
            continue
        is_later = dated is not None and dated > (visit.dated or 0)
        is_later |= dated not in (None, visit.dated) and _is_after_reading(run, visit, date)
        has_had_probes = len(marked) >= PROBES and update.is_partial
        if has_had_probes and update.site.is_doubted(teller_of(news.source, url)):
            continue
        if _is_news(run, visit, news, date, is_later):
            visit.named_by = max(visit.named_by, int(news.source))
        elif not is_later:
            continue
        visit.dated = dated if is_later else visit.dated
        marked.append(visit)
    visits.save(run, marked + new)


def _is_news(run: LockedRun, visit: Visit, news: News, date: int, is_later: bool) -> bool:
    """Where it can, it goes by what the site said before, since the site's clock may be off."""
    is_after_reading = _is_after_reading(run, visit, date)
    if visit.asked_in == run.number:  # dates are cut to whole seconds
        return run.tx.on_the_wall(visit.read_at) - 1000 < date * 1000 <= run.tx.wall
    if not run.tally.update.is_partial:  # its answer may be on the way
        return is_after_reading and news.source == Source.FEED
    if news.source == Source.FEED:
        return news.is_new or is_after_reading or not date
    return is_later if visit.dated else is_after_reading


def _is_after_reading(run: LockedRun, visit: Visit, date: int) -> bool:
    return run.tx.on_the_wall(visit.read_at) < date * 1000 <= run.tx.wall


def name(run: LockedRun, urls: Sequence[str]) -> list[Link]:
    """A trigger has named these. One that the job does not know is as deep as a seed."""
    known = visits.load(run, urls).values()
    visits.save(run, (replace(visit, named_by=Source.CERTAIN.value) for visit in known))
    rows = pages.select(run, urls, "url, depth, referrer")
    places = {url: (depth, referrer) for url, depth, referrer in rows}
    add_count(run.tally.counts.asked, "named", len(urls))
    return [Link(url, Kind.PAGE, *places.get(url, (0, None)), Chain()) for url in urls]


def _key(url: str) -> str:
    return key_of(url, Kind.SITEMAP)
