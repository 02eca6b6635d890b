"""Works out a run's problem links, in a scratch database so that a site of any size will do."""

import sqlite3
from collections.abc import Iterator, Sequence
from functools import cached_property

from crawld.model.job import Job
from crawld.model.leads import is_ignored
from crawld.model.parsing import Refs, unpack
from crawld.model.url import cleaner
from crawld.outputs.links.findings import Findings, Past
from crawld.outputs.links.problems import Fate, LinkProblem, State

LONGEST_ANCHOR = 8000  # a longer one is not checked, or it would make a row of the history as long

_SCHEMA = """
CREATE TABLE fates (url PRIMARY KEY, outcome, status, error, detail, redirect, wall) WITHOUT ROWID;
CREATE TABLE pages (url PRIMARY KEY, anchors_known) WITHOUT ROWID;
CREATE TABLE anchors (url, id, PRIMARY KEY (url, id)) WITHOUT ROWID;
-- The URLs whose links matter even without a fragment: they gave no success, now or before.
CREATE TABLE watched (url PRIMARY KEY) WITHOUT ROWID;
-- A seed has an edge from the page ''.
CREATE TABLE edges (url, fragment, page, text, PRIMARY KEY (url, fragment, page)) WITHOUT ROWID;
"""
_KEEP_ONE_TEXT = "ON CONFLICT DO UPDATE SET text = MAX(text, excluded.text)"
_ADD_EDGE = f"""
INSERT INTO edges SELECT ?1, ?2, ?3, ?4
WHERE ?2 <> '' OR EXISTS (SELECT 1 FROM watched WHERE url = ?1) {_KEEP_ONE_TEXT}
"""


class LinkGraph:
    """Give it every fate, then every page, and then have it judge."""

    def __init__(self, job: Job, db: sqlite3.Connection, findings: Findings) -> None:
        """`findings` is in the same database, and has the history already."""
        self._job = job
        self._checks_fragments = job.links.fragments
        self._db = db
        self._findings = findings
        db.executescript(_SCHEMA)
        past_urls = ([past.url] for past in findings.unjudged() if "#" not in past.url)
        db.executemany("INSERT INTO watched VALUES (?)", past_urls)

    def add_fates(self, fates: Sequence[Fate]) -> None:
        tried = [fate for fate in fates if fate.outcome != "expired"]
        self._db.executemany("INSERT OR IGNORE INTO fates VALUES (?, ?, ?, ?, ?, ?, ?)", tried)
        doubtful = ([fate.url] for fate in tried if not _gave_page(fate))
        self._db.executemany("INSERT OR IGNORE INTO watched VALUES (?)", doubtful)

    def add_pages(self, pages: Sequence[tuple[str, bytes]]) -> None:
        """Each page's URL, and its packed Refs."""
        for page, packed in pages:
            refs = unpack(packed, Refs)
            anchors_known = refs.anchors is not None
            self._db.execute("INSERT OR IGNORE INTO pages VALUES (?, ?)", (page, anchors_known))
            if self._checks_fragments:
                anchors = ((page, anchor) for anchor in refs.anchors or ())
                self._db.executemany("INSERT OR IGNORE INTO anchors VALUES (?, ?)", anchors)
            own_anchors = set(refs.anchors or ())
            edges = (
                (url, _anchor(fragment) if self._checks_fragments else "", page, text)
                for url, fragment, text in refs.edges
                if url != page or fragment not in own_anchors
            )
            self._db.executemany(_ADD_EDGE, edges)

    def judge(self, now: str, complete: bool) -> None:
        """Add this run's problems to the findings, and the old ones that are fixed."""
        clean = cleaner(self._job.scope.drop_params)
        self._db.executemany(_ADD_EDGE, ((clean(seed), "", "", "") for seed in self._job.seeds))
        for (url,) in self._db.execute("SELECT DISTINCT url FROM edges"):
            self._judge_link(url, now)
        for past in self._findings.unjudged():
            if is_ignored(past.url, self._job):
                self._findings.forget(past)
            else:
                self._judge_past(past, complete)

    def _judge_link(self, url: str, now: str) -> None:
        fate, redirects = self._follow(url)
        if fate is None or any(is_ignored(hop, self._job) for hop in redirects):
            return
        if fate.state:
            has_detail = fate.error or fate.wall
            cause = fate.detail if has_detail and fate.detail else f"status {fate.status}"
            self._report(url, fate.state, fate, cause, redirects, now)
            return
        if fate.wall:  # the anchors of a sign-in form are not the page's
            return
        lacking = fate._replace(error="fragment")
        for anchor in self._missing_anchors(url, fate.url):
            cause = "the page has no such anchor"
            self._report(f"{url}#{anchor}", "broken", lacking, cause, redirects, now)

    def _report(
        self, link: str, state: State, fate: Fate, cause: str, redirects: list[str], now: str
    ) -> None:
        if is_ignored(link, self._job):
            return
        past = self._findings.past(link)
        if past:
            self._findings.forget(past)
        referrer_list = self._findings.new_list()
        edges, params = _edges_to(link)
        sql = f"INSERT INTO referrers SELECT ?, page, text {edges} AND page <> '' {_KEEP_ONE_TEXT}"
        self._db.execute(sql, [referrer_list, *params])
        problem = LinkProblem(
            url=link,
            state=state,
            status=fate.status,
            error=fate.error,
            cause=cause,
            redirects=redirects,
            first_seen=past.first_seen if past else now,
            failures=past.failures + 1 if past else 1,
            referrer_list=referrer_list,
            referrer_count=self._findings.count_referrers(referrer_list),
        )
        self._findings.add(problem)

    def _missing_anchors(self, url: str, page: str) -> Iterator[str]:
        """Those that links to `url` name, and that `page`, where they end up, is known to lack."""
        sql = """SELECT DISTINCT fragment FROM edges WHERE url = ?1 AND fragment <> ''
                 AND EXISTS (SELECT 1 FROM pages WHERE url = ?2 AND anchors_known)
                 AND NOT EXISTS (SELECT 1 FROM anchors WHERE url = ?2 AND id = fragment)"""
        for (anchor,) in self._db.execute(sql, [url, page]):
            yield anchor

    def _judge_past(self, past: Past, complete: bool) -> None:
        url, _, anchor = past.url.partition("#")
        fate, redirects = self._follow(url)
        if fate and not fate.state and (not anchor or self._has_anchor(fate.url, anchor)):
            cause = "it works again"
        elif complete and self._unlinked(past):
            cause = "nothing links to it any more"
        else:
            return
        problem = LinkProblem(
            url=past.url,
            state="fixed",
            status=fate.status if fate else None,
            error=None,
            cause=cause,
            redirects=redirects,
            first_seen=past.first_seen,
            failures=0,
            referrer_list=past.referrer_list,
            referrer_count=self._findings.count_referrers(past.referrer_list),
        )
        self._findings.add(problem)
        self._findings.forget(past)

    def _unlinked(self, past: Past) -> bool:
        """Whether each page that had the link is known to have it no more."""
        if "#" in past.url and not self._checks_fragments:
            return False
        edges, params = _edges_to(past.url)
        if self._one(f"SELECT 1 {edges} LIMIT 1", *params):
            return False
        if not self._any_unread:
            return True
        # A page that was not reached may lie behind one that failed.
        not_reached = """SELECT 1 FROM referrers WHERE list = ?
                         AND NOT EXISTS (SELECT 1 FROM pages WHERE url = page) LIMIT 1"""
        return not self._one(not_reached, past.referrer_list)

    @cached_property
    def _any_unread(self) -> bool:
        unread = """error IS NOT NULL OR wall = 'challenge'
                    OR (status >= 400 AND status NOT IN (404, 410))"""
        return bool(self._one(f"SELECT 1 FROM fates WHERE {unread} LIMIT 1"))

    def _follow(self, url: str) -> tuple[Fate | None, list[str]]:
        """The end of the URL's redirects, and the way there. None if it was not tried."""
        chain: list[str] = []
        while row := self._one("SELECT * FROM fates WHERE url = ?", chain[-1] if chain else url):
            fate = Fate(*row)
            if not fate.redirect or fate.outcome != "fetched":
                return fate, chain
            if fate.redirect in (url, *chain):
                loop = fate._replace(outcome="failed", error="redirects", detail="a redirect loop")
                return loop, [*chain, fate.redirect]
            chain.append(fate.redirect)
        return None, chain

    def _has_anchor(self, page: str, anchor: str) -> bool:
        return bool(self._one("SELECT 1 FROM anchors WHERE url = ? AND id = ?", page, anchor))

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
