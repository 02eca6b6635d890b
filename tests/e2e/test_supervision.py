"""What the daemon tells systemd and journald, and what it makes of SIGHUP."""

import json
import os
import re
import signal
import socket
import sqlite3
import threading

import pytest

from tests.support.program import job, wait_until
from tests.support.site import page


@pytest.fixture
def told(crawld):
    """Each line that the daemon sends to a real notify socket."""
    lines, name = [], f"crawld-test-{os.getpid()}-{id(crawld)}"
    sock = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    sock.bind(f"\0{name}")
    crawld.env |= {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "800000"}

    def listen():
        while data := sock.recv(4096):
            lines.extend(data.decode().split("\n"))

    threading.Thread(target=listen, daemon=True).start()
    yield lines
    sock.shutdown(socket.SHUT_RDWR)


def test_systemd_hears_of_each_state(crawld, site, told):
    go_on = threading.Event()
    site["/"] = page(wait_for=go_on)
    crawld.serve().drop(job(site.url()))
    wait_until(lambda: "STATUS=Jobs: 1 running; 1 URL pending" in told)
    go_on.set()
    wait_until(lambda: told.count("STATUS=Idle") == 2)
    crawld.daemon.send_signal(signal.SIGHUP)
    wait_until(lambda: told.count("READY=1") == 2)

    assert crawld.stop() == 0

    wait_until(lambda: "STOPPING=1" in told)
    states = [line.partition("=")[0] for line in told if not line.startswith(("WATCH", "STATUS"))]
    assert states == ["READY", "RELOADING", "MONOTONIC_USEC", "READY", "STOPPING"]


def test_the_watchdog_is_fed_while_idle_but_not_while_the_committer_is_stuck(crawld, site, told):
    go_on = threading.Event()
    site["/"] = page(wait_for=go_on)
    crawld.serve()
    wait_until(lambda: told.count("WATCHDOG=1") >= 2)
    crawld.drop(job(site.url()))
    wait_until(lambda: site.hits("/"))

    blocker = sqlite3.connect(crawld.data / "state/crawld.db", isolation_level=None)
    blocker.execute("BEGIN IMMEDIATE")
    go_on.set()
    wait_until(lambda: crawld.metric("crawld_responses_total", code="200"))
    site.sleep(2)
    fed = told.count("WATCHDOG=1")
    site.sleep(3)
    assert told.count("WATCHDOG=1") <= fed + 1
    assert crawld.get("/metrics")[0] == 200  # so it is not that the whole process stood still
    blocker.close()

    wait_until(lambda: told.count("WATCHDOG=1") >= fed + 3)
    assert crawld.wait_for().pages["/"]["status"] == 200


def test_sighup_applies_new_settings_and_drops_no_work(crawld, site):
    go_on = threading.Event()
    site["/"] = page(*map(str, range(10)))
    for n in range(10):
        site[f"/{n}"] = page(wait_for=go_on)
    crawld.serve().drop(job(site.url(), politeness={"per_host": 5}))
    wait_until(lambda: len(site.paths()) == 6)

    def reload(message, **settings):
        crawld.configure(**settings)
        crawld.daemon.send_signal(signal.SIGHUP)
        wait_until(lambda: message in crawld.log)

    reload("crawld.yaml:", pools={"fetcher": {"sise": 2}})
    assert re.search(
        'keeping the old settings: .*sise: unknown key; did you mean "size"', crawld.log
    )
    reload("network.ca_file", pools={"fetcher": {"size": 2}}, network={"ca_file": "missing.pem"})
    assert crawld.metric("crawld_workers", pool="fetcher") == 200
    bounds = {"min_delay": "100ms", "max_per_host": 1}
    reload("reloaded", network={"allow": ["127.0.0.1"]}, politeness=bounds, listen="127.0.0.1:1")
    wait_until(lambda: crawld.metric("crawld_workers", pool="fetcher") == 5)  # the busy ones
    go_on.set()

    assert {record["status"] for record in crawld.wait_for().records.values()} == {200}
    assert len(site.paths()) == 11
    assert min(site.idle_gaps()[-4:]) >= 0.1
    assert crawld.metric("crawld_workers", pool="fetcher") == 2
    assert "a change of listen takes a restart" in crawld.log


@pytest.mark.parametrize("style", ["text", "json"])
def test_on_the_journal_a_line_has_a_priority(crawld, style):
    path = crawld.root / "daemon.log"
    path.touch()
    crawld.env["JOURNAL_STREAM"] = f"{path.stat().st_dev}:{path.stat().st_ino}"
    crawld.configure(log={"format": style})
    (crawld.serve().spool / "bad.yaml").write_text("seeds: []")
    wait_until(lambda: "rejected" in crawld.log)

    ready, rejected = crawld.log.splitlines()

    assert (ready[:3], rejected[:3]) == ("<6>", "<4>")
    message = json.loads(rejected[3:])["message"] if style == "json" else rejected[3:]
    assert message.startswith("rejected bad.yaml:1: seeds: ")
