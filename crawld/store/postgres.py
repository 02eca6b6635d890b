"""The PostgreSQL dialect: any number of nodes, kept apart by row locks.

A pooler may give each transaction another session, and that session to other programs afterwards.
So nothing is left in a session that is not known to be this connection's alone.
"""

import contextlib
import os
import stat
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import psycopg
from psycopg import errors

from crawld.model.errors import Fatal, Invalid
from crawld.store.database import EACH_OF, Unavailable

_WORDS = {
    "{id}": "BIGSERIAL PRIMARY KEY",
    "{serial}": "BIGSERIAL PRIMARY KEY",
    "{blob}": "BYTEA",
    "{key}": 'TEXT COLLATE "C"',
    "{lock}": "FOR UPDATE",
    "{skip_locked}": "FOR UPDATE SKIP LOCKED",
    "IN ?": "= ANY(?)",
    "?": "%s",
}
_EACH_OF = r"""ctid = ANY(ARRAY(
    SELECT (SELECT ctid FROM \g<table> WHERE \g<owner> = ? AND \g<name> = wanted)
    FROM unnest(?::text[]) AS wanted))"""
# The time, and settings that end with the transaction. A frozen node must not keep its locks. And
# every query has an index to use, though a plan made for empty tables would not think so.
_OPENING = """
    SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint,
        set_config('idle_in_transaction_session_timeout', '{patience_ms}', true),
        set_config('jit', 'off', true),
        set_config('enable_seqscan', 'off', true)"""
_PREPARE_AFTER = 5  # uses of a statement
_SCHEMA_LOCK = int.from_bytes(b"crawld")
# A server that has vanished is noticed within about 10 s.
_DEFAULTS: dict[str, Any] = {
    "application_name": "crawld",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}


@lru_cache(maxsize=256)
def _translate(sql: str) -> bytes:
    sql = EACH_OF.sub(_EACH_OF, sql)
    for word, spelling in _WORDS.items():
        sql = sql.replace(word, spelling)
    return sql.encode()


@contextlib.contextmanager
def _private_passfile(path: str | None) -> Iterator[str | None]:
    """A password file that libpq will read: it ignores one with any access for the group.

    A systemd credential can have mode 0440, so such a file is copied to memory for the while.
    """
    if not path or not _is_for_its_group(path):
        yield path
        return
    with open(os.memfd_create("passfile"), "wb") as copy, open(path, "rb") as original:
        os.fchmod(copy.fileno(), 0o600)
        copy.write(original.read())
        copy.flush()
        yield f"/proc/self/fd/{copy.fileno()}"


def _is_for_its_group(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    mode = os.stat(path).st_mode
    return bool(mode & stat.S_IRWXG) and not mode & stat.S_IRWXO


class Postgres:
    """One connection to the server, which is made anew whenever it has been lost."""

    clustered = True

    def __init__(self, url: str, lease: float) -> None:
        try:
            self._options: dict[str, Any] = _DEFAULTS | psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:  # its message may quote the password
            raise Invalid("database: not a URL like postgresql://user@host/name") from None
        self._options["client_encoding"] = "UTF8"
        self._passfile = self._options.pop("passfile", os.environ.get("PGPASSFILE"))
        self._opening = _OPENING.format(patience_ms=int(min(10, max(5, lease / 2)) * 1000))
        self._connection: psycopg.Connection[Any] | None = None

    def begin(self, write: bool) -> int:
        connection = self._connection or self._connect()
        level = "READ COMMITTED" if write else "REPEATABLE READ READ ONLY"
        sql = f"BEGIN ISOLATION LEVEL {level}; {self._opening}"
        cursor = connection.execute(sql.encode(), prepare=False)
        cursor.nextset()
        return int(cursor.fetchall()[0][0])

    def execute(self, sql: str, params: Sequence[Any]) -> Any:
        assert self._connection
        return self._connection.execute(_translate(sql), params)

    def verify(self) -> None:
        (encoding,) = self.execute("SHOW server_encoding", ()).fetchone()
        if encoding != "UTF8":
            raise Fatal(f"the database's encoding is {encoding}; create it with ENCODING 'UTF8'")

    def has_table(self, name: str) -> bool:
        sql = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?"
        return bool(self.execute(sql, [name]).fetchall())

    def lock_schema(self) -> None:
        self.execute("SELECT pg_advisory_xact_lock(?)", [_SCHEMA_LOCK])

    def commit(self) -> None:
        assert self._connection
        self._connection.commit()

    def is_its_own(self, error: Exception) -> bool:
        return isinstance(error, psycopg.OperationalError | psycopg.InternalError)

    def abandon(self, error: Exception) -> Exception | None:
        alive = False
        try:
            if self._connection:
                self._connection.rollback()
                alive = True
        except psycopg.Error:
            self.close()
        if isinstance(error, errors.DeadlockDetected | errors.SerializationFailure):
            return None
        cause = f"PostgreSQL: {str(error).partition(chr(10))[0]}"
        if isinstance(error, errors.InsufficientPrivilege):
            return Fatal(f"{cause}; make crawld's user the owner of the database")
        if isinstance(error, psycopg.OperationalError | errors.ReadOnlySqlTransaction) or (
            isinstance(error, psycopg.Error) and not alive
        ):
            self.close()  # after a failover, the next connection may reach the new primary
            return Unavailable(cause)
        return error

    def close(self) -> None:
        connection = self._connection
        self._connection = None
        if connection:
            connection.close()

    def _connect(self) -> psycopg.Connection[Any]:
        try:
            with _private_passfile(self._passfile) as passfile:
                connection = psycopg.connect(
                    autocommit=True, prepare_threshold=None, passfile=passfile, **self._options
                )
        except OSError as error:
            raise psycopg.OperationalError(f"{self._passfile}: {error.strerror}") from None
        except psycopg.OperationalError as error:
            if self._passfile and not os.access(self._passfile, os.R_OK):
                cause = f"the passfile {self._passfile} cannot be read"
                raise psycopg.OperationalError(f"{cause}; {error}") from None
            raise
        self._connection = connection
        # A prepared statement stays in its session. A pooler greets with a process id of its own.
        [(backend,)] = connection.execute("SELECT pg_backend_pid()").fetchall()
        if backend == connection.info.backend_pid:
            connection.prepare_threshold = _PREPARE_AFTER
        return connection
