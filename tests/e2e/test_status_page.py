import http.client
import os
import re
import threading

from crawld.api.web.page import MAX_JOBS, MAX_WORKERS, render
from crawld.model.status import JobStatus
from crawld.model.units import format_time
from crawld.node.activity import Activity, Failed, Rejected
from crawld.runtime.manager import WorkerStatus
from tests.support import browser
from tests.support.program import PATIENCE, job
from tests.support.site import Raw, Reply, page

MARKUP = "<img src=x onerror=alert(1)>"
NOW = 1_800_000_000.0


def shows(tab, selector, text):
    tab.locator(selector).filter(has_text=text).first.wait_for(timeout=PATIENCE * 1000)


def status(name, **fields):
    blank = dict.fromkeys(("reason", "started_at", "finished_at", "last_success_at"))
    blank |= {"run": 1, "state": "running", "pending": 0, "bytes": 0, "output": ""}
    return JobStatus(name, **blank | {"outcomes": {}, "statuses": {}, "skipped": {}} | fields)


def words(html):
    return " ".join(re.sub(r"<[^>]*>", " ", html.partition("<main>")[2]).split())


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
        shows(tab, "#jobs tbody tr", re.compile(r"docs\s*1\s*running"))
        shows(tab, "#workers tbody tr", re.compile(r"run.*/held\s*\d+m", re.DOTALL))
        release.set()
        shows(tab, "#jobs tbody tr", re.compile(r"finished\s*3 of 3\s*1"))
        shows(tab, "#failures tbody tr", re.compile("/garbled.*protocol"))
        shows(tab, "#rejections tbody tr", MARKUP + r"\udcff\x1b.yaml")
        shows(tab, "#busiest tbody tr", "127.0.0.1")
        shows(tab, "#slowest tbody tr", "127.0.0.1")
        shows(tab, "#throughput", "URLs a second")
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


def test_text_from_outside_stays_short_printable_text_wherever_it_appears():
    text = f"{MARKUP}\x00\x1b\u202e\udcff" + "x" * 10_000
    activity = Activity()
    activity.fetched(text, 1.0)
    activity.failures.append(Failed(NOW, text, text, text, text))
    activity.rejections.append(Rejected(NOW, text, text))
    worker = WorkerStatus("w", "p", "run", text, 1.0)

    html = render(NOW, [status(text, reason=text, problem=text)], [worker], {text: text}, activity)

    assert html.count(r"&lt;img src=x onerror=alert(1)&gt;\x00\x1b\u202e\udcffxxx") == 14
    assert "<img" not in html
    assert "x" * 1000 not in html


def test_a_job_shows_its_progress_rate_next_run_and_held_removals():
    activity = Activity()
    for step in range(300):
        activity.sample(NOW - 598 + 2 * step, {("docs", "fetched"): 50 * step})
    docs = status(
        "docs",
        outcomes={"fetched": 1500},
        pending=500,
        removals_held=12,
        next_run_at=format_time(NOW + 7200),
    )

    html = render(NOW, [docs], [], {}, activity)

    assert "running 1,500 of 2,000 0 0 B 25.0 in 2h" in words(html)
    assert "held back: 12. To release them: crawld approve docs" in words(html)
    assert '<progress value="1500" max="2000">' in html
    assert "30 URLs a second" in words(html)
    lines = re.findall(r'<polyline points="0.0,17 [^"]* (\S+)"', html)
    assert lines == ["100.0,17", "100.0,17"]


def test_a_clock_or_a_count_that_is_set_back_gives_no_negative_rate():
    activity = Activity()
    for at, count in ((-2, 100), (-8, 200), (-6, 0), (-4, 0)):
        activity.sample(NOW + at, {("docs", "fetched"): count})

    assert "URLs a second 0.0" in words(render(NOW, [status("docs")], [], {}, activity))


def test_long_lists_are_cut_and_keep_what_needs_attention():
    jobs = [status(f"a{n}", state="finished") for n in range(MAX_JOBS)]
    jobs += [status("broken", state="failed"), status("live")]
    workers = [WorkerStatus(f"w{n}", "fetcher", "run", "u", 50 - n) for n in range(MAX_WORKERS + 5)]
    workers.append({"name": "x", "pool": "fetcher", "state": "idle"})

    text = words(render(NOW, jobs, workers, {}, Activity()))

    assert text.index("live") < text.index("broken") < text.index("a0")
    assert "2 more; crawld status" in text
    assert f"fetcher: {MAX_WORKERS + 5} busy, 1 idle" in text
    assert f"Time left w{MAX_WORKERS + 4} run" in text
    assert "5 more; crawld workers" in text


def test_hosts_are_ranked_by_requests_and_by_mean_time():
    activity = Activity()
    for host, seconds in [("slow.test", 2.0), *[("busy.test", 1.0)] * 3]:
        activity.fetched(host, seconds)

    busiest, _, slowest = words(render(NOW, [], [], {}, activity)).partition("Slowest hosts")

    assert "busy.test 3 1s slow.test 1 2s" in busiest
    assert "slow.test 1 2s busy.test 3 1s" in slowest


def test_problems_come_first_and_are_shown_without_the_database():
    text = words(render(NOW, None, [], {"disk": "it is full"}, Activity()))

    assert text.index("disk: it is full") < text.index("is unavailable") < text.index("Workers")
    assert "No jobs yet" not in text
