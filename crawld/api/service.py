"""What the control socket can be asked to do. Each order is stored before it is answered."""

import base64
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Any

from crawld.api import explain
from crawld.config.job_file import read_jobs
from crawld.engine import Engine
from crawld.fetch.profile import Profile
from crawld.model.settings import Settings
from crawld.model.status import JobStatus, no_such_job
from crawld.node.data_folder import open_node
from crawld.outputs import table
from crawld.outputs.changes import baseline
from crawld.runtime.thread import Thread
from crawld.store import jobs, lookup, nodes, sharing
from crawld.store.database import Tx

log = logging.getLogger(__name__)


class Service:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._node = engine.node

    def commands(self) -> dict[str, Callable[..., Any]]:
        questions: dict[str, Callable[..., Any]] = {
            "status": self.status,
            "workers": self._engine.manager.workers,
            "explain": self.explain,
        }
        if self._node.only is not None:
            return questions  # a foreground run takes its orders from the keyboard
        orders = (
            self.submit,
            self.status_of_run,
            self.pause,
            self.resume,
            self.cancel,
            self.trigger,
            self.remove,
            self.approve,
        )
        return questions | {order.__name__: order for order in orders}

    def status_of_run(self, job: str, run: int) -> JobStatus | None:
        """None until the run has started."""
        return next(iter(self._engine.jobs(job, run)), None)

    def status(self) -> dict[str, Any]:
        return {"jobs": self._engine.jobs(), "problems": self._node.vitals.problems}

    def explain(self, job: str, url: str | None) -> list[str]:
        status = next((each for each in self._engine.jobs() if each.job == job), None)
        if not status:
            raise no_such_job(job)
        found = self._node.query_store.read(lookup.find, job, url) if url else None
        lanes = self._engine.frontier.lanes_of(job)
        if not found:
            return [*explain.about_job(status, lanes, time.monotonic()), *self._elsewhere(status)]
        in_hand = any(found.row and found.row.id in lane.in_hand for lane in lanes)
        return list(explain.about_url(found, in_hand))

    def submit(self, source: str, data: str) -> list[tuple[str, int, str]]:
        """`data` is a job file in base 64. Returns each job's name and run, and what happened."""
        settings = self._node.settings
        with closing(Thread()) as thread:  # a file may have megabytes of seeds
            batch = thread.call(read_jobs, base64.b64decode(data), source, settings, table.NAMES)
        for job in batch:
            Profile(job, settings)
        submissions = self._engine.submissions(batch, now=True)
        accepted = self._node.store.write(lambda tx: [jobs.submit(tx, s) for s in submissions])
        return [(each.job, each.run, self._done(each.job, describe(each))) for each in accepted]

    def pause(self, job: str) -> str:
        return self._order(job, lambda tx: _pause(tx, job, True))

    def resume(self, job: str) -> str:
        return self._order(job, lambda tx: _pause(tx, job, False))

    def cancel(self, job: str) -> str:
        def work(tx: Tx) -> str:
            run = jobs.cancel(tx, job)
            return (
                f"run {run} cancelled; what it fetched is published"
                if run
                else "no run is under way"
            )

        return self._order(job, work)

    def trigger(self, job: str, full: bool) -> str:
        return self._order(job, lambda tx: describe(jobs.trigger(tx, job, full)))

    def remove(self, job: str) -> str:
        def work(tx: Tx) -> str:
            cancelled = f", and run {run} cancelled" if (run := jobs.remove(tx, job)) else ""
            return f"removed{cancelled}; its output is kept"

        return self._order(job, work)

    def approve(self, job: str) -> str:
        return self._order(job, lambda tx: _approve(tx, job))

    def _elsewhere(self, status: JobStatus) -> Iterator[str]:
        node, crawls = self._node, self._engine.frontier.crawls.values()
        job = next((c.run.job for c in crawls if c.run.job.name == status.job), None)
        if job and status.state == "running":
            holders = node.query_store.read(sharing.holders, job.name)
            holders.pop(node.name, None)
            living = node.query_store.read(nodes.living)
            able = node.may_crawl(job) or any(set(n.labels) >= set(job.labels) for n in living)
            yield from explain.about_nodes(job, holders, able)

    def _order(self, job: str, work: Callable[[Tx], str]) -> str:
        return self._done(job, self._node.store.write(_on_job, job, work))

    def _done(self, job: str, what: str) -> str:
        self._engine.jobs_changed()
        log.info("%s: %s", job, what)
        return f"{job}: {what}"


def approve_alone(settings: Settings, job: str) -> str:
    """For a job that only `crawld run` crawls, and so has no daemon to ask."""
    with ExitStack() as stack:
        store = open_node(settings, None, stack).store
        return f"{job}: {store.write(_on_job, job, lambda tx: _approve(tx, job))}"


def _on_job(tx: Tx, job: str, work: Callable[[Tx], str]) -> str:
    if not jobs.exists(tx, job):
        raise no_such_job(job)
    return work(tx)


def _pause(tx: Tx, job: str, paused: bool) -> str:
    jobs.set_paused(tx, job, paused)
    return "paused; fetches under way will finish" if paused else "resumed"


def _approve(tx: Tx, job: str) -> str:
    if count := baseline.approve(tx, job):
        return f"{count:,} removals approved; the next complete run's feed will have them"
    return "no removals are held back"


def describe(accepted: jobs.Accepted) -> str:
    but = ", but the job is paused; `crawld resume` lets it go" if accepted.paused else ""
    return {
        "started": "run {} started",
        "updated": "run {} is under way, and has the new scope, limits and politeness",
        "queued": "run {} starts when the one under way has ended",
        "scheduled": "stored; run {} waits for its schedule",
    }[accepted.action].format(accepted.run) + but
