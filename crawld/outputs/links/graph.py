"""What a run saw of a site's links, in a scratch database so that a site of any size will do."""

import itertools
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import NamedTuple

from msgspec import Raw

from crawld.model.job import Job
from crawld.model.parsing import Refs, unpack
from crawld.model.policy import REDIRECTS
from crawld.model.url import WEB, cleaner
from crawld.outputs.links.problems import Fate

LONGEST_ANCHOR = 8000  # a longer one is not checked, or it would make a row of the history as long
LINKS_IN_MIND = 20_000  # a site's pages repeat most of each other's links

_PREFIX = "user-content-"  # of ids in rendered Markdown; the site's script finds them without it

_SCHEMA = """
CREATE TABLE fates (url PRIMARY KEY, outcome, status, error, detail, redirect, wall) WITHOUT ROWID;
CREATE TABLE pages (url PRIMARY KEY, anchors_known, links_known, onward) WITHOUT ROWID;
CREATE TABLE anchors (url, id, PRIMARY KEY (url, id)) WITHOUT ROWID;
-- The URLs whose links matter even without a fragment: they gave no success, now or before.
CREATE TABLE watched (url PRIMARY KEY) WITHOUT ROWID;
-- The URLs that are linked to, and have no fate.
CREATE TABLE untried (url PRIMARY KEY) WITHOUT ROWID;
-- Only those that may be a problem. A seed has one from the page ''. An unknown line is 0.
CREATE TABLE edges (url, fragment, page, text, line, PRIMARY KEY (url, fragment, page, line))
    WITHOUT ROWID;
"""
# Of the links to one URL on one line, the first that has a text.
_KEEP_ONE = "ON CONFLICT DO UPDATE SET text = excluded.text WHERE text = ''"
_ADD_EDGE = f"INSERT INTO edges VALUES (?, ?, ?, ?, ?) {_KEEP_ONE}"
_STANDING = """SELECT EXISTS (SELECT 1 FROM fates WHERE url = ?1),
                      EXISTS (SELECT 1 FROM watched WHERE url = ?1)"""
_ADD_FATE = "INSERT OR IGNORE INTO fates VALUES (?, ?, ?, ?, ?, ?, ?)"


class Way(NamedTuple):
    """Where a URL leads."""

    end: Fate | None  # None if that was not tried
    redirects: list[str]
    anchor: str | None = None  # the last that a redirect names, in place of a link's own
    is_in_page: bool = False  # a refresh names it, which counts as a link of its own


class _Unread(Refs):
    """The same with its edges left packed, since they take most of the time to decode."""

    edges: Raw = Raw()  # type: ignore[assignment]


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
        self._target = lru_cache(LINKS_IN_MIND)(self._look_up)
        self._doubtful = lru_cache(LINKS_IN_MIND)(self._if_doubtful)

    def add_fates(self, fates: Sequence[Fate]) -> None:
        tried = [fate for fate in fates if fate.outcome != "expired"]
        self._db.executemany(_ADD_FATE, tried)
        self._watch(fate.url for fate in tried if not _gave_page(fate))

    def add_pages(self, pages: Sequence[tuple[str, bytes]]) -> None:
        """Each page's URL, and its packed Refs."""
        for page, packed in pages:
            refs = unpack(packed, _Unread)
            row = (page, refs.anchors is not None, refs.has_links, refs.onward)
            self._db.execute("INSERT OR IGNORE INTO pages VALUES (?, ?, ?, ?)", row)
            if self._checks_fragments:
                anchors = zip(itertools.repeat(page), refs.anchors or ())
                self._db.executemany("INSERT OR IGNORE INTO anchors VALUES (?, ?)", anchors)
            faults = refs.faults.items()
            self.add_fates([Fate(url, "failed", None, "invalid", why, None) for url, why in faults])

    def add_links(self, pages: Sequence[tuple[str, bytes]]) -> None:
        for page, packed in pages:
            refs = unpack(packed, Refs)
            if refs.onward is not None:
                refs = self._onward_as_link(page, refs)
            self._db.executemany(_ADD_EDGE, self._edges_of(page, refs))

    def links(self) -> Iterator[str]:
        """The URLs that may have a problem."""
        doubtful = (
            seed for seed in self._seeds if self._one("SELECT 1 FROM watched WHERE url = ?", seed)
        )
        self._db.executemany(_ADD_EDGE, ((seed, "", "", "", 0) for seed in doubtful))
        return (url for (url,) in self._db.execute("SELECT DISTINCT url FROM edges"))

    def missing_anchors(self, url: str, way: Way) -> Iterator[str]:
        """Of those that links to `url` name, the ones that its way's end is known to lack.

        One is empty where the link names none, but a redirect does.
        """
        assert way.end
        page = way.end.url
        is_known = self._one("SELECT 1 FROM pages WHERE url = ? AND anchors_known", page)
        if way.is_in_page or not is_known:
            return iter(())
        sql = """SELECT DISTINCT fragment FROM edges WHERE url = ?1
                 AND NOT EXISTS (SELECT 1 FROM anchors WHERE url = ?2 AND id = fragment AND ?3)"""
        doubtful = self._db.execute(sql, [url, page, way.anchor is None])
        return (anchor for (anchor,) in doubtful if not self.reaches_anchor(way, anchor))

    def follow(self, url: str) -> Way:
        chain: list[str] = []
        anchor = None
        is_in_page = False
        while row := self._one("SELECT * FROM fates WHERE url = ?", chain[-1] if chain else url):
            fate = Fate(*row)
            if not fate.redirect or fate.outcome != "fetched":
                return Way(fate, chain, anchor, is_in_page)
            if fate.redirect in (url, *chain):
                loop = fate._replace(outcome="failed", error="redirects", detail="a redirect loop")
                return Way(loop, [*chain, fate.redirect])
            onward = self._one(
                "SELECT onward FROM pages WHERE url = ? AND onward NOTNULL", fate.url
            )
            if onward:
                anchor = _anchor(onward[0]) if self._checks_fragments else ""
                is_in_page = fate.status not in REDIRECTS
            chain.append(fate.redirect)
        return Way(None, chain)

    def reaches_anchor(self, way: Way, anchor: str) -> bool:
        assert way.end
        needed = anchor if way.anchor is None else way.anchor
        sql = "SELECT 1 FROM anchors WHERE url = ? AND id IN (?, ?)"
        return not needed or bool(self._one(sql, way.end.url, needed, _PREFIX + needed))

    def untried(self) -> Iterator[str]:
        """The URLs that links and redirects lead to, and that the run has not asked for."""
        sql = """SELECT url FROM untried UNION SELECT redirect FROM fates
                 WHERE redirect NOT IN (SELECT url FROM fates)"""
        return (url for (url,) in self._db.execute(sql) if url.startswith(WEB))

    def failures(self) -> Iterator[Fate]:
        """Each fate that gave no page, with some that did."""
        sql = "SELECT fates.* FROM watched JOIN fates USING (url)"
        return itertools.starmap(Fate, self._db.execute(sql))

    def count_whole_pages(self) -> int:
        sql = "SELECT COUNT(*) FROM pages WHERE anchors_known AND links_known"
        return int(self._db.execute(sql).fetchone()[0])

    def was_read(self, page: str) -> bool:
        return bool(self._one("SELECT 1 FROM pages WHERE url = ? AND links_known", page))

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
        """Most pages have none that is doubtful, which one look at each distinct link shows."""
        links = {
            link: needed
            for link in set(map(itemgetter(0, 1), refs.edges))
            if (needed := (link[0], "") if link[0] in refs.faults else self._doubtful(*link))
        }
        uses = itertools.zip_longest(refs.edges, refs.lines) if links else ()
        for (url, fragment, text), line in uses:
            if needed := links.get((url, fragment)):
                yield needed[0], needed[1], page, text, line or 0

    def _if_doubtful(self, url: str, fragment: str) -> tuple[str, str] | None:
        """The URL and the anchor that a link needs, unless nothing can be wrong with them."""
        url, is_watched = self._target(url)
        anchor = _anchor(fragment) if fragment and self._checks_fragments else ""
        sql = "SELECT 1 FROM anchors WHERE url = ? AND id = ?"
        return (url, anchor) if is_watched or (anchor and not self._one(sql, url, anchor)) else None

    def _look_up(self, url: str) -> tuple[str, bool]:
        """Where a link leads, and whether that is watched. It notes a URL that was not tried."""
        url = self._folder.place(url) if self._folder else url
        is_tried, is_watched = self._db.execute(_STANDING, [url]).fetchone()
        if not is_tried:
            self._db.execute("INSERT OR IGNORE INTO untried VALUES (?)", [url])
        return url, is_watched

    def _onward_as_link(self, page: str, refs: Refs) -> Refs:
        """A refresh that names an anchor is a link to it, since its page is the one to edit."""
        way = self.follow(page)
        if refs.onward and way.is_in_page and way.end and not way.end.state:
            return Refs([(way.redirects[0], refs.onward, "")], lines=refs.lines)
        return Refs()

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
