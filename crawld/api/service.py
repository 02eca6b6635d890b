"""All that a running crawld can be asked. The control socket, the spool and HTTP ask here.

Whatever changes a job is stored before it is answered.
"""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple, TypeVar

from msgspec.structs import asdict, replace

from crawld.api import explain
from crawld.api.explainer import Explainer
from crawld.config.job_file import read_jobs
from crawld.config.seed_file import read_seeds
from crawld.engine import Engine
from crawld.fetch.request_builder import RequestBuilder
from crawld.files.manifest import last_number
from crawld.model.errors import Invalid
from crawld.model.hiding import shown
from crawld.model.items import NO_PARTIAL_TABLE
from crawld.model.job import Job
from crawld.model.scope import Scope
from crawld.model.settings import Settings
from crawld.model.status import Delivery, History, JobDetail, JobStatus, Overview, no_such_job
from crawld.model.units import plural
from crawld.model.updates import NO_LINK_REPORT
from crawld.model.url import cleaner, without_fragment
from crawld.node.current_settings import CurrentSettings
from crawld.node.data_folder import DataFolder, open_data_folder
from crawld.node.identity import Identity
from crawld.outputs import table
from crawld.outputs.changes import baseline
from crawld.runtime.manager import WorkerStatus
from crawld.runtime.thread import Thread
from crawld.store import jobs, nodes, status
from crawld.store.database import Tx
from crawld.store.jobs import Accepted, Submission
from crawld.store.nodes import Member
from crawld.store.seen_cache import latest_moves

log = logging.getLogger(__name__)

T = TypeVar("T")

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
        self.node_name = identity.name
        self.explainer = Explainer(engine, folder.query_store, identity)
        self._store = folder.store
        self._query_store = folder.query_store
        self._settings = settings
        self._frontier = engine.frontier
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

    def job(self, job: str) -> JobStatus:
        return self._as_seen_here(self._query_store.read(status.of_job, job))

    def detail(self, job: str) -> JobDetail:
        found = self.job(job)
        definition = shown(self._query_store.read(jobs.stored, job))
        return JobDetail(**asdict(found), definition=definition)

    def history(self, job: str, most: int) -> History:
        return self._query_store.read(status.history, job, most)

    def nodes(self) -> list[Member]:
        """Those of the cluster that would take work. Empty if there is no cluster."""
        return self._query_store.read(nodes.living) if self._store.clustered else []

    def explain(self, job: str, url: str | None) -> list[str]:
        found = self._query_store.read(status.of_job, job)
        if url and found.state != "due":
            return self.explainer.about_url(job, url)
        return self.explainer.about_job(found)

    # Commands

    def submit(self, source: str, data: bytes, seeds: str = "") -> list[Submitted]:
        """Take the jobs of a file, and start a run of each. `seeds` are more, one on each line."""
        with closing(Thread()) as thread:  # a file may have megabytes of seeds
            more_seeds = thread.call(read_seeds, seeds.encode(), "--seeds") if seeds else ()
            batch = thread.call(self.read, data, source, more_seeds)
        submissions = [self.submission(job, now=True) for job in batch]
        accepted = self._store.write(jobs.submit_all, submissions)
        return [self._submitted(each) for each in accepted]

    def put(self, name: str, data: bytes) -> tuple[Submitted, bool]:
        """Take one job as the spool would. Also says whether it is new."""
        with closing(Thread()) as thread:
            [job] = thread.call(self.read, data, name, name=name)
        [accepted] = self._store.write(jobs.submit_all, [self.submission(job)])
        return self._submitted(accepted), accepted.is_new

    def read(
        self, data: bytes, source: str, more_seeds: Sequence[str] = (), name: str = ""
    ) -> list[Job]:
        """The jobs of a file, however it came. It may take seconds. Raises Invalid."""
        settings = self._settings.get()
        batch = read_jobs(data, source, settings, table.NAMES, more_seeds, name=name)
        try:
            for job in batch:
                RequestBuilder(job, settings)
        except Invalid as error:
            raise Invalid(f"{source}: {error}") from None
        return batch

    def submit_files(self, files: Mapping[str, Sequence[Job]]) -> None:
        """Take the jobs of several spool files, by their receipts, in one transaction."""
        submissions = {
            receipt: [self.submission(job) for job in batch] for receipt, batch in files.items()
        }
        for accepted in self._store.write(jobs.submit_files, submissions):
            self._submitted(accepted)

    def submission(self, job: Job, now: bool = False, full: bool = False) -> Submission:
        outputs = table.outputs_of(job)
        sources = [output.source for output in outputs]
        last = last_number(self._output_dir, job.name)
        known = self._settings.get().destinations
        return Submission(
            job=job,
            last_on_disk=last,
            relists=any(each.lacks_pages(self._output_dir / job.name, last) for each in outputs),
            has_records="pages" in sources,
            has_feed="changes" in sources,
            now=now,
            full=full,
            destinations={name: known[name] for name in job.deliver if name in known},
        )

    def pause(self, job: str) -> str:
        """Start no more of a job's fetches or runs."""
        return self._command(job, _pause)

    def resume(self, job: str) -> str:
        """Let a paused job carry on."""
        return self._command(job, _resume)

    def cancel(self, job: str) -> str:
        """End a job's run, and publish what it has fetched."""
        return self._command(job, _cancel)

    def trigger(self, job: str, full: bool, urls: Sequence[str] = ()) -> Submitted:
        if full and urls:
            raise Invalid("a full run asks for every page; give URLs, or ask for a full run")
        work = partial(_trigger_for, urls=urls) if urls else partial(jobs.trigger, full=full)
        return self._submitted(self._store.write(_on_job, job, work))

    def remove(self, job: str) -> str:
        """End a job's schedule and its run, and keep its output."""
        return self._command(job, _remove)

    def approve(self, job: str) -> str:
        """Release the removals and changes that were held back."""
        return self._command(job, _approve)

    def _command(self, job: str, work: Callable[[Tx, str], str]) -> str:
        return self._done(job, self._store.write(_on_job, job, work))

    def _submitted(self, accepted: Accepted) -> Submitted:
        return Submitted(accepted.job, accepted.run, self._done(accepted.job, _told(accepted)))

    def _done(self, job: str, what: str) -> str:
        self._wakeups.jobs_changed()
        log.info("%s: %s", job, what)
        return f"{job}: {what}"

    def _as_seen_here(self, job: JobStatus) -> JobStatus:
        """With its folder's whole path, and whatever keeps this node from working on it."""
        problem = self.explainer.problem_of(job)
        if not problem and job.state == "running":
            problem = explain.long_wait(self._frontier.lanes_of(job.job), time.monotonic())
        deliveries = [self._delivery_seen_here(delivery) for delivery in job.deliveries]
        output = str(self._output_dir / job.output)
        wait = None if problem else self.explainer.first_wait(job)
        job = replace(job, causes=self.explainer.why_failed(job))
        return replace(job, output=output, problem=problem, waits_for=wait, deliveries=deliveries)

    def _delivery_seen_here(self, delivery: Delivery) -> Delivery:
        if delivery.destination in self._settings.get().destinations:
            return delivery
        return replace(delivery, problem="this node's settings have no such destination")


def approve_alone(settings: Settings, job: str) -> str:
    """For a job that only `crawld run` crawls, and so has no daemon to ask."""
    with ExitStack() as stack:
        store = open_data_folder(settings, stack).store
        return f"{job}: {store.write(_on_job, job, _approve)}"


def _on_job(tx: Tx, job: str, work: Callable[[Tx, str], T]) -> T:
    if not jobs.exists(tx, job):
        raise no_such_job(job)
    return work(tx, job)


def _trigger_for(tx: Tx, name: str, urls: Sequence[str]) -> Accepted:
    """Takes all of them, or none."""
    job = jobs.stored(tx, name)
    if "links" in job.outputs:
        raise Invalid(f"{name}: {NO_LINK_REPORT}")
    if job.writes_items:
        raise Invalid(f"{name}: {NO_PARTIAL_TABLE}")
    scope = Scope(job.scope, job.seeds)
    for source, target, widens in latest_moves(tx, name):
        (scope.widen if widens else scope.move)(source, target)
    clean = cleaner(job.scope.drop_params)
    urls = [clean(url if job.renders else without_fragment(url)) for url in urls]
    for url in urls:
        if rule := explain.refusal(url, scope, job.scope):
            raise Invalid(f"{url[:200]} is outside the scope of {name}: {rule}")
    return jobs.trigger_for(tx, name, urls)


def _pause(tx: Tx, job: str) -> str:
    jobs.set_paused(tx, job, True)
    return "paused; fetches under way will finish"


def _resume(tx: Tx, job: str) -> str:
    jobs.set_paused(tx, job, False)
    return "resumed"


def _cancel(tx: Tx, job: str) -> str:
    jobs.start_if_asked_for(tx, job)  # so that the run that was announced has an end to show
    if number := jobs.cancel(tx, job):
        return f"run {number} cancelled; what it fetched is published"
    if run := jobs.unfinished_run(tx, job):
        return f"run {run.number} is not cancelled: it has stopped already, and is being published"
    return "no run is under way"


def _remove(tx: Tx, job: str) -> str:
    run = jobs.remove(tx, job)
    cancelled = f", and run {run} cancelled" if run else ""
    return f"removed{cancelled}; its output is kept"


def _approve(tx: Tx, job: str) -> str:
    count = baseline.approve(tx, job)
    if count:
        return f"{plural(count, 'removal')} approved, for the next complete run's feed"
    return "no removals are held back"


def _told(accepted: Accepted) -> str:
    text = _ACCEPTED[accepted.action].format(accepted.run)
    return f"{text}, but the job is paused; `crawld resume` lets it go" if accepted.paused else text
