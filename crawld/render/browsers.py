"""Hands out tabs, of a browser that starts on demand, is renewed, and stops when it is idle."""

import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import gevent
from gevent.lock import Semaphore

from crawld.model.snaps import INSTALL_CHROME, is_a_snap
from crawld.render.account import Account, account_for
from crawld.render.browser import Browser
from crawld.render.devtools import BrowserGone, Refused
from crawld.render.process import DROP_IN, CannotStart, Chromium, NoSandbox
from crawld.render.tab import Tab
from crawld.runtime.deadline import given

log = logging.getLogger(__name__)

PAGES_A_TAB = 50
PAGES_A_BROWSER = 500
MOST_FOR_A_BROWSER = 1_500_000_000  # bytes
MOST_IDLE_TABS = 4
IDLE_FOR = 30.0
TO_ANSWER = 60.0  # seconds for a browser to start, or to say what processes it has
WATCH_EVERY = 0.25


class Launch(NamedTuple):
    """Which browser to start, and how."""

    program: str
    sandbox: bool


class Browsers:
    """One browser gives the new tabs. One that it has replaced ends with its last tab."""

    def __init__(self) -> None:
        self._current: Browser | None = None
        self._launch: Launch | None = None
        self._running: set[Browser] = set()
        self._idle: list[Tab] = []  # the longest unused first
        self._busy: set[Tab] = set()
        self._used_at = 0.0
        self._starting = Semaphore()
        self._warnings: set[str] = set()

    def take(self, run: int, launch: Launch, draws: bool) -> Tab:
        """A tab that no other run has used. Raises CannotStart."""
        with self._starting:
            browser = self._current
            is_worn = not browser or not browser.is_alive or browser.pages >= PAGES_A_BROWSER
            if not browser or is_worn or launch != self._launch:
                self._retire()
                browser = self._current = self._start(launch)
                self._launch = launch
        self._close_idle(lambda tab: not tab.is_usable)
        tab = next((tab for tab in self._idle if (tab.run, tab.draws) == (run, draws)), None)
        if tab:
            self._idle.remove(tab)
        tab = tab or Tab(browser, run, draws)
        self._busy.add(tab)
        return tab

    def give_back(self, tab: Tab, is_sound: bool) -> None:
        """Does not block."""
        self._busy.remove(tab)
        self._used_at = time.monotonic()
        self._idle.append(tab)
        tab.is_usable &= is_sound and tab.browser is self._current and tab.pages < PAGES_A_TAB
        self._close_idle(lambda tab: not tab.is_usable)
        if len(self._idle) > MOST_IDLE_TABS:
            self._idle.pop(0).close()

    def close(self) -> None:
        self._retire()
        for browser in list(self._running):
            browser.close()

    def _retire(self) -> None:
        self._current = None
        self._close_idle(lambda _: True)

    def _close_idle(self, is_done: Callable[[Tab], bool]) -> None:
        for tab in [tab for tab in self._idle if is_done(tab)]:
            self._idle.remove(tab)
            tab.close()

    def _start(self, launch: Launch) -> Browser:
        try:
            browser = self._start_confined(*launch)
        except OSError as error:
            raise CannotStart(f"{launch.program}: {error.strerror}") from None
        self._used_at = time.monotonic()
        self._running.add(browser)
        gevent.spawn(self._watch, browser)
        return browser

    def _start_confined(self, program: str, sandbox: bool) -> Browser:
        """Only root's goes without a sandbox unasked, since it has a user of its own instead."""
        account = account_for(program)
        if account.is_root:
            self._warn(f"Chromium runs as root, since crawld cannot start {program} as nobody")
        if sandbox:
            try:
                return _ready_browser(program, account, sandbox=True)
            except NoSandbox as error:
                if os.geteuid() != 0:
                    raise
                self._warn(f"Chromium runs without its sandbox: {error}")
        return _ready_browser(program, account, sandbox=False)

    def _warn(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.add(warning)
            log.warning("%s", warning)

    def _watch(self, browser: Browser) -> None:
        try:
            with suppress(BrowserGone, Refused):
                while browser.is_alive and self._is_needed(browser):
                    gevent.sleep(WATCH_EVERY)
                    size = None
                    with given(TO_ANSWER):
                        size = browser.weigh(_kill)
                    if size is None:
                        return
                    if size > MOST_FOR_A_BROWSER and browser is self._current:
                        self._retire()
        finally:
            if browser is self._current:
                self._retire()
            self._running.remove(browser)
            browser.close()

    def _is_needed(self, browser: Browser) -> bool:
        if any(tab.browser is browser for tab in self._busy):
            return True
        return browser is self._current and time.monotonic() < self._used_at + IDLE_FOR


def _ready_browser(program: str, account: Account, sandbox: bool) -> Browser:
    browser = Browser(Chromium(program, account, sandbox))
    is_ready = False
    try:
        with given(TO_ANSWER), suppress(BrowserGone, Refused):
            browser.prepare()
            is_ready = True
    finally:
        if not is_ready:
            browser.close()
    if not is_ready:
        fix = f"; {DROP_IN}" if "INVOCATION_ID" in os.environ else ""
        if is_a_snap(program):
            fix = f"; {INSTALL_CHROME}"
        raise type(browser.last_words)(f"{program}: {browser.last_words}{fix}")
    return browser


def _kill(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
