"""A transaction admits only so much, and the rest comes in slices."""

import typing

import pytest
from msgspec.structs import replace

from crawld.model.job import Job, Limits, ScopeRules
from crawld.model.work import Kind
from crawld.stages.admitter import admit_some
from crawld.store import admission, backlog, jobs, status
from crawld.store.database import Tx
from tests.support.store import A, job_status, start

MANY = [f"{A}{n}" for n in range(2000)]


@pytest.fixture(autouse=True)
def small_transactions(monkeypatch):
    monkeypatch.setattr(admission, "URLS_AT_ONCE", backlog.SLICE)


def work_off(store):
    """Returns how many transactions that took."""
    count = 0
    while runs := store.read(backlog.runs_with_some, None):
        store.write(admit_some, runs[0])
        count += 1
    return count


def test_a_page_of_many_links_is_admitted_in_slices_and_its_run_waits_for_them(store, one):
    start(store, A, scope=ScopeRules(exclude=("/[0-9]{1,3}$", "never")))
    one.take()

    one.commit(one.claim(), links=MANY)

    assert (job_status(store).pending, one.sweep().sealing) == (0, [])
    assert work_off(store) == 4
    assert (job_status(store).pending, job_status(store).skipped) == (1000, {"exclude": 1000})


def test_sitemaps_wait_for_the_seeds_that_are_in_the_backlog_too(store, one):
    start(store, *MANY[:550], sitemaps=(f"{A}sitemap.xml",))
    one.take()
    while tasks := one.claim():
        assert {task.kind for task in tasks} == {Kind.SEED}
        one.commit(tasks)

    work_off(store)
    one.commit(one.claim())

    assert [task.kind for task in one.claim()] == [Kind.SITEMAP]
    assert job_status(store).done == 550


def test_a_lifted_limit_admits_in_slices_and_in_order(store, one):
    start(store, *MANY, limits=Limits(max_pages=10))
    work_off(store)

    store.write(jobs.submit, jobs.Submission(replace(one.run.job, limits=Limits(max_pages=1800))))

    assert job_status(store).pending == 510
    assert work_off(store) == 3
    ranked = store.read(Tx.rows, "SELECT url, rank FROM urls WHERE state = 0 ORDER BY rank")
    assert ranked == list(zip(MANY, range(1, 1801), strict=False))


def test_a_shorter_way_is_passed_down_a_long_chain(store, one):
    start(store, A, f"{A}late", limits=Limits(max_depth=30))
    one.take()
    first, late = one.claim()
    one.commit([first], links=[MANY[1]])
    for n in range(1, 31):
        one.commit([task for task in one.claim() if task.url == MANY[n]], links=[MANY[n + 1]])

    one.commit([late], links=[MANY[10]])
    work_off(store)

    assert [(task.url, task.depth) for task in one.claim()] == [(MANY[31], 22)]


def test_a_cancelled_run_ends_without_its_backlog(store, one):
    start(store, A, scope=ScopeRules(exclude=("[0-9]",)))
    one.take()
    one.commit(one.claim(), links=MANY)

    store.write(jobs.cancel, "job")

    assert one.sweep().sealing
    assert work_off(store) == 0


def test_the_runs_of_one_transaction_share_its_room_and_a_small_one_still_gets_in(store):
    sizes = {"first": 500, "second": 500, "small": 5}
    batch = [jobs.Submission(Job(name=name, seeds=tuple(MANY[:n]))) for name, n in sizes.items()]

    store.write(jobs.submit_all, batch)

    assert [job.pending for job in store.read(status.jobs)] == [500, 0, 5]
    work_off(store)
    assert [job.pending for job in store.read(status.jobs)] == [500, 500, 5]


def test_each_kind_of_slice_keeps_the_tag_and_the_fields_that_are_stored():
    stored = {
        kind.__struct_config__.tag: kind.__struct_encode_fields__
        for kind in typing.get_args(backlog.Slice)
    }
    assert stored == {
        "Seeds": ("urls",),
        "Found": ("source", "depth", "outlinks", "pattern", "trust", "is_unjudged"),
        "Checks": ("source", "urls"),
        "Actions": ("source", "depth", "signs", "by_profile"),
        "Nearer": ("depths",),
        "Promoted": ("urls",),
        "Lastmods": ("dates",),
        "News": ("source", "dates", "is_new"),
        "Named": ("urls",),
        "Unparking": (),
    }
