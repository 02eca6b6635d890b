"""Fetches one page for a caller, between the requests of the daemon's jobs."""

import math
import time
from contextlib import nullcontext

from gevent.lock import Semaphore

from crawld.api.one_page import OnePage, one_page
from crawld.engine import Engine
from crawld.model.job import Job
from crawld.model.record import record_line
from crawld.model.url import cleaner, host_of
from crawld.model.work import HostBusy, Kind, Patience, Result, Task, task_for
from crawld.node.data_folder import DataFolder
from crawld.requesting.client import KnownRules, follow
from crawld.runtime.deadline import given
from crawld.store import leases

AT_ONCE = 16
RENDERED_AT_ONCE = 2
TIME_LIMIT = 60.0


class NotNow(Exception):
    """The same request may succeed after so many seconds."""

    def __init__(self, why: str, wait: float = 1.0) -> None:
        super().__init__(why)
        self.wait = math.ceil(wait)


class OnDemand:
    """Its callers share what robots.txt has said, and no cookies."""

    def __init__(self, engine: Engine, folder: DataFolder, node: str) -> None:
        self._engine = engine
        self._folder = folder
        self._node = node
        self._places = Semaphore(AT_ONCE)
        self._tabs = Semaphore(RENDERED_AT_ONCE)
        self._rules = KnownRules()

    def record_of(self, job: Job) -> bytes:
        """Of its seed. Raises Invalid, NotNow, TimeoutError, or CalledOff if the daemon stops."""
        if self._places.locked():
            raise NotNow(f"{AT_ONCE} pages are being fetched already")
        first = task_for(cleaner(job.scope.drop_params)(job.seeds[0]), Kind.SEED)
        tab = self._tabs if job.renders else nullcontext()
        run = one_page(self._engine, job, rules=self._rules)
        try:
            with self._places, given(TIME_LIMIT), tab, run as page:
                result, step = follow(first, lambda task: self._get(page, task))
                return record_line(result, step, time.time())
        except HostBusy as busy:
            raise NotNow("the host must be left alone for now", busy.wait) from None
        raise TimeoutError(f"the page was not read within {TIME_LIMIT:.0f} seconds")

    def _get(self, page: OnePage, task: Task) -> Result:
        """A host that this node has not leased has its last request, and any wait, in the store."""
        frontier, name = self._engine.frontier, host_of(task.url)
        host = frontier.hosts.get(name)
        if not host:
            owner, lease = self._folder.query_store.read(leases.state_of, name)
            if owner not in (None, self._node):
                raise NotNow(f"node {owner} is crawling {name}; ask that node", 10)
            host = frontier.visit(name, -math.inf)
            host.catch_up(lease, time.monotonic())
        before = host.asked_until
        try:
            return page.get(task, Patience(TIME_LIMIT / 2, with_any_wait=True))
        finally:
            if host.asked_until > before:
                self._folder.store.write(
                    leases.note_wait, name, host.asked_until - time.monotonic()
                )
