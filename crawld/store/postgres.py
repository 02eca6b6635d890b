"""The PostgreSQL dialect: any number of nodes, kept apart by row locks."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import psycopg
from psycopg import errors

from crawld.model.errors import Fatal, Invalid
from crawld.store.database import Unavailable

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
_NOW = "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint"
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
    for word, spelling in _WORDS.items():
        sql = sql.replace(word, spelling)
    return sql.encode()


class Postgres:
    """One connection to the server, which is made anew whenever it has been lost."""

    clustered = True

    def __init__(self, url: str, lease: float) -> None:
        try:
            self._options: dict[str, Any] = _DEFAULTS | psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:  # its message may quote the password
            raise Invalid("database: not a URL like postgresql://user@host/name") from None
        self._patience_ms = int(min(10, max(5, lease / 2)) * 1000)
        self._connection: psycopg.Connection[Any] | None = None

    def begin(self, write: bool) -> int:
        if self._connection is None:
            self._connection = psycopg.connect(autocommit=True, **self._options)
            self._connection.execute(
                # A frozen node must not keep its locks. And every query has an index to use,
                # though a plan that was made while the tables were empty would not think so.
                f"""SET idle_in_transaction_session_timeout = {self._patience_ms};
                    SET client_encoding = 'UTF8'; SET jit = off;
                    SET enable_seqscan = off""".encode()
            )
        level = "READ COMMITTED" if write else "REPEATABLE READ READ ONLY"
        cursor = self._connection.execute(f"BEGIN ISOLATION LEVEL {level}; {_NOW}", prepare=False)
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
