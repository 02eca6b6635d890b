"""Brings the file up to date from a run's feed, a slice in each transaction.

Each notes how far it has come, so that any step may be repeated, by any node.
"""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

import msgspec

from crawld.files.reader import read_lines
from crawld.history import questions
from crawld.history.file import VERSION_COLUMNS, Version, current, meta, transaction, value_of
from crawld.model.files import Manifest
from crawld.model.job import Job
from crawld.model.units import format_time, seconds_of
from crawld.search import index

AT_ONCE = 1000

_SET_META = "INSERT OR REPLACE INTO meta VALUES (?, ?)"
_COLUMNS = f"run, {VERSION_COLUMNS}"
_VALUES = ", ".join("?" * (len(Version.__struct_fields__) + 1))


class _Line(Version, kw_only=True):
    change: str
    url: str
    reason: str | None = None
    moved_to: str | None = None
    text: str | None = None
    markdown: str | None = None
    html: str | None = None
    chunks: tuple[index.Chunk, ...] = ()

    @property
    def version(self) -> Version | None:
        about = (getattr(self, name) for name in Version.__struct_fields__[:-1])
        content = self.markdown or self.text or self.html
        return None if self.change == "removed" else Version(*about, content=content)  # type: ignore[misc]


_decode = msgspec.json.Decoder(_Line).decode


class Updater:
    """For one run. Its methods block."""

    def __init__(self, db: sqlite3.Connection, job: Job, run: Manifest) -> None:
        self._db = db
        self._job = job
        self._run = run.run
        self._at = run.finished_at

    def begin(self, feed: str) -> int:
        """`feed` is its hash. Returns the number of the run before that the file has, or 0."""
        db = self._db
        with transaction(db):
            if not self._is_overtaken():
                job = self._job
                lists = {"ignore": job.changes.ignore, "drop_params": job.scope.drop_params}
                about = {name: msgspec.json.encode(each).decode() for name, each in lists.items()}
                about |= {"job": job.name, "content": job.content}
                db.executemany(_SET_META, about.items())
                is_first = not value_of(db, "SELECT 1 FROM pages LIMIT 1")
                sql = """INSERT INTO runs (run, at, is_first, feed) VALUES (?, ?, ?, ?)
                         ON CONFLICT DO UPDATE SET position = 0, feed = excluded.feed
                         WHERE feed <> excluded.feed"""
                db.execute(sql, [self._run, self._at, is_first, feed])
            return value_of(db, "SELECT MAX(run) FROM runs WHERE run < ?", self._run) or 0

    def apply_some(self, feed: Path) -> bool:
        """False once there is no more."""
        with transaction(self._db):
            position = value_of(self._db, "SELECT position FROM runs WHERE run = ?", self._run)
            lines = [] if self._is_overtaken() else read_lines(feed, position, AT_ONCE)
            for line in map(_decode, lines):
                self._apply(line)
            if lines:
                sql = "UPDATE runs SET position = position + ? WHERE run = ?"
                self._db.execute(sql, [sum(map(len, lines)), self._run])
        return bool(lines)

    def count_pages(self) -> int:
        return int(value_of(self._db, "SELECT COUNT(*) FROM pages"))

    def urls_after(self, url: str) -> list[str]:
        return questions.urls_after(self._db, url)

    def remove(self, urls: Sequence[str]) -> None:
        """Pages whose removals were in feeds that it has missed."""
        with transaction(self._db):
            for url in () if self._is_overtaken() else urls:
                self._apply(_Line(change="removed", url=url, reason="unlinked"))

    def forget_some(self) -> bool:
        """Of the versions that were replaced too long ago. False once there are no more."""
        keep = self._job.sqlite.keep_history
        if keep is None:
            return False
        db = self._db
        oldest = format_time(seconds_of(self._at) - keep)
        with transaction(db):
            sql = "SELECT run FROM runs WHERE run < ? AND at < ? ORDER BY run DESC LIMIT 1"
            last = value_of(db, sql, self._run, oldest)
            some = f"SELECT id FROM changes WHERE run <= ? ORDER BY run LIMIT {AT_ONCE}"
            sql = f"DELETE FROM changes WHERE id IN ({some}) RETURNING run"
            runs = db.execute(sql, [last]).fetchall()
            if runs:
                db.execute(_SET_META, ["forgotten_to", max(runs)[0]])
            elif (meta(db, "merged_to") or 0) < (meta(db, "forgotten_to") or 0):
                # One merge erases the words of all that has gone so far, so few runs need one.
                if index.merge_some(db):
                    return True
                db.execute(_SET_META, ["merged_to", self._run])
        return bool(runs)

    def end(self) -> None:
        self._db.execute("UPDATE runs SET is_done = 1 WHERE run = ?", [self._run])

    def _is_overtaken(self) -> bool:
        """A node that was frozen may wake after later runs have ended."""
        return bool(value_of(self._db, "SELECT 1 FROM runs WHERE run > ? LIMIT 1", self._run))

    def _apply(self, line: _Line) -> None:
        """It may list a page that the file has just so, or only with other anchors: no change."""
        db, url, new = self._db, line.url, line.version
        old = current(db, url)
        if new and not old:
            db.execute("INSERT INTO pages (url, run, fields) VALUES (?, 0, '{}')", [url])
        page = value_of(db, "SELECT id FROM pages WHERE url = ?", url)
        by_its_title = [index.Chunk(url, [], "")] if new else []
        index.put(db, page, line.chunks or by_its_title, line.title)
        if _said(old) == _said(new):
            return
        change = "removed" if not new else "changed" if old else "added"
        sql = """INSERT INTO changes (run, url, change, reason, moved_to, before)
                 VALUES (?, ?, ?, ?, ?, ?)"""
        db.execute(sql, [self._run, url, change, line.reason, line.moved_to, old and old.packed()])
        if not new:
            db.execute("DELETE FROM pages WHERE id = ?", [page])
            return
        *about, fields, content = msgspec.structs.astuple(new)
        values = [self._run, *about, msgspec.json.encode(fields).decode(), content, page]
        db.execute(f"UPDATE pages SET ({_COLUMNS}) = ({_VALUES}) WHERE id = ?", values)


def _said(version: Version | None) -> object:
    return version and (version.about, version.content)
