"""The part of the engine that makes requests. It needs no store, so `crawld get` has only this."""

import time
from collections.abc import Collection
from functools import partial
from typing import Any

from crawld.fetch.client import Client
from crawld.fetch.guard import Guard
from crawld.fetch.tls import Trust
from crawld.frontier.frontier import Frontier
from crawld.frontier.scheduling.scheduler import HostScheduler
from crawld.frontier.subrequests import Subrequests
from crawld.frontier.suspects import Suspects
from crawld.model.parsing import CHILD_MODULE
from crawld.model.settings import Settings
from crawld.model.work import Result
from crawld.node.current_settings import CurrentSettings
from crawld.node.metrics import Metrics
from crawld.node.problems import Problems
from crawld.node.queues import Queues
from crawld.node.stage import Stage
from crawld.node.wakeups import Wakeups
from crawld.render.browsers import Browsers
from crawld.requesting.resources import RunResources
from crawld.runtime.child import Children
from crawld.runtime.clock import Clock
from crawld.runtime.crash_log import CrashLog
from crawld.runtime.manager import Manager
from crawld.runtime.pool import Pool, size_of
from crawld.runtime.scratch import Scratch
from crawld.runtime.vitals import Vitals
from crawld.stages.dispatcher import Dispatcher, Receiver
from crawld.stages.fetcher import Fetcher


class Fetching:
    """By itself it serves subrequests. `Engine` adds the stages that rows pass through."""

    def __init__(
        self,
        settings: CurrentSettings,
        trusted_hosts: Collection[str] = (),
        clock: Clock = time.monotonic,
    ) -> None:
        """`trusted_hosts` may be crawled wherever they are. Nothing runs until it is started."""
        self.vitals = Vitals()
        self.metrics = Metrics()
        self.problems = Problems()
        self.wakeups = Wakeups()
        self._settings = settings
        self._trusted_hosts = trusted_hosts
        self._make_parts(settings.get(), clock)
        frontier, scheduler, queues = self.frontier, self.scheduler, self.queues
        receiver, later_pools = self._make_readers()
        self.dispatcher = Dispatcher(
            frontier,
            scheduler,
            self._subrequests,
            self.resources,
            queues,
            receiver,
            self.metrics,
            clock,
        )
        self._fetchers = Pool(
            "fetcher",
            Fetcher(self.client, self.dispatcher, scheduler.pause),
            inbox=queues.fetch,
            outboxes=queues.blocking,
            time_limit=lambda fetch: fetch.request.timeout,
        )
        # In the order in which work passes through them. Each has its settings under its name.
        self._pools: list[Pool[Any, Any]] = [self._fetchers, *later_pools]
        self.manager = Manager(self._pools, queues)
        self._set_limits(settings.get())

    def _make_parts(self, settings: Settings, clock: Clock) -> None:
        """What the stages share."""
        wakeups = self.wakeups
        politeness = settings.politeness
        self.queues = Queues(wakeups.dispatcher)
        self.scheduler = HostScheduler(self.queues.is_backed_up, wakeups.dispatcher)
        crash_log = CrashLog(settings.state_dir / "in-flight")
        suspects = Suspects(crash_log, clock())
        self.frontier = Frontier(politeness, crash_log, suspects, self.scheduler, wakeups.feeder)
        self._subrequests = Subrequests(self.frontier, wakeups.dispatcher, clock)
        self._scratch = Scratch(settings.scratch_dir)
        self.client = Client(*self._network(settings), self._scratch, politeness.hosts_per_address)
        self.children = Children(CHILD_MODULE)
        self.resources = RunResources(self._settings, self._subrequests, self.children)
        self.browsers = Browsers()

    def _make_readers(self) -> tuple[Receiver, list[Pool[Any, Any]]]:
        """What takes the rows' results, and the pools that they then pass through."""
        return _NoRows(), []

    def start_fetching(self) -> None:
        self.vitals.spawn("manager", self.manager.run)
        self.run_stages(self.dispatcher)

    def run_stages(self, *stages: Stage) -> None:
        for stage in stages:
            self.vitals.spawn(stage.name, partial(stage.run, self.problems))

    def stop_fetching(self) -> None:
        """At once."""
        self._subrequests.close()
        self.vitals.stop_all()
        for pool in self._pools:
            pool.stop()
        self.browsers.close()
        self.children.trim()
        self.client.close()
        self._scratch.close()

    def _network(self, settings: Settings) -> tuple[Guard, Trust]:
        return Guard(settings.network.allow, self._trusted_hosts), Trust(settings.network.ca_file)

    def _set_limits(self, settings: Settings) -> None:
        self.scheduler.set_limits(
            settings.pools.fetcher.size, settings.politeness.hosts_per_address
        )
        for pool in self._pools:
            wanted = getattr(settings.pools, pool.name)
            pool.size = size_of(wanted.size)
            pool.timeout = wanted.timeout


class _NoRows:
    def accept(self, result: Result) -> None:
        raise AssertionError("only an engine's feeder claims rows")
