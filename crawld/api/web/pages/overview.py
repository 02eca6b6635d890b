"""The status page. It leads with what needs attention, and every list on it is bounded."""

import heapq
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from crawld.api.rejections import Rejections
from crawld.api.web.pages import templates
from crawld.api.web.pages.throughput import Throughput
from crawld.model.concerns import Concern
from crawld.model.status import ENDED, JobStatus
from crawld.node.activity import Activity
from crawld.runtime.manager import Kill, WorkerStatus

MAX_JOBS = 500
MAX_AILING = 10
MAX_WORKERS = 20
MAX_HOSTS = 5
KILLS_MATTER_FOR = 3600.0


class Listed(NamedTuple):
    """A job, with what needs attention."""

    job: JobStatus
    concerns: list[Concern]

    @property
    def is_grave(self) -> bool:
        return any(concern.is_grave for concern in self.concerns)


class Node(NamedTuple):
    """What only the node that answers knows. Each list has its oldest first."""

    name: str
    cluster: Sequence[str]  # the names of all the nodes, if there is one
    problems: Mapping[str, str]
    workers: Sequence[WorkerStatus]
    kills: Sequence[Kill]
    rejections: Rejections
    activity: Activity


def render(now: float, jobs: Sequence[Listed] | None, node: Node) -> str:
    """`jobs` is None when the database cannot be read."""
    in_order = sorted(jobs or [], key=_urgency)
    under_way = [each.job for each in in_order if each.job.state not in ENDED]
    running = [job.job for job in under_way if job.state == "running"]
    busy = [worker for worker in node.workers if worker.state != "idle"]
    pools: dict[str, Counter[str]] = {}
    for worker in node.workers:
        pools.setdefault(worker.pool, Counter())[worker.state] += 1
    hosts = node.activity.hosts.items()
    return templates.fill(
        "overview.html",
        now=now,
        node=node,
        jobs=jobs,
        rows=in_order[:MAX_JOBS],
        ailing=[each for each in in_order if each.concerns],
        most_ailing=MAX_AILING,
        under_way=under_way,
        throughput=Throughput(list(node.activity.samples)),
        rates={job: node.activity.rate_of(job, now) for job in running},
        kills=node.kills[::-1],
        new_kills=[kill for kill in node.kills[::-1] if now - kill.at < KILLS_MATTER_FOR],
        pools=pools,
        busy=len(busy),
        workers=heapq.nsmallest(MAX_WORKERS, busy, key=_time_left),
        busiest=heapq.nlargest(MAX_HOSTS, hosts, key=lambda host: host[1].requests),
        slowest=heapq.nlargest(MAX_HOSTS, hosts, key=lambda h: h[1].seconds / h[1].requests),
        failures=list(reversed(node.activity.failures)),
    )


def _urgency(listed: Listed) -> tuple[bool, bool, bool, str]:
    return not listed.is_grave, not listed.concerns, listed.job.state in ENDED, listed.job.job


def _time_left(worker: WorkerStatus) -> float:
    return math.inf if worker.time_left is None else worker.time_left
