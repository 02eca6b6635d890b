"""A machine that runs short, and a site that goes away: the crawl waits, and loses nothing."""

import contextlib
import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import zlib

import pytest

from tests.support import warc
from tests.support.program import COMMAND, job, wait_until
from tests.support.site import Reply, page

PAGES = 40


@pytest.fixture
def halfway(site):
    """The site has 41 pages, and stops at /20 until this event is set."""
    go_on = threading.Event()
    site["/"] = page(*map(str, range(PAGES)))
    for n in range(PAGES):
        site[f"/{n}"] = page(text=os.urandom(20_000).hex(), wait_for=go_on if n == 20 else None)
    return go_on


def crawl_half(crawld, site, **keys):
    crawld.serve().drop(job(site.url(), outputs=["jsonl", "warc"], **keys))
    wait_until(lambda: site.hits("/20") and crawld.status()["outcomes"]["fetched"] == 21)


def assert_whole(crawld):
    output = crawld.wait_for()
    assert [record["status"] for record in output.records.values()] == [200] * (PAGES + 1)
    assert len(warc.responses(output.warcs)) == PAGES + 2
    warc.check(output.warcs)
    wait_until(lambda: crawld.get("/healthz")[0] == 200)


def problems(crawld):
    status, text = crawld.get("/healthz")
    return " ".join(json.loads(text)["problems"].values()) if status == 503 else ""


@pytest.fixture
def small_disk(crawld):
    """The data folder on a file system of 20 MB."""
    crawld.data.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=20m", "crawld-test", crawld.data]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield crawld.data / "ballast"
    subprocess.run(["umount", "--lazy", crawld.data], check=True)


def fill(ballast, leave):
    with contextlib.suppress(OSError):
        ballast.write_bytes(bytes(shutil.disk_usage(ballast.parent).free - leave))


def test_low_disk_pauses_the_crawl_visibly_until_space_is_back(crawld, site, halfway, small_disk):
    crawld.configure(min_free="5MB")
    crawl_half(crawld, site)

    fill(small_disk, leave=4_000_000)
    wait_until(lambda: crawld.metric("crawld_disk_low") == 1)
    halfway.set()
    wait_until(lambda: crawld.status()["outcomes"]["fetched"] == 22)

    assert "low disk" in problems(crawld)
    assert "low disk" in crawld("status").stdout
    assert site.paths()[-1] == "/20"
    small_disk.unlink()
    assert_whole(crawld)


def test_a_disk_that_fills_up_without_warning_loses_nothing(crawld, site, halfway, small_disk):
    crawl_half(crawld, site)

    fill(small_disk, leave=0)
    halfway.set()
    wait_until(lambda: "No space left" in problems(crawld) or "full" in problems(crawld))
    small_disk.unlink()

    assert_whole(crawld)


def test_writes_that_fail_half_way_lose_nothing(crawld, site, halfway):
    crawl_half(crawld, site)
    [records] = crawld.output().path.glob("pages-*.open")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    limit = (records.stat().st_size + 1000, usual[1])
    resource.prlimit(crawld.daemon.pid, resource.RLIMIT_FSIZE, limit)
    halfway.set()
    wait_until(lambda: "File too large" in problems(crawld))
    assert "File too large" in crawld.status()["problem"]
    resource.prlimit(crawld.daemon.pid, resource.RLIMIT_FSIZE, usual)

    assert_whole(crawld)


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_run_ends_though_its_leases_lapsed_while_its_output_was_unwritable(
    crawld, site, halfway, cancelled
):
    crawld.configure(lease="2s")
    crawld.serve()
    (crawld.out / "job").write_text("in the way")
    crawld.drop(job(site.url(), outputs=["jsonl", "warc"]))
    wait_until(lambda: "cannot write" in problems(crawld))

    crawld.daemon.send_signal(signal.SIGSTOP)
    site.sleep(3)
    (crawld.out / "job").unlink()
    crawld.daemon.send_signal(signal.SIGCONT)

    if cancelled:
        crawld("cancel", "job")
        assert crawld.wait_for().manifest["state"] == "cancelled"
    else:
        halfway.set()
        assert_whole(crawld)


UNRELIABLE = """
import errno, itertools, os, sqlite3
from crawld.__main__ import main
from crawld.outputs import transactions
from crawld.store import sqlite

def fdatasync(fd, real=os.fdatasync, calls=itertools.count()):
    if next(calls) in (3, 6):  # as the kernel may, forget what could not be written
        os.pwrite(fd, bytes(100), os.fstat(fd).st_size - 100)
        raise OSError(errno.EIO, "Input/output error")
    real(fd)

def settle(*args, real=transactions.commit_batch, calls=itertools.count()):
    doubts.append(next(calls) in (1, 3))
    return real(*args)

def end(self, real=sqlite.Sqlite.commit):
    wrote = self._connection.total_changes != getattr(self, "changes", 0)
    self.changes = self._connection.total_changes
    real(self)
    if wrote and doubts and doubts.pop():  # it is committed, and the caller is told otherwise
        error = sqlite3.OperationalError("disk I/O error")
        error.sqlite_errorname = "SQLITE_IOERR_FSYNC"
        raise error

doubts = []
os.fdatasync, transactions.commit_batch, sqlite.Sqlite.commit = fdatasync, settle, end
main()
"""


def test_failed_syncs_and_uncertain_commits_lose_and_double_nothing(crawld, site, halfway):
    crawld.command = [sys.executable, "-c", UNRELIABLE]
    halfway.set()

    crawld.serve().drop(job(site.url(), outputs=["jsonl", "warc"], politeness={"delay": "30ms"}))

    assert_whole(crawld)
    assert "Input/output error" in crawld.log
    assert "disk I/O error" in crawld.log
    assert len(site.paths()) == PAGES + 1


def test_running_out_of_descriptors_fails_no_url(crawld, site, halfway):
    site["/20"] = page(wait_for=halfway, headers={"Connection": "close"})
    crawl_half(crawld, site, fetch={"retries": 0})
    usual = resource.prlimit(crawld.daemon.pid, resource.RLIMIT_NOFILE)

    resource.prlimit(crawld.daemon.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    halfway.set()
    wait_until(lambda: "Too many open files" in crawld.log)
    site.sleep(2)  # a few rounds of retries
    resource.prlimit(crawld.daemon.pid, resource.RLIMIT_NOFILE, usual)

    assert_whole(crawld)


def test_output_that_is_deleted_under_a_run_fails_it_openly(crawld, site, halfway):
    crawl_half(crawld, site)

    shutil.rmtree(crawld.output().path)
    halfway.set()

    manifest = crawld.wait_for().manifest
    assert (manifest["state"], manifest["reason"]) == ("failed", "output_lost")
    assert "was deleted or cut short" in crawld.log


@pytest.mark.parametrize("how", ["refuses connections", "answers 502"])
def test_a_site_that_is_down_for_a_while_costs_no_pages(crawld, site, halfway, how):
    crawl_half(crawld, site, fetch={"retries": 1})

    if how == "refuses connections":
        site.stop()
    else:
        for n in range(21, PAGES):
            site[f"/{n}"] = lambda _: page() if back.is_set() else Reply(502)
    back = threading.Event()
    halfway.set()
    wait_until(lambda: crawld.metric("crawld_hosts", state="down") == 1)
    threading.Event().wait(3)  # longer than the retries last
    back.set()
    if how == "refuses connections":
        site.start()

    assert_whole(crawld)


def test_after_max_outage_the_waiting_urls_fail_together(crawld, site, halfway):
    crawl_half(crawld, site, fetch={"max_outage": "1s", "retries": 50})

    site.stop()

    pages = crawld.wait_for().pages
    assert [pages[f"/{n}"]["error"] for n in range(21, PAGES)] == ["connect"] * 19


def snapshot(folder):
    return {path: path.is_file() and zlib.crc32(path.read_bytes()) for path in folder.rglob("*")}


def refusal(crawld, *args):
    before = snapshot(crawld.data)
    [line] = crawld(*args, status=1).stderr.splitlines()
    assert snapshot(crawld.data) == before
    return line


def test_a_second_process_on_the_same_data_is_refused(crawld, site):
    crawld.serve()
    wait_until(lambda: crawld.metric("crawld_disk_free_bytes"))
    crawld.daemon.send_signal(signal.SIGSTOP)  # so that whatever changes is the second one's doing

    assert "another crawld is using" in refusal(crawld, "serve")
    assert "takes jobs by `crawld submit`" in refusal(crawld, "run", site.url())
    crawld.daemon.send_signal(signal.SIGCONT)
    assert crawld.json("status") == []


def test_a_newer_or_corrupt_database_is_refused_and_left_as_it_is(crawld, site):
    site["/"] = page(*map(str, range(300)))
    crawld.crawl(job(site.url()))
    path = crawld.data / "state/crawld.db"
    good = path.read_bytes()

    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("INSERT INTO migrations VALUES (999, 0)")
    assert "newer version of crawld" in refusal(crawld, "serve")
    for damaged in (b"not a database" * 500, good[: len(good) // 2], good[:-9000] + b"\xff" * 9000):
        path.write_bytes(damaged)
        assert "is corrupt" in refusal(crawld, "serve")


@pytest.mark.parametrize("folder", ["", "out", "spool"])
def test_an_unwritable_folder_is_refused(crawld, folder):
    (crawld.data / folder).mkdir(parents=True)
    (crawld.data / folder).chmod(0o555)
    if os.geteuid() == 0:
        crawld.command = ["setpriv", "--bounding-set=-dac_override", *COMMAND]

    assert f"cannot write to {crawld.data / folder}" in refusal(crawld, "serve")


def test_a_broken_section_does_not_cost_a_healthy_site_its_other_pages(crawld, site):
    good = [f"/good/{n}" for n in range(150)]
    site["/"] = page(*(f"/broken/{n}" for n in range(30)), *good)
    site["/robots.txt"] = Reply(404)
    site.default = lambda hit: page() if hit.path in good else Reply(502)
    crawld.serve().drop(job(site.url(), fetch={"retries": 0, "max_outage": "10s"}))

    assert "is down (status 502)" in wait_until(lambda: (crawld.status() or {}).get("problem"))
    pages = crawld.wait_for().pages

    assert {pages[path]["status"] for path in good} == {200}
    assert f"{site.url('')} is back" in crawld.log
