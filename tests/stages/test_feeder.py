import pytest
from msgspec.structs import replace

from crawld.model.fetch_keys import Auth, Fetch
from crawld.model.settings import Secret
from crawld.node.identity import Identity
from crawld.stages.sweeper import sweep_runs
from crawld.store import claims, jobs, leases, nodes
from crawld.store.database import Tx, Unavailable
from tests.support.pipeline import Pipeline, step
from tests.support.samples import response, result

A1, A2 = "http://a.test/1", "http://a.test/2"
ROBOTS = "http://a.test/robots.txt"


@pytest.fixture
def crowded(tmp_path, postgres):
    """A node that has held all eight hosts of a run for a while, when another joins."""
    pipeline = Pipeline(tmp_path, postgres.new_database())
    pipeline.submit(*(f"http://host{n}.test/" for n in range(8)))
    pipeline.dispatch()
    pipeline.clock.now += pipeline.settings.get().lease / 2
    pipeline.store.write(nodes.join, Identity("peer", "elsewhere").member(), 600)
    yield pipeline
    pipeline.close()


def leaving(pipeline):
    return [host for host in pipeline.frontier.hosts.values() if host.leaving is not None]


def in_hand(pipeline):
    return sum(len(lane.in_hand) for lane in pipeline.frontier.lanes.values())


def test_only_a_few_seconds_of_a_large_run_are_in_memory(pipeline):
    pipeline.submit(*(f"http://a.test/{n}" for n in range(1000)), delay=1)

    fetched = []
    for _ in range(20):
        [url] = pipeline.dispatch(after=1)
        assert 1 < in_hand(pipeline) <= 5
        pipeline.answer(url)
        pipeline.commit()
        fetched.append(url)

    assert fetched == [f"http://a.test/{n}" for n in range(20)]


def test_a_lane_gets_no_pages_before_its_robots_txt_is_committed(pipeline):
    pipeline.submit(A1, robots=True, per_host=2)

    assert pipeline.dispatch() == [ROBOTS]
    pipeline.answer(ROBOTS, response(404))
    assert pipeline.dispatch() == []
    pipeline.commit()
    assert pipeline.dispatch() == [A1]


def test_a_host_with_no_more_work_is_given_back(pipeline):
    pipeline.submit(A1)
    pipeline.dispatch()
    assert pipeline.store.read(leases.lanes_of, "node")
    pipeline.answer(A1)
    pipeline.commit()

    pipeline.dispatch(after=1)

    assert pipeline.frontier.hosts == {}
    assert pipeline.store.read(Tx.column, "SELECT owner FROM hosts") == [None]


def test_a_pause_puts_back_what_waits_and_a_cancel_expires_it(pipeline):
    pipeline.submit(A1, A2)
    pipeline.dispatch()

    pipeline.command(jobs.set_paused, "job", True)
    step(pipeline.engine.feeder)
    pipeline.answer(A1)
    pipeline.commit()
    assert (pipeline.dispatch(after=5), in_hand(pipeline)) == ([], 0)

    pipeline.command(jobs.cancel, "job")
    assert pipeline.dispatch() == []
    pipeline.commit()
    assert pipeline.status().outcomes["expired"] == 1


def test_a_run_waits_for_its_secret_and_goes_on_when_that_can_be_read(pipeline, tmp_path):
    secrets = {"key": Secret(file=str(tmp_path / "key"), hosts=("a.test",))}
    pipeline.settings.replace(replace(pipeline.settings.get(), secrets=secrets))
    pipeline.submit(A1, fetch=Fetch(auth=Auth(bearer="${secret:key}")))

    assert pipeline.dispatch() == []
    assert "cannot read" in pipeline.problems.of_job("job")
    (tmp_path / "key").write_text("token")
    assert pipeline.dispatch(after=1) == [A1]
    assert pipeline.problems.shown() == {}


def test_a_claim_that_fails_is_made_again(pipeline, monkeypatch):
    def fail(*_):
        raise Unavailable

    pipeline.submit(A1)
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(claims, "claim", fail)
        step(pipeline.engine.feeder)

    assert pipeline.dispatch() == [A1]


def test_nothing_is_claimed_for_a_run_that_has_filled_a_queue_further_on(pipeline):
    pipeline.submit(A1)
    pipeline.submit("http://c.test/", name="other")
    pipeline.queues.commit.capacity = 1
    pipeline.queues.commit.put(result(None))  # of the first run
    assert pipeline.dispatch() == ["http://c.test/"]

    pipeline.queues.commit.get()
    assert pipeline.dispatch(after=1) == ["http://c.test/", A1]


def test_a_survey_with_nothing_to_claim_is_one_read(pipeline, monkeypatch):
    pipeline.submit(A1)
    pipeline.dispatch()
    reads = []
    read = pipeline.store.read
    monkeypatch.setattr(pipeline.store, "read", lambda *args: reads.append(args) or read(*args))

    pipeline.dispatch(after=1)

    assert len(reads) == 1


def test_leases_that_a_node_has_lost_track_of_do_not_count_against_its_share(crowded):
    crowded.dispatch()
    assert len(leaving(crowded)) == 4
    crowded.frontier.drop_hosts(leaving(crowded))  # as when giving them back fails

    crowded.dispatch(after=1)

    assert (len(crowded.frontier.hosts), leaving(crowded)) == (4, [])


def test_a_run_that_has_just_ended_has_no_hosts_to_shed(crowded):
    [run] = crowded.frontier.runs
    crowded.submit("http://other.test/", name="other")
    for fetch in list(crowded.fetching):
        crowded.answer(fetch.request.url)
    crowded.commit()
    crowded.command(sweep_runs, [run], True)

    crowded.dispatch()

    assert [active.job.name for active in crowded.frontier.runs.values()] == ["other"]
