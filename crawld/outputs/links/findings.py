"""A run's problems and those of the history, with their referrers, in the scratch database.

Each table is kept in the order in which it is read, so nothing is sorted, and a problem with any
number of referrers is read in pieces.
"""

import itertools
import sqlite3
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from crawld.model.actions import without_tokens
from crawld.model.folder import Folder
from crawld.outputs.links.problems import STATES, LinkProblem, Referrer, Remembered

REFERRERS_AT_ONCE = 100  # in a piece, and so in a row of the history

_SCHEMA = """
-- A line that is not known is 0.
CREATE TABLE referrers (list, page, text, line, PRIMARY KEY (list, page, line)) WITHOUT ROWID;
CREATE TABLE problems (rank, url, problem, PRIMARY KEY (rank, url)) WITHOUT ROWID;
-- The history, less the problems that this run has judged.
CREATE TABLE past (url PRIMARY KEY, first_seen, failures, list) WITHOUT ROWID;
"""

_decode_problem = msgspec.msgpack.Decoder(LinkProblem).decode
_decode_remembered = msgspec.json.Decoder(Remembered).decode


class Past(NamedTuple):
    """A problem that an earlier run left open."""

    url: str
    first_seen: str
    failures: int
    referrer_list: int


class Findings:
    """The link graph fills it in, and the report's files and the next history are read from it."""

    def __init__(self, db: sqlite3.Connection, folder: Folder | None = None) -> None:
        """The URLs of a `folder` are given out as its paths."""
        self._folder = folder
        self.counts: dict[str, int] = dict.fromkeys(STATES, 0)
        self.csv_rows = 0
        self._db = db
        self._lists = itertools.count()
        db.executescript(_SCHEMA)

    # The history

    def add_history(self, rows: Sequence[bytes]) -> None:
        for old in map(_decode_remembered, rows):
            past = self.past(old.url)
            if past is None:
                past = Past(old.url, old.first_seen, old.failures, self.new_list())
                self._db.execute("INSERT INTO past VALUES (?, ?, ?, ?)", past)
            referrers = (
                (past.referrer_list, each.url, each.text, each.line or 0) for each in old.referrers
            )
            self._db.executemany("INSERT OR IGNORE INTO referrers VALUES (?, ?, ?, ?)", referrers)

    def past(self, url: str) -> Past | None:
        row = self._db.execute("SELECT * FROM past WHERE url = ?", [url]).fetchone()
        return Past(*row) if row else None

    def unjudged(self) -> Iterator[Past]:
        """The one in hand may be forgotten meanwhile."""
        return itertools.starmap(Past, self._db.execute("SELECT * FROM past ORDER BY url"))

    def forget(self, past: Past) -> None:
        self._db.execute("DELETE FROM past WHERE url = ?", [past.url])

    def next_history(self) -> Iterator[bytes]:
        """The rows to remember: this run's open problems, and those that it could not judge."""
        for each in self._stored_problems():
            if each.state != "fixed" and each.error != "action":  # whose token keeps changing
                yield from self._history_rows(each)
        for past in self.unjudged():
            yield from self._history_rows(past)

    def _history_rows(self, problem: LinkProblem | Past) -> Iterator[bytes]:
        for piece in self.stored_referrers(problem.referrer_list):
            row = Remembered(problem.url, problem.first_seen, problem.failures, piece)
            yield msgspec.json.encode(row)

    # The report

    def add(self, problem: LinkProblem) -> None:
        row = (STATES.index(problem.state), problem.url, msgspec.msgpack.encode(problem))
        self._db.execute("INSERT INTO problems VALUES (?, ?, ?)", row)
        self.counts[problem.state] += 1
        self.csv_rows += problem.referrer_count or 1

    def problems(self) -> Iterator[LinkProblem]:
        """By state, and then by URL."""
        return map(self._named, self._stored_problems())

    def _stored_problems(self) -> Iterator[LinkProblem]:
        rows = self._db.execute("SELECT problem FROM problems ORDER BY rank, url")
        return (_decode_problem(packed) for (packed,) in rows)

    def _named(self, problem: LinkProblem) -> LinkProblem:
        if problem.error == "action":
            url, *redirects = map(without_tokens, (problem.url, *problem.redirects))
            problem = replace(problem, url=url, redirects=redirects)
        if not self._folder:
            return problem
        redirects = list(map(self._folder.name_of, problem.redirects))
        return replace(problem, url=self._folder.name_of(problem.url), redirects=redirects)

    # Lists of referrers

    def new_list(self) -> int:
        return next(self._lists)

    def count_referrers(self, referrer_list: int) -> int:
        sql = "SELECT COUNT(*) FROM referrers WHERE list = ?"
        return int(self._db.execute(sql, [referrer_list]).fetchone()[0])

    def referrers(self, referrer_list: int) -> Iterator[list[Referrer]]:
        """By URL and line, in pieces. There is always a first, which is empty for a seed."""
        for piece in self.stored_referrers(referrer_list):
            if self._folder:  # a page's lines follow each other, so it is named once
                files = {url: self._folder.file_of(url) for url in {each.url for each in piece}}
                piece = [Referrer(files[each.url], each.text, each.line) for each in piece]
            yield piece

    def stored_referrers(self, referrer_list: int) -> Iterator[list[Referrer]]:
        """The same, with a folder's pages by their URLs."""
        sql = "SELECT page, text, NULLIF(line, 0) FROM referrers WHERE list = ? ORDER BY page, line"
        cursor = self._db.execute(sql, [referrer_list])
        yield list(itertools.starmap(Referrer, cursor.fetchmany(REFERRERS_AT_ONCE)))
        while rows := cursor.fetchmany(REFERRERS_AT_ONCE):
            yield list(itertools.starmap(Referrer, rows))
