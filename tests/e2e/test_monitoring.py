"""The metrics, the alert rules and the dashboard, against a real daemon and a real Prometheus."""

import itertools
import json
import math
import re
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
import requests
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support import outside
from tests.support.program import PATIENCE, job, wait_until
from tests.support.site import Reply, page, trickle

ROOT = Path(__file__).parents[2]
PROMETHEUS, GRAFANA = ROOT / "etc/prometheus", ROOT / "etc/grafana"
DOCS = ROOT / "docs/metrics.md"
WITH_ITEMS = {"outputs": ["items"], "extract": {"items": {"pages": {"fields": {"title": "title"}}}}}
DELIVERING = {"outputs": ["links", "jsonl", "changes"], "deliver": ["hook"]}


def dead_hook(site):
    return {"hook": {"kind": "http", "url": site.url("/no-hook")}}


def promtool(*args, text=None):
    command = [outside.program("promtool", "prometheus"), *args]
    done = subprocess.run(command, cwd=PROMETHEUS, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def rules():
    (group,) = yaml.safe_load((PROMETHEUS / "crawld.rules.yml").read_text())["groups"]
    return {rule["alert"]: rule["expr"] for rule in group["rules"]}


def dashboard():
    return json.loads((GRAFANA / "crawld/crawld.json").read_text())


def panels():
    return [panel for panel in dashboard()["panels"] if panel["type"] != "row"]


class Prometheus:
    """Runs the example configuration, with only the target and the intervals changed."""

    def __init__(self, root):
        self.root = root
        self.program = outside.program("prometheus")
        self.process = None
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scrape(self, target):
        config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
        (scrape,) = config["scrape_configs"]
        scrape["static_configs"] = [{"targets": [target]}]
        (self.root / "prometheus.yml").write_text(yaml.safe_dump(config))
        flags = [
            f"--config.file={self.root}/prometheus.yml",
            f"--storage.tsdb.path={self.root}/tsdb",
            "--web.listen-address=127.0.0.1:0",
        ]
        log = self.root / "prometheus.log"
        with log.open("w") as file:
            self.process = subprocess.Popen([self.program, *flags], stdout=file, stderr=file)

        def address():
            text = log.read_text()
            assert self.process.poll() is None, text
            return "Server is ready" in text and re.search(r"address=(127\.0\.0\.1:[1-9]\d*)", text)

        self.url = f"http://{wait_until(address)[1]}/api/v1"

    def get(self, path, params):
        url = f"{self.url}/{path}?{urllib.parse.urlencode(params)}"
        with self._opener.open(url, timeout=PATIENCE) as response:
            return json.load(response)["data"]

    def values(self, expr):
        """The query's numbers, without NaN and infinities."""
        found = [float(each["value"][1]) for each in self.get("query", {"query": expr})["result"]]
        return [value for value in found if math.isfinite(value)]


@pytest.fixture
def prometheus(tmp_path):
    server = Prometheus(tmp_path)
    yield server
    if server.process:
        server.process.kill()
        server.process.wait()


def test_the_scrape_example_is_valid_and_the_rules_pass_their_tests():
    promtool("check", "config", "prometheus.yml")
    promtool("test", "rules", "crawld.rules.test.yml")


def test_every_alert_is_documented_and_is_tested_both_firing_and_silent():
    tests = yaml.safe_load((PROMETHEUS / "crawld.rules.test.yml").read_text())["tests"]
    checks = [check for test in tests for check in test["alert_rule_test"]]
    tested = {(check["alertname"], "exp_alerts" in check) for check in checks}
    assert tested == set(itertools.product(rules(), (True, False)))
    runbook = (ROOT / "docs/operations.md").read_text()
    assert re.findall(r"^### (Crawld\w+)\n\n\*\*Fires when", runbook, re.M) == list(rules())


def test_the_grafana_files_are_what_the_script_writes(tmp_path):
    def contents(folder):
        return {p.relative_to(folder): p.read_text() for p in folder.rglob("*") if p.is_file()}

    subprocess.run([sys.executable, ROOT / "scripts/dashboard.py", tmp_path], check=True)
    assert contents(GRAFANA) == contents(tmp_path), "run scripts/dashboard.py"


def test_panels_have_units_follow_the_variables_and_do_not_overlap():
    for panel in panels():
        assert panel["fieldConfig"]["defaults"]["unit"], panel["title"]
        assert panel["datasource"]["uid"] == "${datasource}", panel["title"]
        assert all("$instance" in target["expr"] for target in panel["targets"]), panel["title"]
    cells = [
        (box["x"] + x, box["y"] + y)
        for box in (panel["gridPos"] for panel in dashboard()["panels"])
        for x, y in itertools.product(range(box["w"]), range(box["h"]))
    ]
    assert len(cells) == len(set(cells))


def test_each_metric_of_a_jobs_results_has_a_panel_and_no_variable_has_a_stray_key():
    queries = " ".join(target["expr"] for panel in panels() for target in panel["targets"])
    of_jobs = DOCS.read_text().partition("### Jobs")[2].partition("###")[0]
    names = set(re.findall(r"^\| `(crawld_\w+)", of_jobs, re.M))
    assert {name for name in names if name not in queries} <= {"crawld_job_paused"}
    assert not any("auto" in variable for variable in dashboard()["templating"]["list"])


def test_the_metrics_are_as_documented_and_follow_a_job_until_it_is_removed(crawld, site):
    def flags(name):
        states = ("running", "paused", "failed")
        return [state for state in states if crawld.metric(f"crawld_job_{state}", job_name=name)]

    site["/"], site["/slow"] = page(title="Home"), trickle
    (crawld.root / "token").write_text("t")
    crawld.configure(api={"token_file": "token"}, destinations=dead_hook(site))
    crawld.serve().drop(
        job(site.url(), name="daily", schedule={"every": "1d"}, **DELIVERING),
        job(site.url("/missing"), name="broken"),
        job(site.url(), name="fresh", recrawl={"budget": 1}),
        job(site.url(), name="rows", **WITH_ITEMS),
    )
    wait_until(lambda: crawld.metric("crawld_items_total"))
    wait_until(lambda: "crawld_field_stopped{" in crawld.get("/metrics")[1])
    crawld.wait_for("daily")
    wait_until(lambda: crawld.metric("crawld_job_freshness_ratio"))
    body, headers = {"job": "daily", "group": "g"}, {"Authorization": "Bearer t"}
    requests.post(f"{crawld.url}/api/v1/leases", json=body, headers=headers, proxies={"http": ""})
    wait_until(lambda: crawld.metric("crawld_consumer_backlog"))
    wait_until(lambda: crawld.metric("crawld_job_last_success_timestamp_seconds"))
    wait_until(lambda: flags("broken") == ["failed"])
    crawld.drop(job(site.url("/slow"), name="slow"))
    wait_until(lambda: flags("slow") == ["running"])
    crawld("pause", "slow")
    wait_until(lambda: flags("slow") == ["paused"])
    assert flags("daily") == []

    text = crawld.get("/metrics")[1]
    served = {
        family.name + "_total" * (family.type == "counter"): (
            family.type,
            {label for sample in family.samples for label in sample.labels} - {"le"},
        )
        for family in text_string_to_metric_families(text)
        if family.name.startswith("crawld_")
    }
    rows = re.findall(r"^\| `(crawld_\w+)(?:\{(.*?)\})?` \| (\w+) \|", DOCS.read_text(), re.M)
    assert served == {name: (kind, set(re.findall(r"\w+", labels))) for name, labels, kind in rows}
    assert site.host not in text

    crawld("remove", "daily")
    wait_until(lambda: 'job_name="daily"' not in crawld.get("/metrics")[1])
    assert flags("slow") == ["paused"]
    promtool("check", "metrics", text=text)


def test_a_job_counts_as_failed_through_its_next_run_and_a_restart_until_that_finishes(
    crawld, site, database
):
    def gauges():
        return [crawld.metric(f"crawld_job_{state}") for state in ("running", "failed")]

    crawld.configure(database=database)
    crawld.serve().drop(job(site.url(), schedule={"every": "1d"}, keep_runs=1))
    wait_until(lambda: gauges() == [0, 1])

    go_on = threading.Event()
    site["/"] = page(wait_for=go_on)
    crawld("trigger", "job")
    wait_until(lambda: gauges() == [1, 1])
    crawld.stop(signal.SIGKILL)
    crawld.serve()
    wait_until(lambda: gauges() == [1, 1])
    assert "the run before this one failed" in crawld.get("/")[1]

    go_on.set()
    wait_until(lambda: gauges() == [0, 0])


def test_items_and_fields_stop_only_by_whole_runs_and_stay_so_through_a_restart(crawld, site):
    def stopped(run, *trigger):
        crawld("trigger", "fields", *trigger)
        crawld("trigger", "items")
        crawld.wait_for("fields", run), crawld.wait_for("items", run)
        return crawld.status("fields")["fields_stopped"], crawld.status("items")["items_stopped"]

    def working(hit):
        is_known = "if-none-match" in hit.headers
        return Reply(304) if is_known else Reply(200, "<b>1</b>", {"ETag": "1"})

    site["/"], site["/a"] = page("/a"), working
    fields = {"fields": {"price": "b", "never": "i"}}
    items = {"items": {"offers": {"each": "b", "fields": {"price": "xpath:."}}}}
    crawld.serve().drop(
        job(site.url(), name="fields", extract=fields, recrawl={"budget": 0}),
        job(site.url(), name="items", extract=items, outputs=["items"], keep_runs=1),
    )
    crawld.wait_for("fields"), crawld.wait_for("items")
    assert stopped(2) == ({"price": False}, {"offers": False})

    site["/a"] = page(text="Redesigned")
    assert stopped(3, "--full") == stopped(4) == ({"price": True}, {"offers": True})
    crawld.stop()
    crawld.serve()
    wait_until(lambda: crawld.metric("crawld_field_stopped", field="price"))
    assert crawld.metric("crawld_items_stopped", item="offers") == 1
    assert "no longer found: offers" in crawld("status", "items").stdout

    site["/a"] = working
    assert stopped(5, "--full") == ({"price": False}, {"offers": False})


def test_every_panel_and_variable_has_data_after_a_crawl_with_a_kill(prometheus, crawld, site):
    site["/"], site["/slow"] = page("/slow", "/a"), trickle
    site["/a"] = page(title="A")
    (crawld.root / "token").write_text("t")
    crawld.token = "t"
    crawld.configure(api={"token_file": "token"}, destinations=dead_hook(site))
    crawld.serve()
    instance = crawld.url.removeprefix("http://")
    prometheus.scrape(instance)
    started = time.monotonic()

    # A rate needs a sample from before the work, and the job's own counters start with the job.
    wait_until(lambda: prometheus.values("crawld_workers"))
    fetch = {"timeout": 2, "retries": 0}
    crawld.drop(job(site.url(), name="docs", fetch=fetch, schedule={"every": "1d"}, **DELIVERING))
    (crawld.spool / "bad.yaml").write_text("seeds: []")
    wait_until(lambda: prometheus.values("crawld_urls_total"))
    crawld.wait_for("docs")
    crawld.api("POST /leases", json={"job": "docs", "group": "g"})
    crawld("trigger", "docs")
    assert crawld.wait_for("docs", run=2).pages["/slow"]["error"] == "timeout"
    wait_until(lambda: prometheus.values('crawld_urls_total{outcome="failed"} >= 2'))
    wait_until(lambda: prometheus.values("crawld_job_last_success_timestamp_seconds"))

    wait_until(lambda: prometheus.values("crawld_consumer_backlog"))

    window = f"{math.ceil(time.monotonic() - started) + PATIENCE}s"
    chosen = {"__rate_interval": window, "__range": window}

    def filled(text):
        return re.sub(r"\$(\w+)", lambda match: chosen[match[1]], text)

    source, *variables = dashboard()["templating"]["list"]
    assert (source["name"], source["query"]) == ("datasource", "prometheus")
    for variable, expected in zip(variables, (instance, "docs"), strict=True):
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        assert prometheus.get(f"label/{label}/values", {"match[]": filled(series)}) == [expected]
        chosen[variable["name"]] = expected
    crawld.drop(job(site.url("/a"), name="fresh", recrawl={"budget": 1}))
    wait_until(lambda: prometheus.values("crawld_job_freshness_ratio"))
    crawld.drop(job(site.url("/a"), name="rows", **WITH_ITEMS))
    for series in ("crawld_items_total", "crawld_field_matches_total"):
        wait_until(lambda series=series: prometheus.values(f"rate({series}[{window}])"))
    wait_until(lambda: prometheus.values("crawld_field_stopped"))
    chosen[variables[-1]["name"]] = "docs|fresh|rows"

    shown = {
        (panel["title"], target["refId"]): prometheus.values(filled(target["expr"]))
        for panel in panels()
        for target in panel["targets"]
    }
    assert [name for name, values in shown.items() if not values] == []
    for title in ("Kills", "Respawns", "Failure rate", "Bandwidth", "Commits", "Delivery backlog"):
        assert max(shown[title, "A"]) > 0, title
    assert shown["Next run", "A"][0] > 1000 * time.time() > shown["Last success", "A"][0]

    # The rules' own tests make their series up, so only this shows that the names are real.
    for name in set(re.findall(r"\b(?:crawld|process)_\w+", " ".join(rules().values()))):
        assert prometheus.values(name), name
    firing = 'ALERTS{alertname="CrawldJobRejected",alertstate="firing"}'
    wait_until(lambda: prometheus.values(firing))

    priced = {"pages": {"fields": {"price": {"select": ".price", "required": True}}}}
    extract = {"items": priced, "fields": {"author": ".author"}}
    crawld.drop(job(site.url("/a"), name="priceless", outputs=["items"], extract=extract))
    assert crawld.wait_for("priceless").manifest["reason"] == "fields"
    firing = 'ALERTS{alertname="CrawldJobFailed",alertstate="firing",job_name="priceless"}'
    wait_until(lambda: prometheus.values(firing))
    assert prometheus.values('crawld_field_matches_total{job_name="priceless"}') == [0, 0]


def test_a_daemon_that_never_answered_counts_as_down(prometheus):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        instance = f"127.0.0.1:{closed.getsockname()[1]}"
        prometheus.scrape(instance)
        wait_until(lambda: prometheus.values("up"))

    query = dashboard()["templating"]["list"][1]["query"]
    series = re.fullmatch(r"label_values\((.+), instance\)", query)[1]
    assert prometheus.get("label/instance/values", {"match[]": series}) == [instance]
    [down] = [panel["targets"][0]["expr"] for panel in panels() if panel["title"] == "Daemons down"]
    assert prometheus.values(down.replace("$instance", instance)) == [1]
