"""Scrolls a page to its end, for what it loads only as that comes into view."""

from contextlib import suppress

from crawld.model.parsing import MAX_PAGE
from crawld.model.rendering import LoadFailed, Rendered, RenderFailed
from crawld.render.devtools import Refused
from crawld.render.visit import Visit

MOST_SCREENS = 150
LAST_SCREENS = 3  # a list's end may lie this far above the page's
MOST_PLACEHOLDERS = 60  # further up, which are brought into view one by one


def scroll(visit: Visit, before: Rendered, reveals: bool) -> Rendered:
    """A page that recycles its rows, or goes on to another article, gives only more links."""
    screens = MAX_PAGE if visit.page.archives else LAST_SCREENS
    placeholders = 0
    try:
        visit.load("scrolling.js")
        visit.run("beforeScrolling")
        if visit.page.archives:
            visit.draw()
        for _ in range(MOST_PLACEHOLDERS):
            length = visit.evaluate(f"window.crawldShowPlaceholder?.({screens})")
            if not isinstance(length, int):
                break
            placeholders += length
            visit.draw()
        for _ in range(MOST_SCREENS):
            if not visit.run("scrollOn", screens, visit.draws):
                break
            visit.draw()
        visit.answering.join()
    except RenderFailed as error:
        visit.has_spoilt_the_tab = True
        before = before._replace(is_partial=isinstance(error, LoadFailed))
    with suppress(RenderFailed, Refused):
        is_more, links = visit.run("afterScrolling", placeholders)
        after = visit.read(reveals) if is_more else before
        if is_more and after.path == before.path:
            return before._replace(html=after.html)
        return before.with_links(links)
    return before
