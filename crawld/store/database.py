"""Transactions, and the seam between the SQL and the database that runs it.

Each transaction is one function, run on the database's own thread. SQL is written once, with
`?` for a parameter, `IN ?` for a list, and braces for the few words that databases spell
differently. Times are integer milliseconds, from the database's wall clock.
"""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from crawld.runtime.batches import batched
from crawld.runtime.heartbeat import beat
from crawld.runtime.regex import regex
from crawld.runtime.thread import Thread

P = ParamSpec("P")
R = TypeVar("R")
Row = tuple[Any, ...]
Only = Collection[str] | None  # the jobs that this process works on; None for all

# For queries that are f-strings. A locked row waits for its holder, or else is passed over.
LOCK = "{lock}"
SKIP_LOCKED = "{skip_locked}"
# Ends an EXISTS over a large table. PostgreSQL would make that a join, and read every match.
FIRST_ONLY = "LIMIT 1 OFFSET 0"

# What `each_of` writes, for a dialect to spell.
EACH_OF = regex(r"\{each of (?P<table>\w+) (?P<owner>\w+) (?P<name>\w+)\}")

NOTE_EVERY = 10_000  # milliseconds between notes of the time
# More than any transaction can have been frozen between reading the wall clock and this row.
SET_BACK = 15_000
_ROWS_AT_ONCE = 256


def each_of(table: str, owner: str, name: str) -> str:
    """Stands for `owner = ? AND name IN ?`, where the pair is unique and the names are text.

    Written so, PostgreSQL reads all the rows of an owner that is newer than its statistics.
    To change rows by this, hold the lock of their run.
    """
    return f"{{each of {table} {owner} {name}}}"


def among_jobs(only: Only, column: str = "job") -> tuple[str, list[list[str]]]:
    """A further condition, and its parameters, that keeps a foreground run to its own jobs."""
    return ("", []) if only is None else (f"AND {column} IN ?", [list(only)])


class Unavailable(Exception):
    """The database cannot be used now. Whether a failed write was committed is not known."""


class Bug(Exception):
    """Part of a transaction raised, through no fault of the database, and has been undone."""


class Dialect(Protocol):
    """All that differs between SQLite and PostgreSQL."""

    clustered: bool  # whether other nodes may use the database too

    def begin(self, write: bool) -> int:
        """Start a transaction, connecting first if need be, and return the wall clock's time."""

    def execute(self, sql: str, params: Sequence[Any]) -> Any:
        """Run a statement, and return a DB-API cursor."""

    def verify(self) -> None:
        """Raise Fatal if the database is seen to be damaged."""

    def has_table(self, name: str) -> bool: ...

    def lock_schema(self) -> None:
        """Keep other nodes from migrating until this transaction ends."""

    def commit(self) -> None: ...

    def is_its_own(self, error: Exception) -> bool:
        """Whether the error tells of the database's state, rather than of what it was asked."""

    def abandon(self, error: Exception) -> Exception | None:
        """Roll back after `error`. Returns what to raise, or None to try again."""

    def close(self) -> None: ...


class Tx:
    """One transaction. It began at `now` in the store's time, and at `wall` on the wall clock.

    Whatever is waited for is stored in the store's time, and whatever people read in the other.
    """

    def __init__(self, dialect: Dialect, now: int, wall: int, cache: dict[Any, Any]) -> None:
        self.now = now
        self.wall = wall
        self.clustered = dialect.clustered
        self.cache = cache  # of what is stored; emptied when a transaction fails
        self.dialect = dialect
        self.effort = 0  # URLs that it has dealt with, so that its steps can leave some for later
        self._execute = dialect.execute

    def run(self, sql: str, *params: Any) -> int:
        """Returns the number of rows changed."""
        return int(self._execute(sql, params).rowcount)

    def rows(self, sql: str, *params: Any) -> list[Row]:
        return self._execute(sql, params).fetchall()  # type: ignore[no-any-return]

    def column(self, sql: str, *params: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *params)]

    def value(self, sql: str, *params: Any) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(sql, *params)), None)

    def insert(self, into: str, rows: Iterable[Row], tail: str = "") -> None:
        """`into` is a table with its columns."""
        for pending in batched(rows, _ROWS_AT_ONCE):
            while pending:
                # In powers of two, so that a few prepared statements serve every count.
                count = 2 ** (len(pending).bit_length() - 1)
                one_row = f"({','.join('?' * len(pending[0]))})"
                sql = f"INSERT INTO {into} VALUES {','.join([one_row] * count)} {tail}"
                self._execute(sql, list(itertools.chain(*pending[:count])))
                del pending[:count]

    def upsert(
        self, table: str, unique: str, columns: str, rows: Iterable[Row], if_new: str = ""
    ) -> None:
        """Each row has `unique`, `if_new` and then `columns`, which replace any stored ones."""
        changes = ", ".join(f"{name} = excluded.{name}" for name in columns.split(", "))
        tail = f"ON CONFLICT ({unique}) DO UPDATE SET {changes}"
        names = ", ".join(filter(None, (unique, if_new, columns)))
        self.insert(f"{table} ({names})", rows, tail)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """If the block has a bug, undo its statements alone and raise Bug."""
        self.run("SAVEPOINT part")
        try:
            yield
        except Exception as error:
            if self.dialect.is_its_own(error):
                raise
            self.run("ROLLBACK TO SAVEPOINT part")
            self.cache.clear()
            raise Bug from error
        self.run("RELEASE SAVEPOINT part")

    def after(self, seconds: float) -> int:
        """The time that is `seconds` from now, and never earlier."""
        return self.now + math.ceil(seconds * 1000)

    def on_the_wall(self, time: int) -> int:
        return time - self.now + self.wall

    def until(self, time: int) -> float:
        return max(0.0, (time - self.now) / 1000)


class Database:
    """One connection. Calls block only the greenlet that makes them, and run in their order."""

    def __init__(self, dialect: Dialect) -> None:
        self.clustered = dialect.clustered
        self.has_clock = False  # until the schema is known to be there
        self._dialect = dialect
        self._thread = Thread()
        self._cache: dict[Any, Any] = {}

    def read(self, work: Callable[Concatenate[Tx, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        return self._thread.call(self._transact, False, lambda tx: work(tx, *args, **kwargs))

    def write(self, work: Callable[Concatenate[Tx, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        return self._thread.call(self._transact, True, lambda tx: work(tx, *args, **kwargs))

    def in_slices(self, sql: str, *params: Any, start: Any = 0) -> Iterator[list[Row]]:
        """A long result, a short transaction at a time.

        `sql` has a LIMIT, is ordered by its first column, and takes last the value to go on from.
        """
        while rows := self.read(Tx.rows, sql, *params, start):
            beat()
            start = rows[-1][0]
            yield rows

    def close(self) -> None:
        self._thread.call(self._dialect.close)
        self._thread.close()

    def _transact(self, write: bool, work: Callable[[Tx], R]) -> R:
        while True:
            try:
                wall = self._dialect.begin(write)
                now = _time_at(self._dialect, wall, write) if self.has_clock else wall
                result = work(Tx(self._dialect, now, wall, self._cache))
                self._dialect.commit()
                return result
            except Exception as error:
                self._cache.clear()
                verdict = self._dialect.abandon(error)
                try:
                    if verdict is error:
                        raise
                    if verdict:
                        raise verdict from error
                finally:
                    del verdict  # its traceback has this frame, and that cycle would keep the work


def _time_at(dialect: Dialect, wall: int, may_write: bool) -> int:
    """The store's time, which follows the wall clock forwards but never far back.

    Retries, leases and hosts' delays are stored as moments. Had the wall clock been a month ahead
    for a few seconds, all that was stored meanwhile would wait for a month. So when the wall clock
    is set back, the store's time goes on from where it was, and stays that much ahead from then on.
    """
    [(noted, ahead)] = dialect.execute("SELECT noted, ahead FROM clock", ()).fetchall()
    now = int(wall + ahead)
    was_set_back = now < noted - SET_BACK
    if was_set_back:
        now = noted
    if may_write and (was_set_back or now > noted + NOTE_EVERY):
        sql = """UPDATE clock SET noted = ?, ahead = ?
                 WHERE id IN (SELECT id FROM clock WHERE noted = ? {skip_locked})"""
        dialect.execute(sql, (now, now - wall, noted))
    return now
