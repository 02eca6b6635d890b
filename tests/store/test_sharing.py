from crawld.store import (
    leases,
    nodes,
    sharing,
)
from tests.support.store import LEASE, A, B, start


def test_a_share_counts_only_the_nodes_that_could_take_the_hosts(store, one, two):
    start(store, A, B)
    one.take()
    run = one.run.id

    def share(peer, *labels):
        store.write(leases.renew, peer, LEASE)
        return store.read(sharing.shares, "one", {run: labels}).get(run)

    assert share(nodes.Member("two")) == sharing.Share(more=0, surplus=1)
    assert share(nodes.Member("two"), "eu") is None
    assert share(nodes.Member("two", declines=(run,))) is None
    assert share(nodes.Member("two", willing=False)) is None
