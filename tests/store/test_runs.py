from msgspec.structs import replace

from crawld.model.files import Appended
from crawld.model.job import Limits
from crawld.store import (
    runs,
    segments,
)
from crawld.store.database import Tx
from tests.support.store import A, job_status, start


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


def test_max_time_does_not_count_downtime(store, clock, one):
    start(store, A, limits=Limits(max_time=100))
    clock.ahead = 86400
    one.sweep()
    assert job_status(store).state == "running"

    for _ in range(110):
        clock.ahead += 1
        one.sweep()

    assert (job_status(store).state, job_status(store).reason) == ("stopping", "max_time")
