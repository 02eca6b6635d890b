import re

from crawld.api.web.page import MAX_JOBS, MAX_WORKERS, render
from crawld.model.status import JobStatus
from crawld.model.units import format_time
from crawld.node.activity import Activity, Failed, Rejected
from crawld.runtime.manager import WorkerStatus

MARKUP = "<img src=x onerror=alert(1)>"
NOW = 1_800_000_000.0


def status(name, **fields):
    blank = dict.fromkeys(("reason", "started_at", "finished_at", "last_success_at"))
    blank |= {"run": 1, "state": "running", "pending": 0, "bytes": 0, "output": ""}
    return JobStatus(name, **blank | {"outcomes": {}, "statuses": {}, "skipped": {}} | fields)


def words(html):
    return " ".join(re.sub(r"<[^>]*>", " ", html.partition("<main>")[2]).split())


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
    workers.append(WorkerStatus("x", "fetcher", "idle", None, None))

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
