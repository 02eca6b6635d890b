"""Writes the rows of a run's new URLs, each in the state that its limits allow."""

import hashlib
import itertools
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from msgspec.structs import astuple

from crawld.model import sitemaps
from crawld.model.dead_ends import Trust
from crawld.model.url import host_of, origin_of
from crawld.model.work import Chain, Kind, Verdict
from crawld.store.database import Row, each_of
from crawld.store.locked_run import LockedRun
from crawld.store.seen_cache import SeenCache
from crawld.store.states import DEFERRED, DONE, GATED, PARKED, PENDING, UNGATED

ASSETS_A_PAGE = 1000  # beyond these they count as pages, so that `max_pages` ends every run
URLS_BY_KEY = each_of("urls", "run", "key")

_COLUMNS = (
    "run, key, lane, state, kind, depth, url, referrer, gated, not_before, rank, chain, serves,"
    " pattern, trust"
)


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
    pattern: str | None = None
    trust: int = Trust.NEVER_PARKED

    @property
    def may_wait(self) -> bool:
        """Whether it is to an asset of a page that is not known to be useful."""
        return self.kind is Kind.ASSET and self.trust < Trust.USUAL and not self.pattern


def key_of(url: str, kind: Kind = Kind.PAGE) -> str:
    """Keys of one origin sort together, so that a page's links touch few pages of the index."""
    data = url.encode() if kind.has_record else f"{url} {kind.name}".encode()
    origin = data[: data.find(b"/", 8)]
    return f"{zlib.crc32(origin):08x}{hashlib.sha256(data).hexdigest()[:28]}"


def nearest_by_key(links: Iterable[Link]) -> dict[str, Link]:
    """One link for each row, with the most trust that any link to it has."""
    nearest: dict[str, Link] = {}
    for link in links:
        if link.kind is Kind.ROBOTS:  # two lanes' files may redirect to one URL
            key = key_of(f"{link.robots_for} {link.chain}", link.kind)
        else:
            key = key_of(link.url, link.kind)
        other = nearest.setdefault(key, link)
        if other is not link:
            nearer = link if link.depth < other.depth else other
            nearest[key] = nearer._replace(trust=max(link.trust, other.trust))
    return nearest


def is_part(link: Link, run: LockedRun) -> bool:
    """Whether it is to an asset that has no bearing on which URLs are pages."""
    return link.kind is Kind.ASSET and run.job.assets == "site"


def is_free(link: Link, run: LockedRun) -> bool:
    """Whether it is an asset that comes with its page, and takes no place under `max_pages`."""
    if not is_part(link, run):
        return False
    max_pages = run.job.limits.max_pages
    return max_pages is None or run.tally.urls < max_pages * ASSETS_A_PAGE


class UrlRows:
    """Of one locked run."""

    def __init__(self, run: LockedRun, seen: SeenCache) -> None:
        self._tx = run.tx
        self._run = run
        self._seen = seen

    def insert(self, links: dict[str, Link]) -> int:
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
        self._tx.insert(f"urls ({_COLUMNS})", rows)
        return len(rows) - parked

    def insert_unrequested(self, verdicts: dict[str, Verdict], depth: int, source: str) -> None:
        """Rows that are done, under keys of their own, so that a plain link is still followed."""
        lanes = self._lanes(set(map(origin_of, verdicts)))
        rows = []
        for url, verdict in verdicts.items():
            link = Link(url, Kind.ACTION, depth, source)
            row = self._row(key_of(url, link.kind), link, lanes[origin_of(url)], DONE)
            rows.append((*row, *astuple(verdict)))
        table = f"urls ({_COLUMNS}, outcome, error, detail)"
        self._tx.insert(table, rows, "ON CONFLICT DO NOTHING")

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
            link.rank if link.chain else self._run.tally.admitted,
            msgspec.json.encode(link.chain) if link.chain else None,
            link.robots_for,
            link.pattern,
            int(link.trust),
        )

    def _admit(self, link: Link) -> int | None:
        """A new URL's first state, counting it against the limits. None if it gets no row."""
        tally = self._run.tally
        if link.kind is Kind.SITEMAP:
            if link.depth > sitemaps.MAX_NESTING or tally.sitemaps >= sitemaps.MAX_FILES:
                tally.skip({"too_many_sitemaps": 1})
                return None
            tally.sitemaps += 1
            return PENDING if link.chain else DEFERRED
        if not link.kind.has_record:
            return PENDING
        if not link.chain and not is_free(link, self._run):
            too_early = tally.waits_for_sitemaps and link.kind is not Kind.SEED
            if link.depth > self._run.deepest or not self._run.places_left or too_early:
                return PARKED
            tally.admitted += 1
        tally.urls += 1
        waits = link.may_wait and not link.chain
        tally.waiting_assets += waits
        return DEFERRED if waits else PENDING

    def _lanes(self, origins: set[str]) -> dict[str, int]:
        """The run's lanes by origin, with one for each of these."""
        lanes = self._seen.lanes
        run = self._run.id
        sql = f"SELECT origin, id FROM lanes WHERE {each_of('lanes', 'run', 'origin')}"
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
