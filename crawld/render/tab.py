"""A tab in a context of its own, which renders one run's pages, one after another."""

from contextlib import suppress
from typing import Any

import gevent

from crawld.model.http import Response
from crawld.model.rendering import Page, Rendered, RenderFailed
from crawld.model.url import WEB, origin_of, without_fragment
from crawld.render import messages
from crawld.render.browser import Browser
from crawld.render.clicking import Clicker
from crawld.render.devtools import BrowserGone, Params, Refused
from crawld.render.scrolling import scroll
from crawld.render.settling import MOST_FOR_A_NOTICE, settle
from crawld.render.visit import Answer, Visit, script

MOST_RELOADS = 2
MOST_BLANK_IMAGES = 200  # or a page that asks for another as each one loads would never end
MOST_AWAITED = 20  # images, fonts and media that are fetched for a thorough try

_SCREEN = {"width": 1280, "height": 1000, "deviceScaleFactor": 1, "mobile": False}
_FOR_THE_EYE = ("Image", "Font", "Media")
_BY_A_SCRIPT = ("scriptInitiated", "anchorClick", "formSubmissionGet", "reload")


class _Navigated(Exception):
    """A script has sent the page elsewhere."""


class Tab:
    """After `render` has raised, the tab must be closed."""

    def __init__(self, browser: Browser, run: int, draws: bool) -> None:
        """One that `draws` takes twice the CPU."""
        self.draws = draws
        self.browser = browser
        self.run = run
        self.pages = 0
        self.is_usable = True
        self.waits_for: str | None = None  # the selector that its page has yet to match
        self._context: str | None = None
        self._frame = ""
        self._session = ""
        self._shown = ""  # the URL of the document that it has, without the fragment
        self._visit: Visit | None = None
        self._last_read: Rendered | None = None

    @property
    def so_far(self) -> Rendered | None:
        """What has been read of the page that is being scrolled or clicked."""
        return self._visit.so_far if self._visit else self._last_read

    def render(self, page: Page, answer: Answer) -> Rendered:
        """Call it on a greenlet of its own, since whatever ends the page is thrown into that."""
        self._last_read = None
        try:
            self._make_ready(page)
            self._visit = Visit(page, answer, self.browser, self._frame, self._session, self.draws)
            return self._show(self._visit)
        except _Navigated as navigated:
            self.is_usable = False  # its time has not run out, and would do so for the next page
            return Rendered(navigation=str(navigated))
        finally:
            visit, self._visit = self._visit, None
            if visit:
                visit.answering.kill(block=False)
                self._shown = visit.shown or self._shown
                self._last_read = visit.so_far
            self.pages += 1
            self.browser.pages += 1

    def close(self) -> None:
        if self._context:
            self.browser.tell("Target.closeTarget", targetId=self._frame)
            self.browser.close_context(self._context)
            self._context = None

    # What the browser tells it

    def on_event(self, method: str, params: Params) -> None:
        visit = self._visit
        is_of_the_page = params.get("frameId") == self._frame
        if method == "Page.javascriptDialogOpening":
            self._tell("Page.handleJavaScriptDialog", accept=params["type"] == "beforeunload")
        elif method == "Inspector.targetCrashed":
            self._end(RenderFailed("its tab crashed, perhaps for lack of memory"))
        elif visit and method == "Emulation.virtualTimeBudgetExpired":
            visit.time_is_up.set()
        elif visit and method == "Page.frameRequestedNavigation" and is_of_the_page:
            visit.why_it_leaves = params["reason"]

    def on_request(self, paused: Params) -> None:
        visit = self._visit
        is_a_page = paused["resourceType"] == "Document" and paused["frameId"] == self._frame
        if visit and is_a_page and not visit.is_served:
            visit.is_served = True
            self._give(paused, messages.with_charset(visit.page.response, visit.page.encoding))
        elif visit and is_a_page:
            self._stay(visit, paused)
        elif visit and visit.is_served and paused["request"]["url"].startswith(WEB):
            visit.answering.spawn(self._answer, visit, paused)
        else:
            self._give(paused, None)

    def on_end(self) -> None:
        self._end(BrowserGone())

    # One page

    def _make_ready(self, page: Page) -> None:
        if not self._context:
            self._open(page.user_agent)
        self._replace_cookies(page)
        if "#" in page.url and without_fragment(page.url) == self._shown:
            self._call("Page.navigate", url="about:blank")  # or it would only scroll

    def _open(self, user_agent: str) -> None:
        self._context = self.browser.new_context(self)
        self._frame, self._session = self.browser.new_tab(self._context, self.draws)
        self._tell("Page.enable")
        prelude = script("frames.js") + script("watching.js")
        self._tell("Page.addScriptToEvaluateOnNewDocument", source=prelude)
        self._tell("Emulation.setUserAgentOverride", userAgent=user_agent)
        self._tell("Emulation.setDeviceMetricsOverride", **_SCREEN)
        self._call("Emulation.setVirtualTimePolicy", policy="pause")

    def _replace_cookies(self, page: Page) -> None:
        """For every page, since the last may have set one for any path, host or frame."""
        self.browser.call("Storage.clearCookies", browserContextId=self._context)
        for name, value in page.cookies:
            cookie = {"name": name, "value": value, "url": page.url, "path": "/"}
            with suppress(Refused):  # the jar still sends it
                self.browser.call(
                    "Storage.setCookies", cookies=[cookie], browserContextId=self._context
                )

    def _show(self, visit: Visit) -> Rendered:
        page = visit.page
        problem = self._call("Page.navigate", url=page.url).get("errorText")
        if problem:
            raise RenderFailed(f"the browser will not show it: {problem}")
        settle(visit)
        if visit.late_target and visit.run("lengthOfText") <= MOST_FOR_A_NOTICE:
            self._forget(visit)
            return Rendered(navigation=visit.late_target)
        clicker = Clicker(visit) if page.clicks else None
        while page.wait_for and not visit.run("hasMatch", page.wait_for):
            self.waits_for = page.wait_for
            if clicker:  # a banner may be in the way
                clicker.click_once()
            gevent.sleep(0.05)
            visit.draw()
        self.waits_for = None
        reveals = visit.reveals()
        rendered = visit.read(reveals)
        if clicker:
            rendered = clicker.exhaust(rendered)
        elif page.scrolls and (reveals or page.archives):
            visit.so_far = rendered._replace(is_partial=True)
            rendered = scroll(visit, rendered, reveals)
        self._forget(visit)
        return rendered.with_links([visit.late_target] if visit.late_target else [])

    def _forget(self, visit: Visit) -> None:
        """What it has in databases, workers or another origin's frames goes only with the tab."""
        origins = {origin_of(url) for url in visit.frames.values()} - {origin_of(visit.page.url)}
        self.is_usable &= not visit.has_spoilt_the_tab
        if self.is_usable and not origins and not visit.uses().get("threads"):
            visit.run("forget")
        else:
            self.is_usable = False

    def _stay(self, visit: Visit, paused: Params) -> None:
        """The page wants to leave. Where a script sends it is a redirect, for the run to follow."""
        request = paused["request"]
        target = request["url"] + request.get("urlFragment", "")
        is_elsewhere = request["url"] != without_fragment(visit.page.url)
        is_by_a_script = request["method"] == "GET" and visit.why_it_leaves in _BY_A_SCRIPT
        is_by_a_script &= not visit.clicks
        if is_by_a_script and is_elsewhere and visit.is_late:
            visit.late_target = target
        elif is_by_a_script and is_elsewhere:
            visit.interrupt(_Navigated(target))
        elif is_by_a_script and not visit.is_late and visit.reloads < MOST_RELOADS:
            visit.reloads += 1  # as after setting a cookie
            visit.answering.spawn(self._answer, visit, paused)
            return
        self.browser.tell("Fetch.fulfillRequest", requestId=paused["requestId"], responseCode=204)

    def _answer(self, visit: Visit, paused: Params) -> None:
        response = None
        frame = paused["frameId"]
        request = messages.request_in(paused, visit.frames.get(frame), visit.clicks)
        if request.kind == "Document" and frame != self._frame:
            visit.frames[frame] = request.url
        if request.kind in _FOR_THE_EYE:
            visit.for_the_eye += 1
            is_awaited = visit.page.is_thorough and visit.for_the_eye <= MOST_AWAITED
            request = request._replace(is_awaited=is_awaited)
        is_unfetched = request.kind == "Image" and not (request.is_awaited or visit.page.archives)
        if is_unfetched and visit.for_the_eye <= MOST_BLANK_IMAGES:
            blank = messages.BLANK_IMAGE
            self.browser.tell("Fetch.fulfillRequest", requestId=paused["requestId"], **blank)
            return
        try:
            response = visit.answer(request)
        except gevent.GreenletExit:
            pass
        except BaseException as error:
            if self._visit is visit:
                visit.interrupt(error)
        self._give(paused, response)

    def _give(self, paused: Params, response: Response | None) -> None:
        request = paused["requestId"]
        if response:
            may_be_kept = not (self._visit and self._visit.page.archives)
            fulfilment = messages.fulfilment_of(response, may_be_kept)
            self.browser.tell("Fetch.fulfillRequest", requestId=request, **fulfilment)
        else:
            self.browser.tell("Fetch.failRequest", requestId=request, errorReason="BlockedByClient")

    def _end(self, error: Exception) -> None:
        self.is_usable = False
        if self._visit:
            self._visit.interrupt(error)

    def _call(self, method: str, **params: Any) -> Params:
        return self.browser.call(method, self._session, **params)

    def _tell(self, method: str, **params: Any) -> None:
        self.browser.tell(method, self._session, **params)
