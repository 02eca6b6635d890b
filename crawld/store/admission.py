"""Lets URLs into a run, each once, within its scope and limits.

A URL past `max_depth` or `max_pages` is parked rather than dropped, so that a shorter way to it,
or an edit of the limit, can still admit it.
"""

import hashlib
import itertools
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from crawld.model import sitemaps
from crawld.model.scope import Scope
from crawld.model.url import host_of, origin_of
from crawld.model.values import compile_pattern
from crawld.model.work import Chain, Kind
from crawld.store.database import Row, Tx
from crawld.store.locked_run import LockedRun, spec_of
from crawld.store.migrations import State

SEEN_BUDGET = 12_000_000  # bytes, over all runs

_COLUMNS = """urls (run, key, lane, state, kind, depth, url, referrer, gated, not_before, rank,
                    chain, serves)"""


class Link(NamedTuple):
    url: str
    kind: Kind
    depth: int
    referrer: str | None = None
    # A redirect's target carries its chain, and takes its source's rank.
    chain: Chain | None = None
    rank: int = 0
    serves: int | None = None


class Outlinks(msgspec.Struct, array_like=True):
    """A page's links, kept so that a lowered depth can be passed on."""

    deeper: list[str] = []
    level: list[str] = []  # assets, and the target of a redirect


def key_of(url: str, kind: Kind = Kind.PAGE) -> str:
    """Keys of one origin sort together, so that a page's links touch few pages of the index."""
    data = url.encode() if kind.has_record else f"{url} {kind.name}".encode()
    return f"{zlib.crc32(data[: data.find(b'/', 8)]):08x}{hashlib.sha256(data).hexdigest()[:28]}"


class SeenCache:
    """What is worth remembering of a run between transactions. All of it is in the store too."""

    def __init__(self, tx: Tx, run: int, edition: int) -> None:
        job = spec_of(tx, run, edition).job
        self.edition = edition
        self.scope = Scope(job.scope, job.seeds)
        self.moves = 0
        self.seen: dict[str, int] = {}  # URLs that have a row, and a depth that it is not above
        self.lanes: dict[str, int] = {}
        self.size = 0

    @classmethod
    def of(cls, tx: Tx, run: int, edition: int, moves: int) -> "SeenCache":
        memory: SeenCache | None = tx.cache.get((run, "urls"))
        if memory is None or memory.edition != edition:
            memory = tx.cache[run, "urls"] = cls(tx, run, edition)
        if memory.moves < moves:
            sql = "SELECT source, target FROM moves WHERE run = ? AND place > ? ORDER BY place"
            for source, target in tx.rows(sql, run, memory.moves):
                memory.scope.move(source, target)
                memory.moves += 1
        if memory.size * len(tx.cache) > 2 * SEEN_BUDGET:  # a run has two entries there
            memory.seen, memory.lanes, memory.size = {}, {}, 0
        return memory


class Admission:
    def __init__(self, ledger: LockedRun) -> None:
        self._tx = ledger.tx
        self._ledger = ledger
        self._limits = ledger.job.limits
        self._memory = SeenCache.of(ledger.tx, ledger.run, ledger.edition, ledger.tally.moves)
        self.scope = self._memory.scope

    def move_root(self, source: str, target: str) -> None:
        self._ledger.tally.moves = self._memory.moves = self._memory.moves + 1
        self._tx.insert("moves", [(self._ledger.run, self._memory.moves, source, target)])
        self.scope.move(source, target)

    def wanted(self, urls: Sequence[str], depth: int, referrer: str, assets: bool) -> list[Link]:
        """Those of a page's URLs that are in scope, and may be new or now nearer to a seed."""
        seen = self._memory.seen
        if self._limits.max_depth is None:
            urls = [url for url in urls if url not in seen]
        else:
            urls = [url for url in urls if seen.get(url, depth + 1) > depth]
        links, skipped = [], Counter[str]()
        for url in urls:
            if not (rule := self.scope.refusal(url)):
                links.append(Link(url, Kind.PAGE, depth, referrer))
            elif assets and not self.scope.excluded_by(url):
                links.append(Link(url, Kind.ASSET, depth, referrer))
            else:
                skipped["exclude" if assets else rule] += 1
                continue
            seen[url] = depth  # true once the transaction commits, and forgotten if it does not
            self._memory.size += len(url) + 120
        self._ledger.tally.skip(skipped)
        return links

    def checks(self, urls: Iterable[str], referrer: str) -> list[Link]:
        """Those of these URLs, which the run will not crawl, that its link report should try."""
        seen, links = self._memory.seen, []
        for url in urls:
            if f"check {url}" not in seen and self.may_check(url):
                seen[f"check {url}"] = 0
                self._memory.size += len(url) + 120
                links.append(Link(url, Kind.CHECK, 0, referrer))
        return links

    def may_check(self, url: str) -> bool:
        rules = self._ledger.job.links
        if self.scope.excluded_by(url) or any(compile_pattern(p).search(url) for p in rules.ignore):
            return False
        return rules.external or self.scope.on_site(url)

    def offer(self, links: Iterable[Link]) -> int:
        """Give each link a row unless it has one. Returns how many became pending."""
        nearest: dict[str, Link] = {}
        for link in links:
            key = key_of(link.url, link.kind)
            if link.kind is Kind.ROBOTS:
                key = key_of(f"{link.serves} {link.chain}", link.kind)
            if key not in nearest or link.depth < nearest[key].depth:
                nearest[key] = link
        if not nearest:
            return 0
        pending, lowered = 0, {}
        sql = "SELECT key, id, state, depth, lane FROM urls WHERE run = ? AND key IN ?"
        for key, row, state, depth, lane in self._tx.rows(sql, self._ledger.run, list(nearest)):
            link = nearest.pop(key)
            if link.chain and state == State.PARKED:
                self._unpark(row, lane, link.rank, link.chain)
                pending += 1
            if link.depth < depth and link.kind.has_record:
                lowered[link.url] = link.depth
        rows = list(self._rows(nearest))
        self._tx.insert(_COLUMNS, rows)
        self.lower(lowered)
        return pending + sum(row[3] != State.PARKED for row in rows)

    def lower(self, depths: dict[str, int]) -> None:
        """These URLs are nearer to a seed than their rows say, and so is all they link to."""
        if not depths or self._limits.max_depth is None:
            return
        sql = "SELECT id, url, depth, links FROM urls WHERE run = ? AND key IN ?"
        while depths:
            found = self._tx.rows(sql, self._ledger.run, [key_of(url) for url in depths])
            further: dict[str, int] = {}
            for row, url, old, stored in found:
                if (depth := depths[url]) < old:
                    self._tx.run("UPDATE urls SET depth = ? WHERE id = ?", depth, row)
                    links = msgspec.json.decode(stored or b"[]", type=Outlinks)
                    for targets, new in ((links.deeper, depth + 1), (links.level, depth)):
                        further |= {t: new for t in targets if further.get(t, new) >= new}
            depths = further
        self.admit_parked()

    def admit_parked(self) -> None:
        limits, tally = self._limits, self._ledger.tally
        room = (limits.max_pages or 2**62) - tally.admitted
        depth = 2**31 - 1 if limits.max_depth is None else limits.max_depth
        sql = """SELECT id, lane FROM urls WHERE run = ? AND state = 2 AND depth <= ?
                 ORDER BY depth, id LIMIT ?"""
        for row, lane in self._tx.rows(sql, self._ledger.run, depth, max(0, room)):
            tally.admitted += 1
            self._unpark(row, lane, tally.admitted, None)

    def _unpark(self, row: int, lane: int, rank: int, chain: Chain | None) -> None:
        sql = "UPDATE urls SET state = 0, not_before = ?, rank = ?, chain = ? WHERE id = ?"
        self._tx.run(sql, self._tx.now, rank, chain and msgspec.json.encode(chain), row)
        self._ledger.tally.urls += 1
        self._ledger.woken.add(lane)

    def _rows(self, links: dict[str, Link]) -> Iterator[Row]:
        origins = [origin_of(link.url) for link in links.values()]
        lanes, ledger, now = self._lanes(set(origins)), self._ledger, self._tx.now
        for (key, link), origin in zip(links.items(), origins, strict=True):
            if (state := self._state_for(link)) is None:
                continue
            url, kind, depth, referrer, chain, rank, serves = link
            row = (ledger.run, key, lanes[origin], int(state), int(kind), depth, url, referrer)
            if not state:
                ledger.woken.add(lanes[origin])
            if chain:  # a chain under way goes first
                yield (*row, 1 if kind else 0, 0, rank, msgspec.json.encode(chain), serves)
            else:
                yield (*row, 1 if kind else 0, now, ledger.tally.admitted, None, serves)

    def _state_for(self, link: Link) -> State | None:
        """Where a new URL starts, counting it against the limits. None if it gets no row."""
        limits, tally = self._limits, self._ledger.tally
        if link.kind in (Kind.ROBOTS, Kind.CHECK):
            return State.PENDING
        if link.kind is Kind.SITEMAP:
            if link.depth > sitemaps.MAX_NESTING or tally.sitemaps >= sitemaps.MAX_FILES:
                tally.skip({"too_many_sitemaps": 1})
                return None
            tally.sitemaps += 1
            return State.PENDING if link.chain else State.HELD
        if not link.chain:
            too_deep = limits.max_depth is not None and link.depth > limits.max_depth
            if too_deep or (limits.max_pages and tally.admitted >= limits.max_pages):
                return State.PARKED
            tally.admitted += 1
        tally.urls += 1
        return State.PENDING

    def _lanes(self, origins: set[str]) -> dict[str, int]:
        lanes, run = self._memory.lanes, self._ledger.run
        sql = "SELECT origin, id FROM lanes WHERE run = ? AND origin IN ?"
        if unknown := [origin for origin in origins if origin not in lanes]:
            self._memory.size += 150 * len(unknown)
            lanes.update(self._tx.rows(sql, run, unknown))
        if new := sorted(origin for origin in unknown if origin not in lanes):
            hosts = [host_of(origin) for origin in new]
            self._tx.insert("hosts (name)", zip(sorted(set(hosts))), "ON CONFLICT DO NOTHING")
            self._tx.insert("lanes (run, origin, host)", zip(itertools.repeat(run), new, hosts))
            lanes.update(self._tx.rows(sql, run, new))
        return lanes
