"""A job's progress, as `crawld status --json` and `/api/v1/jobs` give it."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from crawld.model.dead_ends import DeadEnd
from crawld.model.errors import NotFound
from crawld.model.link_coverage import LinkCoverage, all_clear, warnings_of
from crawld.model.units import quoted

ENDED = ("finished", "failed", "cancelled")
# So many empty pages, or such a share of the pages, are more than the odd blank or scan.
MANY_EMPTY = 100
MANY_EMPTY_SHARE = 0.2
KEPT_FAILURES = 10  # of a run
KEPT_CHANGES = 10  # of each kind, of a run
KEPT_ACTIONS = 10  # signs of them
SHOWN_REFUSALS = 10  # of a destination
_ASKED = {  # the keys of `counts.asked`
    "named": "named by a trigger",
    "feeds": "named by feeds",
    "sitemaps": "dated later by sitemaps",
    "new": "newly listed",
    "due": "due",
    "budget": "by the budget",
    "checks": "as checks",
}
IN_THE_FIELD = " in the field "  # in a refusal; the name that follows may come from a page
AWAITS_LIST = "it has lost its pages, and gets the rest with the next run"  # a `last_refusal`


class Delivery(msgspec.Struct, frozen=True):
    """How far one destination has got with a job."""

    destination: str
    backlog: int
    unit: Literal["lines", "files", "runs"]  # of the backlog
    run: int  # the last that it has whole
    failures: int  # in a row
    problem: str | None  # the cause of the last of those
    refused: int  # lines that are kept, to be tried again with the next run
    last_refusal: str | None  # the newest of those, or else the runs that it went without
    refusals: list[str] = []  # the newest few, each as its URL and cause

    @property
    def lacks_pages(self) -> bool:
        """Some that only a later run can bring."""
        return bool(self.refused) or self.last_refusal == AWAITS_LIST

    @property
    def progress(self) -> str:
        unit = self.unit.removesuffix("s") if self.backlog == 1 else self.unit
        parts = [f"{self.backlog:,} {unit} to deliver"] if self.backlog else []
        if self.problem and self.backlog:
            parts.append(f"the last try failed: {self.problem}")
        if self.refused:
            parts.append(f"{self.refused:,} refused, to be tried again with the next run")
        if self.last_refusal == AWAITS_LIST:
            parts.append(AWAITS_LIST)
        return "; ".join(parts) or "up to date"

    def __str__(self) -> str:
        is_of_runs = self.last_refusal and not self.lacks_pages
        lacking = f"; last passed over: {self.last_refusal}" if is_of_runs else ""
        return f"{self.destination}: {self.progress}{lacking}"


class Failed(msgspec.Struct, frozen=True):
    """A URL that gave no page: no whole response, a status of error, or a body that is unread."""

    at: float
    job: str
    url: str
    error: str  # or the status
    detail: str


class JobStatus(msgspec.Struct, frozen=True):
    """A job, with one of its runs."""

    job: str
    run: int
    state: str  # due, running, paused, stopping, sealing, or one of ENDED
    reason: str | None
    started_at: str | None
    finished_at: str | None
    last_success_at: str | None
    pending: int
    outcomes: dict[str, int]
    statuses: dict[str, int]
    skipped: dict[str, int]
    bytes: int
    output: str
    paused: bool = False  # also between runs
    warnings: dict[str, int] = {}
    errors: dict[str, int] = {}
    truncated: int = 0
    assets: int = 0
    items: dict[str, int] = {}
    fields: dict[str, int] = {}
    unreadable: dict[str, int] = {}
    missing: dict[str, int] = {}  # pages or items that lack each field
    actions: dict[str, int] = {}  # skipped links, by what showed them to be actions
    requested: int = 0  # of the URLs that are done
    changes: dict[str, int] = {}
    links: dict[str, int] = {}
    link_coverage: LinkCoverage = LinkCoverage()
    removals_held: int = 0
    next_run_at: str | None = None  # none while it is paused
    problem: str | None = None  # what keeps this node from working on it
    waits_for: str | None = None  # on this node, while it is slow and has no such problem
    hints: list[str] = []  # why the run may have found less than was meant
    deliveries: list[Delivery] = []
    notify_problem: str | None = None  # why its last manifest has not reached `notify`
    links_broken: int | None = None  # in the job's newest finished run, if that had a link report
    failing: bool = False  # the job's newest run that has ended has failed
    profiles: dict[str, dict[str, int]] = {}  # as in the manifest
    dead_ends: list[DeadEnd] = []  # the largest few
    partial: bool = False  # these two are as in the manifest
    asked: dict[str, int] = {}
    freshness: float | None = None  # as in the manifest of the job's newest run that has ended
    causes: list[str] = []  # what became of its first seeds, if none was of any use
    items_stopped: dict[str, bool] = {}  # these two are as in `crawld.model.updates.Site`
    fields_stopped: dict[str, bool] = {}
    has_credentials: bool = False

    @property
    def undelivered(self) -> list[Delivery]:
        """Those that do not yet have this run."""
        return [delivery for delivery in self.deliveries if delivery.run < self.run]

    @property
    def unchecked(self) -> list[str]:
        """Why the run's link report, if it has one, may list less than is wrong."""
        if not self.links:
            return []
        return warnings_of(self.state, self.reason, self.skipped, self.link_coverage)

    @property
    def all_clear(self) -> str:
        """What to say of its link report, if that has no broken link."""
        if not self.links:
            return ""
        return all_clear(self.state, self.links["broken"], self.link_coverage, self.unchecked)

    @property
    def asked_for(self) -> str:
        """By an update run, besides its seeds and new links."""
        asked = ", ".join(f"{n:,} {_ASKED[why]}" for why, n in self.asked.items())
        return asked or "no known page but its seeds"

    @property
    def done(self) -> int:
        return sum(self.outcomes.values())

    def answered(self, hundred: int) -> int:
        """How many URLs got a status of that class, such as 500."""
        return sum(n for code, n in self.statuses.items() if int(code) // 100 * 100 == hundred)

    @property
    def has_many_empty_pages(self) -> bool:
        empty = self.warnings.get("empty", 0)
        pages = self.answered(200) - self.assets
        return empty > 0 and empty >= min(MANY_EMPTY, pages * MANY_EMPTY_SHARE)


class JobDetail(JobStatus, frozen=True, kw_only=True):
    """A job's status, and its keys with the credentials hidden."""

    definition: dict[str, Any]


class Change(NamedTuple):
    """A page that a run found `added`, `changed` or `removed`."""

    run: int
    kind: str
    url: str


class History(NamedTuple):
    """A job's last runs, their changes and the newest's failures. The newest come first."""

    runs: list[JobStatus]
    changes: list[Change]
    failures: list[Failed]


class Overview(msgspec.Struct, frozen=True):
    """The answer to `crawld status`."""

    jobs: list[JobStatus]
    problems: dict[str, str]  # the cause of each, by its topic


def no_such_job(name: str) -> NotFound:
    return NotFound(f"there is no job {quoted(name)}; `crawld status` lists the jobs")


def exit_status(runs: Sequence[JobStatus]) -> int:
    if any(run.state != "finished" or run.undelivered for run in runs):
        return 1
    if any(delivery.lacks_pages for run in runs for delivery in run.deliveries):
        return 1
    if any(run.links.get("broken") for run in runs):
        return 3
    return 1 if any(run.link_coverage.too_little for run in runs) else 0
