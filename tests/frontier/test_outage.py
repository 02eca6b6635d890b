from crawld.frontier.outage import Outage
from crawld.model.fetch_keys import Fetch
from crawld.model.http import Failure
from tests.support.samples import response, task

TIMEOUT = Failure("timeout", "too slow")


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
