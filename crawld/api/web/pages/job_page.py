"""One job's page. Of what was crawled it shows only URLs, and of the job only its names."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from crawld.api.web.pages import templates
from crawld.api.web.pages.overview import Listed
from crawld.model.concerns import errors_of
from crawld.model.status import History, JobStatus
from crawld.model.units import seconds_of

MAX_RUNS = 30
MAX_CHANGES = 30
MAX_FIELDS = 30


class PastRun(NamedTuple):
    """A run, with the figures that are charted."""

    status: JobStatus
    pages: int
    changes: int
    seconds: float
    has_errors: bool


def render(
    now: float,
    listed: Listed,
    explanation: Sequence[str],
    history: History,
    consumers: Mapping[str, int],
) -> str:
    """`consumers` has each group's backlog."""
    return templates.fill(
        "job.html",
        now=now,
        name=listed.job.job,
        listed=listed,
        explanation=explanation,
        hints=listed.job.hints + listed.job.unchecked,
        runs=[_past(replace(run, paused=False), now) for run in history.runs],
        changes=history.changes[:MAX_CHANGES],
        missing=Counter(listed.job.missing).most_common(MAX_FIELDS),
        failures=history.failures,
        consumers=consumers,
    )


def render_notice(now: float, name: str, notice: str) -> str:
    return templates.fill("job.html", now=now, name=name, listed=None, notice=notice)


def _past(run: JobStatus, now: float) -> PastRun:
    changes = sum(run.changes.get(kind, 0) for kind in ("added", "changed", "removed"))
    end = seconds_of(run.finished_at or now)
    seconds = max(0.0, end - seconds_of(run.started_at or now))
    return PastRun(run, run.outcomes["fetched"], changes, seconds, any(errors_of(run)))
