import re
import signal
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

from tests.support.consumer import TOKEN, call, drain, lease, settle
from tests.support.living import Living
from tests.support.program import job, wait_until
from tests.support.site import Reply, page


@pytest.fixture
def daemon(crawld, database):
    (crawld.root / "token").write_text(f"{TOKEN}\n")
    crawld.configure(database=database, api={"token_file": "token"})
    return crawld.serve()


def test_five_consumers_of_whom_two_die_acknowledge_every_record_once(daemon, site):
    last = threading.Event()
    site["/"] = page(*(f"/{kind}/{n}" for n in range(50) for kind in ("a", "b", "gone")), "/last")
    site["/last"] = page(wait_for=last)
    text = Reply(body="text", headers={"Content-Type": "text/plain"})
    site.default = lambda hit: {"a": page(), "b": text}.get(hit.path[1], Reply(404))
    daemon.drop(job(site.url()))
    wait_until(lambda: site.hits("/last") and daemon.status()["pending"] == 1)
    # Two take records while the run is going, and are never heard from again.
    abandoned = [lease(daemon, limit=20, ttl=2, filter=f) for f in ({}, {"status": 404})]
    assert [len(held["records"]) for held in abandoned] == [20, 20]
    acknowledged, matches = Counter(), []

    def consume(wanted, test):
        while sum(acknowledged.values()) < 152 and not over.wait(0.02):
            held = lease(daemon, limit=7, filter=wanted)
            if held and settle(daemon, held, "ack") == 200:
                acknowledged.update(record["url"] for record in held["records"])
                matches.extend(map(test, held["records"]))

    over = threading.Event()
    consumers = [
        ({"url_prefix": site.url("/a/")}, lambda r: "/a/" in r["url"]),
        ({"content_type": "text/html"}, lambda r: r["content_type"] == "text/html"),
        ({"status": [200], "change": "added"}, lambda r: r["status"] == 200),
    ]
    threads = [threading.Thread(target=consume, args=each, daemon=True) for each in consumers]
    for thread in threads:
        thread.start()
    last.set()
    try:
        wait_until(lambda: not any(thread.is_alive() for thread in threads))
    finally:
        over.set()

    records = daemon.wait_for().records
    assert acknowledged == dict.fromkeys(records, 1)
    assert all(matches)
    assert [settle(daemon, held, "ack") for held in abandoned] == [409, 409]
    assert {record["url"]: record for record in drain(daemon, "another")} == records


def test_a_lease_can_be_renewed_and_released_and_outlasts_a_restart(daemon, site):
    site["/"] = page("/a", "/b")
    daemon.drop(job(site.url()))
    daemon.wait_for()
    first, second = lease(daemon, limit=1, ttl="10m"), lease(daemon, ttl=600)
    wait_until(lambda: daemon.metric("crawld_consumer_backlog", job_name="job", group="g") == 3)

    daemon.stop(signal.SIGKILL)
    daemon.serve()

    assert lease(daemon) is None
    renewed = call(daemon, f"/leases/{first['id']}/renew").json()
    assert renewed["expires_at"] > first["expires_at"]
    assert [settle(daemon, first, action) for action in ("ack", "ack", "renew")] == [200, 200, 409]
    assert [settle(daemon, second, action) for action in ("release", "ack")] == [200, 409]
    assert drain(daemon) == second["records"]
    wait_until(lambda: daemon.metric("crawld_consumer_backlog") == 0)


def test_removals_are_offered_and_a_backlog_keeps_its_output(daemon, site):
    living = Living(site)
    living.put("/", "/a")
    living.put("/a")
    daemon.drop(job(site.url(), outputs=["jsonl", "changes"], keep_runs=1))
    daemon.wait_for()
    assert lease(daemon, filter={"change": "removed"}) is None

    def run(number):
        daemon("trigger", "job")
        daemon.wait_for(run=number)

    del living.pages["/a"]
    living.put("/")
    run(2)
    run(3)
    [removal] = drain(daemon, filter={"change": "removed"})
    assert (removal["url"], removal["change"]) == (site.url("/a"), "removed")
    assert [record["run"] for record in drain(daemon, limit=1)] == [1, 1, 2, 2, 3]

    lease(daemon, "abandoned")
    assert call(daemon, "/jobs/job/groups/abandoned", method="DELETE").status_code == 204
    run(4)
    wait_until(lambda: not daemon.output(run=3).path.exists() and not daemon.output().path.exists())
    assert [record["run"] for record in drain(daemon, "new")] == [4]


def test_the_routes_need_a_token_and_a_sound_body(daemon, site):
    site["/"] = page()
    daemon.drop(job(site.url()), job(site.url(), name="archive", outputs=["warc"]))
    daemon.wait_for()
    good = {"job": "job", "group": "g"}

    assert call(daemon, "/leases", "wrong", json=good).status_code == 401
    for change, cause in (
        ({"job": "other"}, "no job"),
        ({"job": "archive"}, "jsonl"),
        ({"source": "changes"}, 'add "changes"'),
        ({"source": "changes", "filter": {"status": 200}}, "no status"),
        ({"group": "a\0"}, "$.group"),
        ({"limit": 1001}, "$.limit"),
        ({"ttl": "2d"}, "ttl: "),
        ({"filter": {"colour": "red"}}, "colour"),
        ({"filter": {"status": "200"}}, "$.filter.status"),
        ({"filter": {"url_prefix": "x" * 70_000}}, "longer than 64,000 bytes"),
    ):
        answer = call(daemon, "/leases", json=good | change)
        assert answer.status_code == 400
        assert cause in answer.json()["error"]
    assert call(daemon, "/leases", data=b"{").status_code == 400
    daemon.configure(api={})
    daemon.daemon.send_signal(signal.SIGHUP)
    wait_until(lambda: "reloaded" in daemon.log)
    assert call(daemon, "/leases", json=good).status_code == 404


def test_the_consumer_in_the_docs_gets_changes_and_removals_and_nothing_else(daemon, site):
    site["/"] = page("/a", "/hidden", "/missing", title="Home")
    site["/a"] = [page(title="A", text="Words"), Reply(404)]
    site["/hidden"] = page(text="Words", head="<meta name=robots content=noindex>")
    daemon.drop(job(site.url(), name="docs", outputs=["changes"]))
    daemon.wait_for("docs")
    manual = (Path(__file__).parents[2] / "docs/consumers.md").read_text()
    env = {"CRAWLD_URL": daemon.url, "CRAWLD_TOKEN": TOKEN}
    command = [sys.executable, "-c", re.search(r"```python\n(.*?)```", manual, re.S)[1]]

    first = subprocess.check_output(command, env=env, text=True)
    daemon("trigger", "docs")
    daemon.wait_for("docs", run=2)
    second = subprocess.check_output(command, env=env, text=True)

    assert first == f"store {site.url()} Home\nstore {site.url('/a')} A\n"
    assert second == f"delete {site.url('/a')}\n"
