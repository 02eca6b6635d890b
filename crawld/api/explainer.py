"""Gathers what `explain` puts in words, from the store and from this node's frontier."""

import functools
import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from crawld.api import explain
from crawld.engine import Engine
from crawld.model.job import Job
from crawld.model.status import ENDED, JobStatus
from crawld.node.activity import SLOW
from crawld.node.identity import Identity
from crawld.node.problems import Subject, Topic
from crawld.store import lookup, nodes, sharing, status
from crawld.store.database import Database
from crawld.store.nodes import Member

LANES_AT_A_GLANCE = 20


class Explainer:
    """Each answer is a list of lines."""

    def __init__(self, engine: Engine, store: Database, identity: Identity) -> None:
        self._store = store
        self._identity = identity
        self._frontier = engine.frontier
        self._suspects = engine.frontier.suspects
        self._scheduler = engine.scheduler
        self._problems = engine.problems
        self._activity = engine.metrics.activity
        self._seeds_of = functools.lru_cache(1000)(self._read_seeds)  # an ended run stays as it is

    def about_url(self, job: str, url: str) -> list[str]:
        finding = self._store.read(lookup.find, job, url)
        row = finding.row
        in_hand = any(row and row.id in lane.in_hand for lane in self._frontier.lanes_of(job))
        return list(explain.about_url(finding, in_hand))

    def about_job(self, job: JobStatus) -> list[str]:
        if job.state in ENDED and not job.paused:
            following = self._store.read(status.of_run, job.job, job.run + 1)
            job = replace(following, deliveries=job.deliveries) if following else job
        lanes = self._frontier.lanes_of(job.job)
        suspects = sum(len(self._suspects.waiting_in(lane)) for lane in lanes)
        waits = explain.waits_of(lanes, self._scheduler, time.monotonic())
        first, *rest = explain.about_job(job, waits, suspects, self.problem_of(job))
        return [first, *self.why_failed(job), *rest, *self._login(job), *self._other_nodes(job)]

    def why_failed(self, job: JobStatus) -> list[str]:
        """What became of its first seeds, if none was of any use."""
        return self._seeds_of(job.job, job.run) if job.reason == "no_usable_seed" else []

    def first_wait(self, job: JobStatus) -> str | None:
        """One line of `about_job`, if a running job is slow. It asks nothing of the store."""
        if job.state != "running" or self._activity.rate_of(job.job, time.time()) >= SLOW:
            return None
        lanes = self._frontier.lanes_of(job.job)[:LANES_AT_A_GLANCE]
        waits = explain.waits_of(lanes, self._scheduler, time.monotonic())
        return next(iter([*self._login(job), *waits]), None)

    def lack_of_node(self, job: JobStatus, living: Sequence[Member]) -> str | None:
        """If no node may crawl it, the line that says so."""
        spec = self._job_under_way(job)
        if not spec or self._identity.may_crawl(spec):
            return None
        return None if any(node.has(spec.labels) for node in living) else explain.no_node(spec)

    def problem_of(self, job: JobStatus) -> str | None:
        """One on this machine, as opposed to a site that is down."""
        own = self._problems.of_job(job.job)
        if own or job.state != "running":
            return own
        return self._problems.cause_of(Topic(Subject.DISK))

    def _read_seeds(self, job: str, run: int) -> list[str]:
        return self._store.read(explain.about_seeds, job, run)

    def _login(self, job: JobStatus) -> list[str]:
        active = self._frontier.run_of(job.job)
        return ["it is logging in, by fetch.login"] if active and active.is_logging_in else []

    def _other_nodes(self, job: JobStatus) -> Iterator[str]:
        if not self._job_under_way(job):
            return
        lack = self.lack_of_node(job, self._store.read(nodes.living))
        if lack:
            yield lack
        holders = self._store.read(sharing.holders, job.job)
        holders.pop(self._identity.name, None)
        yield from explain.about_holders(holders)

    def _job_under_way(self, job: JobStatus) -> Job | None:
        active = self._frontier.run_of(job.job)
        return active.job if active and job.state == "running" else None
