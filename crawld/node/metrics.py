"""The numbers that the stages keep. They become Prometheus series only when they are scraped."""

import time
from collections import Counter
from collections.abc import Mapping

from crawld.model.http import Failure, Response
from crawld.model.settlement import Settlement
from crawld.model.status import JobStatus
from crawld.node.activity import Activity
from crawld.runtime.histogram import Histogram


class Metrics:
    """This process's counters since it started, and the latest figures of the jobs."""

    def __init__(self) -> None:
        self.activity = Activity()
        self.urls = Counter[tuple[str, str]]()  # by job and outcome
        self.warnings = Counter[tuple[str, str]]()  # by job and warning
        self.items = Counter[tuple[str, str]]()  # by job and kind
        self.fields = Counter[tuple[str, str]]()  # by job and field, as in a manifest
        self.rendered = Counter[str]()  # by job
        self.responses = Counter[int]({200: 0})
        self.spool_files = Counter[str](accepted=0, rejected=0)
        self.received_bytes = 0
        self.coalesced = 0
        self.leases_expired = 0
        self.hosts: Mapping[str, int] = {}
        self.jobs: list[JobStatus] = []
        self.backlogs: Mapping[tuple[str, str], int] = {}  # by job and group
        self.delivery_failures = Counter[str]()  # by destination
        self.free_bytes = 0
        self.disk_low = False
        self.fetch_duration = Histogram(
            0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300
        )
        self.commit_duration = Histogram(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 10)

    def count_fetch(self, host: str, answer: Response | Failure, seconds: float) -> None:
        self.fetch_duration.observe(seconds)
        self.activity.fetched(host, seconds)
        if isinstance(answer, Response):
            self.responses[answer.status] += 1
            self.received_bytes += answer.received

    def count_outcome(self, settlement: Settlement) -> None:
        """Of a row that has been committed as done."""
        task = settlement.task
        step = settlement.step
        job = settlement.result.run.job
        if not task.kind.has_record:
            return
        self.urls[job.name, step.outcome] += 1
        self.activity.requested[job.name] += settlement.was_requested
        if settlement.result.rendered:
            self.rendered[job.name] += 1
        if settlement.warning:
            self.warnings[job.name, settlement.warning] += 1
        for kind, items in settlement.items.items():
            self.items[job.name, kind] += items.count
            declared = job.extract.items[kind].fields if kind in job.extract.items else {}
            self.fields.update(
                {(job.name, f"{kind}.{n}"): items.matched.get(n, 0) for n in declared}
            )
        if settlement.result.parsed and step.was_read:
            matches = settlement.matches
            names = job.extract.fields | job.extract.lists
            self.fields.update({(job.name, name): int(matches.get(name, 0)) for name in names})
        failure = settlement.failure
        if failure:
            self.activity.failures.append(failure)

    def note_jobs(self, jobs: list[JobStatus]) -> None:
        self.jobs = jobs
        self.activity.sample(time.time())
