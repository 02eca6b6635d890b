"""What passes between a browser and the rest of crawld."""

import re
from html import escape
from typing import NamedTuple

import msgspec

from crawld.model.http import Passing, Response
from crawld.model.past import Capture

# An attribute in a rendered document: `none` or `block`, where the element's style makes it so.
DISPLAY = "crawld-display"


def without_displays(html: str) -> str:
    return html.replace(f' {DISPLAY}="none"', "").replace(f' {DISPLAY}="block"', "")


class Page(NamedTuple):
    """A page to render. Its own response has been fetched already."""

    url: str
    response: Response
    encoding: str
    user_agent: str
    cookies: list[tuple[str, str]]  # those that its scripts may read
    wait_for: str | None
    archives: bool  # so it asks for all that it needs, even lazy images and what it has had before
    scrolls: bool = True
    clicks: tuple[str, ...] = ()  # selectors
    is_thorough: bool = False  # a second try, at a page that the first left loading


class PageRequest(NamedTuple):
    """A request that a page has made."""

    url: str
    kind: str  # as the browser names it, such as Script, XHR or Image
    method: str
    headers: dict[str, str]  # by lower-case name
    body: bytes
    frame: str | None = None  # the URL of the frame that asks, unless that is the page itself
    is_awaited: bool = False  # the page may be waiting for it, even if it is only for the eye
    clicks: int = 0  # how many the page had been given by then


class Rendered(NamedTuple):
    """What a page has become: a document, or a redirect."""

    html: bytes = b""
    url: str = ""  # which its links start from, since a script may have changed it
    navigation: str | None = None
    fragment: str | None = None  # of that navigation
    is_partial: bool = False  # scrolling or clicking was cut short, so it may lack something

    @property
    def path(self) -> str:
        """Its URL without what scrolling may put there: a list's page, or the place in view."""
        return re.sub(r"/page/\d+|[?#].*", "", self.url).rstrip("/")

    def with_links(self, urls: list[str]) -> "Rendered":
        links = "".join(f'<link rel="next" href="{escape(url)}">' for url in urls)
        return self._replace(html=self.html + links.encode())


class Rendering(msgspec.Struct):
    """What came of a page's time in the browser."""

    page: Rendered | None = None
    problem: str | None = None  # then its record is of the plain fetch
    may_pass: bool = False  # the problem is the site's, and worth a retry
    retry_in: float = 0.0  # but no sooner than this
    missed: str | None = None  # why it went without a script or some data
    lacks_data: bool = False  # that is data which a visitor's browser may well be given
    passing: Passing = ()  # the cookies of its chain and its requests that the run does not keep
    waited_for: str | None = None  # what it still lacked when it ended
    turned_away: list[str] = []  # the URLs of its requests that a new session may help
    data_read: list[str] = []  # the URLs of the data that its own site gave it by GET


class RenderFailed(Exception):
    """The page could not be rendered. The message says why."""


class LoadFailed(RenderFailed):
    """Its site failed to give it a script or some data, and may do better at another try."""

    def __init__(self, message: str, wait: float = 0.0) -> None:
        super().__init__(message)
        self.wait = wait


class Loaded(msgspec.Struct):
    """A response that a browser was given. Pages that load the same script share one of these."""

    request: PageRequest
    response: Response
    capture: Capture | None = None  # where an output has put it
    is_committed: bool = False  # and whether that counts
