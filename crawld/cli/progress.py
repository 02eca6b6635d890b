"""Shows a foreground run's progress on standard error: a live bar on a terminal, else lines."""

import contextlib
import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from crawld.cli.views import say
from crawld.model.status import JobStatus
from crawld.model.units import printable
from crawld.node.activity import SILENCE, SLOW, Activity, format_rate

LINE_EVERY = 5.0

Show = Callable[[Sequence[JobStatus]], None]


class _Figures:
    """A run's rate is worked out as on the status page, but from the work of all nodes."""

    def __init__(self) -> None:
        self._activities = defaultdict[tuple[str, int], Activity](Activity)

    def of(self, job: JobStatus) -> str:
        now = time.monotonic()
        activity = self._activities[job.job, job.run]
        activity.requested[job.job] = job.requested
        activity.sample(now)
        is_paused = job.state == "paused"
        rate = 0.0 if is_paused else activity.rate_of(job.job, now)
        is_slow = rate < SLOW and now - activity.samples[0].at > SILENCE
        reason = "paused" if is_paused else job.problem or (is_slow and job.waits_for)
        failed = job.outcomes["failed"]
        counts = f"{job.done:,} done, {failed:,} failed, {job.pending:,} pending"
        return f"{counts}, {format_rate(rate)}" + (f"; {printable(reason)}" if reason else "")


def progress() -> contextlib.AbstractContextManager[Show]:
    return _bar() if sys.stderr.isatty() and os.environ.get("TERM") != "dumb" else _lines()


@contextlib.contextmanager
def _lines() -> Iterator[Show]:
    figures = _Figures()
    due = time.monotonic() + 1

    def show(jobs: Sequence[JobStatus]) -> None:
        nonlocal due
        lines = [f"{job.job}: {figures.of(job)}" for job in jobs]
        if time.monotonic() >= due:
            due = time.monotonic() + LINE_EVERY
            for line in lines:
                say(line, err=True)

    yield show


@contextlib.contextmanager
def _bar() -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
    from rich.table import Column

    figures = _Figures()
    tasks = dict[str, TaskID]()
    with Progress(
        TextColumn("{task.description}", style="bold", markup=False),
        BarColumn(bar_width=None),
        TextColumn("{task.fields[figures]}", markup=False, table_column=Column()),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    ) as bars:

        def show(jobs: Sequence[JobStatus]) -> None:
            for job in jobs:
                if job.job not in tasks:
                    tasks[job.job] = bars.add_task(job.job, figures="")
                total = job.done + max(job.pending, job.finished_at is None)
                bars.update(
                    tasks[job.job], total=total, completed=job.done, figures=figures.of(job)
                )
            bars.refresh()

        yield show
