import pytest

from crawld.model.errors import Fatal
from crawld.store import (
    migrations,
)
from crawld.store.database import Tx
from tests.support.store import A, job_status, start


def test_migrating_twice_changes_nothing_and_a_newer_format_is_refused(store):
    start(store, A)
    migrations.prepare(store)
    assert job_status(store).pending == 1

    store.write(Tx.run, "INSERT INTO migrations VALUES (999, 0)")
    with pytest.raises(Fatal, match="newer version"):
        migrations.prepare(store)
