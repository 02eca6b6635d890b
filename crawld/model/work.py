"""The records that move between the store and the stages."""

import enum
from typing import Literal

import msgspec

from crawld.model.http import Failure, Response
from crawld.model.job import Job
from crawld.model.parsing import Parsed
from crawld.model.past import Known, Past
from crawld.model.robots import Robots

Outcome = Literal["fetched", "failed", "blocked", "expired"]
OUTCOMES: tuple[Outcome, ...] = ("fetched", "failed", "blocked", "expired")


class Kind(enum.IntEnum):
    """Why a URL is fetched. The numbers are stored."""

    ROBOTS = 0
    SITEMAP = 1
    SEED = 2  # or where a seed redirected to
    PAGE = 3
    ASSET = 4  # outside the scope, but part of a page within it
    CHECK = 5  # outside the scope, and asked for only to see whether a link works

    def __init__(self, number: int) -> None:
        self.has_record = 2 <= number <= 4


class Run(msgspec.Struct, frozen=True):
    id: int
    number: int
    job: Job
    edition: int  # rises each time `job` is edited
    stopping: bool = False
    paused: bool = False
    full: bool = False  # what earlier runs learnt is ignored
    signature: str = ""  # see `crawld.model.changes`
    bounds: str = ""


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


class Task(msgspec.Struct, frozen=True, gc=False):
    """One claimed row of the frontier."""

    id: int
    run: int
    lane: int
    host: str
    token: int  # of the host's lease
    turn: int  # how often the row has been settled; a result for an earlier turn is stale
    url: str
    kind: Kind
    depth: int
    referrer: str | None = None
    rank: int = 0  # its place in the order of admission
    attempts: int = 0
    crashes: int = 0
    chain: Chain = Chain()
    serves: int | None = None  # the lane whose robots.txt this is
    held: bytes | None = None  # a redirect's record, free to be published now
    unwanted: bool = False  # an edit has put it out of scope
    past: Past | None = None

    @property
    def method(self) -> str:
        """A link is checked with HEAD first, unless it is a style sheet, which has links too."""
        return "HEAD" if self.kind is Kind.CHECK and not self.turn and not self.is_css else "GET"

    @property
    def is_css(self) -> bool:
        return self.url.partition("?")[0].endswith(".css")


class Claim(msgspec.Struct, frozen=True):
    """What the store has for one lane."""

    lane: int
    version: int
    tasks: list[Task]
    more_in: float | None  # seconds until another row is due; None if only news can bring one
    empty: bool
    served: bool
    robots_stamp: int
    robots: Robots | None  # None where the asker's copy is current
    needs_robots: bool


class Verdict(msgspec.Struct, frozen=True):
    """An outcome that was reached without a request."""

    outcome: Outcome
    error: str | None = None
    detail: str | None = None


class Jar(msgspec.Struct, frozen=True):
    """One run's cookies for one registrable domain."""

    run: int
    domain: str
    version: int
    cookies: bytes


class Result(msgspec.Struct):
    """What became of a task, on its way to the committer."""

    task: Task
    run: Run
    answer: Response | Failure | Verdict
    parsed: Parsed | None = None
    excused: bool = False  # the host is down, so this attempt does not count
    jar: Jar | None = None  # if the response changed it

    def __str__(self) -> str:
        return self.task.url

    @property
    def recalled(self) -> Known | None:
        """What was known of the page, if the server says that it still holds."""
        past, answer = self.task.past, self.answer
        return (
            past.known if past and isinstance(answer, Response) and answer.status == 304 else None
        )

    @property
    def weight(self) -> int:
        weight = 1000 + (self.answer.weight if isinstance(self.answer, Response) else 0)
        if self.parsed:
            weight += len(self.parsed.content) + 100 * len(self.parsed.links)
        return weight
