"""All that a running crawld can be asked. The control socket, the spool and the pages ask here.

Whatever changes a job is stored before it is answered.
"""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple

from msgspec.structs import replace

from crawld.api import explain
from crawld.config.job_file import read_jobs
from crawld.config.seed_file import read_seeds
from crawld.engine import Engine
from crawld.fetch.profile import Profile
from crawld.files.manifest import last_number
from crawld.model.job import Job
from crawld.model.settings import Settings
from crawld.model.status import ENDED, Delivery, JobStatus, Overview, no_such_job
from crawld.node.current_settings import CurrentSettings
from crawld.node.data_folder import DataFolder, open_data_folder
from crawld.node.identity import Identity
from crawld.node.problems import Subject, Topic
from crawld.outputs import table
from crawld.outputs.changes import baseline
from crawld.runtime.manager import WorkerStatus
from crawld.runtime.thread import Thread
from crawld.store import jobs, lookup, nodes, sharing, status
from crawld.store.database import Tx
from crawld.store.jobs import Submission

log = logging.getLogger(__name__)

_ACCEPTED = {
    "started": "run {} started",
    "updated": "run {} is under way, and has the new scope, limits and politeness",
    "queued": "run {} starts when the one under way has ended",
    "due": "run {} starts in a moment",
    "scheduled": "stored; run {} waits for its schedule",
}


class Submitted(NamedTuple):
    """What came of submitting one job."""

    job: str
    run: int
    message: str


class Service:
    """Questions use the second connection, so that they are answered while a batch commits."""

    def __init__(
        self, engine: Engine, folder: DataFolder, identity: Identity, settings: CurrentSettings
    ) -> None:
        self._store = folder.store
        self._query_store = folder.query_store
        self._identity = identity
        self._settings = settings
        self._frontier = engine.frontier
        self._suspects = engine.suspects
        self._manager = engine.manager
        self._problems = engine.problems
        self._wakeups = engine.wakeups
        self._output_dir = settings.get().output_dir

    # Questions

    def jobs(self) -> list[JobStatus]:
        """Each job, with its newest run."""
        return [self._as_seen_here(job) for job in self._query_store.read(status.jobs)]

    def status(self) -> Overview:
        return Overview(self.jobs(), self._problems.shown())

    def status_of_run(self, job: str, run: int) -> JobStatus | None:
        """None if there is no such run, and none is due."""
        found = self._query_store.read(status.of_run, job, run)
        return self._as_seen_here(found) if found else None

    def workers(self) -> list[WorkerStatus]:
        return self._manager.workers()

    def explain(self, job: str, url: str | None) -> list[str]:
        found = next(
            (each for each in self._query_store.read(status.jobs) if each.job == job), None
        )
        if not found:
            raise no_such_job(job)
        if url and found.state != "due":
            return self._explain_url(job, url)
        if found.state in ENDED and not found.paused:
            found = self._query_store.read(status.of_run, job, found.run + 1) or found
        return self._explain_job(found)

    # Commands

    def submit(self, source: str, data: bytes, seeds: str = "") -> list[Submitted]:
        """Take the jobs of a file, and start a run of each. `seeds` are more, one on each line."""
        settings = self._settings.get()
        with closing(Thread()) as thread:  # a file may have megabytes of seeds
            more_seeds = thread.call(read_seeds, seeds.encode(), "--seeds") if seeds else ()
            batch = thread.call(read_jobs, data, source, settings, table.NAMES, more_seeds)
        for job in batch:
            Profile(job, settings)
        submissions = [self.submission(job, now=True) for job in batch]
        accepted = self._store.write(jobs.submit_all, submissions)
        return [
            Submitted(each.job, each.run, self._done(each.job, _told(each))) for each in accepted
        ]

    def submit_files(self, files: Mapping[str, Sequence[Job]]) -> None:
        """Take the jobs of several spool files, by their receipts, in one transaction."""
        submissions = {
            receipt: [self.submission(job) for job in batch] for receipt, batch in files.items()
        }
        for accepted in self._store.write(jobs.submit_files, submissions):
            self._done(accepted.job, _told(accepted))

    def submission(self, job: Job, now: bool = False, full: bool = False) -> Submission:
        sources = [output.source for output in table.outputs_of(job)]
        known = self._settings.get().destinations
        return Submission(
            job=job,
            last_on_disk=last_number(self._output_dir, job.name),
            has_records="pages" in sources,
            has_feed="changes" in sources,
            now=now,
            full=full,
            destinations={name: known[name] for name in job.deliver if name in known},
        )

    def pause(self, job: str) -> str:
        return self._command(job, _pause)

    def resume(self, job: str) -> str:
        return self._command(job, _resume)

    def cancel(self, job: str) -> str:
        return self._command(job, _cancel)

    def trigger(self, job: str, full: bool) -> str:
        return self._command(job, lambda tx, name: _told(jobs.trigger(tx, name, full)))

    def remove(self, job: str) -> str:
        return self._command(job, _remove)

    def approve(self, job: str) -> str:
        return self._command(job, _approve)

    def _command(self, job: str, work: Callable[[Tx, str], str]) -> str:
        return self._done(job, self._store.write(_on_job, job, work))

    def _done(self, job: str, what: str) -> str:
        self._wakeups.jobs_changed()
        log.info("%s: %s", job, what)
        return f"{job}: {what}"

    def _as_seen_here(self, job: JobStatus) -> JobStatus:
        """With its folder's whole path, and whatever keeps this node from working on it."""
        problem = self._problem_of(job)
        if not problem and job.state == "running":
            problem = explain.long_wait(self._frontier.lanes_of(job.job), time.monotonic())
        deliveries = [self._delivery_seen_here(delivery) for delivery in job.deliveries]
        output = str(self._output_dir / job.output)
        return replace(job, output=output, problem=problem, deliveries=deliveries)

    def _delivery_seen_here(self, delivery: Delivery) -> Delivery:
        if delivery.destination in self._settings.get().destinations:
            return delivery
        return replace(delivery, problem="this node's settings have no such destination")

    def _problem_of(self, job: JobStatus) -> str | None:
        """One on this machine, as opposed to a site that is down."""
        own = self._problems.of_job(job.job)
        if own or job.state != "running":
            return own
        return self._problems.cause_of(Topic(Subject.DISK))

    def _explain_url(self, job: str, url: str) -> list[str]:
        finding = self._query_store.read(lookup.find, job, url)
        row = finding.row
        in_hand = any(row and row.id in lane.in_hand for lane in self._frontier.lanes_of(job))
        return list(explain.about_url(finding, in_hand))

    def _explain_job(self, job: JobStatus) -> list[str]:
        lanes = self._frontier.lanes_of(job.job)
        suspects = sum(len(self._suspects.waiting_in(lane)) for lane in lanes)
        here = explain.about_job(job, lanes, suspects, self._problem_of(job), time.monotonic())
        runs = (each for each in self._frontier.runs.values() if each.job.name == job.job)
        login = ["it is logging in, by fetch.login" for each in runs if each.is_logging_in]
        return [*here, *login, *self._explain_other_nodes(job)]

    def _explain_other_nodes(self, status: JobStatus) -> Iterator[str]:
        runs = self._frontier.runs.values()
        job = next((active.job for active in runs if active.job.name == status.job), None)
        if not job or status.state != "running":
            return
        holders = self._query_store.read(sharing.holders, job.name)
        holders.pop(self._identity.name, None)
        living = self._query_store.read(nodes.living)
        able = self._identity.may_crawl(job) or any(node.has(job.labels) for node in living)
        yield from explain.about_nodes(job, holders, able)


def approve_alone(settings: Settings, job: str) -> str:
    """For a job that only `crawld run` crawls, and so has no daemon to ask."""
    with ExitStack() as stack:
        store = open_data_folder(settings, stack).store
        return f"{job}: {store.write(_on_job, job, _approve)}"


def _on_job(tx: Tx, job: str, work: Callable[[Tx, str], str]) -> str:
    if not jobs.exists(tx, job):
        raise no_such_job(job)
    return work(tx, job)


def _pause(tx: Tx, job: str) -> str:
    jobs.set_paused(tx, job, True)
    return "paused; fetches under way will finish"


def _resume(tx: Tx, job: str) -> str:
    jobs.set_paused(tx, job, False)
    return "resumed"


def _cancel(tx: Tx, job: str) -> str:
    jobs.start_if_asked_for(tx, job)  # so that the run that was announced has an end to show
    run = jobs.cancel(tx, job)
    return f"run {run} cancelled; what it fetched is published" if run else "no run is under way"


def _remove(tx: Tx, job: str) -> str:
    run = jobs.remove(tx, job)
    cancelled = f", and run {run} cancelled" if run else ""
    return f"removed{cancelled}; its output is kept"


def _approve(tx: Tx, job: str) -> str:
    count = baseline.approve(tx, job)
    if count:
        return f"{count:,} removals approved; the next complete run's feed will have them"
    return "no removals are held back"


def _told(accepted: jobs.Accepted) -> str:
    text = _ACCEPTED[accepted.action].format(accepted.run)
    return f"{text}, but the job is paused; `crawld resume` lets it go" if accepted.paused else text
