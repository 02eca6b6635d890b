"""The SQLite dialect: one node, WAL, and an fsync in every commit."""

import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from crawld.model.errors import Fatal
from crawld.store.database import EACH_OF, Unavailable

VERIFY_UP_TO = 64_000_000

_PRAGMAS = (
    "synchronous=FULL",
    "cache_size=-16000",
    "wal_autocheckpoint=5000",  # pages; a busy index page is then copied home less often
    "journal_size_limit=64000000",
    "temp_store=MEMORY",  # or each statement of many rows journals to a file
)
_WORDS = {
    "{id}": "INTEGER PRIMARY KEY",
    "{serial}": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "{blob}": "BLOB",
    "{key}": "TEXT",
    "{lock}": "",  # a writer has the whole database
    "{skip_locked}": "",
    "IN ?": "IN (SELECT value FROM json_each(?))",
}
_DAMAGED = ("CORRUPT", "NOTADB")
_PASSING = ("BUSY", "LOCKED", "NOMEM", "IOERR", "FULL", "CANTOPEN", "READONLY", "PROTOCOL")


@lru_cache(maxsize=256)
def _translate(sql: str) -> str:
    sql = EACH_OF.sub(r"\g<owner> = ? AND \g<name> IN ?", sql)
    for word, spelling in _WORDS.items():
        sql = sql.replace(word, spelling)
    return sql


def _code_of(error: Exception) -> str:
    return str(getattr(error, "sqlite_errorname", "")).removeprefix("SQLITE_")


class Sqlite:
    """One connection to the database file."""

    clustered = False

    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < (3, 35):
            raise Fatal(f"crawld needs SQLite 3.35; this Python has {sqlite3.sqlite_version}")
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._in_wal = False
        self._verified = False

    def begin(self, write: bool) -> int:
        if self._connection is None:
            if self._path.exists() and not Path(f"{self._path}-wal").exists():
                # Opened in the usual way, a damaged file would be left with a log beside it.
                untouched = f"{self._path.absolute().as_uri()}?immutable=1"
                with closing(sqlite3.connect(untouched, uri=True)) as reader:
                    self._verify(reader)
            connection = sqlite3.connect(
                self._path, timeout=30, isolation_level=None, check_same_thread=False
            )
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
            self._connection = connection
        if write and not self._in_wal:  # not sooner: a database that is refused stays untouched
            self._connection.execute("PRAGMA journal_mode=WAL")
            self._in_wal = True
        self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        return int(time.time() * 1000)

    def execute(self, sql: str, params: Sequence[Any]) -> sqlite3.Cursor:
        assert self._connection
        sql = _translate(sql)
        if "json_each(?)" in sql:
            params = [msgspec.json.encode(p).decode() if type(p) is list else p for p in params]
        return self._connection.execute(sql, params)

    def commit(self) -> None:
        assert self._connection
        self._connection.commit()

    def verify(self) -> None:
        """Look for damage before anything is written. A large file would delay the start."""
        assert self._connection
        self._verify(self._connection)

    def lock_schema(self) -> None:
        """A writer has the whole database already."""

    def has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchall())

    def is_its_own(self, error: Exception) -> bool:
        return _code_of(error).startswith(_PASSING + _DAMAGED)

    def abandon(self, error: Exception) -> Exception:
        try:
            if self._connection:
                self._connection.rollback()
        except sqlite3.Error:
            self.close()
        code = _code_of(error)
        if code.startswith(_DAMAGED):
            return self._corrupt(str(error))
        return Unavailable(f"{self._path}: {error}") if code.startswith(_PASSING) else error

    def close(self) -> None:
        connection = self._connection
        self._connection = None
        if connection:
            connection.close()

    def _verify(self, connection: sqlite3.Connection) -> None:
        if not self._verified and self._path.stat().st_size <= VERIFY_UP_TO:
            (finding,), *_ = connection.execute("PRAGMA quick_check(1)").fetchall()
            if finding != "ok":
                raise self._corrupt(finding.splitlines()[-1])
        self._verified = True

    def _corrupt(self, cause: str) -> Fatal:
        fix = "restore it from a backup, or move it away to start afresh"
        return Fatal(f"{self._path} is corrupt ({cause}); {fix}")
