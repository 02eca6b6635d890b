from crawld.model.job import Job, Politeness
from crawld.store import (
    jobs,
)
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
