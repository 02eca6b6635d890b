from collections import Counter

from crawld.frontier.host import Host
from crawld.frontier.lane import ActiveRun, Lane, Waiter
from crawld.frontier.outage import Outage
from crawld.frontier.ready import Ready
from crawld.frontier.response_cache import CACHE_AGE, ResponseCache
from crawld.frontier.rules import Rules
from crawld.model.http import Failure, Request
from crawld.model.job import Fetch, Job, Politeness
from crawld.model.robots import Robots
from crawld.model.settings import PolitenessSettings
from crawld.model.work import LaneRef, Lease, Run
from tests.support.samples import response, task

TIMEOUT = Failure("timeout", "too slow")


def request(url, kind=None):
    return Request(url, (), 30, 1000)


def crawl(priority=1, paused=False, **politeness):
    job = Job(priority=priority, politeness=Politeness(**politeness))
    return ActiveRun(Run(1, 1, job, 0, paused=paused), request, 0)


def host_with(*crawls, wait=0):
    host = Host(Lease("a.example", 1, 1000, wait), 0)
    for number, each in enumerate(crawls):
        lane = host.lanes[number] = Lane(LaneRef(number, number, host.name, "", 0), each, host)
        host.waiting.add(request(str(number)), Waiter(task(), lane))
    return host


def turns(ready, count):
    served = Counter()
    for _ in range(count):
        host = ready.pop(0)
        served[host.lanes[0].active_run] += 1
        ready.schedule(host)
    return served


def test_runs_share_by_priority_not_by_how_many_hosts_they_have():
    ready, wide, urgent = Ready(), crawl(1), crawl(3)
    for host in [host_with(wide) for _ in range(20)] + [host_with(urgent)]:
        ready.schedule(host)
    assert abs(turns(ready, 400)[urgent] - 300) <= 2


def test_a_latecomer_gets_no_credit_for_the_time_before_it_came():
    ready, early, late = Ready(), crawl(), crawl()
    ready.schedule(host_with(early))
    turns(ready, 500)
    ready.schedule(host_with(late))
    assert abs(turns(ready, 100)[late] - 50) <= 1


def test_a_host_is_offered_once_and_not_before_its_time():
    ready, host = Ready(), host_with(crawl(), wait=5)
    ready.schedule(host)
    ready.schedule(host)
    assert ready.next_time() == 5
    assert [ready.pop(4), ready.pop(5), ready.pop(5)] == [None, host, None]


def test_the_strictest_unpaused_job_sets_the_limits_within_the_bounds():
    host = host_with(
        crawl(per_host=8, delay=2), crawl(per_host=4, delay=0), crawl(paused=True, delay=60)
    )
    host.set_limits(PolitenessSettings())
    assert (host.gate.size, host.gate.delay) == (4, 2)
    host.set_limits(PolitenessSettings(min_delay=3, max_per_host=2))
    assert (host.gate.size, host.gate.delay) == (2, 3)
    for asked, limits in [(9, (1, 9)), (1, (1, 2)), (10**6, (4, 2))]:
        host.lanes[0].rules = Rules(Robots(delay=asked))
        host.set_limits(PolitenessSettings())
        assert (host.gate.size, host.gate.delay) == limits


def test_five_failing_urls_are_an_outage_until_max_outage_or_an_answer():
    outage, fetch = Outage(), Fetch(max_outage=60)
    outage.observe(task(), response(), fetch, 0)
    assert not any(outage.observe(task("/0"), TIMEOUT, fetch, 0) for _ in range(9))
    excused = [outage.observe(task(f"/{n}"), TIMEOUT, fetch, 1) for n in range(1, 6)]
    assert excused == [False, False, False, True, True]
    assert outage.verdict(fetch, 60) is None
    assert outage.verdict(fetch, 61).error == "timeout"
    outage.observe(task(), response(404), fetch, 62)
    assert outage.verdict(fetch, 63) is None


def test_a_site_that_never_answered_is_not_waited_for():
    outage, refused = Outage(), Failure("connect", "refused")
    assert not any(outage.observe(task(f"/{n}"), refused, Fetch(), n) for n in range(30))


def test_recent_responses_are_bounded_in_bytes_and_age():
    recent, page = ResponseCache(100_000), response(body=bytes(20_000))
    for number in range(10):
        recent.add(request(str(number)), page, number)
    recent.add(request("huge"), response(body=bytes(90_000)), 10)
    assert [n for n in [*range(10), "huge"] if recent.get(request(str(n)), 0)] == [6, 7, 8, 9]
    assert recent.get(request("7"), since=8) is None
    recent.evict(CACHE_AGE + 8.5)
    assert [n for n in range(10) if recent.get(request(str(n)), 0)] == [9]
