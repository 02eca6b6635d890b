import weakref

import pytest


class Batch:
    pass


def test_a_transaction_that_raises_keeps_nothing_that_it_was_given(store, rare_collections):
    def refuse(tx, batch):
        raise ValueError

    batch = Batch()
    watched = weakref.ref(batch)
    with pytest.raises(ValueError):
        store.write(refuse, batch)
    del batch
    store.read(lambda tx: None)  # the thread is surely done with the one before

    assert watched() is None
