import pytest

from crawld.frontier.suspects import GIVE_UP_AFTER, GIVE_UP_UNPROVEN_AFTER
from crawld.store.database import Tx
from tests.support.pipeline import step
from tests.support.samples import response

A1, A2, A3 = (f"http://a.test/{n}" for n in (1, 2, 3))
B1 = "http://b.test/1"
SETTLED = 100  # seconds after which a new host owes no delay, and suspects may be tried


def test_a_host_gets_its_next_request_a_delay_after_its_answer_and_holds_up_no_other(pipeline):
    pipeline.submit(A1, A2, B1, delay=2)
    assert sorted(pipeline.dispatch()) == [A1, B1]
    pipeline.clock.now += 5
    pipeline.answer(A1)

    assert pipeline.dispatch(after=1.5) == [B1]
    assert step(pipeline.engine.dispatcher) == 0.5
    assert pipeline.dispatch(after=0.5) == [B1, A2]


def test_no_permit_is_taken_until_a_fetcher_is_free_and_nothing_pauses_fetching(pipeline):
    pipeline.submit(A1, A2, A3, per_host=3)
    pipeline.fetchers = 1
    assert pipeline.dispatch() == [A1]
    assert pipeline.frontier.hosts["a.test"].throttle.busy == 1

    pipeline.fetchers = 3
    pipeline.pause.apply("low disk")
    assert pipeline.dispatch() == [A1]
    pipeline.pause.release("low disk")
    pipeline.pause.trust_leases_until(pipeline.clock.now)
    assert pipeline.dispatch() == [A1]
    pipeline.pause.trust_leases_until(pipeline.clock.now + 1)
    assert pipeline.dispatch() == [A1, A2, A3]


def test_two_jobs_get_a_record_each_from_one_request(pipeline):
    pipeline.submit(A1, name="one", per_host=2)
    pipeline.submit(A1, name="two", per_host=2)

    assert pipeline.dispatch() == [A1]
    pipeline.answer(A1)
    pipeline.commit()

    assert pipeline.records("one") == pipeline.records("two") == [(A1, None)]
    assert pipeline.engine.metrics.coalesced == 1


def test_retry_after_holds_the_whole_host(pipeline):
    pipeline.submit(A1, A2)
    pipeline.dispatch()
    pipeline.answer(A1, response(429, retry_after="30"))

    assert pipeline.dispatch(after=29) == []
    assert pipeline.dispatch(after=1) == [A2]


def test_a_fetch_that_is_called_off_costs_its_url_nothing(pipeline):
    pipeline.submit(A1)
    pipeline.dispatch()

    pipeline.dispatcher.on_done(pipeline.fetching.pop(), None)

    assert pipeline.dispatch() == [A1]
    assert pipeline.fetching[0].rows[0].task.attempts == 0


def test_a_suspect_waits_until_all_else_is_committed_and_all_else_waits_for_it(pipeline):
    pipeline.submit(A1, A2, A3, per_host=2)
    pipeline.store.write(Tx.run, "UPDATE urls SET crashes = 3 WHERE url = ?", A1)
    pipeline.frontier.crash_log.note_age(10)  # so that its trial is not due at once
    pipeline.restart()
    pipeline.fetchers = 1
    assert pipeline.dispatch() == [A2]

    pipeline.fetchers = 9
    pipeline.answer(A2)
    assert pipeline.dispatch(after=SETTLED) == []
    pipeline.commit()
    assert pipeline.dispatch() == [A1]
    pipeline.answer(A1)
    assert pipeline.dispatch() == []
    pipeline.commit()
    assert pipeline.dispatch() == [A3]


def test_after_a_crash_in_a_trial_the_next_waits_until_the_process_has_outlived_the_last(pipeline):
    pipeline.submit(A1)
    for _ in range(3):
        assert pipeline.dispatch() == [A1]
        pipeline.dispatch(after=10)
        pipeline.restart()

    assert pipeline.dispatch(after=10) == []
    assert pipeline.dispatch(after=1) == [A1]


def test_kills_at_a_steady_pace_neither_stall_a_suspect_nor_give_it_up_early(pipeline):
    pipeline.submit(A1, A2, per_host=2)
    pipeline.dispatch()
    pipeline.restart()
    pipeline.dispatch()
    pipeline.answer(A2)
    pipeline.commit()
    tries = 0
    for _ in range(20):
        pipeline.restart()
        tries += len(pipeline.dispatch())
        pipeline.dispatch(after=30)

    assert tries == 10
    pipeline.restart()
    pipeline.answer(*pipeline.dispatch())
    pipeline.commit()
    assert sorted(pipeline.records()) == [(A1, None), (A2, None)]


def crashes_until_given_up(pipeline, fatal):
    """Kill the process whenever it fetches `fatal`. Other pages answer only while it does not."""
    crashes = 0
    while pipeline.status().pending:
        fetching = pipeline.dispatch(after=SETTLED)
        if fatal in fetching:
            crashes += 1
            pipeline.restart()
            continue
        for url in fetching:
            pipeline.answer(url)
        pipeline.commit()
    return crashes


def test_a_url_is_given_up_once_the_process_has_lived_without_it(pipeline):
    pipeline.submit(A1, A2, A3, per_host=3)

    assert crashes_until_given_up(pipeline, A2) == GIVE_UP_AFTER

    assert sorted(pipeline.records()) == [(A1, None), (A2, "internal"), (A3, None)]


def test_the_only_url_of_a_run_has_the_benefit_of_the_doubt_for_long_but_not_for_ever(pipeline):
    pipeline.submit(A1)

    assert crashes_until_given_up(pipeline, A1) == GIVE_UP_UNPROVEN_AFTER

    assert pipeline.records() == [(A1, "internal")]


@pytest.mark.parametrize("one_got_through", [False, True])
def test_kills_at_every_first_request_cost_no_url(pipeline, one_got_through):
    pipeline.submit(A1, A2, A3)
    if one_got_through:
        pipeline.dispatch()
        pipeline.restart()
        pipeline.answer(*pipeline.dispatch())
        pipeline.commit()
    for _ in range(30):
        assert pipeline.dispatch() or pipeline.dispatch(after=SETTLED)
        pipeline.restart()

    assert crashes_until_given_up(pipeline, fatal=None) == 0
    assert sorted(pipeline.records()) == [(A1, None), (A2, None), (A3, None)]
