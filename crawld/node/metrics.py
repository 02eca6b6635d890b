"""The numbers that the stages keep. They become Prometheus series only when they are scraped."""

from collections import Counter
from collections.abc import Mapping

from crawld.model.status import JobStatus
from crawld.node.activity import Activity
from crawld.runtime.histogram import Histogram


class Metrics:
    def __init__(self) -> None:
        self.activity = Activity()
        self.urls = Counter[tuple[str, str]]()  # by job and outcome
        self.responses = Counter[int]({200: 0})
        self.spool_files = Counter[str](accepted=0, rejected=0)
        self.received_bytes = 0
        self.coalesced = 0
        self.leases_expired = 0
        self.hosts: Mapping[str, int] = {}
        self.jobs: list[JobStatus] = []
        self.backlogs: Mapping[tuple[str, str], int] = {}  # by job and group
        self.free_bytes = 0
        self.disk_low = False
        self.fetch_duration = Histogram(
            0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300
        )
        self.commit_duration = Histogram(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 10)
