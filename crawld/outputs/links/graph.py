"""Works out a run's problem links, in a scratch database so that a site of any size will do."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from crawld.model.job import Job
from crawld.model.leads import is_ignored
from crawld.model.parsing import Refs, unpack
from crawld.model.url import cleaner
from crawld.outputs.links.problems import STATES, Fate, LinkProblem, Referrer

_SCHEMA = """
PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF;
CREATE TABLE fates (url PRIMARY KEY, outcome, status, error, detail, redirect);
CREATE TABLE pages (url PRIMARY KEY, anchors_known);
CREATE TABLE anchors (url, id, PRIMARY KEY (url, id)) WITHOUT ROWID;
CREATE TABLE edges (url, fragment, page, text);
CREATE INDEX edges_by_target ON edges (url, fragment);
"""
_ADD_EDGE = """
INSERT INTO edges SELECT ?1, ?2, ?3, ?4 WHERE ?2 <> ''
    OR EXISTS (SELECT 1 FROM fates WHERE url = ?1 AND COALESCE(status, 0) NOT BETWEEN 200 AND 299)
"""


class LinkGraph:
    """Give it every fate, then every page, and then ask for the problems."""

    def __init__(self, job: Job, scratch: Path, beat: Callable[[], None]) -> None:
        self._job = job
        self._checks_fragments = job.links.fragments
        self._path = scratch / "links.db"
        self._path.unlink(missing_ok=True)
        self._db = sqlite3.connect(self._path, check_same_thread=False)
        self._db.set_progress_handler(beat, 100_000)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()
        self._path.unlink(missing_ok=True)

    def add_fates(self, fates: Sequence[Fate]) -> None:
        tried = (fate for fate in fates if fate.outcome != "expired")
        self._db.executemany("INSERT OR IGNORE INTO fates VALUES (?, ?, ?, ?, ?, ?)", tried)

    def add_pages(self, pages: Sequence[tuple[str, bytes]]) -> None:
        """Each page's URL, and its packed Refs."""
        for page, packed in pages:
            refs = unpack(packed, Refs)
            anchors_known = refs.anchors is not None
            self._db.execute("INSERT OR IGNORE INTO pages VALUES (?, ?)", (page, anchors_known))
            if self._checks_fragments:
                anchors = ((page, anchor) for anchor in refs.anchors or ())
                self._db.executemany("INSERT OR IGNORE INTO anchors VALUES (?, ?)", anchors)
            edges = (
                (url, _anchor(fragment) if self._checks_fragments else "", page, text)
                for url, fragment, text in refs.edges
            )
            self._db.executemany(_ADD_EDGE, edges)

    def problems(
        self, history: Sequence[LinkProblem], now: str, complete: bool
    ) -> tuple[list[LinkProblem], list[LinkProblem]]:
        """This run's report, and the problems to remember: those too that it could not judge."""
        job = self._job
        clean = cleaner(job.scope.drop_params)
        self._db.executemany(_ADD_EDGE, ((clean(seed), "", None, "") for seed in job.seeds))
        before = {old.url: old for old in history if not is_ignored(old.url, job)}
        found = []
        for problem in self._current(now):
            if any(is_ignored(url, job) for url in [problem.url, *problem.redirects]):
                continue
            old = before.pop(problem.url, None)
            if old:
                problem = replace(problem, first_seen=old.first_seen, failures=old.failures + 1)
            found.append(problem)
        fixed = []
        unjudged = []
        for old in before.values():
            mended = self._fixed(old, complete)
            if mended:
                fixed.append(mended)
            else:
                unjudged.append(old)
        report = sorted(found + fixed, key=lambda each: (STATES.index(each.state), each.url))
        return report, found + unjudged

    def _current(self, now: str) -> Iterator[LinkProblem]:
        for (url,) in self._db.execute("SELECT DISTINCT url FROM edges"):
            fate, redirects = self._follow(url)
            if fate and fate.state:
                yield LinkProblem(
                    url=url,
                    state=fate.state,
                    status=fate.status,
                    error=fate.error,
                    cause=fate.detail if fate.error and fate.detail else f"status {fate.status}",
                    redirects=redirects,
                    referrers=self._referrers("url = ?", url),
                    first_seen=now,
                    failures=1,
                )
            elif fate:
                for anchor in self._missing_anchors(url, fate.url):
                    yield LinkProblem(
                        url=f"{url}#{anchor}",
                        state="broken",
                        status=fate.status,
                        error="fragment",
                        cause="the page has no such anchor",
                        redirects=redirects,
                        referrers=self._referrers("url = ? AND fragment = ?", url, anchor),
                        first_seen=now,
                        failures=1,
                    )

    def _missing_anchors(self, url: str, page: str) -> Iterator[str]:
        """Those that links to `url` name, and that `page`, where they end up, is known to lack."""
        sql = "SELECT DISTINCT fragment FROM edges WHERE url = ? AND fragment <> ''"
        for (anchor,) in self._db.execute(sql, [url]):
            if self._has_anchor(page, anchor) is False:
                yield anchor

    def _fixed(self, old: LinkProblem, complete: bool) -> LinkProblem | None:
        url, _, anchor = old.url.partition("#")
        fate, redirects = self._follow(url)
        if fate and not fate.state and (not anchor or self._has_anchor(fate.url, anchor)):
            cause = "it works again"
        elif complete and self._unlinked(old):
            cause = "nothing links to it any more"
        else:
            return None
        return replace(
            old,
            state="fixed",
            status=fate.status if fate else None,
            error=None,
            cause=cause,
            redirects=redirects,
            failures=0,
        )

    def _unlinked(self, old: LinkProblem) -> bool:
        """Whether each page that had the link is known to have it no more."""
        url, _, anchor = old.url.partition("#")
        if self._one("SELECT 1 FROM edges WHERE url = ?1 AND ?2 IN ('', fragment)", url, anchor):
            return False
        unread = "error IS NOT NULL OR (status >= 400 AND status NOT IN (404, 410))"
        if self._one(f"SELECT 1 FROM fates WHERE {unread} LIMIT 1"):
            # A page that was not reached may lie behind one that failed.
            sql = "SELECT 1 FROM pages WHERE url = ?"
            return all(self._one(sql, referrer.url) for referrer in old.referrers)
        return True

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

    def _has_anchor(self, page: str, anchor: str) -> bool | None:
        if not self._one("SELECT 1 FROM pages WHERE url = ? AND anchors_known", page):
            return None
        return bool(self._one("SELECT 1 FROM anchors WHERE url = ? AND id = ?", page, anchor))

    def _referrers(self, where: str, *params: str) -> list[Referrer]:
        sql = f"""SELECT page, MAX(text) FROM edges WHERE {where} AND page IS NOT NULL
                  GROUP BY page ORDER BY page"""
        return [Referrer(*row) for row in self._db.execute(sql, params)]

    def _one(self, sql: str, *params: str) -> "sqlite3.Row | None":
        return self._db.execute(sql, params).fetchone()  # type: ignore[no-any-return]


def _anchor(fragment: str) -> str:
    """The id that a fragment needs. `top`, scripts' routes and text fragments need none."""
    anchor = fragment.partition(":~:")[0]
    return "" if anchor.lower() == "top" or anchor.startswith(("!", "/")) else anchor
