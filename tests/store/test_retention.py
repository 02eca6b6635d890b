from crawld.outputs import transactions
from crawld.store import (
    nodes,
)
from crawld.store.database import Tx
from tests.support.store import LEASE, A, B, job_status, start


def test_only_each_jobs_newest_ended_run_keeps_its_rows(store, one):
    for _ in range(3):
        start(store, A, B)
        store.write(nodes.join, nodes.Member("one"), LEASE)
        one.finish()
        while store.write(transactions.prune):
            pass

    assert job_status(store).run == 3
    assert store.read(Tx.value, "SELECT COUNT(*) FROM urls") == 2
