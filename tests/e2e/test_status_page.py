import contextlib
import http.client
import os
import re
import signal
import threading
from urllib.parse import quote

import pytest

from tests.support import browser
from tests.support.program import PATIENCE, Crawld, job, wait_until
from tests.support.site import Raw, Reply, page, trickle

MARKUP = "<img src=x onerror=alert(1)>"


def shows(tab, selector, text):
    tab.locator(selector).filter(has_text=text).first.wait_for(timeout=PATIENCE * 1000)


def test_the_page_follows_a_crawl_by_itself_and_says_when_the_daemon_is_gone(crawld, site):
    release = threading.Event()
    site["/"] = page("/garbled", "/held")
    site["/garbled"] = Raw(f"{MARKUP}\x1b[31m\r\n\r\n".encode())
    site["/held"] = Reply(body="late", wait_for=release)
    crawld.serve()

    with browser.visit(crawld.url) as tab:
        complaints = []
        tab.on("console", lambda message: complaints.append(message.text))
        shows(tab, "#jobs", "No jobs yet")
        shows(tab, "#workers", "All are idle")
        assert tab.locator("#silent").is_hidden()
        assert tab.evaluate("getComputedStyle(document.querySelector('dl')).display") == "flex"

        crawld.drop(job(site.url(), name="docs", fetch={"retries": 0, "timeout": "5m"}))
        (crawld.spool / os.fsdecode(MARKUP.encode() + b"\xff\x1b.yaml")).write_text("seeds: 1")
        shows(tab, "#jobs tbody tr", re.compile(r"docs.*running\s*1", re.DOTALL))
        shows(tab, "#workers tbody tr", re.compile(r"run.*/held\s*\d+m", re.DOTALL))
        release.set()
        shows(tab, "#jobs tbody tr", re.compile(r"finished\s*1\s*2 fetched, 1 failed"))
        shows(tab, "#failures tbody tr", re.compile("/garbled.*protocol", re.DOTALL))
        shows(tab, "#rejections tbody tr", MARKUP + r"\udcff\x1b.yaml")
        shows(tab, "#busiest tbody tr", "127.0.0.1")
        shows(tab, "#slowest tbody tr", "127.0.0.1")
        shows(tab, "#throughput", "URLs, up to")
        assert tab.locator("img").count() == 0
        assert complaints == []

        for method in ("POST", "PUT", "PATCH", "DELETE", "HEAD"):
            connection = http.client.HTTPConnection(crawld.url.removeprefix("http://"))
            connection.request(method, "/")
            response = connection.getresponse()
            connection.close()
            assert response.status == (200 if method == "HEAD" else 405)
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
        assert "unsafe" not in response.headers["Content-Security-Policy"]

        crawld.stop()
        shows(tab, "#silent", "not answering")
        shows(tab, "#jobs", "finished")
        assert set(tab.requested) == {crawld.url + "/"}


def test_the_page_says_what_each_job_waits_for_and_which_worker_was_killed(crawld, sites):
    slow, busy, shut, hanging = (sites(f"127.0.0.{number}") for number in range(1, 5))
    slow["/robots.txt"] = "User-agent: *\nCrawl-delay: 600"
    busy["/"] = Reply(429, headers={"Retry-After": "50"})
    shut["/robots.txt"] = "User-agent: *\nDisallow: /"
    hanging["/"] = trickle
    crawld.serve().drop(
        job(slow.url(), name="slow"),
        job(busy.url(), name="busy"),
        job(shut.url(), name="shut"),
        job(shut.url(), name="labelled", labels=["gpu"]),
        job(hanging.url(), name="hanging", fetch={"timeout": 1, "retries": 0}),
    )

    with browser.visit(crawld.url) as tab:
        shows(tab, '[id="job slow"]', "waiting out Crawl-delay in robots.txt of 10m")
        shows(tab, '[id="job busy"]', "Retry-After")
        shows(tab, '[id="ailing labelled"]', "it waits for a node with the labels gpu")
        shows(tab, '[id="ailing shut"]', "blocked by 'Disallow: /' in robots.txt")
        shows(tab, "#any-killed", hanging.url())
        shows(tab, "#kills", hanging.url())
    assert "blocked by 'Disallow: /'" in crawld("explain", "shut").stdout


def test_a_fast_job_that_stalls_has_no_rate_and_says_why_everywhere(crawld, sites):
    stalling = {name: sites(f"127.0.0.{n}") for n, name in enumerate(("down", "hung", "busy"), 1)}
    for site in stalling.values():
        site["/"] = page(*(f"/{number}.html" for number in range(300)))
        site.default = lambda hit: page(text=hit.path)
    jobs = [job(s.url(), name=name, fetch={"timeout": "5m"}) for name, s in stalling.items()]
    for number in range(20, 300):
        stalling["down"][f"/{number}.html"] = Reply(502)
        stalling["hung"][f"/{number}.html"] = trickle
        stalling["busy"][f"/{number}.html"] = Reply(429, headers={"Retry-After": "50"})
    waiting = crawld.serve().start("submit", "--wait", crawld.job_file(*jobs))
    reasons = {"down": "is down (status 502)", "hung": "waiting for answers", "busy": "Retry-After"}

    with browser.visit(crawld.url) as tab:
        for name, reason in reasons.items():
            shows(tab, f'[id="job {name}"]', re.compile(rf"{re.escape(reason)}.*\s0\.0/s", re.S))
            assert reason in crawld("status", name).stdout
            assert reason in str(crawld.status(name))
        shows(tab, "#rate", re.compile(r"^0\.0/s"))
    assert re.search("^hung: .*waiting for answers", crawld("status").stdout, re.M)
    assert any(re.match(r"hung: .* 0.0/s; .*waiting for answers", line) for line in waiting.stderr)


def test_a_site_that_starts_to_fail_needs_attention_whatever_the_failure(crawld, sites):
    failures = {
        "erring": (Reply(500), r"the last \d+ requests failed \(status 500\)"),
        "garbling": (Raw(b"what\r\n\r\n"), r"the last \d+ requests failed \("),
        "closing": (Raw(b""), r"down \(the server closed the connection without an answer\)"),
    }
    crawld.serve()
    for number, (name, (answer, _)) in enumerate(failures.items(), 1):
        site = sites(f"127.0.0.{number}")
        site["/"], site["/robots.txt"] = page(*(f"/{n}.html" for n in range(20))), Reply(404)
        site.default = answer
        crawld.drop(job(site.url(), name=name, fetch={"retries": 10}))

    for name, (_, words) in failures.items():
        wait_until(lambda name=name: f'id="ailing {name}"' in crawld.get("/")[1])
        for said in (crawld("status", name).stdout, crawld("explain", name).stdout):
            assert re.search(words, said)


def test_the_status_of_one_job_has_its_concerns_and_its_seeds_fate(crawld, site, sites):
    refused = sites("127.0.0.2")
    site["/"], site["/error"] = page("/error"), Reply(500)
    crawld.configure(network={"allow": ["127.0.0.1"]})
    crawld.serve().drop(job(site.url(), fetch={"retries": 0}), job(refused.url(), name="refused"))
    crawld.wait_for(), crawld.wait_for("refused")

    assert "1 of 2 URLs answered with a server error" in crawld("status", "job").stdout
    said = crawld("status", "refused").stdout
    assert re.search(f"the seed {refused.url()}: .*network.allow", said)
    crawld.stop()
    assert crawld("status", "refused").stdout == said


def test_private_pages_are_not_among_the_latest_changes(crawld, site):
    site["/"] = page("/withdrawn", *(f"/{n}" for n in range(12)))
    site.default = lambda hit: page(text=f"About {hit.path}")
    site["/robots.txt"] = Reply(404)
    member = job(site.url(), name="member", fetch={"auth": {"bearer": "Hush"}})
    crawld.serve().drop(member, job(site.url(), outputs=["changes"]))
    crawld.wait_for("member"), crawld.wait_for()
    site["/withdrawn"] = Reply(403)
    lines = []
    for run in (2, 3):
        crawld("trigger", "job")
        lines += crawld.wait_for(run=run).lines("changes.jsonl")

    assert [line["reason"] for line in lines] == ["private"]
    assert '<td>removed<td class="text url' not in crawld.get("/jobs/job")[1]
    text = crawld.get("/jobs/member")[1]
    assert "The job has credentials" in text and site.url() not in text


def test_urls_that_are_given_up_with_their_site_are_not_counted_as_requested(crawld, site):
    site["/"] = page("/old", *(f"/{number}.html" for number in range(900)))
    site["/old"] = Reply(301, headers={"Location": "/"})
    site.default = Reply(502)
    site["/robots.txt"] = Reply(404)
    crawld.serve().drop(job(site.url(), fetch={"max_outage": 0, "retries": 0}))
    crawld.wait_for()

    status = crawld.status()
    assert status["outcomes"]["failed"] > 800
    assert status["requested"] == len(site.log) - len(site.hits("/robots.txt")) < 100
    text = wait_until(lambda: re.search(r"URLs, up to ([\d.]+)/s", crawld.get("/")[1]))
    assert float(text[1]) <= 50


def test_a_failing_notify_needs_attention_and_a_paused_job_has_no_next_run(crawld, site, database):
    site["/"], site["/Hush"] = page(text="Words"), Reply(500)
    crawld.configure(database=database)
    keys = {"notify": site.url("/Hush"), "schedule": {"every": "1d"}, "outputs": ["links"]}
    crawld.serve().drop(job(site.url(), **keys))
    wait_until(lambda: "cannot notify: status 500" in crawld.get("/")[1])
    crawld("pause", "job")

    status, text = crawld.get("/jobs/job/")
    assert status == 200
    assert "cannot notify: status 500" in text
    assert "No broken links." in text
    assert "Hush" not in text
    assert crawld.status()["next_run_at"] is None
    table = crawld("status").stdout
    assert "job: cannot notify: status 500" in table
    assert "NEXT RUN" not in table
    wait_until(lambda: crawld.metric("crawld_notify_failing", job_name="job") == 1)

    site["/Hush"] = Reply(200)
    crawld("resume", "job")
    wait_until(lambda: "Nothing needs attention" in crawld.get("/jobs")[1])
    assert crawld.status()["next_run_at"]
    wait_until(lambda: crawld.metric("crawld_notify_failing", job_name="job") == 0)


def test_a_jobs_page_shows_what_was_left_out_and_what_changed_also_on_a_phone(crawld, site):
    long = ["/" + quote("статья-" * 30) + end for end in "12"]
    actions = ["/w?action=delete&id=1&hash=Hush", "/w?action=delete&id=2", "/w?_wpnonce=Hush"]
    price = "<b class=price>Hush</b>"
    site["/"] = page("/a", "/b?key=Hush", "/days/1", *long, *actions, text=f"Hush {price}")
    site["/a"] = [page(text="Hush, old"), page(text="Hush, new")]
    site["/b?key=Hush"] = [page(text="Hush b"), Reply(404)]
    for day in range(1, 100):
        site[f"/days/{day}"] = page(f"/days/{day + 1}", text="No events")
    offers = {"each": ".price", "fields": {"price": {"select": "xpath:.", "type": "number"}}}
    extract = {"fields": {"author": ".author"}, "items": {"offers": offers}}
    crawld.serve().drop(job(site.url(), outputs=["changes", "items"], extract=extract))
    crawld.wait_for()
    crawld("trigger", "job")
    crawld.wait_for(run=2)

    with browser.visit(f"{crawld.url}/jobs/job/") as tab:
        tab.set_viewport_size({"width": 390, "height": 800})
        shows(tab, "#items", re.compile(r"offers\s*1"))
        shows(tab, '[id="field offers.price"]', re.compile(r"price\s*1\s*1\s*0"))
        shows(tab, '[id="field author"]', re.compile(r"author\s*\d\d\s*0\s*0"))
        shows(tab, "#actions", re.compile(r"its parameter action says delete\s*2"))
        shows(tab, "#dead-ends", "/days/{n}")
        shows(tab, "#latest-changes tr", re.compile(rf"run 2\s*changed\s*{site.url('/a')}"))
        shows(tab, "#latest-changes tr", re.compile(r"run 2\s*removed.*/b\?key=\[hidden]", re.S))
        lines = [line for run in (1, 2) for line in crawld.output(run=run).lines("changes.jsonl")]
        assert tab.locator("#latest-changes tbody tr").count() == len(lines)
        for end in "12":
            shows(tab, "#failures", re.compile(f"{'статья-' * 30}{end}\\s*status 404"))
        edges = "cells => cells.map(cell => cell.getBoundingClientRect().right)"
        assert max(tab.locator("#failures td, #latest-changes td").evaluate_all(edges)) <= 390
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
        assert "Hush" not in tab.content() + crawld.get("/")[1] + crawld.get("/api/v1/jobs")[1]
        tab.get_by_role("link", name="crawld").click()
        shows(tab, "#jobs", "finished")


def test_the_rejected_files_are_those_in_the_folder(crawld, site):
    def listed():
        return set(re.findall(r'id="rejection (\S+)"', crawld.get("/")[1]))

    crawld.serve()
    for name in ("a.yaml", "b.yaml"):
        (crawld.spool / name).write_text("seeds: []")
    wait_until(lambda: listed() == {"a.yaml", "b.yaml"})
    crawld.drop(job(site.url(), name="a"))
    wait_until(lambda: listed() == {"b.yaml"})
    crawld.stop()
    (crawld.spool / "rejected/c.yaml").touch()
    (crawld.spool / "rejected/c.yaml.error").symlink_to(crawld.config)

    text = crawld.serve().get("/")[1]

    assert listed() == {"b.yaml", "c.yaml"}
    assert "a job needs at least one URL" in text
    assert "min_free" not in text


def test_with_many_jobs_on_a_phone_it_leads_with_trouble_updates_and_stays_put(crawld, sites):
    site, other = sites(), sites("127.0.0.2")
    site["/"] = page(text="Words")
    names = [f"job-{number:03}" for number in range(216)]
    crawld.serve()
    crawld("submit", "--wait", crawld.job_file(*(job(site.url(), name=name) for name in names)))

    with browser.visit(crawld.url) as tab:
        tab.set_viewport_size({"width": 390, "height": 800})
        table = tab.locator("#jobs .scroll")
        table.focus()
        tab.evaluate(
            "getSelection().selectAllChildren(document.getElementById('job job-100').cells[0])"
        )
        selected = tab.evaluate("getSelection().toString()")
        site["/"] = Reply(404)
        crawld("trigger", "job-100")
        crawld.drop(job(other.url("/" + "long" * 40), name="zzz"))

        shows(tab, "#attention", "zzz")
        shows(tab, "#attention", "job-100")
        assert tab.locator("#jobs tbody tr").first.get_attribute("id") == "job job-100"
        assert tab.evaluate("getSelection().toString()").startswith(selected.strip())
        assert table.evaluate("table => table.matches(':focus')")
        assert table.evaluate("table => table.scrollWidth == table.clientWidth")
        assert tab.locator("#jobs progress").first.is_visible()
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
        assert tab.locator("#attention").evaluate("part => part.offsetTop") < 200
        for scheme in ("light", "dark"):
            tab.emulate_media(color_scheme=scheme)
            assert browser.least_contrast(tab) >= 4.5


def test_a_jobs_page_has_its_runs_and_troubles_but_no_credentials_or_content(crawld, site, sites):
    hook = sites("127.0.0.2")
    hook.default = Reply(503)
    site["/"] = page("/error", "/garbled", "/blank", "mailto:a@b", title="Hush", text="Hush")
    site["/error"], site["/garbled"] = Reply(500, "Hush"), Raw(b"Hush\r\n\r\n")
    site["/blank"] = "<script src=a.js></script>"
    (crawld.root / "token").write_text("token")
    destination = {"kind": "http", "url": hook.url("/Hush"), "auth": {"bearer": "Hush"}}
    crawld.configure(destinations={"hook": destination}, api={"token_file": "token"})
    fetch = {"retries": 0, "auth": {"bearer": "Hush"}, "headers": {"X-Key": "Hush"}}
    name = "a #1?"
    keys = {"outputs": ["jsonl", "changes"], "deliver": ["hook"], "schedule": {"every": "1d"}}
    crawld.serve().drop(job(site.url(), name=name, fetch=fetch, **keys))
    crawld.wait_for(name)
    crawld("trigger", name)
    crawld.wait_for(name, 2)
    crawld.token = "token"
    crawld.api("POST /leases", json={"job": name, "group": "indexer"})

    with browser.visit(crawld.url) as tab:
        tab.keyboard.press("Tab")
        tab.keyboard.press("Enter")
        shows(tab, "h1", f"crawld / {name}")
        shows(tab, "#waits", "it waits for its schedule")
        shows(tab, "#statuses", re.compile(r"200\s*2\s*500\s*1"))
        shows(tab, "#errors", re.compile(r"protocol\s*1"))
        shows(tab, "#warnings", re.compile(r"empty\s*1"))
        shows(tab, "#skipped", re.compile(r"scheme\s*1"))
        shows(tab, "#failures", re.compile(r"/error\s*status 500"))
        shows(tab, "#destinations", "503")
        shows(tab, "#consumers", re.compile(r"indexer\s*8"))
        assert tab.locator("#runs tbody tr").count() == 2
        assert tab.locator("#chart-changes title").all_text_contents() == ["Run 1: 2", "Run 2: 0"]
        assert "Hush" not in tab.content()
        tab.set_viewport_size({"width": 390, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
        crawld("remove", name)
        shows(tab, "#notice", "There is no such job")
    assert crawld.get("/jobs/%00")[0] == 404


def test_each_node_of_a_cluster_shows_the_clusters_jobs(tmp_path, postgres, site):
    site["/"], site["/slow"] = page("/error", "/slow"), trickle
    site["/error"] = Reply(500)
    url = postgres.new_database()
    with contextlib.ExitStack() as stack:
        nodes = [stack.enter_context(contextlib.closing(Crawld(tmp_path / name))) for name in "ab"]
        for node in nodes:
            identity = {"name": node.root.name, "labels": [node.root.name]}
            node.configure(database=url, output=str(tmp_path / "out"), node=identity)
            node.serve()
        nodes[0].drop(job(site.url(), labels=["b"], fetch={"retries": 0, "timeout": "5m"}))

        with browser.visit(nodes[0].url) as tab:
            shows(tab, "#cluster", "This is node a, of a, b.")
            shows(tab, "#attention", "answered with a server error")
            tab.get_by_role("link", name="job").first.click()
            shows(tab, "#waits", "node b has 1 of its hosts")
            shows(tab, "#failures", "/error")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_status_reads_the_store_when_no_daemon_runs(crawld, site, database, how):
    crawld.configure(database=database)
    site["/"] = page()
    waiting = job(site.url(), name="going", labels=["absent"])
    crawld.serve().drop(job(site.url(), name="done"), waiting, waiting | {"name": "too"})
    crawld.wait_for("done")
    wait_until(lambda: crawld.status("going") and crawld.status("too"))
    before = crawld.json("status", "done")
    crawld.stop(how)

    done = crawld("status")

    assert "No crawld is running" in done.stderr
    assert re.search(r"done +1 +finished +1", done.stdout)
    assert done.stdout.count("stands still until crawld is started") == (0 if database else 2)
    assert crawld.json("status", "done") == before
    assert "there is no job" in crawld("status", "other", status=2).stderr
