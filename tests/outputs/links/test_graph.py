from types import SimpleNamespace

import pytest

from crawld.model.parsing import Refs
from crawld.outputs.links.graph import LONGEST_ANCHOR
from crawld.outputs.links.problems import Fate
from tests.support.links import HOME, answered, judged, lines_of

OLD, NEW = (f"{HOME}{path}" for path in ("old", "new"))


@pytest.fixture
def report():
    """Runs that end on the day given, each with the history that the one before it left."""
    history = []

    def run(day, links, fates, anchors=None, complete=True, **rules):
        edges = [(*link.partition("#")[::2], "text") for link in links]
        pages = {HOME: Refs(edges, []), NEW: Refs([], anchors)}
        findings = judged(pages, fates, history, day, complete, **rules)
        history[:] = findings.next_history()
        return [SimpleNamespace(**line) for line in lines_of(findings)]

    return run


def test_a_problem_keeps_its_first_day_and_is_reported_as_fixed_once(report):
    report("Monday", [OLD], [answered(OLD, 404)])
    [broken] = report("Tuesday", [OLD], [answered(OLD, 404)])
    [fixed] = report("Wednesday", [OLD], [answered(OLD, 200)])

    assert (broken.state, broken.first_seen, broken.failures) == ("broken", "Monday", 2)
    assert broken.referrers == [{"url": HOME, "text": "text", "line": None}]
    assert (fixed.state, fixed.cause) == ("fixed", "it works again")
    assert report("Thursday", [OLD], [answered(OLD, 200)]) == []


def test_only_a_complete_run_can_say_that_a_link_has_been_taken_out(report):
    report("Monday", [OLD], [answered(OLD, 404)])

    assert report("Tuesday", [], [], complete=False) == []
    assert [each.cause for each in report("Wednesday", [], [])] == ["nothing links to it any more"]


def test_a_link_is_judged_by_the_end_of_its_redirects(report):
    [dead] = report("Monday", [OLD], [answered(OLD, 301, NEW), answered(NEW, 410)])
    [loop] = report("Tuesday", [OLD], [answered(OLD, 301, NEW), answered(NEW, 301, OLD)])

    assert (dead.url, dead.status, dead.redirects) == (OLD, 410, [NEW])
    assert (loop.error, loop.redirects) == ("redirects", [NEW, OLD])


def test_a_server_that_will_not_tell_leaves_a_link_unverified(report):
    [problem] = report("Monday", [OLD], [answered(OLD, 403)])
    assert problem.state == "unverified"


def test_a_fragment_is_broken_only_where_the_pages_anchors_are_known(report):
    links = [f"{NEW}#here", f"{NEW}#gone", f"{NEW}#top"]

    assert report("Monday", links, [answered(NEW, 200)], anchors=None) == []
    assert report("Monday", links, [answered(NEW, 200)], ["here"], fragments=False) == []
    [problem] = report("Monday", links, [answered(NEW, 200)], ["here"])
    assert (problem.url, problem.error) == (f"{NEW}#gone", "fragment")


def test_ignored_links_and_those_that_were_never_tried_are_left_out(report):
    expired = Fate(NEW, "expired", None, None, None, None)
    assert report("Monday", [OLD, NEW], [answered(OLD, 404), expired], ignore=("old",)) == []


def test_an_overlong_fragment_is_not_checked(report):
    link = f"{NEW}#{'x' * (LONGEST_ANCHOR + 1)}"
    assert report("Monday", [link], [answered(NEW, 200)], anchors=[]) == []
