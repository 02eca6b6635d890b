import pytest

from crawld.login import stored
from crawld.model.job import Job, Politeness
from crawld.model.schedule import Schedule
from crawld.store import jobs
from tests.support.store import A, job_status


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


@pytest.mark.parametrize("was_sent", [True, False])
def test_a_schedule_rests_for_an_hour_after_a_password_was_sent_in_vain(
    store, one, clock, was_sent
):
    job = Job(name="job", seeds=(A,), schedule=Schedule(every=60))
    store.write(jobs.submit, jobs.Submission(job))
    if was_sent:
        store.write(stored.count_try, one.run.id)
    store.write(stored.fail, one.run.id, "refused")
    one.finish()

    def starts_after(seconds):
        clock.ahead += seconds
        store.write(jobs.want_due)
        return store.write(jobs.start_wanted, None, 10)

    if was_sent:
        assert not starts_after(3000)
    assert starts_after(700)


@pytest.mark.parametrize(("has_failed", "action"), [(True, "started"), (False, "scheduled")])
def test_a_scheduled_job_that_is_submitted_again_runs_now_only_after_a_failure(
    store, one, has_failed, action
):
    submission = jobs.Submission(Job(name="job", seeds=(A,), schedule=Schedule(every=21600)))
    store.write(jobs.submit, submission)
    if has_failed:
        store.write(stored.fail, one.run.id, "refused")
    else:
        store.write(jobs.cancel, "job")
    one.finish()

    assert store.write(jobs.submit, submission).action == action
