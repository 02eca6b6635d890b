"""The Prometheus series. No label holds a host or a URL."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from crawld.model.parsing import WARNINGS
from crawld.model.status import ENDED
from crawld.model.units import seconds_of
from crawld.model.work import OUTCOMES
from crawld.node.metrics import Metrics
from crawld.runtime.histogram import Histogram
from crawld.runtime.manager import Manager
from crawld.runtime.pool import STATES

HOST_STATES = ("fetching", "ready", "waiting", "backoff", "down", "idle")


def registry_of(metrics: Metrics, manager: Manager) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Series(metrics, manager))
    ProcessCollector(registry=registry)
    return registry


class _Series(Collector):
    def __init__(self, metrics: Metrics, manager: Manager) -> None:
        self._metrics = metrics
        self._manager = manager

    def collect(self) -> Iterator[Metric]:
        yield from self._runtime()
        yield from self._jobs()
        yield from self._node()

    def _runtime(self) -> Iterator[Metric]:
        pools = self._manager.pools
        workers = Counter({(pool.name, state): 0 for pool in pools for state in STATES})
        workers.update((pool.name, each.state) for pool in pools for each in pool.workers.values())
        yield _series("workers", "Workers by state.", workers, "pool", "state")
        kills = {pool.name: pool.kills for pool in pools}
        yield _series("worker_kills_total", "Workers killed when overdue.", kills, "pool")
        respawns = {pool.name: pool.respawns for pool in pools}
        yield _series("worker_respawns_total", "Dead workers replaced.", respawns, "pool")
        depths = {queue.name: len(queue) for queue in self._manager.queues}
        yield _series("queue_depth", "Items in a queue.", depths, "queue")
        yield _histogram("event_loop_lag_seconds", "How late a timer fires.", self._manager.lag)

    def _jobs(self) -> Iterator[Metric]:
        jobs = self._metrics.jobs
        names = [job.job for job in jobs]
        urls = {key: self._metrics.urls[key] for key in itertools.product(names, OUTCOMES)}
        yield _series("urls_total", "Page records.", urls, "job_name", "outcome")
        warnings = {key: self._metrics.warnings[key] for key in itertools.product(names, WARNINGS)}
        about = "Page records whose content is not the page."
        yield _series("page_warnings_total", about, warnings, "job_name", "warning")
        items = {(job.job, k): self._metrics.items[job.job, k] for job in jobs for k in job.items}
        yield _series("items_total", "Items that pages have given.", items, "job_name", "item")
        fields = {key: n for key, n in self._metrics.fields.items() if key[0] in names}
        about = "Pages or items in which a field of the job had a value."
        yield _series("field_matches_total", about, fields, "job_name", "field")
        stopped = {(job.job, name): n for job in jobs for name, n in job.items_stopped.items()}
        about = "1 if the last whole run found no item of a kind that was common."
        yield _series("items_stopped", about, stopped, "job_name", "item")
        stopped = {(job.job, name): n for job in jobs for name, n in job.fields_stopped.items()}
        about = "1 if the last whole run found no value of a field that was common."
        yield _series("field_stopped", about, stopped, "job_name", "field")
        rendered = {name: self._metrics.rendered[name] for name in names}
        about = "Page records that a browser made."
        yield _series("pages_rendered_total", about, rendered, "job_name")
        pending = {job.job: job.pending for job in jobs}
        yield _series("urls_pending", "URLs that have no record yet.", pending, "job_name")
        times = {job.job: seconds_of(job.last_success_at) for job in jobs if job.last_success_at}
        about = "When the newest finished run ended."
        yield _series("job_last_success_timestamp_seconds", about, times, "job_name")
        times = {job.job: seconds_of(job.next_run_at) for job in jobs if job.next_run_at}
        about = "When a run is next due; in the past until it starts."
        yield _series("job_next_run_timestamp_seconds", about, times, "job_name")
        held = {job.job: job.removals_held for job in jobs}
        yield _series("removals_held", "Removals that wait for approval.", held, "job_name")
        fresh = {job.job: job.freshness for job in jobs if job.freshness is not None}
        about = "The estimated share of pages that were current after the newest run."
        yield _series("job_freshness_ratio", about, fresh, "job_name")
        broken = {job.job: job.links_broken for job in jobs if job.links_broken is not None}
        about = "Broken links in the newest finished run."
        yield _series("links_broken", about, broken, "job_name")
        about = "Records that a group of consumers has not yet acknowledged."
        backlogs = {key: n for key, n in self._metrics.backlogs.items() if key[0] in held}
        yield _series("consumer_backlog", about, backlogs, "job_name", "group")
        deliveries = {(job.job, d.destination): d.backlog for job in jobs for d in job.deliveries}
        about = "Lines of the feed, or files, that a destination has yet to get."
        yield _series("delivery_backlog", about, deliveries, "job_name", "destination")
        refused = {(job.job, d.destination): d.refused for job in jobs for d in job.deliveries}
        about = "Lines of the feed that a destination has refused, and still lacks."
        yield _series("delivery_refused", about, refused, "job_name", "destination")
        failures = {name: self._metrics.delivery_failures[name] for _, name in deliveries}
        about = "Failed tries at a destination, and pages that it refused."
        yield _series("delivery_failures_total", about, failures, "destination")
        unheard = {job.job: bool(job.notify_problem) for job in jobs}
        about = "1 while the last run's manifest cannot be posted to the job's notify URL."
        yield _series("notify_failing", about, unheard, "job_name")
        running = {job.job: job.state not in (*ENDED, "due", "paused") for job in jobs}
        yield _series("job_running", "1 while a run is under way, unpaused.", running, "job_name")
        paused = {job.job: job.paused for job in jobs}
        yield _series("job_paused", "1 while paused, also between runs.", paused, "job_name")
        failed = {job.job: job.failing for job in jobs}
        yield _series("job_failed", "1 if the last run that ended has failed.", failed, "job_name")

    def _node(self) -> Iterator[Metric]:
        metrics = self._metrics
        hosts = {state: metrics.hosts.get(state, 0) for state in HOST_STATES}
        yield _series("hosts", "Leased hosts by state.", hosts, "state")
        yield _series("responses_total", "Responses by status.", metrics.responses, "code")
        yield _series("spool_files_total", "Spool files taken.", metrics.spool_files, "result")
        about = "Bytes of responses, as they were sent."
        yield _series("received_bytes_total", about, {(): metrics.received_bytes})
        about = "Requests that another one answered."
        yield _series("requests_coalesced_total", about, {(): metrics.coalesced})
        about = "Lapsed host leases, lost or taken over."
        yield _series("leases_expired_total", about, {(): metrics.leases_expired})
        about = "Free space for state or output, the less."
        yield _series("disk_free_bytes", about, {(): metrics.free_bytes})
        yield _series(
            "disk_low", "1 while low disk space pauses the crawl.", {(): metrics.disk_low}
        )
        about = "From taking a host's permit to the last byte, or to the failure."
        yield _histogram("fetch_duration_seconds", about, metrics.fetch_duration)
        about = "Time to write, sync and commit one batch."
        yield _histogram("commit_duration_seconds", about, metrics.commit_duration)


def _series(name: str, about: str, values: Mapping[Any, float], *labels: str) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"crawld_{name}", about, labels=labels)
    for key, value in values.items():
        family.add_metric(key if isinstance(key, tuple) else [str(key)], float(value))
    return family


def _histogram(name: str, about: str, histogram: Histogram) -> Metric:
    edges = [floatToGoString(edge) for edge in (*histogram.edges, "inf")]  # type: ignore[no-untyped-call]
    buckets = list(zip(edges, itertools.accumulate(histogram.counts), strict=True))
    return HistogramMetricFamily(f"crawld_{name}", about, buckets, histogram.sum)
