import pytest

from crawld.model.errors import NotFound
from crawld.model.job import Job
from crawld.outputs import transactions
from crawld.store import jobs, lookup
from tests.support.store import A, job_status, start


def test_a_job_that_is_removed_and_then_waits_to_start_again_has_no_url_to_explain(store, one):
    start(store, A)
    one.finish()
    assert store.read(lookup.find, "job", A).row.status == 200
    store.write(jobs.remove, "job")
    while store.write(transactions.prune):
        pass
    store.write(jobs.submit, jobs.Submission(Job(name="job", seeds=(A,))), may_start=False)

    assert job_status(store).state == "finished"
    with pytest.raises(NotFound, match="once its next run has started"):
        store.read(lookup.find, "job", A)
