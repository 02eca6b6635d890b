import errno
import os
import shutil
import threading
from types import SimpleNamespace

import gevent
import pytest

from crawld.api import service
from crawld.files import durable
from crawld.outputs.links import report
from crawld.stages import publisher
from crawld.store import jobs
from tests.support.pipeline import step
from tests.support.program import Output

A = "http://a.test/"


def seal(pipeline, name="job", **keys):
    url = f"http://{name}.test/"
    pipeline.submit(url, name=name, **keys)
    pipeline.dispatch()
    pipeline.answer(url, readable=True)
    pipeline.seal()


@pytest.fixture
def disk(monkeypatch):
    """Its free space is what the test says. It lists the files that were begun."""
    disk = SimpleNamespace(free=10**9, begun=[], takes=0)

    class Draft(durable.Draft):
        def __init__(self, path):
            disk.begun.append(path.name)
            super().__init__(path)

        def sync(self):
            if disk.takes > disk.free:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return super().sync()

    monkeypatch.setattr(shutil, "disk_usage", lambda folder: disk)
    monkeypatch.setattr(durable, "Draft", Draft)
    return disk


def test_a_feed_that_does_not_fit_twice_waits_and_says_for_how_much(pipeline, disk, monkeypatch):
    monkeypatch.setattr(publisher, "SPARE_ROOM", 0)
    seal(pipeline, outputs=("changes",))
    [part] = pipeline.folder().glob(".changes-*")
    feed = part.read_bytes()
    left_by_a_crash = pipeline.folder() / "changes.jsonl.other.open"
    left_by_a_crash.write_bytes(feed)
    disk.free = len(feed) - 1

    for _ in range(3):
        step(pipeline.engine.publisher)

    assert disk.begun == [] and not left_by_a_crash.exists()
    assert f"wait for {publisher.format_size(len(feed))} of free" in pipeline.problems.of_job("job")
    disk.free += 1
    step(pipeline.engine.publisher)
    assert (pipeline.folder() / "changes.jsonl").read_bytes() == feed
    assert (pipeline.status().state, pipeline.problems.of_job("job")) == ("finished", None)


@pytest.mark.parametrize("mended_by", ["room", "time"])
def test_a_file_of_unknown_size_fills_the_disk_only_once(pipeline, disk, monkeypatch, mended_by):
    seal(pipeline, outputs=("warc",))
    disk.free, disk.takes = 80_000_000, 90_000_000

    for _ in range(3):
        step(pipeline.engine.publisher)

    assert len(disk.begun) == 1 and not list(pipeline.folder().glob("*.open"))
    assert f"wait for {publisher.format_size(101_000_000)}" in pipeline.problems.of_job("job")
    if mended_by == "room":
        disk.free = 101_000_000
    else:
        disk.takes = 0
        later = publisher.time.monotonic() + publisher.RETRY_FULL_AFTER
        monkeypatch.setattr(publisher, "time", SimpleNamespace(monotonic=lambda: later))
    step(pipeline.engine.publisher)
    assert pipeline.status().state == "finished"


def test_link_reports_that_are_made_in_step_have_a_scratch_file_each(pipeline, monkeypatch):
    names = ["a", "b", "c"]
    for name in names:
        seal(pipeline, name, outputs=("links",))
    in_step = threading.Barrier(len(names), timeout=60)
    files = set()

    def create(path, real=report._create):
        db = real(path)
        files.add(path)
        in_step.wait()
        return db

    monkeypatch.setattr(report, "_create", create)
    gevent.joinall([gevent.spawn(step, pipeline.engine.publisher) for _ in names], raise_error=True)

    assert len(files) == 3 and not any(path.exists() for path in files)
    assert [Output(pipeline.folder(name)).manifest["state"] for name in names] == ["finished"] * 3


@pytest.mark.parametrize("state", ["running", "stopping", "sealing"])
def test_what_cancel_and_remove_answer_is_how_the_run_ends(pipeline, state):
    if state == "sealing":
        seal(pipeline)
    else:
        pipeline.submit(A)
    if state == "stopping":
        pipeline.command(lambda tx: jobs.unfinished_run(tx, "job").stop("finished", "max_bytes"))

    answers = [pipeline.store.write(work, "job") for work in (service._cancel, service._remove)]
    pipeline.engine.wakeups.jobs_changed()
    pipeline.dispatch()
    pipeline.seal()
    step(pipeline.engine.publisher)

    is_cancelled = state == "running"
    assert ["run 1 cancelled" in answer for answer in answers] == [is_cancelled] * 2
    assert ("run 1 is not cancelled" in answers[0]) != is_cancelled
    ending = Output(pipeline.folder()).manifest["state"]
    assert ending == ("cancelled" if is_cancelled else "finished")
