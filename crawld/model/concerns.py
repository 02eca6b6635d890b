"""What about a job needs someone's attention. Pure functions of its status."""

import shlex
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from crawld.model.status import JobStatus
from crawld.model.units import plural

MANY_FAULTS = 0.1  # of the URLs that were asked for
MANY_REFUSALS = 0.5  # a site's dead links answer 4xx too, so it takes more of those

_FAILURES = {
    "fields": "too many items lack a required field",
    "items_lost": "pages could not be read, and a fifth of a table is missing",
    "no_usable_seed": "no seed gave a usable page",
    "login": "it could not log in; `crawld status` says why",
    "output_lost": "some of its output was lost",
}
_WALLS = {"challenge": "a bot challenge", "login": "a sign-in form"}

ConcernKind = Literal[
    "run", "seeds", "problem", "held", "walls", "empty", "fields", "links", "notify", "delivery"
]


class Concern(NamedTuple):
    """One sentence, and what it is about."""

    kind: ConcernKind
    text: str

    @property
    def is_grave(self) -> bool:
        """Whether it says that results are missing or wrong."""
        return self.kind in ("run", "seeds", "problem")


def concerns_of(job: JobStatus, but: Collection[ConcernKind] = ()) -> list[Concern]:
    """The grave ones first."""
    return [each for each in (*_grave(job), *_rest(job)) if each.kind not in but]


def _grave(job: JobStatus) -> Iterator[Concern]:
    if job.state == "failed":
        cause = _FAILURES.get(job.reason or "", job.reason)
        yield Concern("run", f"run {job.run} failed: {cause}")
    elif job.failing:
        yield Concern("run", "the run before this one failed")
    yield from (Concern("seeds", cause) for cause in job.causes)
    if job.problem:
        yield Concern("problem", job.problem)
    yield from (Concern("run", errors) for errors in errors_of(job))


def errors_of(job: JobStatus) -> Iterator[str]:
    """A line for each kind of error that many of its run's URLs have met."""
    failed = job.outcomes.get("failed", 0)
    asked = job.outcomes.get("fetched", 0) + failed
    if job.reason == "no_usable_seed":  # its seeds say it all
        return
    for count, share, what in (
        (job.answered(500), MANY_FAULTS, "answered with a server error (5xx)"),
        (failed, MANY_FAULTS, "gave no whole response"),
        (job.answered(400), MANY_REFUSALS, "answered with a 4xx"),
    ):
        if count and count >= share * asked:
            yield f"{count:,} of {plural(asked, 'URL')} {what}"


def about_held(job: JobStatus) -> str:
    command = shlex.join(["crawld", "approve", job.job])
    if job.removals_held == 1:
        return f"1 removal is held back; `{command}` releases it"
    return f"{job.removals_held:,} removals are held back; `{command}` releases them"


def _rest(job: JobStatus) -> Iterator[Concern]:
    if job.removals_held:
        yield Concern("held", about_held(job))
    for warning, wall in _WALLS.items():
        if pages := job.warnings.get(warning):
            yield Concern("walls", f"{wall} ({warning}) answered for {pages:,} of the pages")
    if job.has_many_empty_pages:
        pages = job.warnings["empty"]
        yield Concern("empty", f"no text was found (empty) in {pages:,} of the pages")
    for what, names in (("items", job.items_stopped), ("fields", job.fields_stopped)):
        if stopped := ", ".join(name for name in names if names[name]):
            yield Concern("fields", f"{what} that the last whole run no longer found: {stopped}")
    if job.links_broken:
        yield Concern("links", f"broken links: {job.links_broken:,}")
    if job.notify_problem:
        yield Concern("notify", f"cannot notify: {job.notify_problem}")
    for delivery in job.deliveries:
        if delivery.backlog or delivery.lacks_pages:
            yield Concern("delivery", f"delivery to {delivery.destination}: {delivery.progress}")
