"""`crawld run`: the engine, for as long as the given jobs' runs last."""

import re
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from crawld import daemon
from crawld.cli import logs, proxies, views
from crawld.cli.delivering import wait_for_deliveries
from crawld.cli.progress import progress
from crawld.fetch.request_builder import RequestBuilder
from crawld.model.errors import Invalid
from crawld.model.job import Job
from crawld.model.scope import Scope
from crawld.model.settings import PolitenessSettings, Settings
from crawld.model.shown_urls import with_shown_urls
from crawld.model.status import ENDED, JobStatus, exit_status
from crawld.model.units import format_duration
from crawld.model.url import host_of
from crawld.node.data_folder import check_writable
from crawld.node.plugins import Plugins
from crawld.store import jobs as job_store
from crawld.store.database import Unavailable

GRACE = 0.3  # seconds that fetches under way get after Ctrl-C
REFRESH = 0.25
JOBS_READ_A_SECOND = 1000  # so that the end of each run does not have all the others read


class Start(NamedTuple):
    """How the runs begin."""

    restart: bool  # an unfinished one is cancelled
    full: bool


def run(settings: Settings, jobs: Sequence[Job], start: Start, as_json: bool) -> int:
    logs.start_in_foreground(settings.log)
    proxies.warn_if_ignored(jobs)
    jobs = [replace(job, schedule=None) for job in jobs]
    Plugins(settings).check(name for job in jobs for name in job.plugins)
    for job in jobs:
        RequestBuilder(job, settings)
        check_writable(settings.output_dir / job.name)
    seeds_hosts = {host_of(url) for job in jobs for url in job.named_urls}
    with daemon.open_process(settings, {job.name: job for job in jobs}, seeds_hosts) as process:
        numbers = _begin(process, jobs, start)
        runs, is_through = crawl(process, numbers)
        _report(runs, as_json)
    if not all(_is_over(each, numbers) for each in runs):
        again = "the same command again" + (", without --restart," if start.restart else "")
        views.say(f"Interrupted. Nothing is lost: run {again} to resume.", err=True)
        return 128 + (process.signal or signal.SIGINT)
    if any(each.undelivered for each in runs):
        views.say(
            "Not all was delivered. Nothing is lost: the next run delivers the rest.", err=True
        )
        return 1 if is_through else 128 + (process.signal or signal.SIGINT)
    return exit_status(runs)


def crawl(process: daemon.Process, numbers: dict[str, int]) -> tuple[list[JobStatus], bool]:
    """Until these runs are over. Returns their jobs, and False if a signal came first."""
    process.engine.start()
    try:
        is_through = _watch(process, numbers) and _see_out(process, numbers)
    finally:
        process.engine.stop(GRACE)
    return _statuses(process, numbers), is_through


def _begin(process: daemon.Process, jobs: Sequence[Job], start: Start) -> dict[str, int]:
    """Start or resume each job's run, and return the runs' numbers."""
    store = process.folder.store
    for job in jobs:
        if start.restart:
            store.write(job_store.cancel, job.name)
            continue
        under_way = store.write(job_store.running_job, job.name)
        if under_way and start.full:
            note = f"run {under_way[0]} is resumed as it began; use --restart for a full one"
            views.say(f"{job.name}: {note}", err=True)
        if under_way:
            _check_resumable(job, *under_way)
    numbers = {}
    for job in jobs:
        submission = process.service.submission(job, full=start.full)
        if store.read(job_store.is_scheduled, job.name):
            accepted = store.write(job_store.run_once, submission)
            views.say(f"{job.name}: the scheduled job of this name stays as it is", err=True)
        else:
            accepted = store.write(job_store.submit, submission)
        store.write(job_store.set_paused, job.name, False)  # whoever runs it wants it to go
        numbers[job.name] = accepted.run
        _announce(job, accepted, process.settings.get().politeness)
    return numbers


def _check_resumable(job: Job, number: int, running: Job) -> None:
    if set(running.seeds) != set(job.seeds):
        raise Invalid(
            f'run {number} of job "{job.name}" is unfinished, and has other seeds '
            f"({running.seeds[0]}); use --name to keep both, or --restart to cancel it"
        )
    resumed = replace(running.edited(job), schedule=None)
    # The default agent names crawld's version, and an upgrade is no edit.
    if all(re.fullmatch(r"crawld/[\w.]+", each.fetch.user_agent) for each in (job, resumed)):
        resumed = replace(resumed, fetch=replace(resumed.fetch, user_agent=job.fetch.user_agent))
    kept = [key for key in job.__struct_fields__ if getattr(job, key) != getattr(resumed, key)]
    if kept:
        note = f"run {number} keeps its own {', '.join(kept)}; use --restart to change that now"
        views.say(f"{job.name}: {note}", err=True)


def _announce(job: Job, accepted: job_store.Accepted, limits: PolitenessSettings) -> None:
    verb = "resuming" if accepted.action == "updated" else "starting"
    at_once = min(job.politeness.per_host, limits.max_per_host)
    delay = format_duration(max(job.politeness.delay, limits.min_delay))
    pace = f"{at_once} at a time, {delay} apart"
    views.say(f"{job.name}: {verb} run {accepted.run}, {pace}", err=True)
    scope = Scope(job.scope, job.seeds).describe()
    more = f" and {len(scope) - 3:,} more" if len(scope) > 3 else ""
    views.say(f"{job.name}: scope is {', '.join(scope[:3])}{more}", err=True)


def _watch(process: daemon.Process, numbers: dict[str, int]) -> bool:
    """Until the runs have ended. False if a signal came first."""
    run_ended = process.engine.wakeups.foreground
    with progress() as show:
        while True:
            run_ended.clear()
            with suppress(Unavailable):  # the stages report it
                runs = _statuses(process, numbers)
                if all(_is_over(each, numbers) for each in runs):
                    return True
                show(runs)
            rest = (len(numbers) - 1) / JOBS_READ_A_SECOND
            if rest and not process.wait(timeout=rest):
                return False
            if not process.wait(run_ended, timeout=REFRESH):
                return False


def _see_out(process: daemon.Process, numbers: dict[str, int]) -> bool:
    """Wait for what follows the end of a run. False if a signal came first."""
    if not wait_for_deliveries(
        lambda: _statuses(process, numbers), lambda s: process.wait(timeout=s)
    ):
        return False
    while not process.engine.settled():
        if not process.wait(timeout=0.005):
            return False
    return True


def _statuses(process: daemon.Process, numbers: dict[str, int]) -> list[JobStatus]:
    return [job for job in process.service.jobs() if job.job in numbers]


def _is_over(job: JobStatus, numbers: dict[str, int]) -> bool:
    return job.run >= numbers[job.job] and job.state in ENDED


def _report(runs: list[JobStatus], as_json: bool) -> None:
    if as_json:
        views.print_json(runs)
    else:
        for each in runs:
            if each.links:
                from crawld.cli import link_problems  # most runs never need it

                link_problems.print_by_page(Path(each.output))
            views.summary(each, but=["seeds"])  # they follow, on standard error
    for each in runs:
        for warning in each.unchecked:
            views.say(f"{each.job}: warning: {warning}", err=True)
        if each.reason == "no_usable_seed":
            say_why_no_seed_was_usable(each)


def say_why_no_seed_was_usable(job: JobStatus) -> None:
    views.say(f"{job.job}: no seed gave a usable page", err=True)
    for cause in job.causes:
        views.say(f"  {with_shown_urls(cause)}", err=True)
