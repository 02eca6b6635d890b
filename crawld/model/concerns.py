"""What about a job needs someone's attention. Pure functions of its status."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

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


class Concern(NamedTuple):
    """One sentence. A grave one says that results are missing or wrong."""

    is_grave: bool
    text: str


def concerns_of(job: JobStatus) -> list[Concern]:
    """The grave ones first."""
    grave = [*_failure(job), *job.causes, *filter(None, [job.problem]), *errors_of(job)]
    return [Concern(True, text) for text in grave] + [Concern(False, text) for text in _rest(job)]


def _failure(job: JobStatus) -> Iterator[str]:
    if job.state == "failed":
        yield f"run {job.run} failed: {_FAILURES.get(job.reason or '', job.reason)}"
    elif job.failing:
        yield "the run before this one failed"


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


def _rest(job: JobStatus) -> Iterator[str]:
    if job.removals_held:
        yield about_held(job)
    for warning, wall in _WALLS.items():
        if job.warnings.get(warning):
            yield f"{wall} ({warning}) answered for {job.warnings[warning]:,} of the pages"
    if job.has_many_empty_pages:
        yield f"no text was found (empty) in {job.warnings['empty']:,} of the pages"
    for what, names in (("items", job.items_stopped), ("fields", job.fields_stopped)):
        if stopped := [name for name in names if names[name]]:
            yield f"{what} that the last whole run no longer found: {', '.join(stopped)}"
    if job.links_broken:
        yield f"broken links: {job.links_broken:,}"
    if job.notify_problem:
        yield f"cannot notify: {job.notify_problem}"
    for delivery in job.deliveries:
        if delivery.backlog or delivery.lacks_pages:
            yield f"delivery to {delivery.destination}: {delivery.progress}"
