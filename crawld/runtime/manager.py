"""The manager: kills workers past their deadline, restores the pools and exports the counts.

It is the one mechanism for wall-clock limits. Only a worker in state `run` has a deadline.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gevent
from prometheus_client import CollectorRegistry, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from crawld.runtime.pool import STATES, Pool
from crawld.runtime.queues import QueueRegistry

log = logging.getLogger(__name__)

TICK = 0.1


class Manager(Collector):
    def __init__(
        self, pools: Sequence[Pool[Any, Any]], queues: QueueRegistry, registry: CollectorRegistry
    ) -> None:
        self._pools = pools
        self._queues = queues
        self._lag = Histogram(
            "crawld_event_loop_lag_seconds",
            "How late the manager's timer fires.",
            buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 5),
            registry=registry,
        )
        registry.register(self)

    def run(self, beat: Callable[[], None]) -> None:
        while True:
            beat()
            for pool in self._pools:
                for worker in pool.kill_overdue(time.monotonic()):
                    log.warning("killing %s, past its deadline on %s", worker.name, worker.item)
                pool.restore()
            due = time.monotonic() + TICK
            gevent.sleep(TICK)
            self._lag.observe(max(0.0, time.monotonic() - due))

    def workers(self) -> list[dict[str, Any]]:
        now = time.monotonic()
        return [
            {
                "name": worker.name,
                "pool": pool.name,
                "state": worker.state,
                "item": None if worker.item is None else str(worker.item),
                "time_left": round(worker.deadline - now, 3) if worker.state == "run" else None,
            }
            for pool in self._pools
            for worker in pool.workers.values()
        ]

    def collect(self) -> Iterator[Metric]:
        workers = GaugeMetricFamily("crawld_workers", "Workers by state.", labels=["pool", "state"])
        kills = CounterMetricFamily(
            "crawld_worker_kills", "Workers killed at their deadline.", labels=["pool"]
        )
        respawns = CounterMetricFamily(
            "crawld_worker_respawns", "Workers started in place of dead ones.", labels=["pool"]
        )
        depth = GaugeMetricFamily("crawld_queue_depth", "Items in a queue.", labels=["queue"])
        for pool in self._pools:
            states = Counter(worker.state for worker in pool.workers.values())
            for state in STATES:
                workers.add_metric([pool.name, state], states[state])
            kills.add_metric([pool.name], pool.kills)
            respawns.add_metric([pool.name], pool.respawns)
        for queue in self._queues:
            depth.add_metric([queue.name], len(queue))
        yield from (workers, kills, respawns, depth)
