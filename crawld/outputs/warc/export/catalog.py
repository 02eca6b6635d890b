"""What goes into an export, in a scratch database so that a run of any size will do."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from crawld.model.parsing import DOCUMENT_TYPES
from crawld.outputs.warc.index import INDEX, REVISIT, Line, stamp_of
from crawld.outputs.warc.records import read_record

_SCHEMA = """
PRAGMA journal_mode=OFF;
PRAGMA synchronous=OFF;
-- The run's own index. A revisit has the number of its original.
CREATE TABLE captures (filename, offset, line, original, has_304, url,
    PRIMARY KEY (filename, offset)) WITHOUT ROWID;
CREATE INDEX urls ON captures (url);
-- The responses that revisits refer to. One that has been found has its run's folder and its line.
CREATE TABLE originals (id INTEGER PRIMARY KEY, stamp, url, digest, folder, line,
    UNIQUE (stamp, url, digest));
CREATE TABLE pages (url PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE assets (url PRIMARY KEY, is_linked) WITHOUT ROWID; -- that may be documents
CREATE TABLE redirects (url PRIMARY KEY, target, stamp) WITHOUT ROWID;
"""
PAGE_TYPES = (*DOCUMENT_TYPES, "text/markdown", "text/csv")
_STATUS_LINE = len(b"HTTP/1.1 304")


class Located(NamedTuple):
    """A line of an index, and the folder that has its file."""

    folder: Path
    line: Line

    @property
    def path(self) -> Path:
        return self.folder / self.line.entry.filename

    @property
    def offset(self) -> int:
        return int(self.line.entry.offset)

    @property
    def length(self) -> int:
        return int(self.line.entry.length)


class Captured(NamedTuple):
    """A response or a revisit of the run."""

    own: Located
    response: Located  # the same, or what a revisit refers to
    has_304: bool  # it is a revisit with the head of a 304, as format version 1 wrote them


class Catalog:
    """Give it the run, and then earlier runs until no original is missing."""

    def __init__(self, db: sqlite3.Connection, folder: Path) -> None:
        self.missing = 0
        self.most_pages = 0  # its captures that may be pages that were served
        self._has_assets = False
        self._db = db
        self._folder = folder
        self._stamps: set[bytes] = set()  # of the originals
        db.executescript(_SCHEMA)
        with open(folder / INDEX, "rb") as index:
            for text in index:
                self._add(text)

    def look_in(self, earlier: Path) -> None:
        sql = """UPDATE originals SET folder = ?, line = ?
                 WHERE stamp = ? AND url = ? AND digest = ? AND line IS NULL"""
        with open(earlier / INDEX, "rb") as index:
            for text in index:
                if text.split(b" ", 2)[1] not in self._stamps:
                    continue
                _, stamp, entry = Line.read(text)
                if entry.mime != REVISIT and (earlier / entry.filename).exists():
                    values = [bytes(earlier), text, stamp, entry.url, entry.digest]
                    self.missing -= self._db.execute(sql, values).rowcount

    def first_missing(self) -> str:
        sql = "SELECT url FROM originals WHERE line IS NULL ORDER BY id LIMIT 1"
        return str(self._db.execute(sql).fetchone()[0])

    def captured_in(self, filename: str) -> Iterator[Captured]:
        """In the file's order."""
        return self._captured("c.filename = ? ORDER BY c.offset", filename)

    def find(self, url: str) -> Captured | None:
        """Its last GET, since a redirect that sets a cookie may have led back to it."""
        found = self._captured("c.url = ? ORDER BY c.filename DESC, c.offset DESC", url)
        return next((each for each in found if each.own.line.entry.method == "GET"), None)

    def originals(self) -> Iterator[Located]:
        sql = "SELECT folder, line FROM originals ORDER BY stamp"
        return (_located(*row) for row in self._db.execute(sql))

    def add_redirect(self, url: str, target: str, stamp: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO redirects VALUES (?, ?, ?)", [url, target, stamp])

    def redirects(self) -> Iterator[tuple[str, str, str]]:
        return self._db.execute("SELECT url, target, stamp FROM redirects")

    def note_links(self, urls: Iterable[str]) -> None:
        """An asset that a page links to is a page too."""
        sql = "UPDATE assets SET is_linked = 1 WHERE url = ?"
        self._db.executemany(sql, zip(urls) if self._has_assets else ())

    def linked_assets(self) -> Iterator[Captured]:
        urls = self._db.execute("SELECT url FROM assets WHERE is_linked").fetchall()
        return filter(None, (self.find(url) for (url,) in urls))

    def is_new_page(self, url: str) -> bool:
        return self._db.execute("INSERT OR IGNORE INTO pages VALUES (?)", [url]).rowcount > 0

    @property
    def has_originals(self) -> bool:
        return bool(self._stamps)

    def _captured(self, where: str, value: str) -> Iterator[Captured]:
        sql = f"""SELECT c.line, c.has_304, o.folder, o.line
                  FROM captures c LEFT JOIN originals o ON o.id = c.original WHERE {where}"""
        for text, has_304, folder, original in self._db.execute(sql, [value]):
            own = Located(self._folder, Line.read(text))
            yield Captured(own, _located(folder, original) if original else own, bool(has_304))

    def _add(self, text: bytes) -> None:
        own = Located(self._folder, Line.read(text))
        entry = own.line.entry
        original = None
        has_304 = False
        if entry.mime == REVISIT:
            fields, block = read_record(own.path, own.offset, _STATUS_LINE)
            original = self._want(stamp_of(fields["WARC-Refers-To-Date"]), entry.url, entry.digest)
            has_304 = block.endswith(b" 304")
        may_be_page = entry.mime in (*PAGE_TYPES, REVISIT) and (has_304 or entry.status < "3")
        self.most_pages += may_be_page and not entry.role
        if may_be_page and entry.role:
            self._has_assets = True
            self._db.execute("INSERT OR IGNORE INTO assets VALUES (?, 0)", [entry.url])
        row = [entry.filename, own.offset, text, original, has_304, entry.url]
        self._db.execute("INSERT INTO captures VALUES (?, ?, ?, ?, ?, ?)", row)

    def _want(self, stamp: str, url: str, digest: str) -> int:
        self._stamps.add(stamp.encode())
        sql = "INSERT OR IGNORE INTO originals (stamp, url, digest) VALUES (?, ?, ?)"
        self.missing += self._db.execute(sql, [stamp, url, digest]).rowcount
        sql = "SELECT id FROM originals WHERE stamp = ? AND url = ? AND digest = ?"
        return int(self._db.execute(sql, [stamp, url, digest]).fetchone()[0])


def _located(folder: bytes, line: bytes) -> Located:
    return Located(Path(os.fsdecode(folder)), Line.read(line))
