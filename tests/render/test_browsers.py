import os

import gevent
import pytest

from crawld.model.rendering import Page
from crawld.render import browsers
from crawld.render.browsers import Browsers, Launch
from tests.support import outside
from tests.support.rendering import browser_processes
from tests.support.samples import response

pytestmark = pytest.mark.slow


@pytest.fixture
def render():
    """Renders a page for a run, and returns its tab."""
    launch = Launch(outside.program("chromium"), sandbox=False)
    pool = Browsers()

    def render(run=1):
        tab = pool.take(run, launch, draws=False)
        page = Page("http://a.test/", response(200, b"Hi"), "utf-8", "crawld", [], None, False)
        assert b"Hi" in gevent.spawn(tab.render, page, lambda request: None).get().html
        pool.give_back(tab, is_sound=True)
        return tab

    yield render
    pool.close()


def wait_until(condition):
    with gevent.Timeout(60):
        while not condition():
            gevent.sleep(0.05)


def test_a_tab_serves_its_own_run_again_and_no_other(render):
    first, other, again = render(1), render(2), render(1)

    assert again is first is not other
    assert other.browser is first.browser


@pytest.mark.parametrize("limit", ["PAGES_A_BROWSER", "MOST_FOR_A_BROWSER"])
def test_a_worn_or_bloated_browser_is_replaced(render, monkeypatch, limit):
    old = render().browser
    monkeypatch.setattr(browsers, limit, 1)
    if limit == "MOST_FOR_A_BROWSER":
        wait_until(lambda: not old.is_alive)

    assert render().browser is not old
    wait_until(lambda: not old.is_alive)


def test_an_idle_browser_stops_and_another_starts_on_demand(render, monkeypatch):
    monkeypatch.setattr(browsers, "IDLE_FOR", 0.5)
    before = browser_processes(os.getpid())
    render()

    wait_until(lambda: browser_processes(os.getpid()).keys() <= before.keys())

    assert render().browser.is_alive
