import hashlib
import json

import pytest

from crawld.model.http import Failure
from crawld.model.job import Job, Politeness
from crawld.model.parsing import Parsed
from crawld.model.policy import host_wait, next_step
from crawld.model.record import record_line
from crawld.model.work import Chain, Kind, Verdict
from tests.support.samples import response, result


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [(Failure("timeout", ""), "failed"), *((response(s), "fetched") for s in (408, 429, 500))],
)
def test_a_passing_fault_is_retried_three_times_with_growing_waits(answer, outcome):
    steps = [next_step(result(answer, attempts=n)) for n in range(4)]
    assert [(s.action, s.wait) for s in steps[:3]] == [("retry", 1), ("retry", 2), ("retry", 4)]
    assert (steps[3].action, steps[3].outcome) == ("done", outcome)
    excused = next_step(result(answer, excused=True, attempts=3))
    assert (excused.action, excused.attempts) == ("retry", 3)


@pytest.mark.parametrize(
    ("value", "action", "wait"),
    [
        ("120", "retry", 120),
        ("Thu, 01 Jan 2015 00:01:00 GMT", "retry", 60),
        *((junk, "retry", 0) for junk in ("-5", "nan", "soon")),
        ("7200", "done", 7200),
    ],
)
def test_retry_after_holds_the_host(value, action, wait):
    answer = response(503, retry_after=value, date="Thu, 01 Jan 2015 00:00:00 GMT")
    step = next_step(result(answer))
    assert (step.action, step.host_wait) == (action, wait)


@pytest.mark.parametrize(("max_wait", "days"), [(0, 1), (3600, 1), (86400, 2), (None, 60)])
def test_one_header_cannot_shut_a_host_out_for_long(max_wait, days):
    job = Job(politeness=Politeness(max_wait=max_wait))
    assert host_wait(response(503, retry_after="999999999"), job) == days * 86400


def test_a_redirect_may_return_only_if_the_chain_set_a_cookie():
    back, hops = response(302, location="/a?utm_x=1#top"), ((1, "https://a.example/a"),)
    assert next_step(result(back, chain=Chain(hops))).error == "redirects"
    step = next_step(result(back, chain=Chain(hops, True)))
    assert (step.action, step.redirect) == ("follow", "https://a.example/a")
    assert next_step(result(back, chain=Chain(hops * 9, True))).action == "follow"
    assert next_step(result(back, chain=Chain(hops * 10, True))).error == "redirects"


@pytest.mark.parametrize(
    ("answer", "error"),
    [(response(404), None), (response(503), "robots"), (Failure("dns", ""), "dns")],
)
def test_a_missing_robots_txt_allows_all_and_an_unreachable_one_nothing(answer, error):
    assert next_step(result(answer, kind=Kind.ROBOTS, attempts=3)).robots.error == error


@pytest.mark.parametrize("content", ["text", "html", "none"])
def test_a_record_is_one_line_with_the_content_that_the_job_asks_for(content):
    answer = response(body=b"hello", content_type="Text/HTML; charset=utf-8")
    page = result(answer, Job(content=content), parsed=Parsed(title="a\nb", content=b'"hi"'))
    (line,) = record_line(page, next_step(page), 0).splitlines()
    record = json.loads(line)
    assert record["id"] == hashlib.sha256(b"https://a.example/").hexdigest()
    assert (record["content_type"], record["size"], record["title"]) == ("text/html", 5, "a\nb")
    assert record["fetched_at"] == "1970-01-01T00:00:01.500Z"
    bodies = {key: record[key] for key in ("text", "html") if key in record}
    assert bodies == ({} if content == "none" else {content: "hi"})


def test_a_url_that_was_never_requested_has_no_time_or_status():
    page = result(Verdict("blocked", "robots"))
    record = json.loads(record_line(page, next_step(page), 9))
    assert (record["outcome"], record["error"]) == ("blocked", "robots")
    assert record["fetched_at"] is record["status"] is record["text"] is None
