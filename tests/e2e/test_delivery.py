"""Delivery to a webhook, and what holds for every kind of destination."""

import json
import signal
import threading

import pytest

from tests.support.feeds import feeding, path_of
from tests.support.living import Living
from tests.support.program import Crawld, job, wait_until
from tests.support.site import Reply, page, trickle

PATHS = [f"/{n}" for n in range(9)]


class Hook:
    """A receiver that keeps the lines which it has accepted."""

    def __init__(self, server):
        self.server = server
        self.lines = []
        self.answer = lambda lines: Reply(204)
        server["/in"] = self._take

    def settings(self, **more):
        return {"kind": "http", "url": self.server.url("/in"), "batch": 4, **more}

    def copy(self):
        """The site as the lines leave it."""
        pages = {path_of(line["url"]): line.get("text") for line in self.lines}
        return {path: text for path, text in pages.items() if text}

    def _take(self, hit):
        lines = [json.loads(line) for line in hit.body.splitlines()]
        reply = self.answer(lines)
        if reply.status == 204:
            self.lines += lines
        return reply


@pytest.fixture
def living(site):
    living = Living(site)
    for path in PATHS:
        living.put(path)
    living.put("/", *PATHS)
    return living


@pytest.fixture
def hook(crawld, sites):
    hook = Hook(sites("127.0.0.2"))
    crawld.configure(destinations={"hook": hook.settings()})
    return hook


def texts(living):
    return {path: text for path, (text, _) in living.pages.items()}


def is_delivered(crawld, run=1, name="job"):
    status = crawld.status(name)
    return status and all(each["run"] >= run for each in status["deliveries"])


def test_run_delivers_the_feed_in_order_with_its_secret_and_backs_off(crawld, site, living, hook):
    crawld.env["HOOK"] = "s3cret"
    crawld.configure(
        secrets={"hook": {"env": "HOOK", "hosts": ["127.0.0.2"]}},
        destinations={"hook": hook.settings(auth={"bearer": "${secret:hook}"})},
    )
    answers = iter([Reply(204), Reply(429, headers={"Retry-After": "2"}), Reply(503)])
    hook.answer = lambda lines: next(answers, Reply(204))

    output = crawld.crawl(feeding(site, deliver=["hook"]))

    assert hook.lines == output.lines("changes.jsonl")
    assert {(line["job"], line["run"]) for line in hook.lines} == {("job", 1)}
    hits = hook.server.log
    assert [len(hit.body.splitlines()) for hit in hits] == [4, 4, 4, 4, 2]
    assert min(hook.server.idle_gaps()[1:3]) >= 1.99
    assert hits[0].headers["authorization"] == "Bearer s3cret"
    assert hits[0].headers["content-type"] == "application/x-ndjson"


def test_run_exits_1_if_it_cannot_deliver_and_the_next_run_catches_up(crawld, site, living, hook):
    hook.answer = lambda lines: Reply(401)
    spec = feeding(site, deliver=["hook"], keep_runs=1)

    failed = crawld("run", crawld.job_file(spec), status=1)
    assert "hook: 10 lines to deliver; the last try failed: status 401" in failed.stdout

    hook.answer = lambda lines: Reply(204)
    del living.pages["/3"]
    crawld.crawl(spec)
    assert hook.copy() == texts(living)
    assert [line["run"] for line in hook.lines] == [1] * 10 + [2]
    assert not crawld.output(run=1).path.exists()


def test_a_line_that_is_never_accepted_is_reported_and_kept(crawld, site, living, hook):
    hook.answer = lambda lines: Reply(422 if any(x["title"] == "/5" for x in lines) else 204)

    done = crawld("run", crawld.job_file(feeding(site, deliver=["hook"])), status=1)

    assert texts(living).keys() - hook.copy().keys() == {"/5"}
    assert f"hook refuses {site.url('/5')}: status 422" in done.stderr
    assert "hook: 1 refused, to be tried again with the next run" in done.stdout
    assert f"{site.url('/5')}: status 422" in crawld("status").stdout

    crawld.serve()
    labels = {"job_name": "job", "destination": "hook"}
    wait_until(lambda: crawld.metric("crawld_delivery_refused", **labels) == 1)
    assert "delivery to hook: 1 refused" in crawld.get("/")[1]
    hook.answer = lambda lines: Reply(204)
    crawld("submit", crawld.job_file(feeding(site, deliver=["hook"])), "--wait")
    assert hook.copy() == texts(living)


@pytest.mark.parametrize("batch", [1, 4])
def test_a_destination_that_refuses_everything_loses_nothing(batch, crawld, site, living, hook):
    crawld.configure(destinations={"hook": hook.settings(batch=batch)})
    crawld.crawl(feeding(site, deliver=["hook"]))
    hook.answer = lambda lines: Reply(400)
    for path in PATHS[:3]:
        living.put(path)
    crawld.serve().drop(feeding(site, deliver=["hook"]))
    crawld.wait_for(run=2)
    wait_until(lambda: "it refuses every page: status 400" in crawld("status").stdout)

    hook.answer = lambda lines: Reply(204)
    wait_until(lambda: is_delivered(crawld, 2))
    assert hook.copy() == texts(living)


def test_a_secret_that_a_server_quotes_back_is_hidden(crawld, site, living, hook):
    crawld.env["KEY"] = "s3cret"
    hook.server.default = lambda hit: Reply(500, json.dumps({"error": f"no route {hit.path}"}))
    crawld.configure(
        secrets={"key": {"env": "KEY", "hosts": ["127.0.0.2"]}},
        destinations={"index": {"kind": "opensearch", "url": hook.server.url("/${secret:key}/x")}},
    )
    crawld.serve().drop(feeding(site, deliver=["index"]))

    wait_until(lambda: "no route /[hidden]/x" in crawld("status").stdout)
    assert "s3cret" not in crawld.log


def test_a_dead_destination_delays_nothing_keeps_its_runs_and_shows(
    crawld, site, sites, living, hook
):
    dead = sites("127.0.0.3")
    dead["/in"] = trickle
    down = Hook(sites("127.0.0.4"))
    down.answer = lambda lines: Reply(500)
    hanging = {"kind": "http", "url": dead.url("/in")}
    crawld.configure(
        destinations={"dead": hanging, "down": down.settings(), "hook": hook.settings()}
    )
    crawld.serve().drop(feeding(site, deliver=["dead", "down", "hook"], keep_runs=1))
    crawld.wait_for()
    for run in (2, 3):
        living.put("/1")
        crawld("trigger", "job")
        crawld.wait_for(run=run)

    wait_until(lambda: hook.copy() == texts(living))
    wait_until(lambda: crawld.metric("crawld_delivery_backlog", destination="down") == 12)
    wait_until(lambda: crawld.metric("crawld_delivery_backlog", destination="hook") == 0)
    assert crawld.metric("crawld_delivery_failures_total", destination="down") >= 1
    assert "job: dead: 12 lines to deliver" in crawld("status").stdout
    assert crawld.output(run=1).ended
    assert crawld.stop() == 0


def test_delivery_resumes_after_a_kill(crawld, site, living, hook, database):
    crawld.configure(database=database)
    gate = threading.Event()
    answers = iter([Reply(204), Reply(500, wait_for=gate)])
    hook.answer = lambda lines: next(answers, Reply(204))
    crawld.serve().drop(feeding(site, deliver=["hook"]))
    wait_until(lambda: len(hook.server.log) == 2)

    crawld.stop(signal.SIGKILL)
    crawld.serve()

    wait_until(lambda: is_delivered(crawld))
    assert hook.lines == crawld.output().lines("changes.jsonl")


@pytest.mark.parametrize("keep_runs", [None, 1])
@pytest.mark.parametrize("outputs", [["jsonl", "changes"], ["changes"]])
def test_a_destination_added_later_gets_the_whole_site(
    crawld, site, living, hook, keep_runs, outputs
):
    spec = feeding(site, outputs=outputs, keep_runs=keep_runs)
    crawld.crawl(spec)
    del living.pages["/3"]
    crawld.crawl(spec)

    living.faults = {"/4": Reply(500)}
    crawld.crawl(spec | {"deliver": ["hook"]})
    living.faults = {}
    last = crawld.crawl(spec | {"deliver": ["hook"]})

    assert hook.copy() == texts(living)
    assert len(last.lines("changes.jsonl")) == (1 if keep_runs else 0)


def test_a_destination_that_is_moved_starts_afresh(crawld, site, sites, living, hook):
    crawld.serve()
    crawld("submit", crawld.job_file(feeding(site, deliver=["hook"])), "--wait")
    assert hook.copy() == texts(living)

    moved = Hook(sites("127.0.0.3"))
    crawld.configure(destinations={"hook": moved.settings()})
    crawld("reload")

    wait_until(lambda: moved.copy() == texts(living))


def test_naming_a_destination_does_not_open_its_address_to_crawling(crawld, site, hook):
    crawld.configure(network={"allow": ["127.0.0.1"]})
    site["/"] = page(hook.server.url("/private"), text="Home")
    crawld.serve().drop(
        job(site.url(), outputs=["jsonl", "changes"], deliver=["hook"], scope={"mode": "any"})
    )

    assert crawld.wait_for().records[hook.server.url("/private")]["error"] == "address"
    wait_until(lambda: hook.lines)
    assert {hit.path for hit in hook.server.log} == {"/in"}


def test_one_node_delivers_at_a_time_and_another_takes_over(
    tmp_path, postgres, site, sites, living
):
    hook = Hook(sites("127.0.0.2"))
    hook.answer = lambda lines: Reply(204, delay=0.3)
    shared = {"database": postgres.new_database(), "output": str(tmp_path / "out"), "lease": 3}
    nodes = [Crawld(tmp_path / name) for name in "ab"]
    try:
        for node in nodes:
            node.configure(**shared, destinations={"hook": hook.settings(batch=1)})
            node.configure(node={"name": node.root.name})
            node.serve()
        nodes[0].drop(feeding(site, deliver=["hook"]))
        wait_until(lambda: len(hook.lines) >= 4)
        assert hook.server.most_at_once() == 1

        sql = "SELECT node FROM deliveries WHERE node IS NOT NULL"
        [(busy,)] = wait_until(lambda: postgres.query(shared["database"], sql))
        victim, survivor = nodes if busy == "a" else reversed(nodes)
        victim.stop(signal.SIGKILL)
        wait_until(lambda: is_delivered(survivor))
        assert hook.copy() == texts(living)
    finally:
        for node in nodes:
            node.close()


def test_the_status_never_has_what_an_index_quotes_of_a_page(crawld, sites):
    site, index = sites(), sites("127.0.0.2")
    site["/"] = page(title="Hush", text="Words")
    reason = "failed to parse field [title] of type [date]. Preview of field's value: 'Hush'"
    error = {"type": "mapper_parsing_exception", "reason": reason}
    answer = {"items": [{"index": {"status": 400, "error": error}}]}
    answer |= {"timed_out": False, "version_conflicts": 0, "failures": []}
    index.default = Reply(body=json.dumps(answer))
    crawld.configure(destinations={"search": {"kind": "opensearch", "url": index.url("/docs")}})

    crawld.serve().drop(job(site.url(), outputs=["changes"], deliver=["search"]))

    wait_until(lambda: "mapper_parsing_exception" in crawld.get("/api/v1/jobs")[1])
    status = crawld("status").stdout
    assert "in the field title" in status
    assert "Hush" not in status + crawld.get("/api/v1/jobs")[1]
    assert "in the field" not in crawld.get("/api/v1/jobs")[1]  # a page's data may name its fields
