"""What update runs keep: of a job's site from run to run, and of one run. It is stored as JSON."""

import enum
import hashlib
from collections.abc import Iterable, Iterator, Mapping

import msgspec

from crawld.model.freshness import Estimate, FadingCount
from crawld.model.job import Job
from crawld.model.signature import signature_of
from crawld.model.units import format_duration
from crawld.model.url import origin_of

NO_LINK_REPORT = (
    "an update run cannot make a link report, which needs every page's links and anchors; "
    "check links in a job of its own"
)

_DATES_REMEMBERED = 30
_LEAST_TO_JUDGE = 8
_LEAST_TRUE = 0.2
_MOST_TELLERS = 200
# So many items or values, or so many for each page, are too common to vanish by chance.
_COMMON = 10
_COMMON_SHARE = 0.2


class Source(enum.IntEnum):
    """What has said that a page is news. The numbers are stored, and the higher one stands."""

    SITEMAP = 1
    FEED = 2
    CERTAIN = 3  # it is new to the job, or a trigger has named it


class Credit(FadingCount):
    """How many of a source's latest claims have been true."""

    remembered = _DATES_REMEMBERED

    @property
    def is_lost(self) -> bool:
        return self.trials >= _LEAST_TO_JUDGE and self.hits < self.trials * _LEAST_TRUE


class Site(msgspec.Struct):
    """A run takes it from its job, and gives it back when it ends."""

    basis: str = ""  # of the last whole run, while that still holds
    signature: str = ""  # which has the node's profiles too
    pages: int = 0
    started_at: int = 0  # the last run that asked for the seeds
    cut_in: int = 0  # the last run that was stopped before it had noted all the news that it read
    seconds_a_page: float = 0.0
    estimate: Estimate = msgspec.field(default_factory=Estimate)
    freshness: float | None = None
    credits: dict[str, Credit] = {}  # by `teller_of`
    # The kinds and the fields that were common, and whether the last whole run found none.
    items_stopped: dict[str, bool] = {}
    fields_stopped: dict[str, bool] = {}

    def is_doubted(self, teller: str) -> bool:
        return teller in self.credits and self.credits[teller].is_lost

    def judge(self, teller: str, was_true: bool) -> None:
        credit = self.credits[teller] = self.credits.pop(teller, Credit())
        credit.add(was_true)
        if len(self.credits) > _MOST_TELLERS:
            del self.credits[next(iter(self.credits))]  # the one that has been silent longest


def stopped_among(common: Iterable[str], found: Mapping[str, int], pages: int) -> dict[str, bool]:
    """After a whole run. A name that `found` lacks is no longer looked for."""
    least = min(_COMMON, max(1, pages * _COMMON_SHARE))
    stopped = {name: True for name in common if found.get(name) == 0}
    return stopped | {name: False for name, count in found.items() if count >= least}


def teller_of(source: int, url: str) -> str:
    """Each origin's sitemaps have their own credit, and so have its feeds."""
    return f"the {Source(source).name.lower()}s of {origin_of(url)}"


class Update(msgspec.Struct):
    """A run's part, in its tally."""

    site: Site = msgspec.field(default_factory=Site)
    basis: str = ""  # the job's, as the run began
    is_partial: bool = False
    is_only_named: bool = False  # by a trigger
    has_checked_signature: bool = False
    gap: int = 0  # milliseconds since the run before
    products: dict[str, tuple[str, str]] = {}  # by a seed's origin: its profile, and its base
    feeds_unread: int = 0
    news_at: int = 0  # the latest edit that was named in it, in the store's time
    overflowed: str = ""  # a feed
    unannounced: int = 0  # pages that had changed, though their dates had not
    probes: dict[str, int] = {}  # the pages asked for on the word of each that is doubted
    samples: list[str] | None = None  # the keys of those asked for at random
    read: int = 0  # pages
    pages_before: int = 0
    swept_to: str = ""  # a key
    max_age: float = 0.0  # once it has nothing more to ask for, if the job has a budget
    is_in_vain: bool = False  # a limit has kept it from being the whole run that updates build on

    @property
    def hints(self) -> Iterator[str]:
        site = self.site
        leaning = "so other changes are found only by recrawl.budget"
        if self.overflowed:
            yield f"the feed {self.overflowed} has had more entries than it lists, {leaning}"
        if self.max_age and self.feeds_unread > 0:
            yield f"{self.feeds_unread:,} of the site's feeds could not be read, {leaning}"
        for teller in list(filter(site.is_doubted, site.credits))[: 3 * self.is_partial]:
            yield f"the dates in {teller} have proved false, by naming unchanged pages, {leaning}"
        if self.unannounced:
            yield (
                f"{self.unannounced:,} of the pages had changed with no later date in a sitemap; "
                "such changes are found only by recrawl.budget"
            )
        if self.max_age and (needed := site.pages * site.seconds_a_page) > self.max_age:
            yield (
                f"recrawl.max_age of {format_duration(self.max_age)} cannot be kept: at the site's "
                f"pace, its {site.pages:,} pages take {format_duration(round(needed))}; "
                "raise it, or lower politeness.delay"
            )
        if self.is_in_vain:
            yield "recrawl.budget applies only after a whole run that no limit has cut short"


def basis_of(job: Job) -> str:
    """An update builds on a whole run that had the same. Else the two might differ in any page."""
    changes = job.changes
    what_is_listed = (changes.exclude, changes.noindex, changes.dedupe)
    what_is_found = (sorted(job.seeds), job.sitemaps, job.scope, job.limits.max_depth)
    robots = (job.politeness.robots, job.politeness.robots_for_assets)
    parts = (signature_of(job), what_is_listed, what_is_found, robots, job.updates)
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:16]
