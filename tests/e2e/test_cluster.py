"""Real daemons on one PostgreSQL. Each node's secret is its own name, so the sites see who asks."""

import os
import signal
import sys
import threading
import time
from collections import Counter

import pytest

from tests.support import warc
from tests.support.living import Living
from tests.support.postgres import Postgres
from tests.support.program import Crawld, job, wait_until
from tests.support.rules import Rules, stored
from tests.support.shops import Shop
from tests.support.site import page

LEASE = 4
DELAY = 0.2


class Cluster:
    def __init__(self, root, url):
        self.root, self.url, self.nodes = root, url, []

    def node(self, name, *labels):
        node = Crawld(self.root / name)
        node.env["NODE"] = name
        hosts = [f"127.0.0.{n}" for n in range(1, 31)]
        node.configure(
            database=self.url,
            output=str(self.root / "out"),
            lease=LEASE,
            node={"name": name, "labels": list(labels)},
            secrets={"node": {"env": "NODE", "hosts": hosts}},
        )
        self.nodes.append(node)
        return node

    def start(self, *names):
        """All at once."""
        nodes = [self.node(name) for name in names]
        threads = [threading.Thread(target=node.serve) for node in nodes]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert all(node.daemon.poll() is None for node in nodes), [node.log for node in nodes]
        return nodes


@pytest.fixture
def cluster(tmp_path, postgres):
    made = Cluster(tmp_path, postgres.new_database())
    yield made
    for node in made.nodes:
        node.close()


def test_each_node_leaves_the_dead_ends_of_its_own_hosts(cluster, sites):
    shop = Shop(40)
    shops = [sites(f"127.0.0.{number}") for number in (1, 2)]
    for each in shops:
        each.default = shop
    first, second = cluster.start("a", "b")

    first.drop(job(*(each.url() for each in shops)))

    records = second.wait_for().records
    assert {each.url(path) for each in shops for path in shop.products} <= records.keys()
    assert {end["origin"] for end in second.status()["dead_ends"]} == {s.url("") for s in shops}


def test_one_node_goes_on_with_the_sites_database_of_another(cluster, site):
    rules = Rules(site)
    first, second = cluster.node("a").serve(), cluster.node("b")
    first.drop(rules.job())
    first.wait_for()
    second.serve()
    first.stop()
    rules.days["/r1"] = 10

    second("trigger", "job")

    second.wait_for(run=2)
    assert stored(second, "SELECT url FROM changes WHERE run = 2") == [(site.url("/r1"),)]
    assert "[-30-] {+10+}" in first("diff", "job").stdout


class Web:
    """Hosts whose pages go on, each linking to the next two, until `end` is called."""

    def __init__(self, sites, count):
        self.sites = [sites(f"127.0.0.{n + 1}") for n in range(count)]
        self._open, self._linked = True, {site: {"/0"} for site in self.sites}
        self._pages = {}
        for site in self.sites:
            site["/robots.txt"] = ""
            site.default = lambda hit, site=site: self._page(site, int(hit.path[1:]))

    def _page(self, site, n):
        links = self._pages.setdefault((site, n), [f"/{n + 1}", f"/{n + 2}"] if self._open else [])
        self._linked[site].update(links)
        return page(*links, delay=0.02)

    def job(self, name="job", **keys):
        fetch = {"headers": {"X-Node": "${secret:node}"}}
        seeds = (site.url("/0") for site in self.sites)
        keys = {"outputs": ["jsonl", "warc"], "politeness": {"delay": DELAY}, **keys}
        return job(*seeds, name=name, fetch=fetch, **keys)

    def owners(self):
        """How many hosts each node was the last to fetch from."""
        return Counter(site.log[-1].headers["x-node"] for site in self.sites if site.log)

    def times(self, node):
        return [h.start for s in self.sites for h in s.log if h.headers["x-node"] == node]

    def end(self, node):
        """Let the run finish, and check all that must hold whatever happened."""
        self._open = False
        output = node.wait_for(timeout=120)
        expected = {site.url(path): 200 for site, paths in self._linked.items() for path in paths}
        assert {url: record["status"] for url, record in output.records.items()} == expected
        archived = [url for url, _ in warc.responses(output.warcs) if "robots" not in url]
        assert sorted(archived) == sorted(expected)
        warc.check(output.warcs)
        listed = {file["name"] for file in output.manifest["files"]} | {"manifest.json"}
        wait_until(lambda: set(os.listdir(output.path)) == listed)
        for site in self.sites:
            assert site.most_at_once() == 1
            assert min(site.idle_gaps()) >= DELAY - 0.002  # the database counts in milliseconds
        return output


def test_a_page_on_demand_is_left_to_the_node_that_crawls_its_host(cluster, site):
    release = threading.Event()
    site["/"] = page(wait_for=release)
    crawling = cluster.node("a").serve()
    crawling.drop(job(site.url()))
    wait_until(lambda: site.hits("/"))
    other = cluster.node("b").admit().serve()

    refusal = other.api("POST /fetch", 429, json={"url": site.url("/more")})

    release.set()
    assert "node a is crawling" in refusal.json()["error"] and site.paths() == ["/"]


def test_three_nodes_share_thirty_hosts_and_any_of_them_takes_orders(cluster, sites):
    web = Web(sites, 30)
    a, b, c = cluster.start("a", "b", "c")
    a.drop(web.job(schedule={"every": "1h"}))
    wait_until(lambda: web.owners() == {"a": 10, "b": 10, "c": 10})

    b("pause", "job")
    assert c.json("status")[0]["state"] == "paused"
    c("resume", "job")
    wait_until(lambda: "of its hosts" in a("explain", "job").stdout)
    web.end(b)

    assert all(max(Counter(site.paths()).values()) == 1 for site in web.sites)
    assert all(node.metric("crawld_urls_total", outcome="fetched") for node in (a, b, c))
    Postgres.query(cluster.url, "UPDATE jobs SET due_at = due_at - 3600000")
    c.wait_for(run=2)
    assert [node.status()["run"] for node in (a, b, c)] == [2, 2, 2]


def test_a_newcomer_gets_its_share_and_a_dead_nodes_work_is_finished(cluster, sites):
    web = Web(sites, 12)
    [a] = cluster.start("a")
    a.drop(web.job())
    wait_until(lambda: web.owners() == {"a": 12})

    [b] = cluster.start("b")
    wait_until(lambda: web.owners() == {"a": 6, "b": 6})
    a.stop(signal.SIGKILL)
    wait_until(lambda: web.owners() == {"b": 12})

    assert len(web.end(b).warcs) == 2
    assert b.metric("crawld_leases_expired_total") >= 6


def test_a_node_that_was_frozen_past_its_lease_adds_nothing_stale(cluster, sites):
    web = Web(sites, 12)
    a, b = cluster.start("a", "b")
    a.drop(web.job())
    wait_until(lambda: web.owners() == {"a": 6, "b": 6} and len(web.times("a")) > 30)

    a.daemon.send_signal(signal.SIGSTOP)
    wait_until(lambda: web.owners() == {"b": 12})
    a.daemon.send_signal(signal.SIGCONT)
    wait_until(lambda: web.owners()["a"])

    web.end(b)
    assert a.daemon.poll() is None


FREEZES_TO_PUBLISH = """
import os, signal
from crawld.__main__ import main
from crawld.outputs.warc.output import Archive

def finish(*args, real=Archive.finish):
    os.kill(os.getpid(), signal.SIGSTOP)
    return real(*args)

Archive.finish = finish
main()
"""


def test_a_node_that_wakes_in_mid_publishing_spoils_nothing(cluster, site):
    site["/"] = page("/missing")
    sleeper = cluster.node("sleeper")
    sleeper.command = [sys.executable, "-c", FREEZES_TO_PUBLISH]
    sleeper.serve().drop(job(site.url(), outputs=["warc", "links", "changes"]))
    wait_until(lambda: Postgres.query(cluster.url, "SELECT publisher FROM runs") == [("sleeper",)])
    [other] = cluster.start("other")
    first = other.wait_for()
    other("trigger", "job")
    second = other.wait_for(run=2)
    wait_until(lambda: Postgres.query(cluster.url, "SELECT 1 FROM runs WHERE pruned = 1"))

    def files():
        return {path.name: path.read_bytes() for path in first.path.iterdir()}

    before = files()
    sleeper.daemon.send_signal(signal.SIGCONT)
    wait_until(lambda: sleeper.metric("crawld_job_running") == 0)
    sleeper.drop(job(site.url(), name="clock"))
    wait_until(lambda: "clock: run 1 started" in sleeper.log)

    assert files() == before
    assert (first.path.parent / "latest").resolve() == second.path


def test_nodes_wait_out_a_database_that_is_away_for_longer_than_a_lease(tmp_path, sites):
    server, web = Postgres(), Web(sites, 6)
    cluster = Cluster(tmp_path, server.new_database())
    try:
        a, b = cluster.start("a", "b")
        a.drop(web.job())
        wait_until(lambda: len(web.times("a")) > 10 and len(web.times("b")) > 10)

        server.stop()
        stopped_at = time.monotonic()
        wait_until(lambda: all("fetching stops until" in node.log for node in (a, b)))
        time.sleep(LEASE)
        assert max(web.times("a") + web.times("b")) < stopped_at + LEASE
        assert all(n.get("/healthz")[0] == 503 and "PostgreSQL" in n.log for n in (a, b))
        server.start()

        wait_until(lambda: max(web.times("a") + web.times("b")) > stopped_at + LEASE)
        web.end(a)
        wait_until(lambda: a.get("/healthz")[0] == b.get("/healthz")[0] == 200)
    finally:
        for node in cluster.nodes:
            node.close()
        server.close()


def test_a_node_says_so_when_its_database_is_frozen(cluster):
    [node] = cluster.start("a")
    sql = """SELECT pid FROM pg_stat_activity
             WHERE application_name = 'crawld' AND datname = current_database()"""
    wait_until(lambda: len(Postgres.query(cluster.url, sql)) == 2)
    backends = [pid for (pid,) in Postgres.query(cluster.url, sql)]

    for pid in backends:
        os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: node.get("/healthz")[0] == 503)
        assert "has not answered in time" in node.log
    finally:
        for pid in backends:
            os.kill(pid, signal.SIGCONT)

    wait_until(lambda: node.get("/healthz")[0] == 200)


def test_a_labelled_job_waits_for_its_node_and_is_not_starved_by_the_hosts_owner(cluster, sites):
    web = Web(sites, 1)
    [site], [plain] = web.sites, cluster.start("plain")
    site["/special/"] = page()
    plain.drop(web.job(), {**web.job("special", labels=["eu"]), "seeds": [site.url("/special/")]})
    wait_until(lambda: web.times("plain"))
    assert "waits for a node with the labels eu" in plain("explain", "special").stdout

    cluster.node("eu", "eu", "fast").serve()

    assert list(plain.wait_for("special").pages) == ["/special/"]
    assert [hit.headers["x-node"] for hit in site.hits("/special/")] == ["eu"]
    web.end(plain)


def test_a_node_with_the_wrong_output_name_or_database_gets_one_line(cluster, crawld):
    cluster.start("a")
    crawld.configure(database=cluster.url, node={"name": "a"})
    assert "is not the output folder of this database" in crawld("serve", status=1).stderr
    crawld.configure(output=str(cluster.root / "out"))
    assert 'another node is called "a"' in crawld("serve", status=1).stderr

    crawld.configure(database=cluster.url.replace("@", ":hunter2@") + "missing")
    [line] = crawld("serve", status=1).stderr.splitlines()
    assert "does not exist" in line
    assert "hunter2" not in line


def test_migrate_db_moves_schedules_history_and_a_run_under_way(crawld, site, postgres):
    living, go_on, url = Living(site), threading.Event(), postgres.new_database()
    living.put("/", "/a", "/dead", "/slow")
    living.put("/a")
    living.put("/slow")
    outputs = ["jsonl", "changes", "links", "warc"]
    crawld.serve().drop(job(site.url(), outputs=outputs, schedule={"every": "1d"}))
    crawld.wait_for()
    due = crawld.status()["next_run_at"]
    living.faults["/slow"] = page(wait_for=go_on)
    crawld("trigger", "job")
    wait_until(lambda: len(site.hits("/slow")) == 2 and crawld.status()["pending"] == 1)
    assert "another crawld is using" in crawld("migrate-db", url, status=1).stderr
    crawld.stop(signal.SIGKILL)

    assert "Copied 1 job and 2 runs" in crawld("migrate-db", url).stdout
    assert "has jobs already" in crawld("migrate-db", url, status=1).stderr
    (crawld.data / "state/crawld.db").unlink()
    living.faults = {}
    crawld.configure(database=url)
    second = crawld.serve().wait_for(run=2)
    crawld("trigger", "job")
    third = crawld.wait_for(run=3)

    assert crawld.status()["next_run_at"] == due
    assert len(second.records) == len(third.records) == 4
    assert second.lines("changes.jsonl") == third.lines("changes.jsonl") == []
    assert [problem["failures"] for problem in third.lines("links.jsonl")] == [3]
