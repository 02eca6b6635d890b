import pytest
from msgspec.structs import replace

from crawld.model.job import Job
from crawld.model.schedule import Schedule
from crawld.node.identity import Identity
from crawld.stages.starter import AT_ONCE, BEHIND_AT, LEAST_GAP, LOOK_EVERY, Starter
from crawld.store import jobs, status
from crawld.store.database import Tx
from tests.support.samples import result


@pytest.fixture
def starter(pipeline):
    crowd = [Job(name=f"job{n}", seeds=(f"http://{n}.test/",)) for n in range(100)]
    pipeline.store.write(jobs.submit_all, [jobs.Submission(job) for job in crowd])
    return Starter(
        pipeline.store,
        Identity("node", "home"),
        [pipeline.parse_queue],
        pipeline.problems,
        pipeline.wakeups,
        pipeline.clock,
    )


def started_after(seconds, starter, pipeline):
    pipeline.clock.now += seconds
    starter.step()
    return pipeline.store.read(status.jobs)


def test_a_crowd_of_runs_starts_more_slowly_while_the_node_is_behind(pipeline, starter):
    assert len(started_after(0, starter, pipeline)) == AT_ONCE
    assert len(started_after(0, starter, pipeline)) == AT_ONCE
    assert len(started_after(LEAST_GAP * 1.1, starter, pipeline)) == 2 * AT_ONCE

    for run in range(BEHIND_AT):
        waiting = result(None)
        waiting.task = replace(waiting.task, run=run)
        pipeline.parse_queue.put(waiting)

    assert len(started_after(LOOK_EVERY / 2, starter, pipeline)) == 2 * AT_ONCE
    assert len(started_after(LOOK_EVERY, starter, pipeline)) == 3 * AT_ONCE


def test_a_job_that_falls_due_does_not_stand_behind_the_crowd(pipeline, starter):
    hourly = Job(name="hourly", seeds=("http://h.test/",), schedule=Schedule(every=3600))
    pipeline.store.write(jobs.submit, jobs.Submission(hourly), False)
    pipeline.store.write(Tx.run, "UPDATE jobs SET due_at = 1 WHERE name = 'hourly'")

    assert "hourly" in [each.job for each in started_after(0, starter, pipeline)]
