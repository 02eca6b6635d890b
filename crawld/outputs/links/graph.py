"""What a run saw of a site's links, in a scratch database so that a site of any size will do."""

import itertools
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from crawld.model.job import Job
from crawld.model.parsing import Refs, unpack
from crawld.model.url import cleaner
from crawld.outputs.links.problems import Fate

LONGEST_ANCHOR = 8000  # a longer one is not checked, or it would make a row of the history as long
LINKS_IN_MIND = 20_000  # a site's pages repeat most of each other's links

_PREFIX = "user-content-"  # of ids in rendered Markdown; the site's script finds them without it

_SCHEMA = """
CREATE TABLE fates (url PRIMARY KEY, outcome, status, error, detail, redirect, wall) WITHOUT ROWID;
CREATE TABLE pages (url PRIMARY KEY, anchors_known, onward) WITHOUT ROWID;
CREATE TABLE anchors (url, id, PRIMARY KEY (url, id)) WITHOUT ROWID;
-- The URLs whose links matter even without a fragment: they gave no success, now or before.
CREATE TABLE watched (url PRIMARY KEY) WITHOUT ROWID;
-- Only those that may be a problem. A seed has one from the page ''. An unknown line is 0.
CREATE TABLE edges (url, fragment, page, text, line, PRIMARY KEY (url, fragment, page, line))
    WITHOUT ROWID;
"""
# Of the links to one URL on one line, the first that has a text.
_KEEP_ONE = "ON CONFLICT DO UPDATE SET text = excluded.text WHERE text = ''"
_ADD_EDGE = f"INSERT INTO edges VALUES (?, ?, ?, ?, ?) {_KEEP_ONE}"
_IS_DOUBTFUL = """SELECT 1 WHERE EXISTS (SELECT 1 FROM watched WHERE url = ?1)
    OR (?2 <> '' AND NOT EXISTS (SELECT 1 FROM anchors WHERE url = ?1 AND id = ?2))"""
_ADD_FATE = "INSERT OR IGNORE INTO fates VALUES (?, ?, ?, ?, ?, ?, ?)"


class Way(NamedTuple):
    """Where a URL leads."""

    end: Fate | None  # None if that was not tried
    redirects: list[str]
    anchor: str | None = None  # the last that a redirect names, in place of a link's own


class LinkGraph:
    """Give it every fate, then every page, and then every page again for its links."""

    def __init__(self, job: Job, db: sqlite3.Connection, watched: Iterable[str]) -> None:
        """`watched` are the links that earlier runs found fault with."""
        self._checks_fragments = job.links.fragments
        self._folder = job.folder
        self._db = db
        db.executescript(_SCHEMA)
        self._watch(url for url in watched if "#" not in url)
        self._seeds = list(map(cleaner(job.scope.drop_params), job.seeds))
        self._doubtful = lru_cache(LINKS_IN_MIND)(self._if_doubtful)

    def add_fates(self, fates: Sequence[Fate]) -> None:
        tried = [fate for fate in fates if fate.outcome != "expired"]
        self._db.executemany(_ADD_FATE, tried)
        self._watch(fate.url for fate in tried if not _gave_page(fate))

    def add_pages(self, pages: Sequence[tuple[str, bytes]]) -> None:
        """Each page's URL, and its packed Refs."""
        for page, packed in pages:
            refs = unpack(packed, Refs)
            row = (page, refs.anchors is not None, refs.onward)
            self._db.execute("INSERT OR IGNORE INTO pages VALUES (?, ?, ?)", row)
            if self._checks_fragments:
                anchors = ((page, anchor) for anchor in refs.anchors or ())
                self._db.executemany("INSERT OR IGNORE INTO anchors VALUES (?, ?)", anchors)
            faults = refs.faults.items()
            self.add_fates([Fate(url, "failed", None, "invalid", why, None) for url, why in faults])

    def add_links(self, pages: Sequence[tuple[str, bytes]]) -> None:
        for page, packed in pages:
            self._db.executemany(_ADD_EDGE, self._edges_of(page, unpack(packed, Refs)))

    def links(self) -> Iterator[str]:
        """The URLs that may have a problem."""
        doubtful = (seed for seed in self._seeds if self._one(_IS_DOUBTFUL, seed, ""))
        self._db.executemany(_ADD_EDGE, ((seed, "", "", "", 0) for seed in doubtful))
        return (url for (url,) in self._db.execute("SELECT DISTINCT url FROM edges"))

    def missing_anchors(self, url: str, way: Way) -> Iterator[str]:
        """Of those that links to `url` name, the ones that its way's end is known to lack."""
        assert way.end
        page = way.end.url
        if not self._one("SELECT 1 FROM pages WHERE url = ? AND anchors_known", page):
            return iter(())
        sql = """SELECT DISTINCT fragment FROM edges WHERE url = ?1 AND fragment <> ''
                 AND NOT EXISTS (SELECT 1 FROM anchors WHERE url = ?2 AND id = fragment AND ?3)"""
        doubtful = self._db.execute(sql, [url, page, way.anchor is None])
        return (anchor for (anchor,) in doubtful if not self.reaches_anchor(way, anchor))

    def follow(self, url: str) -> Way:
        chain: list[str] = []
        anchor = None
        while row := self._one("SELECT * FROM fates WHERE url = ?", chain[-1] if chain else url):
            fate = Fate(*row)
            if not fate.redirect or fate.outcome != "fetched":
                return Way(fate, chain, anchor)
            if fate.redirect in (url, *chain):
                loop = fate._replace(outcome="failed", error="redirects", detail="a redirect loop")
                return Way(loop, [*chain, fate.redirect])
            onward = self._one(
                "SELECT onward FROM pages WHERE url = ? AND onward NOTNULL", fate.url
            )
            anchor = _anchor(onward[0]) if onward else anchor
            chain.append(fate.redirect)
        return Way(None, chain)

    def reaches_anchor(self, way: Way, anchor: str) -> bool:
        assert way.end
        needed = anchor if way.anchor is None else way.anchor
        sql = "SELECT 1 FROM anchors WHERE url = ? AND id IN (?, ?)"
        return not needed or bool(self._one(sql, way.end.url, needed, _PREFIX + needed))

    def was_read(self, page: str) -> bool:
        return bool(self._one("SELECT 1 FROM pages WHERE url = ?", page))

    def is_linked(self, link: str) -> bool:
        edges, params = _edges_to(link)
        return bool(self._one(f"SELECT 1 {edges} LIMIT 1", *params))

    def list_referrers(self, link: str, referrer_list: int) -> None:
        """Put the pages that have the link on one of the findings' lists."""
        edges, params = _edges_to(link)
        # A use with no line, as in a `noscript`, adds nothing to one that has a line.
        sql = f"""INSERT INTO referrers SELECT ?, page, text, line {edges} AND page <> ''
                  AND (line OR NOT EXISTS (SELECT 1 FROM edges AS other WHERE other.line
                       AND (other.url, other.fragment, other.page)
                           = (edges.url, edges.fragment, edges.page))) {_KEEP_ONE}"""
        self._db.execute(sql, [referrer_list, *params])

    @cached_property
    def has_unread_pages(self) -> bool:
        unread = """error NOT IN ('invalid', 'action') OR wall IS NOT NULL
                    OR (status >= 400 AND status NOT IN (404, 410))"""
        return bool(self._one(f"SELECT 1 FROM fates WHERE {unread} LIMIT 1"))

    def _edges_of(self, page: str, refs: Refs) -> Iterator[tuple[str, str, str, str, int]]:
        for (url, fragment, text), line in itertools.zip_longest(refs.edges, refs.lines):
            if link := (url, "") if url in refs.faults else self._doubtful(url, fragment):
                yield *link, page, text, line or 0

    def _if_doubtful(self, url: str, fragment: str) -> tuple[str, str] | None:
        """The URL and the anchor that a link needs, unless nothing can be wrong with them."""
        url = self._folder.place(url) if self._folder else url
        anchor = _anchor(fragment) if self._checks_fragments else ""
        return (url, anchor) if self._one(_IS_DOUBTFUL, url, anchor) else None

    def _watch(self, urls: Iterable[str]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO watched VALUES (?)", zip(urls))

    def _one(self, sql: str, *params: object) -> "sqlite3.Row | None":
        return self._db.execute(sql, params).fetchone()  # type: ignore[no-any-return]


def _gave_page(fate: Fate) -> bool:
    return 200 <= (fate.status or 0) <= 299 and not fate.redirect and not fate.state


def _anchor(fragment: str) -> str:
    """The id that a fragment needs. `top`, scripts' routes and text fragments need none."""
    anchor = fragment.partition(":~:")[0]
    if len(anchor) > LONGEST_ANCHOR:
        return ""
    return "" if anchor.lower() == "top" or anchor.startswith(("!", "/")) else anchor


def _edges_to(link: str) -> tuple[str, list[str]]:
    """SQL for the edges to a link, and its parameters. Without an anchor, any fragment will do."""
    url, _, anchor = link.partition("#")
    if anchor:
        return "FROM edges WHERE url = ? AND fragment = ?", [url, anchor]
    return "FROM edges WHERE url = ?", [url]
