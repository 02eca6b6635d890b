import re
from urllib.parse import quote

import pytest

from crawld.api.rejections import Rejected, Rejections
from crawld.api.web.pages import overview
from crawld.api.web.pages.overview import MAX_JOBS, MAX_WORKERS, Listed, Node
from crawld.model.concerns import concerns_of
from crawld.model.status import Delivery, Failed, JobStatus
from crawld.model.units import format_time
from crawld.node.activity import Activity
from crawld.runtime.manager import Kill, WorkerStatus

MARKUP = "<img src=x onerror=alert(1)>"
NOW = 1_800_000_000.0


def status(name, **fields):
    blank = dict.fromkeys(("reason", "started_at", "finished_at", "last_success_at"))
    blank |= {"run": 1, "state": "running", "pending": 0, "bytes": 0, "output": ""}
    return JobStatus(name, **blank | {"outcomes": {}, "statuses": {}, "skipped": {}} | fields)


def render(now, jobs, workers, problems, activity, kills=(), rejected=()):
    listed = None if jobs is None else [Listed(job, concerns_of(job)) for job in jobs]
    rejections = Rejections(rejected, len(rejected))
    return overview.render(
        now, listed, Node("a", [], problems, workers, kills, rejections, activity)
    )


def crawled(count_at, seconds):
    """The activity of a job that had requested `count_at(n)` URLs after n of its last `seconds`."""
    activity = Activity()
    for second in range(0, seconds + 1, 2):
        activity.requested["docs"] = count_at(second)
        activity.sample(NOW - seconds + second)
    return activity


def words(html):
    return " ".join(re.sub(r"<[^>]*>", " ", html.partition("<main>")[2]).split())


def test_text_from_outside_stays_short_printable_text_wherever_it_appears():
    text = f"{MARKUP}\x00\x1b\u202e\udcff" + "x" * 10_000
    activity = Activity()
    activity.fetched(text, 1.0)
    activity.failures.append(Failed(NOW, text[:100], text, text, text))
    worker = WorkerStatus("w", "p", "run", text, 1.0)

    jobs = [status(text[:100], reason=text, problem=text)]
    more = {"kills": [Kill(NOW, text, text)], "rejected": [Rejected(NOW, text, [text])]}

    html = render(NOW, jobs, [worker], {text: text}, activity, **more)

    assert html.count(r"&lt;img src=x onerror=alert(1)&gt;\x00\x1b\u202e\udcffxxx") > 20
    assert "<img" not in html
    assert "x" * 1000 not in html


def test_a_job_shows_its_progress_rate_next_run_and_held_removals():
    activity = crawled(lambda second: 25 * second, 598)
    docs = status(
        "docs",
        outcomes={"fetched": 1500},
        pending=500,
        removals_held=12,
        next_run_at=format_time(NOW + 7200),
    )

    html = render(NOW, [docs], [], {}, activity)

    assert "running 1 1,500 fetched, 500 pending 0 0 B 25.0/s in 2h" in words(html)
    assert "12 removals are held back; crawld approve docs releases them" in words(html)
    assert 'value="1500" max="2000">' in html
    assert "up to 30.0/s" in words(html)
    lines = re.findall(r'<polyline points="0.0,17 [^"]* (\S+)"', html)
    assert lines == ["100.0,17", "100.0,17"]


def test_a_clock_that_is_set_back_gives_no_negative_rate():
    activity = crawled(lambda second: 50 * second, 20)
    activity.sample(NOW - 100)

    assert "URLs 0.0/s" in words(render(NOW - 99, [status("docs")], [], {}, activity))


def test_long_lists_are_cut_and_keep_what_needs_attention():
    jobs = [status(f"a{n}", state="finished") for n in range(MAX_JOBS)]
    jobs += [status("broken", state="failed"), status("live")]
    workers = [WorkerStatus(f"w{n}", "fetcher", "run", "u", 50 - n) for n in range(MAX_WORKERS + 5)]
    workers.append(WorkerStatus("x", "fetcher", "idle", None, None))

    text = words(render(NOW, jobs, workers, {}, Activity()))

    assert text.index("broken") < text.index("live") < text.index("a0")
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

    assert (
        text.index("disk: it is full") < text.index("is unavailable") < text.index("Workers busy")
    )
    assert "No jobs yet" not in text


@pytest.mark.parametrize(
    ("count_at", "rate"),
    [
        (lambda second: second // 20, "3.0/min"),
        (lambda second: second // 2, "0.5/s"),
        (lambda second: 40 * min(second, 592), "0.0/s"),
        (lambda second: min(second, 500) // 20, "0.0/s"),
        (lambda second: 40 * min(second, 298) + (second == 598), "0.2/min"),
        (lambda second: 40 * max(0, second - 580), "40.0/s"),
    ],
    ids=["slow", "steady", "fast and silent", "slow and silent", "one probe", "just begun"],
)
def test_a_rate_is_the_pace_that_a_job_has_now(count_at, rate):
    assert f"URLs {rate}" in words(render(NOW, [status("docs")], [], {}, crawled(count_at, 598)))


def test_a_paused_job_has_no_rate_at_once():
    paused = status("docs", state="paused", paused=True)

    text = words(render(NOW, [paused], [], {}, crawled(lambda second: 40 * second, 20)))

    assert "URLs 0.0/s" in text
    assert "0 B 0.0/s" in text


def test_a_run_that_is_late_is_overdue_and_one_url_is_singular():
    keys = {"outcomes": {"failed": 1}, "next_run_at": format_time(NOW - 120)}

    text = words(render(NOW, [status("docs", **keys)], [], {}, Activity()))

    assert "2m overdue" in text
    assert "1 of 1 URL gave" in text


def test_a_sentence_keeps_its_url_readable_with_its_backticks_and_its_cause():
    url = f"http://a.test/{quote('`я`' * 900)}?q=`a`&b=`"
    job = status("docs", problem=f"the seed {url}: status 404; see `crawld explain`")

    html = render(NOW, [job], [], {}, Activity())

    assert "the seed http://a.test/`я``я`" in html
    assert "`я`?q=`a`&amp;b=`: status 404; see <code>crawld explain</code>" in html


def test_the_page_leads_with_each_kind_of_trouble():
    ten = {"state": "finished", "outcomes": {"fetched": 10}}
    behind = Delivery("search", 7, "lines", 0, 2, "status 503", 0, None)
    jobs = [
        status("fine", statuses={"200": 9, "404": 1}, **ten),
        status("errors", statuses={"200": 1, "500": 9}, **ten),
        status("links", links_broken=5001, **ten),
        status("walled", warnings={"challenge": 2}, **ten),
        status("behind", deliveries=[behind], **ten),
    ]
    more = {
        "kills": [Kill(NOW, "parser-1", "http://a/slow")],
        "rejected": [Rejected(NOW, "x.yaml", [])],
    }

    html = render(NOW, jobs, [], {}, Activity(), **more)

    attention = words(html).partition("Jobs running")[0]
    for trouble in (
        "errors 9 of 10 URLs answered with a server error",
        "links broken links: 5,001",
        "walled a bot challenge",
        "behind delivery to search: 7 lines to deliver; the last try failed: status 503",
        "the newest is x.yaml",
        "parser-1 was killed now , on http://a/slow",
    ):
        assert trouble in attention
    assert "fine" not in attention
    assert html.count('class="state finished"') == 1
