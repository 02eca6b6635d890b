import weakref

import pytest

from crawld.store.database import Unavailable


class Batch:
    pass


def refuse(tx, batch):
    raise ValueError


def lose_the_database(tx, batch):
    if tx.clustered:
        tx.run("SELECT pg_terminate_backend(pg_backend_pid())")
    else:
        tx.run("PRAGMA max_page_count = 1")  # so that it cannot grow
        tx.run("CREATE TABLE large AS SELECT zeroblob(9000000)")


@pytest.mark.parametrize(
    ("work", "error"), [(refuse, ValueError), (lose_the_database, Unavailable)]
)
def test_a_failed_transaction_keeps_nothing_that_it_was_given(store, rare_collections, work, error):
    batch = Batch()
    watched = weakref.ref(batch)
    with pytest.raises(error):
        store.write(work, batch)
    del batch
    store.read(lambda tx: None)  # the thread is surely done with the one before

    assert watched() is None
