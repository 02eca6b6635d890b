import pytest

from crawld.model.http import Failure
from crawld.model.parsing import Parsed
from crawld.model.settlement import settlement_of
from crawld.model.work import Result
from crawld.outputs import transactions
from crawld.store import (
    commit,
)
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
