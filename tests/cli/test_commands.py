import json
import os
import pty
import re
import signal
import threading

import pytest

from tests.support.program import job, wait_until
from tests.support.site import Reply, page, redirect


def test_run_needs_only_a_url_and_says_where_the_output_is(crawld, site, tmp_path):
    del crawld.env["CRAWLD_CONFIG"]  # so nothing allows loopback but the seed itself
    site["/docs/"] = page("a", "b", "c", title="Docs")
    flags = ["--delay", "0", "--max-pages", "3", "--content", "html", "--outputs", "jsonl,warc"]

    done = crawld("run", site.url("/docs/"), *flags, "--output", tmp_path / "o", "--name", "mine")

    folder = tmp_path / "o/mine/000001"
    assert f"scope is 127.0.0.1:{site.port}/docs/*" in done.stderr
    assert "mine: run 1 finished (max_pages)" in done.stdout
    assert f"output   {folder}" in done.stdout
    manifest = json.loads((folder / "manifest.json").read_text())
    assert {file["name"] for file in manifest["files"]} | {"manifest.json"} == set(
        os.listdir(folder)
    )
    first = json.loads((folder / "pages-00001.jsonl").read_text().splitlines()[0])
    assert first["html"].startswith("<title>Docs</title>")


def test_run_shows_a_live_bar_on_a_terminal_and_plain_lines_elsewhere(crawld, site):
    site["/"] = page("/slow")
    site["/slow"] = page(delay=2)
    screen, terminal = pty.openpty()
    crawld.env |= {"TERM": "xterm", "COLUMNS": "100"}

    plain = crawld("run", site.url(), "--delay", "0").stderr
    process = crawld.start("run", site.url(), "--delay", "0", stderr=terminal)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as file, pytest.raises(OSError, match="Input/output"):
        while True:
            shown += file.read(4096)

    figures = r"\d done, 0 failed, 1 pending, [\d.]+/s"
    assert process.wait() == 0
    assert re.search(f"━.*{figures}", shown.decode())
    assert re.search(f"^127.0.0.1: {figures}$", plain, re.M)
    assert "\x1b" not in plain


def test_an_interrupted_run_resumes_and_other_seeds_need_a_decision(crawld, site):
    go_on = threading.Event()
    site["/"] = page("/hangs", "/after")
    site["/hangs"] = page(wait_for=go_on)
    site["/other"] = page()
    command = ("run", site.url(), "--delay", "0")
    process = crawld.start(*command)
    wait_until(lambda: site.hits("/hangs"))

    process.send_signal(signal.SIGINT)
    assert process.wait(20) == 130  # long before the fetch's own deadline
    assert "run the same command again to resume" in process.stderr.read()
    refusal = crawld("run", site.url("/other"), status=2).stderr
    go_on.set()
    resumed = crawld(*command)

    assert "--name" in refusal
    assert "--restart" in refusal
    assert "resuming run 1" in resumed.stderr
    assert site.paths() == ["/", "/hangs", "/hangs", "/after"]
    assert len(crawld.output("127.0.0.1").records) == 3


def test_restart_publishes_the_unfinished_run_as_cancelled(crawld, site):
    site["/"], site["/other"] = page("/hangs"), page()
    site["/hangs"] = page(wait_for=threading.Event())
    process = crawld.start("run", site.url(), "--delay", "0")
    wait_until(lambda: site.hits("/hangs"))
    process.kill()
    process.wait()

    crawld("run", site.url("/other"), "--delay", "0", "--restart")

    old, new = (crawld.output("127.0.0.1", run) for run in (1, 2))
    assert (old.manifest["state"], old.pages["/hangs"]["outcome"]) == ("cancelled", "expired")
    assert list(new.pages) == ["/other"]
    assert (new.path.parent / "latest").resolve() == new.path


def test_a_run_whose_seeds_give_nothing_fails_and_says_why(crawld, site):
    site["/robots.txt"] = Reply(body="User-agent: *\nDisallow: /secret")
    for n in range(3):
        site[f"/{n}"] = redirect(f"/{n + 1}" if n < 2 else "/missing")

    done = crawld("run", site.url("/secret"), site.url("/0"), "--delay", "0", status=1)

    assert f"{site.url('/secret')}: blocked by 'Disallow: /secret' in robots.txt" in done.stderr
    assert f"{site.url('/missing')}: fetched: status 404" in done.stderr
    output = crawld.output("127.0.0.1")
    assert (output.manifest["state"], output.manifest["reason"]) == ("failed", "no_usable_seed")
    assert not (output.path.parent / "latest").is_symlink()


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["run", "missing.yaml"], 2, "missing.yaml: No such file"),
        (["run", "ftp://127.0.0.1/"], 2, "not an http or https URL"),
        (["run", "http://127.0.0.1/", "--delay", "soon"], 2, '--delay: "soon" is not a duration'),
        (["run", "http://127.0.0.1/", "--name", "../x"], 2, "--name: "),
        (["run", "http://127.0.0.1/", "--outputs", "jsonl,pdf"], 2, '--outputs: "pdf" is not one'),
        (["check", "."], 2, "Is a directory"),
        (["serve", "--listen", "80"], 2, "is not HOST:PORT"),
        (["serve", "--config", "missing.yaml"], 2, "missing.yaml: No such file"),
        (["status"], 1, "no crawld is running"),
    ],
)
def test_a_users_mistake_gets_one_line(crawld, args, status, message):
    [line] = crawld(*args, status=status).stderr.splitlines()

    assert message in line
    assert not crawld.data.exists()


def test_check_prints_jobs_as_understood_without_their_credentials(crawld):
    path = crawld.root / "two.yaml"
    path.write_text(
        "name: a\nseeds: example.org\npoliteness: {delay: 500ms}\n---\n"
        "name: b\nseeds: example.org\nfetch: {auth: {user: me, password: hunter2}}\n"
    )

    first, second = crawld.json("check", path)

    assert (first["seeds"], first["politeness"]["delay"]) == (["https://example.org/"], 0.5)
    assert second["fetch"]["auth"]["password"] == "[hidden]"


def test_status_health_and_metrics_show_a_run_and_sigterm_drains_it(crawld, site):
    go_on = threading.Event()
    site["/"] = page("/slow", "/later")
    site["/slow"] = page(title="Slow", wait_for=go_on)
    crawld.serve()
    assert crawld.get("/healthz")[0] == 200
    crawld.drop(job(site.url()))
    wait_until(lambda: site.hits("/slow") and crawld.metric("crawld_urls_pending") == 2)

    [status] = crawld.json("status", "job")
    assert (status["state"], status["pending"], status["outcomes"]["fetched"]) == ("running", 2, 1)
    assert re.search(r"job +1 +running +1 +0 +0 +0 +2", crawld("status").stdout)
    assert re.search(r"fetcher-\d+ +run +[\d.]+s +http://.*/slow", crawld("workers").stdout)
    assert "no job" in crawld("status", "jbo", status=2).stderr
    assert crawld.metric("crawld_urls_total", job_name="job", outcome="fetched") == 1
    assert crawld.metric("crawld_responses_total", code="404") == 1
    crawld.daemon.terminate()
    wait_until(lambda: "stopping" in crawld.log)
    go_on.set()
    assert crawld.daemon.wait(30) == 0
    assert site.paths() == ["/", "/slow"]

    assert crawld.serve().wait_for().pages["/slow"]["title"] == "Slow"
    assert site.paths() == ["/", "/slow", "/later"]


def test_preview_shows_one_pages_record_and_links_and_stores_nothing(crawld, site):
    site["/robots.txt"] = "User-agent: *\nDisallow: /docs/secret"
    site["/docs/old"] = Reply(301, headers={"Location": "new"})
    site["/docs/new"] = page("a", "/blog", title="New", text="<b>Bold</b>\x1b[2J")
    extract = {"main": "p", "fields": {"first": "a@href", "author": ".by"}}
    file = crawld.job_file(job(site.url("/docs/"), content="markdown", extract=extract))

    shown = crawld("preview", file, site.url("/docs/old")).stdout
    data = crawld.json("preview", file, site.url("/docs/new"))
    refused = crawld("preview", file, site.url("/docs/secret"), status=1).stderr

    assert "\nfields.author: (nothing matches)\n" in shown
    assert "\n--- markdown ---\n**Bold**" in shown
    assert "\x1b" not in shown
    assert data["record"]["fields"] == {"first": site.url("/docs/a"), "author": None}
    assert [link["skipped"] for link in data["links"]] == [None, "scope"]
    assert "robots.txt disallows it" in refused
    assert site.paths() == ["/docs/old", "/docs/new", "/docs/new"]
    assert not crawld.data.exists()
