"""What is known of the page in a tab, and the ways to read it and to let its time pass."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import gevent
import gevent.pool
from gevent.event import Event

from crawld.model.http import Response
from crawld.model.parsing import MAX_PAGE
from crawld.model.rendering import DISPLAY, Page, PageRequest, Rendered, RenderFailed
from crawld.model.url import WEB, without_fragment
from crawld.render.browser import Browser
from crawld.render.devtools import Params

FOR_EACH_STEP = 500  # milliseconds of the page's time, in scrolling or waiting for a selector

_A_DOT = {"x": 0, "y": 0, "width": 1, "height": 1, "scale": 1}
_USES = """window.crawldUses && {...crawldUses,
    scrolls: crawldUses.scrolls || !!(onscroll || document.onscroll)}"""

# Gives the response, or None to refuse. It may block, and raises RenderFailed to end the page.
Answer = Callable[[PageRequest], Response | None]


@cache
def script(name: str) -> str:
    return (Path(__file__).with_name("js") / name).read_text("utf-8")


class Visit:
    """One page's stay in a tab."""

    def __init__(
        self, page: Page, answer: Answer, browser: Browser, frame: str, session: str, draws: bool
    ) -> None:
        """Make it on the greenlet that renders the page."""
        self.draws = draws
        self.page = page
        self.answer = answer
        self.is_served = False  # it has been given its own response
        self.why_it_leaves = ""
        self.is_late = False  # its first AT_ONCE has passed
        self.late_target: str | None = None  # where a script has wanted to send it since
        self.reloads = 0
        self.clicks = 0
        self.so_far: Rendered | None = None  # what stands if scrolling or clicking never ends
        self.for_the_eye = 0  # its requests for images, fonts and media
        self.tasks = 0  # that it had given to other threads when it was last asked
        self.frames: dict[str, str] = {}  # the URL of each within it
        self.time_is_up = Event()
        self.answering = gevent.pool.Group()
        self.shown = ""  # the URL at which it was last read, without the fragment
        self.has_spoilt_the_tab = False
        self._browser = browser
        self._frame = frame
        self._session = session
        self._world: int | None = None  # where crawld's own scripts run
        self._greenlet = gevent.getcurrent()
        self._is_interrupted = False

    def interrupt(self, error: BaseException) -> None:
        """Only the first cause counts."""
        if not self._is_interrupted:
            self._is_interrupted = True
            gevent.kill(self._greenlet, error)

    def read(self, reveals: bool) -> Rendered:
        url, html = self.run("readDocument", MAX_PAGE + 1, reveals, DISPLAY)
        if not url.startswith(WEB):
            raise RenderFailed(f"a script sent it to {url.partition(':')[0]}:")
        self.shown = without_fragment(url)
        return Rendered(html.encode(), url)

    def uses(self) -> Params:
        """What `js/watching.js` has noted of it."""
        return self.evaluate(_USES) or {}

    def reveals(self) -> bool:
        """Whether it watches what comes into view."""
        return bool(self.uses().get("scrolls"))

    def forget_history(self) -> None:
        """So that no script can go back to the tab's last page."""
        self._call("Page.resetNavigationHistory")

    def evaluate(self, expression: str) -> Any:
        """Among the page's own scripts."""
        answer = self._call("Runtime.evaluate", expression=expression, returnByValue=True)
        return answer["result"].get("value")

    def draw(self) -> None:
        """Only a frame tells the page what has come into view, and virtual time brings none."""
        if self.draws:
            self._call("Page.captureScreenshot", format="jpeg", quality=1, clip=_A_DOT)
        self.let_time_pass(FOR_EACH_STEP)

    def let_time_pass(self, milliseconds: int) -> None:
        self.time_is_up.clear()
        self._call(
            "Emulation.setVirtualTimePolicy",
            policy="pauseIfNetworkFetchesPending",
            budget=milliseconds,
            maxVirtualTimeTaskStarvationCount=100,  # or a page that is never idle stops the clock
        )
        self.time_is_up.wait()

    def load(self, name: str) -> None:
        """Let `run` call the functions of that script, as it can those of `reading.js`."""
        self._call("Runtime.evaluate", expression=script(name), contextId=self._own_world())

    def run(self, function: str, *arguments: object) -> Any:
        """Apart from the page's scripts."""
        answer = self._call(
            "Runtime.callFunctionOn",
            functionDeclaration=function,
            arguments=[{"value": each} for each in arguments],
            executionContextId=self._own_world(),
            returnByValue=True,
        )
        if "exceptionDetails" in answer:
            cause = answer["result"].get("description", "").partition("\n")[0]
            raise RenderFailed(f"its document cannot be read: {cause[:200]}")
        return answer["result"].get("value")

    def _own_world(self) -> int:
        if self._world is None:
            world = self._call("Page.createIsolatedWorld", frameId=self._frame)
            self._world = world["executionContextId"]
            self.load("reading.js")
        return self._world

    def _call(self, method: str, **params: Any) -> Params:
        return self._browser.call(method, self._session, **params)
