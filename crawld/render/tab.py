"""A tab in a context of its own, which renders one run's pages, one after another.

The page runs on virtual time, which stands still while a request is under way and else passes at
once. So its timers fire without anyone waiting for them, and a slow answer is never missed.
"""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gevent
import gevent.pool
from gevent.event import Event

from crawld.model.http import Response
from crawld.model.parsing import MAX_PAGE
from crawld.model.rendering import LoadFailed, Page, PageRequest, Rendered, RenderFailed
from crawld.model.shells import is_loading
from crawld.model.url import WEB, origin_of, without_fragment
from crawld.render import messages, scripts
from crawld.render.browser import Browser
from crawld.render.devtools import BrowserGone, Params, Refused

# Milliseconds of the page's time.
AT_ONCE = 1000  # a navigation within this is a redirect, whatever the page shows
TO_SETTLE = 5000
MOST_TO_SETTLE = 30_000  # for a page that shows nothing yet
FOR_EACH_STEP = 500  # of scrolling, or of waiting for a selector

MOST_SCREENS = 150
LAST_SCREENS = 3  # a list's end may lie this far above the page's
MOST_PLACEHOLDERS = 60  # further up, which are brought into view one by one
MOST_RELOADS = 2
MOST_BLANK_IMAGES = 200  # or a page that asks for another as each one loads would never end
MOST_AWAITED = 20  # images, fonts and media that are fetched for a thorough try
MOST_FOR_A_NOTICE = 250  # characters that may only say where the page is about to go
# Other threads work in real time. They get rounds of this many seconds, until the text is steady.
A_ROUND = 0.1
STEADY_ROUNDS = 5
MOST_ROUNDS = 30
MOST_TASKS = 10  # that it is waited for one after another

_SCREEN = {"width": 1280, "height": 1000, "deviceScaleFactor": 1, "mobile": False}
_A_DOT = {"x": 0, "y": 0, "width": 1, "height": 1, "scale": 1}
_FOR_THE_EYE = ("Image", "Font", "Media")
_BY_A_SCRIPT = ("scriptInitiated", "anchorClick", "formSubmissionGet", "reload")

# Gives the response, or None to refuse. It may block, and raises RenderFailed to end the page.
Answer = Callable[[PageRequest], Response | None]


class NeedsDrawing(Exception):
    """The page asks what is in view, which only a tab that draws can tell it."""


class StillLoading(Exception):
    """The page waits for something, which a thorough try may give it."""


class _Navigated(Exception):
    """A script has sent the page elsewhere."""


class _Visit:
    """One page's stay in the tab."""

    def __init__(
        self, page: Page, answer: Answer, interrupt: Callable[[BaseException], None]
    ) -> None:
        self.page = page
        self.answer = answer
        self.is_served = False  # it has been given its own response
        self.why_it_leaves = ""
        self.is_late = False  # its first AT_ONCE has passed
        self.late_target: str | None = None  # where a script has wanted to send it since
        self.reloads = 0
        self.for_the_eye = 0  # its requests for images, fonts and media
        self.tasks = 0  # that it had given to other threads when it was last asked
        self.frames: dict[str, str] = {}  # the URL of each within it
        self.time_is_up = Event()
        self.answering = gevent.pool.Group()
        self.world: int | None = None  # where crawld's own scripts run
        self._interrupt = interrupt
        self._is_interrupted = False

    def interrupt(self, error: BaseException) -> None:
        """Only the first cause counts."""
        if not self._is_interrupted:
            self._is_interrupted = True
            self._interrupt(error)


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
        self.before_scrolling: Rendered | None = None  # of the page that is being scrolled
        self._context: str | None = None
        self._frame = ""
        self._session = ""
        self._shown = ""  # the URL of the document that it has, without the fragment
        self._visit: _Visit | None = None

    def render(self, page: Page, answer: Answer) -> Rendered:
        """Call it on a greenlet of its own, since whatever ends the page is thrown into that."""
        greenlet = gevent.getcurrent()
        visit = _Visit(page, answer, lambda error: gevent.kill(greenlet, error))
        self.before_scrolling = None
        try:
            self._make_ready(page)
            self._visit = visit
            return self._show(visit)
        except _Navigated as navigated:
            self.is_usable = False  # its time has not run out, and would do so for the next page
            return Rendered(navigation=str(navigated))
        finally:
            self._visit = None
            visit.answering.kill(block=False)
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
        self._tell("Page.addScriptToEvaluateOnNewDocument", source=scripts.PRELUDE)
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

    def _show(self, visit: _Visit) -> Rendered:
        page = visit.page
        problem = self._call("Page.navigate", url=page.url).get("errorText")
        if problem:
            raise RenderFailed(f"the browser will not show it: {problem}")
        self._settle(visit)
        if visit.late_target and self._run(visit, scripts.LENGTH_OF_TEXT) <= MOST_FOR_A_NOTICE:
            self._forget(visit)
            return Rendered(navigation=visit.late_target)
        while page.wait_for and not self._run(visit, scripts.HAS_MATCH, page.wait_for):
            self.waits_for = page.wait_for
            gevent.sleep(0.05)
            self._draw(visit)
        self.waits_for = None
        reveals = bool(self._uses().get("scrolls"))
        rendered = self._read(visit, reveals)
        if page.scrolls and (reveals or page.archives):
            self.before_scrolling = rendered._replace(is_partial=True)
            rendered = self._scroll(visit, rendered, reveals)
        self._forget(visit)
        return rendered.with_links([visit.late_target] if visit.late_target else [])

    def _read(self, visit: _Visit, reveals: bool) -> Rendered:
        url, html = self._run(visit, scripts.DOCUMENT, MAX_PAGE + 1, reveals)
        if not url.startswith(WEB):
            raise RenderFailed(f"a script sent it to {url.partition(':')[0]}:")
        self._shown = without_fragment(url)
        return Rendered(html.encode(), url)

    def _forget(self, visit: _Visit) -> None:
        """What it has in databases, workers or another origin's frames goes only with the tab."""
        origins = {origin_of(url) for url in visit.frames.values()} - {origin_of(visit.page.url)}
        if self.is_usable and not origins and not self._uses().get("threads"):
            self._run(visit, scripts.FORGET)
        else:
            self.is_usable = False

    def _settle(self, visit: _Visit) -> None:
        self._let_time_pass(visit, AT_ONCE)
        visit.is_late = True
        self._let_time_pass(visit, TO_SETTLE - AT_ONCE)
        self._catch_up(visit)
        for _ in range(TO_SETTLE, MOST_TO_SETTLE, TO_SETTLE):
            texts = self._run(visit, scripts.FIRST_TEXTS)
            if visit.late_target or (texts and not is_loading(texts)):
                return
            self._let_time_pass(visit, TO_SETTLE)
        self._catch_up(visit)
        texts = self._run(visit, scripts.FIRST_TEXTS)
        may_lack_an_image = visit.for_the_eye and not visit.page.archives
        is_blank = may_lack_an_image and not self._run(visit, scripts.LENGTH_OF_TEXT)
        if (is_loading(texts) or is_blank) and not (visit.page.is_thorough or visit.late_target):
            raise StillLoading

    def _catch_up(self, visit: _Visit) -> None:
        """Gives it what virtual time does not: frames, and the work of other threads."""
        uses = self._wait_for_tasks(visit)
        if uses.get("frames") and not self.draws:
            raise NeedsDrawing
        if uses.get("threads") or visit.page.is_thorough:
            self._wait_for_threads(visit)
            self._let_time_pass(visit, AT_ONCE)
        if uses.get("frames"):
            self._draw(visit)

    def _uses(self) -> Params:
        return self._evaluate(scripts.USES) or {}

    def _evaluate(self, expression: str) -> Any:
        """Among the page's own scripts."""
        answer = self._call("Runtime.evaluate", expression=expression, returnByValue=True)
        return answer["result"].get("value")

    def _wait_for_tasks(self, visit: _Visit) -> Params:
        """Returns what the page has used by then."""
        rounds = iter(range(MOST_ROUNDS))
        for _ in range(MOST_TASKS):
            uses = self._uses()
            if uses.get("started", 0) == visit.tasks and not uses.get("pending"):
                break
            visit.tasks = uses.get("started", 0)
            while self._uses().get("pending") and next(rounds, None) is not None:
                gevent.sleep(A_ROUND)
                self._let_time_pass(visit, 1)
            self._let_time_pass(visit, AT_ONCE)
        return uses

    def _wait_for_threads(self, visit: _Visit) -> None:
        lengths: deque[int] = deque(maxlen=STEADY_ROUNDS)
        for _ in range(MOST_ROUNDS):
            gevent.sleep(A_ROUND)
            if visit.page.is_thorough:
                self._draw(visit)
            else:
                self._let_time_pass(visit, round(A_ROUND * 1000))
            lengths.append(self._run(visit, scripts.LENGTH_OF_TEXT))
            if lengths.count(lengths[-1]) == STEADY_ROUNDS and lengths[-1] > MOST_FOR_A_NOTICE:
                return

    def _scroll(self, visit: _Visit, before: Rendered, reveals: bool) -> Rendered:
        """A page that recycles its rows, or goes on to another article, gives only more links."""
        screens = MAX_PAGE if visit.page.archives else LAST_SCREENS
        placeholders = 0
        try:
            self._run(visit, scripts.BEFORE_SCROLLING)
            if visit.page.archives:
                self._draw(visit)
            for _ in range(MOST_PLACEHOLDERS):
                length = self._evaluate(scripts.SHOW_PLACEHOLDER.format(screens=screens))
                if not isinstance(length, int):
                    break
                placeholders += length
                self._draw(visit)
            for _ in range(MOST_SCREENS):
                if not self._run(visit, scripts.SCROLL, screens, self.draws):
                    break
                self._draw(visit)
            visit.answering.join()
        except RenderFailed as error:
            self.is_usable = False
            before = before._replace(is_partial=isinstance(error, LoadFailed))
        with suppress(RenderFailed, Refused):
            is_more, links = self._run(visit, scripts.SCROLLED, placeholders)
            after = self._read(visit, reveals) if is_more else before
            if is_more and after.path == before.path:
                return before._replace(html=after.html)
            return before.with_links(links)
        return before

    def _draw(self, visit: _Visit) -> None:
        """Only a frame tells the page what has come into view, and virtual time brings none."""
        if self.draws:
            self._call("Page.captureScreenshot", format="jpeg", quality=1, clip=_A_DOT)
        self._let_time_pass(visit, FOR_EACH_STEP)

    def _let_time_pass(self, visit: _Visit, milliseconds: int) -> None:
        visit.time_is_up.clear()
        self._call(
            "Emulation.setVirtualTimePolicy",
            policy="pauseIfNetworkFetchesPending",
            budget=milliseconds,
            maxVirtualTimeTaskStarvationCount=100,  # or a page that is never idle stops the clock
        )
        visit.time_is_up.wait()

    def _run(self, visit: _Visit, script: str, *arguments: object) -> Any:
        if visit.world is None:
            world = self._call("Page.createIsolatedWorld", frameId=self._frame)
            visit.world = world["executionContextId"]
        answer = self._call(
            "Runtime.callFunctionOn",
            functionDeclaration=script,
            arguments=[{"value": each} for each in arguments],
            executionContextId=visit.world,
            returnByValue=True,
        )
        if "exceptionDetails" in answer:
            cause = answer["result"].get("description", "").partition("\n")[0]
            raise RenderFailed(f"its document cannot be read: {cause[:200]}")
        return answer["result"].get("value")

    def _stay(self, visit: _Visit, paused: Params) -> None:
        """The page wants to leave. Where a script sends it is a redirect, for the run to follow."""
        request = paused["request"]
        target = request["url"] + request.get("urlFragment", "")
        is_elsewhere = request["url"] != without_fragment(visit.page.url)
        is_by_a_script = request["method"] == "GET" and visit.why_it_leaves in _BY_A_SCRIPT
        if is_by_a_script and is_elsewhere and visit.is_late:
            visit.late_target = target
        elif is_by_a_script and is_elsewhere:
            visit.interrupt(_Navigated(target))
        elif is_by_a_script and not visit.is_late and visit.reloads < MOST_RELOADS:
            visit.reloads += 1  # as after setting a cookie
            visit.answering.spawn(self._answer, visit, paused)
            return
        self.browser.tell("Fetch.fulfillRequest", requestId=paused["requestId"], responseCode=204)

    def _answer(self, visit: _Visit, paused: Params) -> None:
        response = None
        frame = paused["frameId"]
        request = messages.request_in(paused, visit.frames.get(frame))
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
