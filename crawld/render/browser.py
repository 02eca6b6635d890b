"""One running Chromium. Every request of every tab, frame and worker is paused, and comes here."""

from collections.abc import Callable
from typing import Protocol

from crawld.render.devtools import Connection, Params
from crawld.render.process import CannotStart, Chromium, resident_bytes

MOST_FOR_A_PAGE = 1_000_000_000  # bytes of one process; its scripts' heap has a lower limit


class Listener(Protocol):
    """What the browser tells of one context. None of these may block."""

    def on_event(self, method: str, params: Params) -> None: ...

    def on_request(self, paused: Params) -> None: ...

    def on_end(self) -> None: ...


class Browser(Connection):
    """It knows which context each frame and worker is in. A request from any other is refused."""

    def __init__(self, chromium: Chromium) -> None:
        self.pages = 0  # that it has rendered
        self.last_words = CannotStart()
        self._chromium = chromium
        self._by_context: dict[str, Listener] = {}
        self._by_session: dict[str, Listener] = {}
        self._by_frame: dict[str, Listener] = {}  # a worker's or a popup's target counts as one
        super().__init__(chromium.to_it, chromium.from_it)

    def prepare(self) -> None:
        """On the browser's own session, since a page's misses its workers and foreign frames."""
        self.call("Fetch.enable", patterns=[{"urlPattern": "*"}])
        self.call("Target.setDiscoverTargets", discover=True)
        self.call("Target.createTarget", url="about:blank")  # without one, it makes no hidden tab

    def new_context(self, listener: Listener) -> str:
        """It has cookies and storage of its own."""
        context: str = self.call("Target.createBrowserContext")["browserContextId"]
        self._by_context[context] = listener
        self.tell("Browser.setDownloadBehavior", behavior="deny", browserContextId=context)
        return context

    def new_tab(self, context: str, draws: bool) -> tuple[str, str]:
        """Its main frame, and its session. One that need not draw has no window to keep up."""
        where = {"url": "about:blank", "browserContextId": context}
        target = self.call("Target.createTarget", **where, hidden=not draws)
        frame = target["targetId"]
        session = self.call("Target.attachToTarget", targetId=frame, flatten=True)["sessionId"]
        self._by_session[session] = self._by_frame[frame] = self._by_context[context]
        return frame, session

    def close_context(self, context: str) -> None:
        """That ends even a script that never yields."""
        listener = self._by_context.pop(context)
        for table in (self._by_session, self._by_frame):
            for key in [key for key, each in table.items() if each is listener]:
                del table[key]
        self.tell("Target.disposeBrowserContext", browserContextId=context)

    def weigh(self, kill: Callable[[int], None]) -> int:
        """The memory of all its processes. That of a page which has too much is given to `kill`."""
        total = 0
        for process in self.call("SystemInfo.getProcessInfo")["processInfo"]:
            size = resident_bytes(process["id"])
            total += size
            if size > MOST_FOR_A_PAGE and process["type"] == "renderer":
                kill(process["id"])
        return total

    def _on_event(self, session: str | None, method: str, params: Params) -> None:
        listener = self._by_session.get(session or "")
        if method == "Fetch.requestPaused":
            self._pass_on(params)
        elif method == "Target.targetCreated":
            self._note_target(params["targetInfo"])
        elif method == "Target.targetDestroyed":
            self._by_frame.pop(params["targetId"], None)
        elif listener and method == "Page.frameAttached":
            self._by_frame[params["frameId"]] = listener
        elif listener and method == "Page.frameDetached" and params.get("reason") != "swap":
            self._by_frame.pop(params["frameId"], None)
        elif listener:
            listener.on_event(method, params)

    def _pass_on(self, paused: Params) -> None:
        listener = self._by_frame.get(paused.get("frameId", ""))
        if listener:
            listener.on_request(paused)
        else:
            self.tell("Fetch.failRequest", requestId=paused["requestId"], errorReason="Aborted")

    def _note_target(self, target: Params) -> None:
        listener = self._by_context.get(target.get("browserContextId", ""))
        if target["type"] == "page" and target.get("openerId"):  # a popup
            self.tell("Target.closeTarget", targetId=target["targetId"])
        elif listener and target["type"] != "service_worker":  # it would answer for later pages
            self._by_frame[target["targetId"]] = listener

    def _on_end(self) -> None:
        self.last_words = self._chromium.last_words()
        self._chromium.kill()
        for listener in list(self._by_context.values()):
            listener.on_end()
