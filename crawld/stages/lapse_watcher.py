"""The lapse watcher: calls off the fetches under way when the leases were not renewed in time.

The renewer cannot do that itself, because it is then waiting on the store.
"""

import logging
import time
from dataclasses import dataclass
from typing import Any

from gevent.event import Event

from crawld.frontier.frontier import Frontier
from crawld.frontier.scheduling.pause import FetchPause
from crawld.node.metrics import Metrics
from crawld.node.problems import Problems, Subject, Topic
from crawld.node.stage import Stage
from crawld.runtime.manager import STANDSTILL
from crawld.runtime.pool import CalledOff, Pool
from crawld.stages.renewer import Renewer

log = logging.getLogger(__name__)

LONGEST_SLEEP = 1.0
TIME_TO_RENEW = 5.0  # after a standstill, before the database is blamed


@dataclass(eq=False, repr=False)
class LapseWatcher(Stage):
    """Once the leases cannot be trusted, the hosts may be another node's, and are dropped."""

    name = "lapse watcher"

    _frontier: Frontier
    _pause: FetchPause
    _fetchers: Pool[Any, Any]
    _metrics: Metrics
    _problems: Problems
    wake: Event

    def __post_init__(self) -> None:
        self._due_at = self._blame_from = 0.0

    def step(self) -> float:
        now = time.monotonic()  # read once, so that a standstill anywhere shows next time
        if now - self._due_at > STANDSTILL:  # as at the first step
            self._frontier.excuse(now - self._due_at)
            self._blame_from = now + TIME_TO_RENEW
        left = self._pause.leased_until - now
        if left <= 0 and now >= self._blame_from:
            self._report()
        if left <= 0 and self._frontier.hosts:
            self._lapse()
        sleep = left if 0 < left < LONGEST_SLEEP else LONGEST_SLEEP
        self._due_at = now + sleep
        return sleep

    def _report(self) -> None:
        """A database that is frozen gives no error. The renewer clears this when it answers."""
        topic = Topic(Subject.DATABASE, Renewer.name)
        if not self._problems.cause_of(topic):
            self._problems.report(topic, "it has not answered in time to renew the leases")

    def _lapse(self) -> None:
        log.warning("the leases could not be renewed in time; fetching stops until they are")
        hosts = self._frontier.hosts
        self._metrics.leases_expired += len(hosts)
        self._frontier.drop_hosts(hosts.values())
        self._fetchers.abort(CalledOff())
