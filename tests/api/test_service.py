import json
import os
import signal
import subprocess
import threading
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.support.program import COMMAND, job, wait_until
from tests.support.site import Reply, page


@pytest.fixture
def hanging(site):
    """The site's second page hangs until this is set."""
    go_on = threading.Event()
    site["/"] = page("/hangs", "/a", "/b")
    site["/hangs"] = page(wait_for=go_on)
    site["/a"] = site["/b"] = page()
    return go_on


def test_a_pause_outlasts_a_restart_and_an_edit_until_it_is_resumed(crawld, sites, site, hanging):
    clock = sites("127.0.0.2")
    clock["/"] = page()
    crawld.serve()
    assert crawld("submit", crawld.job_file(job(site.url()))).stdout == "job: run 1 started\n"
    wait_until(lambda: site.hits("/hangs"))

    crawld("pause", "job")
    assert "run 1 is paused with 3 URLs pending" in crawld("explain", "job").stdout
    hanging.set()
    wait_until(lambda: crawld.status()["outcomes"]["fetched"] == 2)
    crawld.stop(signal.SIGKILL)
    crawld.serve().drop(job(site.url(), limits={"max_depth": 5}), job(clock.url(), name="clock"))
    crawld.wait_for("clock")

    assert (crawld.status()["state"], site.paths()) == ("paused", ["/", "/hangs"])
    crawld("resume", "job")
    assert sorted(crawld.wait_for().pages) == ["/", "/a", "/b", "/hangs"]


@pytest.mark.parametrize("restart", [False, True])
def test_cancel_does_not_wait_for_a_fetch_and_publishes_the_rest(crawld, site, hanging, restart):
    spec = job(site.url(), fetch={"timeout": "9m"})
    crawld.serve()
    waiting = crawld.start("submit", crawld.job_file(spec), "--wait")
    wait_until(lambda: site.hits("/hangs"))

    crawld("cancel", "job")
    if restart:
        crawld.stop(signal.SIGKILL)
        crawld.serve()
    output = crawld.wait_for()

    outcomes = {path: record["outcome"] for path, record in output.pages.items()}
    assert outcomes == {"/": "fetched", **dict.fromkeys(["/hangs", "/a", "/b"], "expired")}
    assert output.manifest["state"] == "cancelled"
    assert not (output.path.parent / "latest").is_symlink()
    assert site.paths() == ["/", "/hangs"]
    assert waiting.wait(30) == 1
    assert "no run is under way" in crawld("cancel", "job").stdout


def test_submit_validates_starts_even_a_scheduled_job_and_can_wait(crawld, site):
    site["/"] = page("/missing")
    crawld.serve()
    good = crawld.job_file(job(site.url(), schedule={"every": "1d"}, outputs=["links"]))
    (crawld.root / "bad.yaml").write_text("seeds: a.test\npriorty: 1")

    refusal = crawld("submit", "bad.yaml", status=2).stderr
    answers = [crawld("submit", good, "--wait", status=3).stdout for _ in range(2)]

    assert refusal == 'bad.yaml:2: priorty: unknown key; did you mean "priority"?\n'
    assert [answer.splitlines()[0] for answer in answers] == [
        f"job: run {n} finished" for n in (1, 2)
    ]
    assert "waits for its schedule: the next run is at 20" in crawld("explain", "job").stdout


def test_explain_names_what_each_host_waits_for(crawld, sites):
    delayed, asking, ruled, mute, down = (sites(f"127.0.0.{n}") for n in range(1, 6))
    asking["/"] = Reply(429, headers={"Retry-After": "600"})
    ruled["/robots.txt"] = "User-agent: *\nCrawl-delay: 300"
    mute["/robots.txt"] = Reply(wait_for=threading.Event())
    down["/"] = page(*map(str, range(9)))
    down["/robots.txt"], down.default = Reply(404), Reply(502)
    crawld.serve().drop(
        job(asking.url(), ruled.url(), mute.url(), down.url(), fetch={"timeout": "9m"}),
        job(delayed.url(), name="slow", politeness={"delay": "5m"}),
    )
    expected = [
        f"{asking.url('')}: the host sent Retry-After; ",
        f"{ruled.url('')}: waiting out Crawl-delay in robots.txt of 5m; ",
        f"{mute.url('')}: waiting for robots.txt",
        f"{down.url('')}: down (status 502); waiting up to ",
    ]

    def explained(name, *phrases):
        text = crawld("explain", name, status=None).stdout
        return all(phrase in text for phrase in phrases)

    wait_until(lambda: explained("job", *expected))
    wait_until(lambda: explained("slow", "waiting out its delay of 5m; "))
    assert "the last attempt gave status 429" in crawld("explain", "job", asking.url()).stdout
    crawld.configure(min_free="999TB")
    crawld.daemon.send_signal(signal.SIGHUP)
    wait_until(lambda: explained("slow", "low disk space pauses the crawl"))


def test_explain_names_the_rule_or_the_outcome_for_a_url(crawld, site, database):
    crawld.configure(database=database)
    site["/robots.txt"] = "User-agent: *\nDisallow: /d/sec*t"
    site["/d/"] = page("flaky", "secret", "private", "../up", "one")
    site["/d/flaky"], site["/d/one"] = [Reply(500), Reply(410)], page("two")
    rules = {"scope": {"exclude": ["priv.te"]}, "limits": {"max_depth": 1}}
    crawld.serve().drop(job(site.url("/d/"), **rules))
    crawld.wait_for()

    for path, phrase in {
        "/d/flaky?utm_source=x": "fetched: status 410\n  attempts: 2\n  depth 1, linked from h",
        "/d/secret": "blocked by 'Disallow: /d/sec*t' in robots.txt",
        "/d/private": "matches the pattern 'priv.te' of scope.exclude",
        "/up": f"scope.mode is prefix, which covers 127.0.0.1:{site.port}/d/*",
        "/d/two": "deeper than limits.max_depth of 1",
        "/d/unlinked": "no link that was followed has led to it",
    }.items():
        assert phrase in crawld("explain", "job", site.url(path)).stdout
    assert "no job" in crawld("explain", "other", status=2).stderr


def test_approve_needs_no_daemon(crawld, site):
    paths = [f"/{n}" for n in range(12)]
    site["/"], site.default = page(*paths), page()
    feeding = job(site.url(), outputs=["changes"])
    crawld.crawl(feeding)
    site.default = Reply(404)
    crawld.crawl(feeding)

    assert "12 removals approved" in crawld("approve", "job").stdout
    assert crawld.crawl(feeding).manifest["counts"]["changes"]["removed"] == 12


def test_the_schema_accepts_the_examples_and_refuses_mistakes(crawld):
    schema = json.loads(crawld("schema").stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    valid = jsonschema.Draft7Validator(schema).is_valid
    examples = sorted(Path(__file__).parents[2].glob("etc/jobs/*.yaml"))

    assert examples
    for path in examples:
        assert all(map(valid, yaml.safe_load_all(path.read_text())))
    hook = {"kind": "http", "url": "https://a.example/x"}
    crawld.configure(destinations={"search": hook, "team": hook})
    assert all(map(valid, crawld.json("check", *examples)))
    for mistake in ({"seed": "x"}, {"content": "pdf"}, {"politeness": {"robots": 3}}):
        assert not valid({"seeds": ["https://example.org/"], **mistake})


def test_bash_completes_commands_options_and_job_names(crawld, site):
    site["/"] = page()
    crawld.serve().drop(job(site.url(), name="manual"))
    crawld.wait_for("manual")
    (crawld.root / "crawld").write_text(f'#!/bin/sh\nexec {" ".join(COMMAND)} "$@"\n')
    (crawld.root / "crawld").chmod(0o755)
    script = """eval "$(_CRAWLD_COMPLETE=bash_source crawld)"
        for line in "crawld pa" "crawld run --max-p" "crawld pause ma"; do
            COMP_WORDS=($line); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); COMPREPLY=()
            _crawld_completion crawld; echo "${COMPREPLY[*]}"
        done"""

    env = crawld.env | {"PATH": f"{crawld.root}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)

    assert done.stdout.split() == ["pause", "--max-pages", "manual"]
