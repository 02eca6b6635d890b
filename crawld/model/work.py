"""The records that move between the store and the stages."""

import enum
import math
import os
import zlib
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import msgspec

from crawld.model.cookies import Keeping, keeping_for
from crawld.model.http import Failure, Passing, Request, Response
from crawld.model.job import Job
from crawld.model.parsing import DOCUMENT_TYPES, HTML_TYPES, Parsed
from crawld.model.past import Known, Past
from crawld.model.plugins import Plugin
from crawld.model.rendering import Loaded, Rendered, Rendering
from crawld.model.robots import Robots
from crawld.model.url import path_of

Outcome = Literal["fetched", "failed", "blocked", "expired"]
OUTCOMES: tuple[Outcome, ...] = ("fetched", "failed", "blocked", "expired")

# So many lanes of one origin are claimed together, at a cost that grows with the square.
MAX_SIBLINGS = 16
GUESSED = -1  # the depth of a sitemap that nobody has named, and that need not exist

_PAGE_SUFFIXES = ("", ".html", ".htm", ".php", ".aspx")


class Kind(enum.IntEnum):
    """Why a URL is fetched. The numbers are stored."""

    ROBOTS = 0
    SITEMAP = 1
    SEED = 2  # or where a seed redirected to
    PAGE = 3
    ASSET = 4  # part of a page; one that is in scope becomes a PAGE when it is claimed
    CHECK = 5  # outside the scope, and asked for only to see whether a link works
    ACTION = 6  # never asked for; its row only says why not

    def __init__(self, number: int) -> None:
        self.has_record = self._name_ in ("SEED", "PAGE", "ASSET")


class Run(msgspec.Struct, frozen=True):
    """One crawl of a job, from its seeds to its manifest."""

    id: int
    number: int
    job: Job
    edition: int  # rises each time `job` is edited
    stopping: bool = False
    paused: bool = False
    full: bool = False  # what earlier runs learnt is ignored
    signature: str = ""  # these two: see `crawld.model.signature`
    scope_hash: str = ""
    profiles: bytes = b""  # those of this node that may apply to its pages, packed
    plugins: tuple[Plugin, ...] = ()  # the job's, as this node has them
    is_on_demand: bool = False  # it is for one page: it has no rows, and is not in the store

    @property
    def is_halted(self) -> bool:
        """Whether it must make no more requests, for now or for good."""
        return self.paused or self.stopping


class LaneRef(msgspec.Struct, frozen=True):
    """A lane is one run's URLs on one origin. Its version rises whenever it gains work."""

    id: int
    run: int
    host: str
    origin: str
    version: int


class Lease(msgspec.Struct, frozen=True):
    """The right to fetch from a host. Times are seconds from the moment it was granted."""

    host: str
    token: int
    idle_for: float  # since the last fetch from the host, by any node
    wait: float  # until the next may start


class Handback(msgspec.Struct, frozen=True):
    """A lease that is given up, with what the next holder needs to know."""

    name: str
    token: int
    idle_for: float
    wait: float
    lanes: list[tuple[int, int, float]]  # each one's id and version, and when to come back to it


class Chain(msgspec.Struct, frozen=True, array_like=True):
    """The redirects that led to a URL."""

    hops: tuple[tuple[int, str], ...] = ()  # each one's row and URL
    cookie: bool = False  # one of them set a cookie
    passing: Passing = ()

    def row_of(self, url: str) -> int | None:
        """The row of `url`, if the chain has been there."""
        return next((row for row, hop in self.hops if hop == url), None)


class Task(msgspec.Struct, frozen=True, gc=False):
    """One claimed row of the frontier."""

    id: int
    run: int
    lane: int
    host: str
    token: int  # of the host's lease
    version: int  # how often the row has been settled; a result for an earlier one is stale
    url: str
    kind: Kind
    depth: int
    referrer: str | None = None
    rank: int = 0  # its place in the order of admission
    attempts: int = 0
    crashes: int = 0
    chain: Chain = Chain()
    robots_for: int | None = None  # the lane whose robots.txt this is
    deferred_record: bytes | None = None  # a redirect's record, free to be published now
    unwanted: bool = False  # an edit has put it out of scope
    past: Past | None = None
    former_job: Job | None = None  # as the last run had it, if the page is now read by other rules
    embedded: bool = False  # it was found as an asset, even if it is a page by its scope
    linked: bool = False  # it was found as an asset, and a link has led to it too
    is_forbidden: bool = False  # by robots.txt, which lets it be an asset but no page
    lastmod: str | None = None  # under `recrawl.trust_lastmod`, what this run's sitemaps say
    notes: dict[str, Any] = {}  # by the name of the output that made each
    pattern: str | None = None  # these four: see `crawld.model.dead_ends`
    trust: int = 0
    is_examined: bool = False
    parks: bool = False

    def keeping(self, job: Job) -> Keeping:
        return keeping_for(job, self.kind is Kind.SEED)

    @property
    def is_only_embedded(self) -> bool:
        """Whether no link has led to it so far."""
        return self.kind is Kind.ASSET or (self.embedded and not self.linked)

    @property
    def has_waited(self) -> bool:
        """Whether it is an asset that neither a link nor a useful page has asked for."""
        return self.is_only_embedded and self.trust < 0

    @property
    def is_vouched_for(self) -> bool:
        """Whether a sitemap says that the page is as it was, so that it need not be asked for."""
        known = self.past.known if self.past else None
        return known is not None and self.lastmod is not None and known.lastmod == self.lastmod

    @property
    def method(self) -> str:
        """A link is checked with HEAD first, unless its body is likely to be read."""
        if self.kind is not Kind.CHECK or self.version or self.is_css:
            return "GET"
        suffix = os.path.splitext(path_of(self.url))[1].lower()
        return "GET" if self.wants_anchors and suffix in _PAGE_SUFFIXES else "HEAD"

    @property
    def wants_anchors(self) -> bool:
        """Whether it is a check of what may be a page of the run's own site."""
        return "links" in self.notes

    @property
    def is_css(self) -> bool:
        return self.url.partition("?")[0].endswith(".css")


def task_for(url: str, kind: Kind) -> Task:
    """One that stands for no row."""
    return Task(0, 0, 0, "", 0, 0, url, kind, 0)


class Want(NamedTuple):
    """What a node asks the store for, for one lane."""

    lane: LaneRef
    run: Run
    token: int
    limit: int
    in_hand: list[int]
    robots_stamp: int | None  # of the asker's copy; None if the lane is new to it
    probe: bool = False  # the site is down


class Claim(msgspec.Struct, frozen=True):
    """What the store has for one lane."""

    lane: int
    version: int
    tasks: list[Task]
    more_in: float | None  # seconds until another row is due; None if only news can bring one
    empty: bool
    has_served: bool  # the origin has given this run a page
    robots_stamp: int
    robots_are_new: bool  # to the asker
    robots: Robots | None  # the new ones, unless they are large
    needs_robots: bool


class Verdict(msgspec.Struct, frozen=True):
    """An outcome that was reached without a request."""

    outcome: Outcome
    error: str | None = None
    detail: str | None = None


PARKING = Verdict("expired")  # known by its identity; the row gets no record
HARMS = ("action", "logout")  # the errors of requests that would change something


def action_verdict(sign: str) -> Verdict:
    return Verdict("blocked", "action", f"it looks like an action: {sign}")


class Jar(msgspec.Struct, frozen=True):
    """One run's cookies for one registrable domain."""

    run: int
    domain: str
    version: int
    cookies: bytes


class Patience(NamedTuple):
    """For how long a subrequest waits for a host that has asked to be left alone."""

    seconds: float
    with_any_wait: bool = False  # a back-off or a Crawl-delay counts too


ENDLESS = Patience(math.inf)


class Subrequest(msgspec.Struct, frozen=True):
    """A request that is no row of the frontier: one that a rendered page makes, or a login's."""

    run: Run
    request: Request  # still without the run's cookies
    crawl_delay: float | None = None
    with_cookies: bool = True
    on_start: Callable[[], None] | None = None  # called when it has its permit
    keeping: Keeping = "none"
    passing: Passing = ()
    patience: Patience = ENDLESS


class HostBusy(Exception):
    """A subrequest was not sent, because it would have had to wait so many seconds."""

    def __init__(self, wait: float) -> None:
        self.wait = wait


class Result(msgspec.Struct):
    """What became of a task, on its way to the committer."""

    task: Task
    run: Run
    answer: Response | Failure | Verdict
    parsed: Parsed | None = None
    excused: bool = False  # the host is down, so this attempt does not count
    jar: Jar | None = None  # if the response changed it
    overran: bool = False  # a parser has run out of time on it before
    rendering: Rendering | None = None
    loaded: tuple[Loaded, ...] = ()  # what a browser was given for it, if an output wants that
    turned_away: bool = False  # it asks to log in, and no new session has changed that
    must_parse: bool = False  # what is remembered of its body will not do
    former_fingerprint: str | None = None  # of this response, as `Task.former_job` reads it

    def __str__(self) -> str:
        return self.task.url

    @property
    def revalidated(self) -> Known | None:
        """What was known of the page, if the server says that it still holds."""
        past = self.task.past
        if past and isinstance(self.answer, Response) and self.answer.status == 304:
            return past.known
        return None

    @property
    def media_type(self) -> str | None:
        source = self.revalidated or self.answer
        return source.media_type if isinstance(source, Known | Response) else None

    @property
    def is_asset(self) -> bool:
        """Whether it is only a part of a page. A link that is still to come may change that."""
        task = self.task
        if not task.is_only_embedded:
            return False
        if task.kind is Kind.ASSET or self.run.job.assets == "site":
            return True  # else a document in scope is a page, unless it may be of a dead end
        if task.has_waited and self.media_type in HTML_TYPES:
            return True
        source = self.revalidated or self.answer
        return isinstance(source, Known | Response) and source.media_type not in DOCUMENT_TYPES

    @property
    def remembered(self) -> Known | None:
        """The same, or what was known of a page whose bytes have come again."""
        known = self.task.past.known if self.task.past else None
        response = self.answer
        if not known or not isinstance(response, Response) or self.must_parse or self.rendering:
            return None
        is_same = response.status == 200 and response.digest == known.digest and known.memo
        if is_same and not response.truncated and known.framing == self.framing:
            return known
        return self.revalidated

    @property
    def framing(self) -> int:
        """A hash of what bears on the reading of a response, besides its body and its job."""
        assert isinstance(self.answer, Response)
        headers = map(self.answer.headers.get, ("content-type", "link", "refresh"))
        return zlib.crc32(ascii((self.task.kind is Kind.SEED, *headers)).encode())

    @property
    def rendered(self) -> Rendered | None:
        """What a browser made of the page, if that is what counts."""
        rendering = self.rendering
        return rendering.page if rendering and not rendering.problem else None

    @property
    def weight(self) -> int:
        weight = 1000 + (self.answer.weight if isinstance(self.answer, Response) else 0)
        if self.rendering and self.rendering.page:
            weight += len(self.rendering.page.html)
        if self.loaded:
            weight += sum(each.response.weight for each in self.loaded if not each.is_committed)
        if self.parsed:
            weight += len(self.parsed.content) + len(self.parsed.chunks)
            weight += sum(len(items.lines) for items in self.parsed.items.values())
            weight += 100 * (
                len(self.parsed.links) + len(self.parsed.lastmods or self.parsed.dates)
            )
            weight += 200 * (len(self.parsed.actions) + len(self.parsed.unwanted))
            weight += 50 * len(self.parsed.lines or ())
            if self.parsed.robots:
                weight += 2 * len(self.parsed.robots.patterns)
        return weight
