"""Shows a foreground run's progress on standard error: a live bar on a terminal, else lines."""

import contextlib
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from crawld.cli.views import say
from crawld.model.status import JobStatus

LINE_EVERY = 5.0
RATE_OVER = 10.0

Show = Callable[[Sequence[JobStatus]], None]


class _Figures:
    def __init__(self) -> None:
        self._samples: dict[str, deque[tuple[float, int]]] = {}

    def of(self, job: JobStatus) -> str:
        now = time.monotonic()
        samples = self._samples.setdefault(job.job, deque())
        samples.append((now, job.done))
        while samples[0][0] < now - RATE_OVER:
            samples.popleft()
        since, done = samples[0]
        rate = (job.done - done) / (now - since) if now > since else 0.0
        failed = job.outcomes["failed"]
        return f"{job.done:,} done, {failed:,} failed, {job.pending:,} pending, {rate:,.1f}/s"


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

    figures = _Figures()
    tasks = dict[str, TaskID]()
    with Progress(
        TextColumn("{task.description}", style="bold", markup=False),
        BarColumn(bar_width=None),
        TextColumn("{task.fields[figures]}", markup=False),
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
