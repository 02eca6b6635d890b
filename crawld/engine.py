"""The engine that both `crawld serve` and `crawld run` drive.

store -> feeder -> dispatcher -> [fetch] -> fetchers, who hand each answer back to it
  ^                    |
  |                    +-> parser: accept -> [parse] -> parsers -> [commit] -> committer
  +----------------------------------------------------------------------------+

A page that needs a browser goes from the parsers to [render], the renderers, and `accept` again.

docs/architecture.md has the whole diagram, with the stages that no URL passes through.
"""

import time
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import Any

import gevent

from crawld.config.profile_files import Profiles
from crawld.fetching import Fetching
from crawld.frontier.suspects import weight_of_last_crash
from crawld.login.manager import LoginManager
from crawld.model.settings import Settings
from crawld.node.current_settings import CurrentSettings
from crawld.node.data_folder import DataFolder
from crawld.node.host_leases import HostLeases
from crawld.node.identity import Identity
from crawld.node.plugins import Plugins
from crawld.outputs.open_segments import OpenSegments
from crawld.runtime.clock import Clock
from crawld.runtime.pool import CalledOff, Pool
from crawld.stages import publisher
from crawld.stages.admitter import Admitter
from crawld.stages.committer import Committer
from crawld.stages.deliverer import Deliverer
from crawld.stages.dns_prefetcher import DnsPrefetcher
from crawld.stages.feeder import Feeder, RowClaims
from crawld.stages.janitor import Janitor
from crawld.stages.lapse_watcher import LapseWatcher
from crawld.stages.notifier import Notifier
from crawld.stages.parser import Parser
from crawld.stages.pruner import Pruner
from crawld.stages.publisher import Publisher
from crawld.stages.renderer import Renderer
from crawld.stages.renewer import Renewer
from crawld.stages.robots_checker import RobotsChecker
from crawld.stages.starter import Starter
from crawld.stages.sweeper import Sweeper
from crawld.store import claims, nodes, notices
from crawld.store.database import Unavailable


class Engine(Fetching):
    """Makes the queues, the pools and the stages, and hands each all that it needs."""

    def __init__(
        self,
        folder: DataFolder,
        identity: Identity,
        settings: CurrentSettings,
        trusted_hosts: Collection[str] = (),
        clock: Clock = time.monotonic,
    ) -> None:
        self._store = folder.store
        self._identity = identity
        self._has_joined = False
        super().__init__(settings, trusted_hosts, clock)
        self._make_pipeline(folder, clock)
        self._make_caretakers(folder, clock)

    def _make_readers(self) -> tuple[Parser, list[Pool[Any, Any]]]:
        frontier, resources, queues = self.frontier, self.resources, self.queues
        self._logins = LoginManager(
            self._store, self._identity.name, frontier, resources, self.problems, self.wakeups
        )
        self.parser = Parser(
            self.children, queues, self._logins, frontier, self._settings, self.vitals
        )
        renderers = Pool(
            "renderer",
            Renderer(self.browsers, resources, frontier, self.parser, self.problems),
            inbox=queues.render,
            outboxes=queues.blocking,
            time_limit=lambda result: result.run.job.render.timeout,
        )
        self._parsers = Pool("parser", self.parser, inbox=queues.parse, outboxes=(queues.commit,))
        return self.parser, [renderers, self._parsers]

    def _make_pipeline(self, folder: DataFolder, clock: Clock) -> None:
        """The other stages of the diagram above."""
        store, identity, settings = folder.store, self._identity, self._settings
        frontier, scheduler, resources = self.frontier, self.scheduler, self.resources
        queues, metrics, problems, wakeups = self.queues, self.metrics, self.problems, self.wakeups
        self._segments = OpenSegments(store, identity.name, settings)
        self.dns_prefetcher = DnsPrefetcher(scheduler, self.client, clock)
        self.robots_checker = checker = RobotsChecker(store, frontier, self.dispatcher)
        self._leases = HostLeases(
            store, identity, settings, frontier, scheduler.pause, metrics, clock
        )
        output = settings.get().output_dir
        rows = RowClaims(
            store, output, frontier, resources.cookies, queues, checker, self.dispatcher, clock
        )
        self.feeder = Feeder(
            identity,
            frontier,
            self._leases,
            rows,
            resources,
            self._logins,
            problems,
            wakeups,
            clock,
        )
        awaited = (self._fetchers, self._parsers)  # a batch does not wait for a page in the browser
        self.committer = Committer(
            store,
            queues.commit,
            self._segments,
            frontier,
            awaited,
            metrics,
            problems,
            wakeups,
            clock,
        )

    def _make_caretakers(self, folder: DataFolder, clock: Clock) -> None:
        """The stages that no URL passes through."""
        store, identity, settings = folder.store, self._identity, self._settings
        frontier, pause, client = self.frontier, self.scheduler.pause, self.client
        metrics, problems, wakeups = self.metrics, self.problems, self.wakeups
        self.starter = Starter(store, identity, self.queues.blocking, wakeups, clock)
        self._admitter = Admitter(store, identity, frontier, wakeups)
        self.sweeper = Sweeper(store, identity, pause, self.committer, metrics, wakeups, clock)
        self.publisher = Publisher(store, identity, settings, problems, wakeups)
        self.pruner = Pruner(store, settings.get().output_dir, wakeups)
        self._notifier = Notifier(store, identity, settings, client, wakeups.notifier)
        self._deliverer = Deliverer(store, identity, settings, self._scratch, metrics, wakeups)
        # SQLite gets one writer, since before 3.51.3 two can race when its log is reset.
        unhurried = folder.query_store if store.clustered else store
        self.renewer = Renewer(
            unhurried, identity, settings, frontier, pause, metrics, wakeups, clock
        )
        self._lapse_watcher = LapseWatcher(
            frontier, pause, self._fetchers, metrics, problems, wakeups.lapse_watcher
        )
        self.janitor = Janitor(
            settings,
            frontier,
            pause,
            client,
            self.resources,
            self.children,
            metrics,
            problems,
            clock,
        )

    def join(self) -> None:
        """Enter this node in the store, and count the last crash against the rows that it met."""
        self.renewer.join()
        self._has_joined = True
        log = self.frontier.crash_log
        if log.crashed:
            self._store.write(claims.blame, log.crashed, weight_of_last_crash(log))

    def start(self) -> None:
        self.join()
        self.janitor.check_disk()
        self.start_fetching()
        self.run_stages(self.renewer, self._lapse_watcher, self.committer)
        self.run_stages(self.feeder, self.robots_checker, self.dns_prefetcher, self._logins)
        self.run_stages(self._admitter, self.starter, self.sweeper, self.pruner, self.janitor)
        self.run_stages(self._notifier, self._deliverer)
        for n in range(publisher.AT_ONCE):
            self.vitals.spawn(f"publisher {n + 1}", partial(self.publisher.run, self.problems))

    def stop(self, grace: float) -> None:
        """Give the work under way `grace` seconds, and commit what comes of it."""
        self.scheduler.pause.apply("stopping")
        self._subrequests.close()
        finishing = (self.dispatcher, self.renewer, self._lapse_watcher, self.committer)
        self.vitals.stop_all(but=("manager", *(stage.name for stage in finishing)))
        if self.vitals.alive:
            for pool in self._pools:
                self._wait_until_quiet(pool, grace)
                pool.abort(CalledOff())
            self._wait_until_quiet(self.committer, max(grace, 2))
        self.stop_fetching()
        if self.vitals.alive and self._has_joined:
            self.frontier.crash_log.clear()
            with suppress(Unavailable):  # the leases will lapse, or be taken back at the start
                self._leases.give_back(list(self.frontier.hosts.values()))
                self._store.write(nodes.leave, self._identity.name)
        self._segments.close()

    def reload(self, settings: Settings, plugins: Plugins) -> None:
        """Take on new settings, dropping no work. Raises Invalid before it changes anything.

        The plug-ins have been checked, so that nothing here has to wait for one.
        """
        profiles = Profiles(settings.profiles)
        self.client.reconfigure(*self._network(settings), settings.politeness.hosts_per_address)
        self._settings.replace(settings)
        self._settings.profiles, self._settings.plugins = profiles, plugins
        self._set_limits(settings)
        self.frontier.reconfigure(settings.politeness)
        self.feeder.reload()
        self.wakeups.survey_now()
        self.wakeups.renewer.set()

    def settled(self) -> bool:
        """Whether all that follows the end of a run has been done, or at least tried."""
        jobs = self._identity.only or ()
        is_tidy = self.publisher.quiet and self.pruner.quiet
        return is_tidy and not self._store.read(notices.untried, jobs)

    def _wait_until_quiet(self, part: Pool[Any, Any] | Committer, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not part.quiet and self.vitals.alive and time.monotonic() < deadline:
            gevent.sleep(0.005)
