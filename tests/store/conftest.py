"""Each test of the store runs on both databases."""

import pytest

from crawld.store import migrations
from crawld.store.database import Database
from crawld.store.postgres import Postgres
from crawld.store.sqlite import Sqlite
from tests.support.store import Node


class Clock:
    """Wraps a dialect, so that tests can move the database's time instead of sleeping."""

    def __init__(self, dialect):
        self.ahead = 0.0
        self._dialect = dialect

    def begin(self, write):
        return self._dialect.begin(write) + int(self.ahead * 1000)

    def __getattr__(self, name):
        return getattr(self._dialect, name)


@pytest.fixture
def clock(tmp_path, database):
    return Clock(Postgres(database, 60) if database else Sqlite(tmp_path / "crawld.db"))


@pytest.fixture
def store(clock):
    database = Database(clock)
    migrations.prepare(database)
    yield database
    database.close()


@pytest.fixture
def one(store):
    return Node(store, "one")


@pytest.fixture
def two(store):
    return Node(store, "two")
