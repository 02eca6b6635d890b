import pytest

from crawld.outputs import jsonl, transactions
from crawld.store.database import Tx, Unavailable

URLS = [f"http://a.test/{n}" for n in range(9)]
OTHER = "http://b.test/"


def fetch_all(pipeline):
    for url in pipeline.dispatch(after=1):
        pipeline.answer(url)


@pytest.fixture
def fetched(pipeline):
    """A run whose nine results wait for the committer."""
    pipeline.submit(*URLS, per_host=9)
    fetch_all(pipeline)
    return pipeline


def break_records(monkeypatch, when):
    def record_line(result, step, *args, real=jsonl.record_line):
        if when(result.task.url, step):
            raise ValueError("a bug")
        return real(result, step, *args)

    monkeypatch.setattr(jsonl, "record_line", record_line)


def test_a_batch_is_written_and_its_links_are_fetched_next(pipeline):
    pipeline.submit(URLS[0])
    pipeline.dispatch()
    pipeline.answer(URLS[0], links=[URLS[1], OTHER])
    assert pipeline.dispatch() == []

    pipeline.commit()

    assert pipeline.records() == [(URLS[0], None)]
    assert pipeline.status().skipped == {"scope": 1}
    assert pipeline.dispatch() == [URLS[1]]


@pytest.mark.parametrize("got_in", [False, True])
def test_a_commit_whose_answer_is_lost_counts_once(fetched, monkeypatch, got_in):
    def write(work, *args, real=fetched.store.write):
        if work is not transactions.commit_batch:
            return real(work, *args)
        if got_in:
            real(work, *args)
        raise Unavailable

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(fetched.store, "write", write)
        fetched.commit()
    fetched.commit()

    assert fetched.records() == [(url, None) for url in URLS]
    assert (fetched.status().done, fetched.dispatch()) == (9, [])


def test_results_under_a_lost_lease_are_dropped(fetched):
    fetched.store.write(Tx.run, "UPDATE hosts SET token = token + 1")

    fetched.commit()

    assert (fetched.status().done, fetched.status().pending) == (0, 9)


def test_a_result_that_always_meets_a_bug_is_given_up_and_no_other(fetched, monkeypatch):
    break_records(monkeypatch, lambda url, step: url == URLS[5] and step.status)

    fetched.commit()

    assert fetched.records() == [(url, "internal" if url == URLS[5] else None) for url in URLS]
    assert fetched.status().state == "running"


def test_a_bug_that_strikes_once_costs_nothing(pipeline, monkeypatch):
    strikes = iter([True])
    break_records(monkeypatch, lambda *_: next(strikes, False))
    pipeline.submit(OTHER)
    fetch_all(pipeline)

    pipeline.commit()

    assert pipeline.records() == [(OTHER, None)]


def test_a_url_that_can_have_no_record_at_all_fails_its_run_openly(fetched, monkeypatch):
    break_records(monkeypatch, lambda url, _: url == URLS[5])

    fetched.commit()

    assert len(fetched.records()) == 8
    assert (fetched.status().pending, fetched.status().reason) == (0, "output_lost")


def test_a_row_is_a_suspect_of_any_crash_until_it_is_committed(fetched):
    fetched.restart()
    assert fetched.store.read(Tx.column, "SELECT DISTINCT crashes FROM urls") == [1]

    fetch_all(fetched)
    fetched.commit()
    fetched.restart()
    assert fetched.store.read(Tx.column, "SELECT DISTINCT crashes FROM urls") == [0]


@pytest.fixture
def blocked(pipeline):
    """The job's folder cannot be made, and its first result waits for that."""
    pipeline.folder().parent.write_text("in the way")
    pipeline.submit(*URLS[:2])
    pipeline.submit(OTHER, name="other")
    fetch_all(pipeline)
    pipeline.commit()
    assert "cannot write to" in pipeline.problems.of_job("job")
    return pipeline


def test_an_unwritable_output_holds_up_its_own_job_alone_until_it_is_mended(blocked):
    assert blocked.records("other") == [(OTHER, None)]
    assert blocked.dispatch(after=1) == []

    blocked.folder().parent.unlink()
    blocked.commit()

    assert blocked.records() == [(URLS[0], None)]
    assert blocked.problems.shown() == {}
    assert blocked.dispatch() == [URLS[1]]


def test_a_job_goes_on_when_the_results_that_waited_for_its_output_have_gone_stale(blocked):
    blocked.frontier.drop_hosts(blocked.frontier.hosts.values())
    blocked.store.write(Tx.run, "UPDATE hosts SET owner = NULL")
    blocked.folder().parent.unlink()

    blocked.clock.now += 1
    blocked.commit()

    assert blocked.problems.shown() == {}
    assert blocked.dispatch() == [URLS[0]]
