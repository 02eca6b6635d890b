"""Lets URLs into a run, each once, within its scope and limits.

A URL past `max_depth` or `max_pages` is parked rather than dropped, so that a shorter way to it,
or an edit of the limit, can still admit it.
"""

import hashlib
import itertools
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import msgspec

from crawld.model import sitemaps
from crawld.model.leads import Outlinks, leads_of, may_check
from crawld.model.parsing import Parsed
from crawld.model.url import host_of, origin_of
from crawld.model.work import Chain, Kind, Task
from crawld.store.database import Row
from crawld.store.locked_run import ANY_DEPTH, LockedRun
from crawld.store.seen_cache import SeenCache
from crawld.store.states import DEFERRED, GATED, PARKED, PENDING, UNGATED

_COLUMNS = """urls (run, key, lane, state, kind, depth, url, referrer, gated, not_before, rank,
                    chain, serves)"""


class Link(NamedTuple):
    """A URL that is offered to a run."""

    url: str
    kind: Kind
    depth: int
    referrer: str | None = None
    # A redirect's target carries its chain, and takes its source's rank.
    chain: Chain | None = None
    rank: int = 0
    robots_for: int | None = None  # a lane


def key_of(url: str, kind: Kind = Kind.PAGE) -> str:
    """Keys of one origin sort together, so that a page's links touch few pages of the index."""
    data = url.encode() if kind.has_record else f"{url} {kind.name}".encode()
    origin = data[: data.find(b"/", 8)]
    return f"{zlib.crc32(origin):08x}{hashlib.sha256(data).hexdigest()[:28]}"


class Admission:
    """Adds rows to one locked run, and counts them against its limits."""

    def __init__(self, run: LockedRun) -> None:
        self._tx = run.tx
        self._run = run
        self._tally = run.tally
        self._job = run.job
        self._limits = run.job.limits
        self._seen = SeenCache.of(run.tx, run.id, run.edition, run.tally.moves)
        self.scope = self._seen.scope

    def move_root(self, source: str, target: str) -> None:
        """A seed has redirected, and takes the scope with it."""
        self._seen.move(source, target)
        self._tally.moves = self._seen.moves
        self._tx.insert("moves", [(self._run.id, self._seen.moves, source, target)])

    def links_of(self, task: Task, parsed: Parsed, depth: int) -> list[Link]:
        """What a page at `depth` adds to the run. The caller must offer them."""
        only_new = partial(self._seen.only_new, depth)
        leads = leads_of(parsed, task.kind, self._job, self.scope, only_new)
        if leads.skipped:
            self._tally.skip(Counter(leads.skipped.values()))
        pages = [Link(url, Kind.PAGE, depth + 1, task.url) for url in leads.pages]
        assets = [Link(url, Kind.ASSET, depth, task.url) for url in leads.assets]
        for link in pages + assets:
            self._seen.note(link.url, link.depth)
        return assets + pages

    def checks(self, urls: Iterable[str], referrer: str) -> list[Link]:
        """Those of these URLs that may be checked, and are new. The caller must offer them."""
        links = []
        for url in urls:
            name = f"check {url}"  # apart from the same URL as a page
            if name not in self._seen and may_check(url, self._job, self.scope):
                self._seen.note(name, 0)
                links.append(Link(url, Kind.CHECK, 0, referrer))
        return links

    def offer(self, links: Iterable[Link]) -> int:
        """Give each link a row unless it has one. Returns how many became pending."""
        new = _nearest_by_key(links)
        if not new:
            return 0
        unparked = 0
        lowered = {}
        sql = "SELECT key, id, state, depth, lane FROM urls WHERE run = ? AND key IN ?"
        for key, row, state, depth, lane in self._tx.rows(sql, self._run.id, list(new)):
            link = new.pop(key)
            if link.chain and state == PARKED:
                self._unpark(row, lane, link.rank, link.chain)
                unparked += 1
            if link.depth < depth and link.kind.has_record:
                lowered[link.url] = link.depth
        inserted = self._insert(new)
        self._lower(lowered)
        return unparked + inserted

    def admit_parked(self) -> None:
        max_pages = self._limits.max_pages or 2**62
        room = max(0, max_pages - self._tally.admitted)
        depth = ANY_DEPTH if self._limits.max_depth is None else self._limits.max_depth
        sql = f"""SELECT id, lane FROM urls WHERE run = ? AND state = {PARKED} AND depth <= ?
                  ORDER BY depth, id LIMIT ?"""
        for row, lane in self._tx.rows(sql, self._run.id, depth, room):
            self._tally.admitted += 1
            self._unpark(row, lane, self._tally.admitted, None)

    def _lower(self, depths: dict[str, int]) -> None:
        """These URLs are nearer to a seed than their rows say, and so is all they link to."""
        if not depths or self._limits.max_depth is None:
            return
        sql = "SELECT id, url, depth, links FROM urls WHERE run = ? AND key IN ?"
        while depths:
            further: dict[str, int] = {}
            keys = [key_of(url) for url in depths]
            for row, url, old_depth, stored in self._tx.rows(sql, self._run.id, keys):
                depth = depths[url]
                if depth >= old_depth:
                    continue
                self._tx.run("UPDATE urls SET depth = ? WHERE id = ?", depth, row)
                outlinks = msgspec.json.decode(stored or b"[]", type=Outlinks)
                for target in outlinks.deeper:
                    further[target] = min(depth + 1, further.get(target, ANY_DEPTH))
                for target in outlinks.level:
                    further[target] = min(depth, further.get(target, ANY_DEPTH))
            depths = further
        self.admit_parked()

    def _unpark(self, row: int, lane: int, rank: int, chain: Chain | None) -> None:
        sql = f"UPDATE urls SET state = {PENDING}, not_before = ?, rank = ?, chain = ? WHERE id = ?"
        self._tx.run(sql, self._tx.now, rank, chain and msgspec.json.encode(chain), row)
        self._tally.urls += 1
        self._run.woken.add(lane)

    def _insert(self, links: dict[str, Link]) -> int:
        """Returns how many of the new rows are not parked."""
        origins = [origin_of(link.url) for link in links.values()]
        lanes = self._lanes(set(origins))
        rows = []
        parked = 0
        for (key, link), origin in zip(links.items(), origins, strict=True):
            state = self._admit(link)
            if state is None:
                continue
            if state == PENDING:
                self._run.woken.add(lanes[origin])
            elif state == PARKED:
                parked += 1
            rows.append(self._row(key, link, lanes[origin], state))
        self._tx.insert(_COLUMNS, rows)
        return len(rows) - parked

    def _row(self, key: str, link: Link, lane: int, state: int) -> Row:
        return (
            self._run.id,
            key,
            lane,
            state,
            int(link.kind),
            link.depth,
            link.url,
            link.referrer,
            UNGATED if link.kind is Kind.ROBOTS else GATED,
            0 if link.chain else self._tx.now,  # a chain under way goes first
            link.rank if link.chain else self._tally.admitted,
            msgspec.json.encode(link.chain) if link.chain else None,
            link.robots_for,
        )

    def _admit(self, link: Link) -> int | None:
        """A new URL's first state, counting it against the limits. None if it gets no row."""
        tally = self._tally
        if link.kind is Kind.SITEMAP:
            if link.depth > sitemaps.MAX_NESTING or tally.sitemaps >= sitemaps.MAX_FILES:
                tally.skip({"too_many_sitemaps": 1})
                return None
            tally.sitemaps += 1
            return PENDING if link.chain else DEFERRED
        if not link.kind.has_record:
            return PENDING
        if not link.chain:
            limits = self._limits
            too_deep = limits.max_depth is not None and link.depth > limits.max_depth
            too_many = limits.max_pages is not None and tally.admitted >= limits.max_pages
            if too_deep or too_many:
                return PARKED
            tally.admitted += 1
        tally.urls += 1
        return PENDING

    def _lanes(self, origins: set[str]) -> dict[str, int]:
        """The run's lanes by origin, with one for each of these."""
        lanes = self._seen.lanes
        run = self._run.id
        sql = "SELECT origin, id FROM lanes WHERE run = ? AND origin IN ?"
        unknown = [origin for origin in origins if origin not in lanes]
        if unknown:
            self._seen.size += 150 * len(unknown)
            lanes.update(self._tx.rows(sql, run, unknown))
        new = sorted(origin for origin in unknown if origin not in lanes)
        if new:
            hosts = [host_of(origin) for origin in new]
            self._tx.insert("hosts (name)", zip(sorted(set(hosts))), "ON CONFLICT DO NOTHING")
            self._tx.insert("lanes (run, origin, host)", zip(itertools.repeat(run), new, hosts))
            lanes.update(self._tx.rows(sql, run, new))
        return lanes


def _nearest_by_key(links: Iterable[Link]) -> dict[str, Link]:
    nearest: dict[str, Link] = {}
    for link in links:
        if link.kind is Kind.ROBOTS:  # two lanes' files may redirect to one URL
            key = key_of(f"{link.robots_for} {link.chain}", link.kind)
        else:
            key = key_of(link.url, link.kind)
        if key not in nearest or link.depth < nearest[key].depth:
            nearest[key] = link
    return nearest
