"""`crawld run`: the engine, for as long as the given jobs' runs last."""

import signal
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from crawld import daemon
from crawld.cli import logs, views
from crawld.cli.progress import progress
from crawld.engine import Engine
from crawld.fetch.profile import Profile
from crawld.model.errors import Invalid
from crawld.model.job import Job
from crawld.model.scope import Scope
from crawld.model.settings import Settings
from crawld.model.status import ENDED, JobStatus, exit_status
from crawld.model.units import format_duration
from crawld.model.url import host_of
from crawld.node.data_folder import check_writable
from crawld.store import jobs as job_store
from crawld.store import status
from crawld.store.database import Unavailable

GRACE = 0.3  # seconds that fetches under way get after Ctrl-C
REFRESH = 0.25


def run(settings: Settings, jobs: Sequence[Job], restart: bool, as_json: bool) -> int:
    logs.start("error" if settings.log.level == "error" else "warning", settings.log.format)
    jobs = [replace(job, schedule=None) for job in jobs]
    for job in jobs:
        Profile(job, settings)
        check_writable(settings.output_dir / job.name)
    names = {job.name: job for job in jobs}
    seeds_hosts = {host_of(seed) for job in jobs for seed in job.seeds}
    with daemon.process(settings, names, seeds_hosts) as process:
        engine = process.engine
        numbers = _begin(engine, jobs, restart)
        engine.start()
        try:
            _watch(process, numbers)
        finally:
            engine.stop(GRACE)
        runs = [job for job in engine.jobs() if job.job in numbers]
        if as_json:
            views.print_json(runs)
        for each in () if as_json else runs:
            views.summary(each)
        for each in runs:
            if each.reason == "no_usable_seed":
                _say_why(engine, each)
    if not all(_over(each, numbers) for each in runs):
        again = "the same command again" + (", without --restart," if restart else "")
        views.say(f"Interrupted. Nothing is lost: run {again} to resume.", err=True)
        return 128 + (process.signal or signal.SIGINT)
    return exit_status(runs)


def _begin(engine: Engine, jobs: Sequence[Job], restart: bool) -> dict[str, int]:
    """Start or resume each job's run, and return the runs' numbers."""
    store = engine.node.store
    for job in jobs:
        if restart:
            store.write(job_store.cancel, job.name)
        elif under_way := store.write(job_store.running_job, job.name):
            _check_resumable(job, *under_way)
    numbers = {}
    for job, submission in zip(jobs, engine.submissions(jobs), strict=True):
        _, numbers[job.name], action, _ = store.write(job_store.submit, submission)
        store.write(job_store.set_paused, job.name, False)  # whoever runs it wants it to go
        verb = "resuming" if action == "updated" else "starting"
        scope = Scope(job.scope, job.seeds).describe()
        more = f" and {len(scope) - 3:,} more" if len(scope) > 3 else ""
        bounds = engine.node.settings.politeness
        delay = format_duration(max(job.politeness.delay, bounds.min_delay))
        pace = f"{min(job.politeness.per_host, bounds.max_per_host)} at a time, {delay} apart"
        views.say(f"{job.name}: {verb} run {numbers[job.name]}, {pace}", err=True)
        views.say(f"{job.name}: scope is {', '.join(scope[:3])}{more}", err=True)
    return numbers


def _check_resumable(job: Job, number: int, running: Job) -> None:
    if set(running.seeds) != set(job.seeds):
        raise Invalid(
            f'run {number} of job "{job.name}" is unfinished, and has other seeds '
            f"({running.seeds[0]}); use --name to keep both, or --restart to cancel it"
        )
    resumed = running.edited(job)
    if later := [f for f in job.__struct_fields__ if getattr(job, f) != getattr(resumed, f)]:
        note = f"run {number} keeps its own {', '.join(later)}; use --restart to change that now"
        views.say(f"{job.name}: {note}", err=True)


def _watch(process: daemon.Process, numbers: dict[str, int]) -> None:
    engine = process.engine
    with progress() as show:
        while True:
            engine.run_ended.clear()
            with suppress(Unavailable):  # the stages report it
                runs = [job for job in engine.jobs() if job.job in numbers]
                if all(_over(each, numbers) for each in runs):
                    break
                show(runs)
            if not process.wait(engine.run_ended, timeout=REFRESH):
                return
    while not engine.settled() and process.wait(timeout=0.005):
        pass


def _over(job: JobStatus, numbers: dict[str, int]) -> bool:
    return job.run >= numbers[job.job] and job.state in ENDED


def _say_why(engine: Engine, job: JobStatus) -> None:
    views.say(f"{job.job}: no seed gave a usable page", err=True)
    for miss in engine.node.query_store.read(status.seed_misses, job.job, job.run):
        what = f"{miss.outcome} ({miss.error}): {miss.detail}" if miss.error else None
        views.say(f"  {miss.url}: {what or f'status {miss.status}'}", err=True)
