import threading

import pytest
from msgspec.structs import replace

from crawld.model.errors import Fatal
from crawld.model.files import Appended
from crawld.model.http import Failure, Response
from crawld.model.job import Job, Limits, Politeness
from crawld.model.parsing import Parsed
from crawld.model.settlement import settlement_of
from crawld.model.work import Handback, Result, Want
from crawld.outputs import transactions
from crawld.runtime.body import Body
from crawld.stages.sweeper import sweep_runs
from crawld.store import (
    claims,
    commit,
    jobs,
    leases,
    migrations,
    nodes,
    runs,
    segments,
    sharing,
    status,
)
from crawld.store.database import Database, Tx
from crawld.store.postgres import Postgres

A, B = "http://a.test/", "http://b.test/"
LEASE = 60
OK = Response(200, {}, b"", b"", None, Body(), False, Body(), False, "", 0.0)


def start(store, *seeds, **keys):
    job = Job(name="job", seeds=seeds, politeness=Politeness(robots=False), **keys)
    return store.write(jobs.submit, jobs.Submission(job))


class Node:
    def __init__(self, store, name):
        self.store, self.name = store, name
        self.tokens = {}
        store.write(Tx.run, "INSERT INTO nodes (name, home) VALUES (?, '')", name)
        self.renew()

    @property
    def run(self):
        return self.store.read(runs.active, None)[0]

    def renew(self):
        return self.store.write(leases.renew, nodes.Member(self.name), LEASE)

    def take(self, most=10):
        taken = self.store.write(leases.take, self.name, LEASE, {self.run.id: most})
        self.tokens |= {lease.host: lease.token for lease in taken.leases}
        return taken

    def claim(self):
        lanes = self.store.read(leases.lanes_of, self.name)
        wants = [Want(lane, self.run, self.tokens[lane.host], 99, [], 0) for lane in lanes]
        return [task for claim in self.store.read(claims.claim, wants)[0] for task in claim.tasks]

    def commit(self, tasks, links=(), answer=OK, appended=()):
        results = [Result(task, self.run, answer, Parsed(links=list(links))) for task in tasks]
        batch = [settlement_of(result, 0) for result in results]
        return self.store.write(transactions.commit_batch, self.name, batch, appended)

    def sweep(self):
        return self.store.write(sweep_runs, self.name, None, True)

    def finish(self):
        self.take()
        self.commit(self.claim())
        self.sweep()
        ended = self.store.write(runs.claim_sealed, self.name, None)
        self.store.write(transactions.end_run, ended.run, ended.manifest)


@pytest.fixture
def one(store):
    return Node(store, "one")


@pytest.fixture
def two(store):
    return Node(store, "two")


def job_status(store):
    return store.read(status.jobs)[0]


def test_migrating_twice_changes_nothing_and_a_newer_format_is_refused(store):
    start(store, A)
    migrations.prepare(store)
    assert job_status(store).pending == 1

    store.write(Tx.run, "INSERT INTO migrations VALUES (999, 0)")
    with pytest.raises(Fatal, match="newer version"):
        migrations.prepare(store)


def test_a_node_skips_the_hosts_that_another_holds(store, one, two):
    start(store, A, B)

    held = [[lease.host for lease in node.take(1).leases] for node in (one, two, one)]

    assert sorted(held) == [[], ["a.test"], ["b.test"]]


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


def test_a_commit_under_a_lapsed_token_is_refused_whole(store, clock, one, two):
    start(store, A, B)
    one.take()
    stale = one.claim()
    clock.ahead = LEASE + 1
    two.take(1)

    with pytest.raises(commit.Stale):
        one.commit(stale, links=[A + "new"])

    assert (job_status(store).pending, job_status(store).done) == (2, 0)
    two.commit(two.claim())
    assert job_status(store).done == 1


def test_a_result_counts_once(store, one):
    start(store, A)
    one.take()
    tasks = one.claim()
    one.commit(tasks, links=[A + "x", A + "x", A])

    with pytest.raises(commit.Stale):
        one.commit(tasks)

    assert [task.url for task in one.claim()] == [A + "x"]


def test_links_of_a_commit_that_failed_are_not_taken_for_seen(store, one):
    start(store, A)
    one.take()
    [task] = one.claim()
    result = Result(task, one.run, OK, Parsed(links=[A + "x"]))

    def commit_then_fail(tx):
        transactions.commit_batch(tx, "one", [settlement_of(result, 0)], [])
        raise OSError

    with pytest.raises(OSError):
        store.write(commit_then_fail)
    one.commit([task], links=[A + "x"])

    assert [task.url for task in one.claim()] == [A + "x"]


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


def test_a_retry_is_the_same_row_later(store, clock, one):
    start(store, A)
    one.take()
    [first] = one.claim()
    one.commit([first], answer=Failure("connect", "refused"))

    clock.ahead = -30
    assert one.claim() == []
    assert not one.sweep().sealing
    clock.ahead = 2
    [second] = one.claim()

    assert (second.id, second.attempts) == (first.id, 1)


def test_a_run_ends_only_when_nothing_is_pending_and_all_is_sealed(store, one):
    start(store, A)
    one.take()
    run = one.run.id
    empty = store.write(segments.open_new, "one", run, "jsonl", "pages-{:05}.jsonl".format)
    assert not one.sweep().sealing
    one.commit(one.claim(), appended=[Appended(empty, replace(empty, length=9, records=1))])

    assert one.sweep().sealing
    assert store.write(runs.claim_sealed, "one", None) is None
    assert store.write(segments.open_new, "one", run, "jsonl", "pages-{:05}.jsonl".format) is None
    [(segment, own, due)] = store.write(segments.unsealed, "one")
    store.write(segments.mark_sealed, segment, "digest")
    manifest = store.write(runs.claim_sealed, "one", None).manifest

    assert (own, due, manifest.state) == (True, True, "finished")
    assert [(f.name, f.size, f.records) for f in manifest.files] == [("pages-00001.jsonl", 9, 1)]


def test_the_rows_decide_that_a_run_goes_on_whatever_its_lanes_say(store, one):
    start(store, A)
    store.write(Tx.run, "UPDATE lanes SET ready_at = NULL")

    assert not one.sweep().sealing
    assert len(one.take().lanes) == 1


def test_a_dead_nodes_segment_is_fenced(store, clock, one, two):
    start(store, A)
    one.take()
    segment = store.write(segments.open_new, "one", one.run.id, "jsonl", "pages-{:05}.jsonl".format)
    clock.ahead = LEASE + 1
    two.renew()
    two.sweep()

    with pytest.raises(commit.Stale):
        one.commit(one.claim(), appended=[Appended(segment, replace(segment, length=9))])

    [(_, own, due)] = store.write(segments.unsealed, "two")
    assert (own, due) == (False, True)


def test_max_time_does_not_count_downtime(store, clock, one):
    start(store, A, limits=Limits(max_time=100))
    clock.ahead = 86400
    one.sweep()
    assert job_status(store).state == "running"

    for _ in range(110):
        clock.ahead += 1
        one.sweep()

    assert (job_status(store).state, job_status(store).reason) == ("stopping", "max_time")


def test_a_file_that_was_stored_before_a_crash_is_not_stored_again(store, one):
    files = {
        "receipt": [
            jobs.Submission(Job(name="job", seeds=(A,), politeness=Politeness(robots=False)))
        ]
    }
    store.write(jobs.submit_files, files)
    one.finish()

    assert store.write(jobs.submit_files, files) == []
    assert job_status(store).run == 1


def test_only_each_jobs_newest_ended_run_keeps_its_rows(store, one):
    for _ in range(3):
        start(store, A, B)
        store.write(nodes.join, nodes.Member("one"), LEASE)
        one.finish()
        while store.write(transactions.prune):
            pass

    assert job_status(store).run == 3
    assert store.read(Tx.value, "SELECT COUNT(*) FROM urls") == 2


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
