import contextlib
import itertools
import json
import os
import signal
import sqlite3
import threading

import pytest

from tests.support import warc
from tests.support.living import Living
from tests.support.program import job, wait_until
from tests.support.site import Reply, page


def runs(crawld, name="job"):
    return sorted(int(path.name) for path in (crawld.data / "out" / name).glob("0*"))


def test_scheduled_runs_never_overlap_and_end_when_the_job_is_removed(crawld, site):
    site["/"] = page(delay=1.5)
    crawld.serve().drop(job(site.url(), schedule={"every": "1s"}))
    wait_until(crawld.output(run=3).path.joinpath("manifest.json").exists)

    crawld("remove", "job")
    wait_until(lambda: crawld.json("status") == [])
    last = runs(crawld)[-1]
    crawld.drop(job(site.url(), name="clock"))
    crawld.wait_for("clock")

    manifests = [crawld.output(run=n).manifest for n in runs(crawld)]
    assert len(manifests) == last
    for earlier, later in itertools.pairwise(manifests):
        assert earlier["finished_at"] <= later["started_at"]
    assert crawld.metric("crawld_urls_total", job_name="job") is None
    assert "no job" in crawld("trigger", "job", status=2).stderr


def test_a_scheduled_job_waits_and_runs_missed_in_downtime_become_one(crawld, site):
    site["/"] = page()
    hourly = job(site.url(), schedule={"every": "1h"})
    crawld.serve().drop(hourly)
    crawld.wait_for()
    due = crawld.status()["next_run_at"]
    crawld.drop(hourly)
    wait_until(lambda: "run 2 waits for its schedule" in crawld.log)
    assert (crawld.status()["run"], crawld.status()["next_run_at"]) == (1, due)
    crawld.stop()

    with contextlib.closing(sqlite3.connect(crawld.data / "state/crawld.db")) as db, db:
        db.execute("UPDATE jobs SET due_at = due_at - 9 * 3600000")  # as if nine hours had passed
    crawld.serve().wait_for(run=2)

    assert crawld.status()["next_run_at"] == due
    assert "run 3 started" in crawld("trigger", "job").stdout


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_foreground_run_leaves_the_daemons_scheduled_job_as_it_is(crawld, site, interrupted):
    go_on = threading.Event()
    site["/"], site["/a"] = page("/a"), page(wait_for=go_on)
    hourly = job(site.url(), schedule={"every": "1h"})
    crawld.serve().drop(hourly)
    wait_until(lambda: site.hits("/a"))
    due = crawld.status()["next_run_at"]
    if interrupted:
        crawld.stop(signal.SIGKILL)
        go_on.set()
    else:
        go_on.set()
        crawld.wait_for()
        crawld.stop()

    done = crawld("run", crawld.job_file(hourly), "--restart", "--max-pages", "1")
    crawld.serve()

    assert "the scheduled job of this name stays as it is" in done.stderr
    assert list(crawld.output(run=2).pages) == ["/"]
    assert crawld.status()["next_run_at"] == due
    crawld("trigger", "job")
    assert list(crawld.wait_for(run=3).pages) == ["/", "/a"]


def test_a_trigger_during_a_run_gives_one_more_after_it(crawld, site):
    go_on = threading.Event()
    site["/"] = page(wait_for=go_on)
    crawld.serve().drop(job(site.url()))
    wait_until(lambda: site.hits("/"))

    answers = [crawld("trigger", "job").stdout for _ in range(2)]
    go_on.set()
    crawld.wait_for(run=2)

    assert all("run 2 starts when" in answer for answer in answers)
    assert runs(crawld) == [1, 2]


def test_the_manifest_is_posted_even_after_a_restart_and_only_past_the_guard(crawld, sites):
    site, hook, refused = sites(), sites(), sites("127.0.0.2")
    secrets = {"hook": {"env": "HOOK", "hosts": ["127.0.0.1"]}}
    crawld.configure(network={"allow": ["127.0.0.1"]}, secrets=secrets)
    crawld.env["HOOK"] = "s3cret"
    site["/"], hook["/s3cret"] = page(), Reply(500)
    crawld.serve().drop(
        job(site.url(), notify=hook.url("/${secret:hook}"), fetch={"auth": {"bearer": "site"}}),
        job(site.url(), name="guarded", notify=refused.url()),
    )
    wait_until(lambda: "status 500; trying again" in crawld.log and "not a public" in crawld.log)
    crawld.stop()
    assert "s3cret" not in crawld.log

    hook.log.clear()
    hook["/s3cret"] = Reply(204)
    crawld.serve()
    [post] = wait_until(lambda: hook.log)

    assert (post.method, json.loads(post.body)) == ("POST", crawld.output().manifest)
    assert "authorization" not in post.headers
    assert refused.log == []


def test_a_notification_goes_to_its_url_as_written_whatever_the_answers_headers(crawld, site):
    target = "/a%7Eb?p=5%zz&sig=a%2Fb|[x]"
    site["/"] = page()
    site[target] = Reply(headers={"Content-Type": "text/plain; charset"})

    done = crawld("run", crawld.job_file(job(site.url(), notify=site.url(target))))

    assert [hit.method for hit in site.hits(target)] == ["POST"]
    assert "cannot notify" not in done.stderr


def test_keep_runs_deletes_old_output_but_not_what_a_revisit_needs(crawld, site, database):
    crawld.configure(database=database)
    living = Living(site)
    living.put("/")
    archive = job(site.url(), outputs=["jsonl", "warc"], keep_runs=1, notify=site.url("/hook"))
    site["/hook"] = Reply(204)
    kept = []
    for change in (False, False, False, True):
        if change:
            living.put("/")
        crawld.crawl(archive)
        kept.append(runs(crawld))

    assert kept == [[1], [1, 2], [1, 3], [4]]
    assert len(site.hits("/hook")) == 4


@pytest.mark.parametrize(("keep", "expected"), [(1, [4, 5]), (2, [3, 4, 5])])
def test_keep_runs_bounds_the_archive_of_a_site_that_changes_bit_by_bit(
    crawld, site, keep, expected
):
    living = Living(site)
    living.put("/a")
    living.put("/b")
    archive = job(site.url("/a"), site.url("/b"), outputs=["warc"], keep_runs=keep)
    for changed in ("/a", "/b", "/a", "/b", "/a"):
        living.put(changed)
        crawld.crawl(archive)

    # Each run has a revisit of the one before it, which must not keep them all.
    assert runs(crawld) == expected
    archived = warc.records(crawld.out.glob("job/0*/*.warc.gz"))
    ids = {record.fields["WARC-Record-ID"] for record in archived}
    for run in expected[-keep:]:
        records = warc.records(crawld.output(run=run).warcs)
        [revisit] = [record for record in records if record.kind == "revisit"]
        assert revisit.fields["WARC-Refers-To"] in ids


def test_the_database_does_not_grow_with_each_run(crawld, site):
    living = Living(site)
    for n in range(300):
        living.put(f"/{n}", "/")
    living.put("/", *living.pages)
    sizes = []
    for _ in range(6):
        crawld.crawl(job(site.url(), outputs=["jsonl", "warc", "changes", "links"]))
        sizes.append(os.path.getsize(crawld.data / "state/crawld.db"))

    assert sizes[-1] <= sizes[2] * 1.05
    assert len(crawld.output(run=1).records) == 301
