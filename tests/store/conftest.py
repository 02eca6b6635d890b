"""The store's contract runs on every database that `connect` is parametrised with."""

import pytest

from crawld.store import migrations
from crawld.store.database import Database
from crawld.store.sqlite import Sqlite


class Clock:
    """Wraps a dialect, so that tests can move the database's time instead of sleeping."""

    def __init__(self, dialect):
        self.ahead = 0.0
        self._dialect = dialect

    def begin(self, write):
        return self._dialect.begin(write) + int(self.ahead * 1000)

    def __getattr__(self, name):
        return getattr(self._dialect, name)


@pytest.fixture(params=["sqlite"])
def clock(tmp_path):
    return Clock(Sqlite(tmp_path / "crawld.db"))


@pytest.fixture
def store(clock):
    database = Database(clock)
    migrations.prepare(database)
    yield database
    database.close()
