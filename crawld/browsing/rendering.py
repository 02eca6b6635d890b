"""Takes one page through the browser, and says why if that fails."""

import logging
import math
import time
from contextlib import nullcontext

import gevent

from crawld.browsing.page_loader import PageLoader
from crawld.model.errors import Invalid
from crawld.model.http import Response
from crawld.model.job import Job
from crawld.model.parsing import MAX_PAGE, Needs
from crawld.model.rendering import LoadFailed, Page, Rendered, RenderFailed, Rendering
from crawld.model.units import format_duration, format_size
from crawld.model.url import fragment_in, route_in, without_fragment
from crawld.model.work import Result
from crawld.render.browsers import Browsers, Launch
from crawld.render.devtools import BrowserGone, Refused
from crawld.render.process import CannotStart
from crawld.render.settling import NeedsDrawing, StillLoading
from crawld.render.tab import Tab
from crawld.requesting.resources import RunResources
from crawld.runtime.pool import Overrun, deadline_stopped

log = logging.getLogger(__name__)


def render(
    result: Result,
    needs: Needs,
    resources: RunResources,
    browsers: Browsers,
    time_limit: float = math.inf,
) -> None:
    """Fill in the result's `rendering`, or raise. In a pool, the manager keeps the time."""
    url = result.task.url
    run = result.run
    client = resources.client_of(run)
    cookies = resources.cookies
    launch = Launch(client.browser_path, client.settings.browser.sandbox)
    response = result.answer
    assert isinstance(response, Response) and result.parsed and result.parsed.shell
    if response.truncated or response.body.size > MAX_PAGE:
        raise RenderFailed(f"it is cut short, or larger than {format_size(MAX_PAGE)}")
    page = Page(
        url=url,
        response=response,
        encoding=result.parsed.shell.encoding,
        user_agent=run.job.fetch.user_agent,
        cookies=cookies.for_scripts(run.id, url, result.task.chain.passing),
        wait_for=run.job.render.wait_for,
        archives=needs.loaded,
        scrolls=run.job.render.scroll,
        clicks=run.job.render.click,
    )
    rendering = result.rendering = Rendering()
    has_crashed = False
    while True:
        loader = PageLoader(client, resources, result.task, page)
        try:
            draws = page.archives or page.is_thorough or client.needs_drawing
            with deadline_stopped():
                tab = browsers.take(run.id, launch, draws)
            try:
                rendering.page = _routed(url, run.job, _supervise(tab, page, loader, time_limit))
            finally:
                rendering.waited_for = loader.under_way or (tab.waits_for and "render.wait_for")
                browsers.give_back(tab, is_sound=rendering.page is not None)
                if tab.so_far and not rendering.page:
                    rendering.page = _routed(url, run.job, tab.so_far)
            if loader.click_lacks_data:
                rendering.page = rendering.page._replace(is_partial=True)
            return
        except NeedsDrawing:
            client.needs_drawing = True
            rendering.page = None
        except StillLoading:
            page = page._replace(is_thorough=True)
        except BrowserGone:
            if has_crashed:
                raise
            has_crashed = True  # perhaps by another page's fault
        finally:
            rendering.missed = loader.missed
            rendering.lacks_data = loader.lacks_data
            rendering.passing = loader.passing
            rendering.turned_away = loader.turned_away.copy()
            rendering.data_read = loader.data_read.copy()
            result.loaded = tuple(loader.loaded.values())
            result.jar = cookies.saved_for(run.id, url)


def note_failure(result: Result, error: BaseException) -> None:
    rendering = result.rendering = result.rendering or Rendering()
    if isinstance(error, Overrun) and rendering.page:  # it was being scrolled or clicked
        return
    if isinstance(error, Overrun):
        limit = f"render.timeout, {format_duration(result.run.job.render.timeout)}"
        lacks = f"; it was waiting for {rendering.waited_for}" if rendering.waited_for else ""
        rendering.problem = f"it did not settle within {limit}{lacks}"
    elif isinstance(error, BrowserGone):
        rendering.problem = "the browser crashed"
    elif isinstance(error, CannotStart):
        rendering.problem = f"the browser does not start: {error}"
    elif isinstance(error, RenderFailed | Refused | Invalid):
        rendering.problem = str(error)
        if isinstance(error, LoadFailed):
            rendering.may_pass = True
            rendering.retry_in = error.wait
    else:
        log.error("bug while rendering %s", result, exc_info=error)
        rendering.problem = type(error).__name__


def _supervise(tab: Tab, page: Page, loader: PageLoader, time_left: float) -> Rendered:
    """The worker only watches, so that it can be in state `wait` while the page waits."""

    def attempt() -> Rendered | BaseException:
        try:
            return tab.render(page, loader.answer)
        except BaseException as error:
            return error
        finally:
            loader.changed.set()

    greenlet = gevent.spawn(attempt)
    try:
        while not greenlet.dead:
            loader.changed.clear()
            is_waiting = loader.is_waiting
            since = time.monotonic()
            with deadline_stopped() if is_waiting else nullcontext():
                has_changed = loader.changed.wait(None if is_waiting else min(time_left, 3600))
            time_left -= 0 if is_waiting else time.monotonic() - since
            if not has_changed and time_left <= 0:
                raise Overrun
    finally:
        greenlet.kill(block=False)
    outcome = greenlet.get()
    if not isinstance(outcome, BaseException):
        return outcome
    try:
        raise outcome
    finally:
        del outcome, greenlet  # or its traceback would hold it, and so the page, in a cycle


def _routed(url: str, job: Job, page: Rendered) -> Rendered:
    """A change of route is a redirect. One of path is not, since the server may not know that."""
    if page.navigation:
        target = without_fragment(page.navigation) + route_in(page.navigation)
        target = job.folder.place(target) if job.folder else target
        return page._replace(navigation=target, fragment=fragment_in(page.navigation))
    route = route_in(page.url)
    is_same_document = without_fragment(page.url) == without_fragment(url)
    if route and is_same_document and route.partition("?")[0] != route_in(url).partition("?")[0]:
        return Rendered(navigation=without_fragment(url) + route)
    return page
