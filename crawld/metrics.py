"""The metrics of the crawl itself. No label holds a host or a URL."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime

import prometheus_client
from prometheus_client import CollectorRegistry, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from crawld.model.status import JobStatus
from crawld.model.work import OUTCOMES

HOST_STATES = ("fetching", "ready", "waiting", "backoff", "down", "idle")


class Metrics(Collector):
    """Plain numbers that the stages add to, turned into series only when they are scraped."""

    def __init__(self) -> None:
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self.urls = Counter[tuple[str, str]]()
        self.responses = Counter[int]({200: 0})
        self.spool_files = Counter[str](accepted=0, rejected=0)
        self.received_bytes = 0
        self.coalesced = 0
        self.leases_expired = 0
        self.hosts: Mapping[str, int] = {}
        self.jobs: list[JobStatus] = []
        self.free_bytes = 0
        self.disk_low = False
        self.fetch_duration = Histogram(
            "crawld_fetch_duration_seconds",
            "Time from taking a host's permit to the last byte, or to the failure.",
            buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300),
            registry=self.registry,
        )
        self.commit_duration = Histogram(
            "crawld_commit_duration_seconds",
            "Time to write, sync and commit one batch.",
            buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
            registry=self.registry,
        )
        self.registry.register(self)
        prometheus_client.ProcessCollector(registry=self.registry)

    def collect(self) -> Iterator[Metric]:
        yield from self._job_series()
        yield _counter("crawld_responses", "Responses by status.", "code", self.responses)
        yield _counter("crawld_spool_files", "Spool files taken.", "result", self.spool_files)
        for name, about, value in (
            ("crawld_received_bytes", "Bytes of responses, as sent.", self.received_bytes),
            ("crawld_requests_coalesced", "Requests that another one answered.", self.coalesced),
            ("crawld_leases_expired", "Lapsed host leases, lost or taken.", self.leases_expired),
        ):
            yield CounterMetricFamily(name, about, value)
        hosts = GaugeMetricFamily("crawld_hosts", "Leased hosts by state.", labels=["state"])
        for state in HOST_STATES:
            hosts.add_metric([state], self.hosts.get(state, 0))
        yield hosts
        yield GaugeMetricFamily(
            "crawld_disk_free_bytes", "Free space for state or output, the less.", self.free_bytes
        )
        yield GaugeMetricFamily(
            "crawld_disk_low", "1 while low disk space pauses the crawl.", int(self.disk_low)
        )

    def _job_series(self) -> Iterator[Metric]:
        urls = CounterMetricFamily("crawld_urls", "Page records.", labels=["job_name", "outcome"])
        pending = GaugeMetricFamily(
            "crawld_urls_pending", "URLs that have no record yet.", labels=["job_name"]
        )
        success = GaugeMetricFamily(
            "crawld_job_last_success_timestamp_seconds",
            "When the job's newest finished run ended.",
            labels=["job_name"],
        )
        for job in self.jobs:
            for outcome in OUTCOMES:
                urls.add_metric([job.job, outcome], self.urls[job.job, outcome])
            pending.add_metric([job.job], job.pending)
            if job.last_success_at:
                success.add_metric([job.job], _seconds(job.last_success_at))
        yield from (urls, pending, success)


def _seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def _counter(name: str, about: str, label: str, counts: Counter[int] | Counter[str]) -> Metric:
    family = CounterMetricFamily(name, about, labels=[label])
    for key, count in counts.items():
        family.add_metric([str(key)], count)
    return family
