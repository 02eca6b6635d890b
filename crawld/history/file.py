"""The file's format. docs/history.md describes its tables for other tools.

It has a rollback journal and no write-ahead log, so that it works on shared storage, and can be
read by those who may not write beside it. So no transaction may last long.
"""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from crawld.model.errors import Fatal

PATIENCE = 30.0  # seconds that a reader waits for the writer

# A released migration is never edited: add another. `PRAGMA user_version` counts those made.
_FIRST = """
CREATE TABLE meta (name TEXT PRIMARY KEY, value);
CREATE TABLE runs (
    run INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    is_first INTEGER NOT NULL,
    is_done INTEGER NOT NULL DEFAULT 0,
    feed TEXT NOT NULL,
    position INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE pages (
    id INTEGER PRIMARY KEY,
    url TEXT NOT NULL UNIQUE,
    run INTEGER NOT NULL,
    title TEXT,
    description TEXT,
    language TEXT,
    canonical TEXT,
    published_at TEXT,
    modified_at TEXT,
    fields TEXT NOT NULL,
    content TEXT
);
CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    url TEXT NOT NULL,
    change TEXT NOT NULL,
    reason TEXT,
    moved_to TEXT,
    before BLOB
);
CREATE INDEX changes_by_url ON changes (url);
CREATE INDEX changes_by_run ON changes (run)
"""
_SEARCH = """
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    page INTEGER NOT NULL,
    place INTEGER NOT NULL,
    url TEXT NOT NULL,
    headings TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX chunks_by_page ON chunks (page, place);
CREATE VIRTUAL TABLE words USING fts5 (title, headings, text, content='', tokenize='porter ascii')
"""
MIGRATIONS = (_FIRST, _SEARCH)


class TooNew(Exception):
    """The file is from a later version of crawld."""


class Version(msgspec.Struct, omit_defaults=True):
    """What a page said at one time. The fields are also columns of `pages`, in this order."""

    title: str | None = None
    description: str | None = None
    language: str | None = None
    canonical: str | None = None
    published_at: str | None = None
    modified_at: str | None = None
    fields: dict[str, Any] = {}
    content: str | None = None

    @property
    def about(self) -> dict[str, Any]:
        """What makes a page `changed`, besides its content."""
        own = {name: getattr(self, name) for name in self.__struct_fields__[:4]}
        return own | {f"fields.{name}": value for name, value in self.fields.items()}

    def packed(self) -> bytes:
        return zlib.compress(msgspec.json.encode(self))


VERSION_COLUMNS = ", ".join(Version.__struct_fields__)


def unpacked(stored: bytes | None) -> Version | None:
    return msgspec.json.decode(zlib.decompress(stored), type=Version) if stored else None


def current(db: sqlite3.Connection, url: str) -> Version | None:
    row = db.execute(f"SELECT {VERSION_COLUMNS} FROM pages WHERE url = ?", [url]).fetchone()
    return Version(*(*row[:-2], msgspec.json.decode(row[-2]), row[-1])) if row else None


def value_of(db: sqlite3.Connection, sql: str, *params: object) -> Any:
    rows = db.execute(sql, params).fetchall()
    return rows[0][0] if rows else None


def meta(db: sqlite3.Connection, name: str) -> Any:
    return value_of(db, "SELECT value FROM meta WHERE name = ?", name)


@contextmanager
def transaction(db: sqlite3.Connection, begin: str = "BEGIN IMMEDIATE") -> Iterator[None]:
    db.execute(begin)
    with db:
        yield


def open_to_write(path: Path, patience: float) -> sqlite3.Connection:
    """It is made, or brought up to date. Raises TooNew."""
    db = sqlite3.connect(path, timeout=patience, isolation_level=None, check_same_thread=False)
    try:
        db.execute("PRAGMA secure_delete = ON")  # what `keep_history` lets go is really gone
        if _format_of(db) < len(MIGRATIONS):
            with transaction(db):
                for script in MIGRATIONS[_format_of(db) :]:
                    for statement in script.split(";"):
                        db.execute(statement)
                db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def reading(path: Path, patience: float = PATIENCE) -> Iterator[sqlite3.Connection]:
    """Raises Fatal, also for what goes wrong in the block."""
    # Whoever may write to the file undoes what a killed writer has left, and others only read.
    uri = f"{path.absolute().as_uri()}?mode=rw"
    try:
        with closing(sqlite3.connect(uri, patience, uri=True, isolation_level=None)) as db:
            if _format_of(db) < len(MIGRATIONS):
                raise Fatal(f"cannot read {path} yet; the job's next run brings it up to date")
            yield db
    except (sqlite3.Error, TooNew, zlib.error) as error:
        raise Fatal(f"cannot read {path}: {error}") from None


def _format_of(db: sqlite3.Connection) -> int:
    found = int(value_of(db, "PRAGMA user_version"))
    if found > len(MIGRATIONS):
        raise TooNew(f"it has the format {found}, of a newer version of crawld; upgrade crawld")
    return found
