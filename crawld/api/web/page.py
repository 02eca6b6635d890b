"""The status page: one document that loads nothing else, and in which all data stays text.

Every list on it is bounded. Its script only fetches the page again and swaps the contents.
"""

import base64
import hashlib
import heapq
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from importlib import resources
from itertools import pairwise
from typing import NamedTuple

import jinja2

from crawld.model.status import ENDED, JobStatus
from crawld.model.units import format_duration, format_size, format_time, printable
from crawld.node.activity import HISTORY, Activity, Sample
from crawld.runtime.manager import WorkerStatus

MAX_JOBS = 500
MAX_WORKERS = 20
MAX_HOSTS = 5
MAX_TEXT = 300  # characters
MAX_POINTS = 60  # in a chart
RATE_OVER = 10.0  # seconds


class Chart(NamedTuple):
    """A line in a box of 100 by 100, with the newest sample at its right edge."""

    line: str
    area: str
    top: float  # URLs a second at the upper edge
    span: float  # seconds across


class Row(NamedTuple):
    """A job in the table, with its URLs a second."""

    job: JobStatus
    rate: float
    chart: Chart | None


def render(
    now: float,
    jobs: Sequence[JobStatus] | None,
    workers: Sequence[WorkerStatus],
    problems: Mapping[str, str],
    activity: Activity,
) -> str:
    """`jobs` is None when the database cannot be read."""
    samples = list(activity.samples)
    recent = [sample for sample in samples if now - RATE_OVER <= sample.at <= now]
    rates = _rates(recent[0], recent[-1]) if recent else {}
    thinned = samples[:: -max(1, math.ceil(len(samples) / MAX_POINTS))][::-1]
    steps = [(new.at, _rates(old, new)) for old, new in pairwise(thinned)]
    worked = {name for _, step in steps for name in step}
    rows = [
        Row(
            job,
            0.0 if job.state in ENDED else rates.get(job.job, 0.0),
            _chart([(at, step.get(job.job, 0.0)) for at, step in steps])
            if job.job in worked
            else None,
        )
        for job in sorted(jobs or [], key=_urgency)[:MAX_JOBS]
    ]
    busy = [worker for worker in workers if worker.state != "idle"]
    pools: dict[str, Counter[str]] = {}
    for worker in workers:
        pools.setdefault(worker.pool, Counter())[worker.state] += 1
    hosts = activity.hosts.items()
    return _template().render(
        now=now,
        problems=problems,
        jobs=jobs,
        rows=rows,
        rate=sum(rates.values()),
        chart=_chart([(at, sum(step.values())) for at, step in steps]),
        pools=pools,
        busy=len(busy),
        workers=heapq.nsmallest(MAX_WORKERS, busy, key=_time_left),
        busiest=heapq.nlargest(MAX_HOSTS, hosts, key=lambda host: host[1].requests),
        slowest=heapq.nlargest(MAX_HOSTS, hosts, key=lambda h: h[1].seconds / h[1].requests),
        failures=list(reversed(activity.failures)),
        rejections=list(reversed(activity.rejections)),
    )


@cache
def policy() -> str:
    """The Content-Security-Policy, which admits the page's own style and script by their hashes."""
    own = [
        f"{tag}-src 'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
        for tag, text in re.findall(r"<(style|script)>(.*?)</\1>", _source(), re.DOTALL)
    ]
    shut = [f"{name} 'none'" for name in ("default-src", "base-uri", "form-action")]
    # The icon is an empty data: URL, so that browsers do not ask for one.
    return "; ".join([*shut, *own, "connect-src 'self'", "img-src data:", "frame-ancestors 'none'"])


def _urgency(job: JobStatus) -> tuple[bool, bool, str]:
    ails = job.problem or job.removals_held or job.state == "failed"
    return job.state in ENDED and not ails, job.state in ENDED, job.job


def _time_left(worker: WorkerStatus) -> float:
    return math.inf if worker.time_left is None else worker.time_left


def _rates(old: Sample, new: Sample) -> dict[str, float]:
    """URLs a second, for the jobs that had any. A clock or a count may have been set back."""
    seconds = new.at - old.at
    if seconds <= 0:
        return {}
    gains = {job: count - old.records.get(job, 0) for job, count in new.records.items()}
    return {job: gain / seconds for job, gain in gains.items() if gain > 0}


def _chart(rates: Sequence[tuple[float, float]]) -> Chart | None:
    end = rates[-1][0] if rates else 0.0
    rates = [(end - at, rate) for at, rate in rates if 0 <= end - at <= HISTORY]
    if len(rates) < 2:
        return None
    span = max(1.0, *(age for age, _ in rates))
    peak = max(1.0, *(rate for _, rate in rates))
    unit = 10 ** math.floor(math.log10(peak))
    top = math.ceil(peak / unit) * unit
    line = " ".join(f"{100 - 100 * age / span:.1f},{100 - 100 * r / top:.0f}" for age, r in rates)
    return Chart(line, f"0,100 {line} 100,100", top, span)


def _shown(value: object) -> object:
    """Every value passes here on its way into the page, before it is escaped."""
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, str) and not hasattr(value, "__html__"):  # else escaped already
        return printable(value if len(value) <= MAX_TEXT else value[: MAX_TEXT - 1] + "…")
    return value


def _relative(moment: float | str, now: float) -> str:
    at = datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment
    seconds = round(at - now)
    if not seconds:
        return "now"
    return f"in {format_duration(seconds)}" if seconds > 0 else f"{format_duration(-seconds)} ago"


@cache
def _source() -> str:
    return resources.files(__package__).joinpath("status.html").read_text("utf-8")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(
        duration=format_duration,
        size=format_size,
        time=format_time,
        relative=_relative,
        rate=lambda rate: f"{rate:,.0f}" if rate >= 100 else f"{rate:.1f}",
    )
    return environment.from_string(_source())
