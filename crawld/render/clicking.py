"""Clicks what `render.click` matches, for as long as that adds to the page."""

from contextlib import suppress

from crawld.model.parsing import MAX_PAGE
from crawld.model.rendering import Rendered, RenderFailed
from crawld.render.devtools import Refused
from crawld.render.scrolling import scroll
from crawld.render.settling import catch_up
from crawld.render.visit import Visit

MOST_CLICKS = 1000
TO_RESPOND = 5000  # milliseconds of the page's time, for a click's effect or for a late button


class _Left(Exception):
    """A click has put another page in its place, and there was nothing else to click."""


class _CutShort(Exception):
    """No more may be clicked, though there may be more."""


class Clicker:
    """It reads the page after each click, so that whatever ends it loses only that click."""

    def __init__(self, visit: Visit) -> None:
        """From now on the page cannot leave."""
        self._visit = visit
        self._page = Rendered()
        self._is_whole = True  # the browser shows all that has been kept
        visit.forget_history()
        visit.load("clicking.js")
        visit.run("beforeClicking", visit.page.clicks)

    def click_once(self) -> None:
        """For a page that is not yet worth reading."""
        if self._click():
            self._visit.run("crawldClicks.judge", True)

    def exhaust(self, first: Rendered) -> Rendered:
        """Clicks and scrolls by turns, until neither has anything left to do."""
        visit = self._visit
        self._keep(first)
        is_partial = False
        scrolled_links = b""
        try:
            visit.run("crawldClicks.judge", True)
            self._click_all()
            while (
                visit.page.scrolls and self._is_whole and (visit.reveals() or visit.page.archives)
            ):
                before = self._page
                self._keep(scroll(visit, before, visit.reveals()))
                if visit.has_spoilt_the_tab:
                    raise _CutShort
                has_grown = not self._page.html.startswith(before.html)  # by more than links
                visit.run("crawldClicks.judge", has_grown)
                scrolled_links += b"" if has_grown else self._page.html[len(before.html) :]
                if not self._click_all():
                    break
            visit.answering.join()
        except (_Left, _CutShort, RenderFailed, Refused) as error:
            visit.has_spoilt_the_tab = True
            is_partial = not isinstance(error, _Left)
        page = self._page._replace(html=self._page.html + scrolled_links, is_partial=is_partial)
        with suppress(RenderFailed, Refused):
            return page.with_links(visit.run("crawldClicks.links"))
        return page

    def _keep(self, page: Rendered) -> None:
        self._page = page
        self._visit.so_far = page._replace(is_partial=True)

    def _click_all(self) -> bool:
        """Says whether that has added anything."""
        visit = self._visit
        size = len(self._page.html)
        has_waited = False
        while (has_clicked := self._click()) or not has_waited:
            has_waited = not has_clicked
            if has_waited:
                visit.let_time_pass(TO_RESPOND)
            verdict = visit.run("crawldClicks.judge", False)
            self._is_whole = verdict["isWhole"]
            if self._is_whole:
                self._keep(self._page._replace(html=visit.read(visit.reveals()).html))
            if verdict["hasLeft"]:
                raise _CutShort if verdict["hasOthers"] else _Left
            if visit.clicks >= MOST_CLICKS or len(self._page.html) > MAX_PAGE:
                raise _CutShort
        return len(self._page.html) > size

    def _click(self) -> bool:
        visit = self._visit
        visit.clicks += 1  # beforehand, since its requests may come before the answer
        if not visit.run("crawldClicks.click"):
            visit.clicks -= 1
            return False
        visit.draw()
        if not visit.run("crawldClicks.hasGrown"):
            catch_up(visit)
            visit.let_time_pass(TO_RESPOND)
        return True
