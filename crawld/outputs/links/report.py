"""Works out a run's problem links, in a scratch database so that a site of any size will do."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from crawld.model.job import Job
from crawld.model.links import Fate, Problem, Referrer
from crawld.model.parsing import Refs, unpack
from crawld.model.url import cleaner
from crawld.model.values import compile_pattern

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


class LinkReport:
    """Give it every fate, then every page, and then ask for the problems."""

    def __init__(self, job: Job, scratch: Path, beat: Callable[[], None]) -> None:
        self._job = job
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
        db, fragments = self._db, self._job.links.fragments
        for page, packed in pages:
            refs = unpack(packed, Refs)
            db.execute(
                "INSERT OR IGNORE INTO pages VALUES (?, ?)", (page, refs.anchors is not None)
            )
            anchors = ((page, anchor) for anchor in refs.anchors or () if fragments)
            db.executemany("INSERT OR IGNORE INTO anchors VALUES (?, ?)", anchors)
            edges = (
                (url, _anchor(fragment) if fragments else "", page, text)
                for url, fragment, text in refs.edges
            )
            db.executemany(_ADD_EDGE, edges)

    def problems(
        self, history: Sequence[Problem], now: str, complete: bool
    ) -> tuple[list[Problem], list[Problem]]:
        """This run's report, and the problems to remember: those too that it could not judge."""
        clean = cleaner(self._job.scope.drop_params)
        self._db.executemany(_ADD_EDGE, ((clean(seed), "", None, "") for seed in self._job.seeds))
        before = {old.url: old for old in history if not self._ignored(old.url)}
        found = []
        for problem in self._current(now):
            if not any(map(self._ignored, [problem.url, *problem.redirects])):
                if old := before.pop(problem.url, None):
                    problem = replace(problem, first_seen=old.first_seen, failures=old.failures + 1)
                found.append(problem)
        fixed = {url: fix for url, old in before.items() if (fix := self._fixed(old, complete))}
        report = sorted(
            [*found, *fixed.values()], key=lambda p: (p.state == "fixed", p.state, p.url)
        )
        return report, found + [old for url, old in before.items() if url not in fixed]

    def _current(self, now: str) -> Iterator[Problem]:
        for (url,) in self._db.execute("SELECT DISTINCT url FROM edges"):
            fate, chain = self._follow(url)
            if fate and (state := fate.state):
                cause = fate.detail if fate.error and fate.detail else f"status {fate.status}"
                referrers = self._referrers("url = ?", url)
                yield Problem(url, state, fate.status, fate.error, cause, chain, referrers, now, 1)
            elif fate:
                sql = "SELECT DISTINCT fragment FROM edges WHERE url = ? AND fragment <> ''"
                for (anchor,) in self._db.execute(sql, [url]):
                    if self._has_anchor(fate.url, anchor) is False:
                        referrers = self._referrers("url = ? AND fragment = ?", url, anchor)
                        what = (fate.status, "fragment", "the page has no such anchor")
                        yield Problem(f"{url}#{anchor}", "broken", *what, chain, referrers, now, 1)

    def _fixed(self, old: Problem, complete: bool) -> Problem | None:
        url, _, anchor = old.url.partition("#")
        fate, chain = self._follow(url)
        if fate and not fate.state and (not anchor or self._has_anchor(fate.url, anchor)):
            cause = "it works again"
        elif complete and self._unlinked(old):
            cause = "nothing links to it any more"
        else:
            return None
        mended = replace(old, state="fixed", error=None, cause=cause, redirects=chain, failures=0)
        return replace(mended, status=fate.status if fate else None)

    def _unlinked(self, old: Problem) -> bool:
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

    def _ignored(self, url: str) -> bool:
        return any(compile_pattern(pattern).search(url) for pattern in self._job.links.ignore)

    def _one(self, sql: str, *params: str) -> "sqlite3.Row | None":
        return self._db.execute(sql, params).fetchone()  # type: ignore[no-any-return]


def _anchor(fragment: str) -> str:
    """The id that a fragment needs. `top`, scripts' routes and text fragments need none."""
    anchor = fragment.partition(":~:")[0]
    return "" if anchor.lower() == "top" or anchor.startswith(("!", "/")) else anchor
