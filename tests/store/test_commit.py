import msgspec
import pytest

from crawld.model.http import Failure
from crawld.model.parsing import Parsed
from crawld.model.settlement import settlement_of
from crawld.model.work import Result
from crawld.outputs import transactions
from crawld.outputs.base import Output
from crawld.store import (
    commit,
    jobs,
    leases,
    robots,
)
from crawld.store.locked_run import LockedRun
from tests.support.store import LEASE, OK, A, B, job_status, start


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


def test_a_second_result_for_robots_txt_does_not_delete_the_row_that_got_its_id(store, one):
    start(store, A)
    one.take()
    seeds = one.claim()
    store.write(robots.ask, store.read(leases.lanes_of, one.name))
    [asked] = [task for task in one.claim() if task.robots_for]
    one.commit([asked])
    one.commit(seeds, links=[A + "x"])

    with pytest.raises(commit.Stale):
        one.commit([asked])

    assert [task.url for task in one.claim()] == [A + "x"]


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


def test_an_output_gets_its_notes_back_and_keeps_its_part_of_the_tally(store, one, monkeypatch):
    class Seen(msgspec.Struct):
        notes: list[str] = []

    class Noting(Output):
        name = "noting"

        def annotate(self, tx, run, tasks):
            for task in tasks:
                task.notes[self.name] = task.url.upper()

        def commit(self, run, settlements, appended):
            seen = run.tally.part(self.name, Seen)
            seen.notes += [each.task.notes[self.name] for each in settlements]

    monkeypatch.setattr(transactions, "outputs_of", lambda job: [Noting()])
    start(store, A)
    one.take()
    one.commit(one.claim(), links=[f"{A}b"])
    one.commit(one.claim())

    tally = store.write(LockedRun, one.run.id).tally
    assert tally.part("noting", Seen).notes == [A.upper(), f"{A}b".upper()]


@pytest.mark.parametrize("outputs", [("jsonl",), ("jsonl", "changes")])
def test_only_a_job_with_the_feed_runs_its_queries(store, clock, one, outputs):
    start(store, A, outputs=outputs)
    one.take()
    one.commit(one.claim(), answer=msgspec.structs.replace(OK, digest="digest"))
    one.finish()
    store.write(jobs.trigger, "job", False)
    statements, execute = [], clock.execute
    clock.execute = lambda sql, params: statements.append(sql) or execute(sql, params)

    one.take()
    one.commit(one.claim(), links=[f"{A}new"])
    one.commit(one.claim())

    for name in ("relist_from", "fed_gist", "detours"):
        assert any(name in sql for sql in statements) == ("changes" in outputs), name
