"""The engine that both `crawld serve` and `crawld run` drive.

store -> feeder -> dispatcher -> [fetch] -> fetchers -> [parse] -> parsers -> [commit]
  ^                                                                              |
  +------------------------------- committer <-----------------------------------+
"""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import gevent
from gevent.event import Event
from msgspec.structs import replace

from crawld.fetch.client import Client
from crawld.fetch.guard import Guard
from crawld.fetch.tls import Trust
from crawld.files.manifest import last_number
from crawld.frontier.frontier import Frontier
from crawld.model.job import Job
from crawld.model.settings import Settings
from crawld.model.status import JobStatus
from crawld.model.url import domain_of
from crawld.node.node import Node
from crawld.outputs.table import outputs_of
from crawld.runtime.child import usable_cores
from crawld.runtime.in_flight import InFlightLog
from crawld.runtime.manager import Manager
from crawld.runtime.pool import Pool
from crawld.runtime.queues import QueueRegistry
from crawld.stages.committer import Committer
from crawld.stages.dispatcher import Dispatcher
from crawld.stages.feeder import Feeder
from crawld.stages.fetcher import CalledOff, Fetcher
from crawld.stages.notifier import Notifier
from crawld.stages.parser import Parser
from crawld.stages.publisher import Publisher
from crawld.stages.renewer import Renewer
from crawld.stages.sweeper import Sweeper
from crawld.store import claims, jobs, nodes, notices, status
from crawld.store.database import Unavailable

log = logging.getLogger(__name__)

PARSE_QUEUE = 8_000_000  # bytes
COMMIT_QUEUE = 16_000_000


class Engine:
    def __init__(self, node: Node, trusted_hosts: Iterable[str] = ()) -> None:
        """`trusted_hosts` may be crawled wherever they are."""
        self.node = node
        self.run_ended = Event()
        settings = node.settings
        self._trusted_hosts = trusted_hosts
        self._in_flight = InFlightLog(settings.state_dir / "in-flight")

        queues = QueueRegistry()
        queues.create("fetch", 10_000)  # the dispatcher puts no more than there are free fetchers
        queues.create("parse", PARSE_QUEUE, lambda result: result.weight)
        queues.create("commit", COMMIT_QUEUE, lambda result: result.weight if result else 0)
        fetch, parse, commit = queues["fetch"], queues["parse"], queues["commit"]

        self.frontier = frontier = Frontier(settings.politeness)
        self._parser = parser = Parser(parse, commit, self._in_flight, settings.output_dir)
        self.dispatcher = dispatcher = Dispatcher(
            frontier, fetch, parser.accept, self._in_flight, node.metrics
        )
        self._fetcher = Fetcher(Client(*self._network(settings), settings.scratch_dir), dispatcher)
        self._feeder = feeder = Feeder(node, frontier, dispatcher, (parse, commit))
        self._committer = committer = Committer(node, commit, feeder)
        self._publisher = publisher = Publisher(node)
        self._sweeper = Sweeper(node, dispatcher, feeder, committer, publisher, self._tidy)
        self._notifier = Notifier(node, self._fetcher.client)
        self._renewer = Renewer(node, frontier, dispatcher, feeder)

        self._fetchers = Pool(
            "fetcher",
            settings.pools.fetcher.size,
            settings.pools.fetcher.timeout,
            self._fetcher,
            inbox=fetch,
            outboxes=(parse, commit),
            time_limit=lambda flight: flight.request.timeout,
        )
        self._parsers = Pool(
            "parser", _parsers(settings), settings.pools.parser.timeout, parser, parse, (commit,)
        )
        self.manager = Manager((self._fetchers, self._parsers), queues)

        self._fetchers.on_idle = dispatcher.wake.set
        dispatcher.free_fetchers = lambda: self._fetchers.free
        dispatcher.on_hunger = feeder.wake.set
        dispatcher.all_quiet = lambda: self._parsers.quiet and committer.quiet
        dispatcher.on_lapse = self._lapse
        parser.on_dropped = feeder.dropped
        committer.more_coming = self._more_coming
        committer.on_change = self.jobs_changed
        publisher.on_ended = self._ended

    def start(self) -> None:
        node = self.node
        node.store.write(nodes.join, node.member(), node.settings.lease)
        if self._in_flight.crashed:
            node.store.write(claims.blame, self._in_flight.crashed)
        self._sweeper.check_disk()
        node.vitals.spawn("manager", self.manager.run)
        node.vitals.spawn("renewer", self._renewer.run)
        node.vitals.spawn("dispatcher", self.dispatcher.run)
        node.vitals.spawn("feeder", self._feeder.run)
        node.vitals.spawn("committer", self._committer.run)
        node.vitals.spawn("sweeper", self._sweeper.run)
        node.vitals.spawn("publisher", self._publisher.run)
        node.vitals.spawn("notifier", self._notifier.run)

    def stop(self, grace: float) -> None:
        """Give the work under way `grace` seconds, and commit what comes of it."""
        vitals = self.node.vitals
        self.dispatcher.hold("stopping", True)
        vitals.stop("feeder", "sweeper", "publisher", "notifier")
        if not vitals.died.is_set():
            for pool in (self._fetchers, self._parsers):
                self._wait_until(lambda pool=pool: pool.quiet, grace)  # type: ignore[misc]
                pool.abort(CalledOff())
            self._wait_until(lambda: self._committer.quiet, max(grace, 2))
        vitals.stop()
        self._fetchers.stop()
        self._parsers.stop()
        self._parser.children.trim()
        self._fetcher.client.close()
        if not vitals.died.is_set():
            self._in_flight.clear()
            with suppress(Unavailable):  # the leases will lapse, or be taken back at the start
                self._feeder.give_back(list(self.frontier.hosts.values()))
                self.node.store.write(nodes.leave, self.node.name)
        self._committer.segments.close()
        self._publisher.close()

    def reload(self, settings: Settings) -> None:
        """Take on new settings, dropping no work. Raises Invalid before it changes anything."""
        self._fetcher.client.reconfigure(*self._network(settings))
        self.node.settings = settings
        pools = settings.pools
        self._fetchers.size, self._fetchers.timeout = pools.fetcher.size, pools.fetcher.timeout
        self._parsers.size, self._parsers.timeout = _parsers(settings), pools.parser.timeout
        self.frontier.bounds = settings.politeness
        self._feeder.reload()
        self._renewer.wake.set()

    def settled(self) -> bool:
        """Whether all that follows the end of a run has been done, or at least tried."""
        only = self.node.only or ()
        return self._publisher.tidy and not self.node.store.read(notices.untried, only)

    def submissions(self, batch: Sequence[Job], now: bool = False) -> list[jobs.Submission]:
        output = self.node.settings.output_dir
        return [
            jobs.Submission(
                job, last_number(output, job.name), any(o.has_records for o in outputs_of(job)), now
            )
            for job in batch
        ]

    def jobs_changed(self) -> None:
        self._feeder.survey_now()
        self._sweeper.wake.set()

    def jobs(self, name: str | None = None, run: int = 0) -> list[JobStatus]:
        """Each job with its newest run, or one job with one run."""
        output = self.node.settings.output_dir
        return [
            replace(job, output=str(output / job.output), problem=self._problem(job))
            for job in self.node.query_store.read(status.jobs, name, run)
        ]

    def _network(self, settings: Settings) -> tuple[Guard, Trust]:
        guard = Guard(settings.network.allow, self._trusted_hosts)
        return guard, Trust(settings.network.ca_file)

    def _problem(self, job: JobStatus) -> str | None:
        problems = self.node.vitals.problems
        topics = (f"{part}job {job.job}" for part in ("", "output of ", "manifest of "))
        own = next((problems[topic] for topic in topics if topic in problems), None)
        if own or job.state != "running":
            return own
        now, lanes = time.monotonic(), self.frontier.lanes_of(job.job)
        outages = (lane.outage_note(now) for lane in lanes if lane.outage.since is not None)
        return problems.get("disk") or next(outages, None)

    def _more_coming(self) -> bool:
        if not (self._fetchers.quiet and self._parsers.quiet):
            return True
        now = time.monotonic()
        return self.frontier.ready.next_time() <= now and self.dispatcher.may_start(now)

    def _lapse(self) -> None:
        log.warning("the leases could not be renewed in time; fetching stops until they are")
        self.node.metrics.leases_expired += len(self.frontier.hosts)
        self._feeder.lose(self.frontier.hosts.values())
        self._fetchers.abort(CalledOff())

    def _ended(self) -> None:
        self.jobs_changed()
        self._notifier.wake.set()
        self.run_ended.set()

    def _tidy(self) -> None:
        """Let go of connections, responses, cookies and children that are no longer of use."""
        now, lanes = time.monotonic(), self.frontier.lanes.values()
        self.node.metrics.hosts = self.frontier.census(now)
        self._fetcher.client.evict()
        self.dispatcher.recent.evict(now)
        if cookies := self.dispatcher.cookies:
            cookies.keep_only({(lane.ref.run, domain_of(lane.ref.host)) for lane in lanes})
        self._parser.children.trim(self._parsers.size if self.frontier.crawls else 0)

    def _wait_until(self, done: Callable[[], bool], timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not done() and time.monotonic() < deadline and not self.node.vitals.died.is_set():
            gevent.sleep(0.005)


def _parsers(settings: Settings) -> int:
    """The usable cores; but two at least, so that one stuck page does not stop all the rest."""
    return settings.pools.parser.size or max(2, usable_cores())
