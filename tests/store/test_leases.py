import threading

from crawld.model.job import Job, Politeness
from crawld.model.work import Handback
from crawld.outputs import transactions
from crawld.store import (
    jobs,
    leases,
    nodes,
)
from crawld.store.database import Database, Tx
from crawld.store.postgres import Postgres
from tests.support.store import LEASE, A, B, start


def test_a_node_skips_the_hosts_that_another_holds(store, one, two):
    start(store, A, B)

    held = [[lease.host for lease in node.take(1).leases] for node in (one, two, one)]

    assert sorted(held) == [[], ["a.test"], ["b.test"]]


def test_a_lease_lapses_unless_it_is_renewed(store, clock, one, two):
    start(store, A)
    one.take()
    clock.ahead = LEASE - 10
    assert one.renew() == {"a.test": 1}
    clock.ahead = LEASE + 10
    assert two.take().leases == []

    clock.ahead = 2 * LEASE
    taken = two.take()

    assert (taken.leases[0].token, taken.lapsed) == (2, 1)
    assert one.renew() == {}


def test_a_restarted_node_takes_its_hosts_back_at_once_but_waits_its_delay(store, one):
    start(store, A)
    one.take()

    store.write(nodes.join, nodes.Member("one"), LEASE)
    [lease] = one.take().leases

    assert lease.token == 2
    assert lease.idle_for < LEASE


def test_a_hosts_next_fetch_time_survives_a_handover(store, one, two):
    start(store, A)
    one.take()

    store.write(leases.give_back, "one", [Handback("a.test", 1, 100.0, 500.0, [])])
    [lease] = two.take().leases

    assert 99 < lease.idle_for < 160
    assert 440 < lease.wait <= 500


def test_a_lane_is_leased_though_another_node_pruned_its_host_as_it_was_added(store, database, one):
    for seed in (A, B):
        start(store, seed)
        store.write(nodes.join, nodes.Member("one"), LEASE)
        one.finish()
    pruned = threading.Event()

    def prune_as_another_node():
        other = Database(Postgres(database, LEASE))
        while other.write(transactions.prune):
            pass
        other.close()
        pruned.set()

    def add_lane(tx):
        other_job = Job(name="other", seeds=(A,), politeness=Politeness(robots=False))
        jobs.submit(tx, jobs.Submission(other_job))
        if database:  # while the lane is not committed, and so not to be seen
            threading.Thread(target=prune_as_another_node).start()
            assert pruned.wait(60)
        else:  # as if it had been moved from there
            tx.run("DELETE FROM hosts WHERE name = 'a.test'")

    store.write(add_lane)

    assert store.read(Tx.column, "SELECT name FROM hosts") == ["b.test"]
    one.take()
    assert [task.url for task in one.claim()] == [A]
