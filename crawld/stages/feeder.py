"""The feeder: keeps the frontier stocked from the store, so that the dispatcher never waits on it.

It is the only greenlet that leases hosts and claims rows. A row that is not in a lane's hand when
a claim is sent has therefore been committed or put back, and may be claimed.
"""

import functools
import math
import os
import time
from dataclasses import dataclass
from pathlib import Path

from crawld.fetch.cookies import Cookies
from crawld.fetch.pacing import Pacer
from crawld.frontier.frontier import Frontier
from crawld.frontier.lane import ActiveRun
from crawld.login.manager import LoginManager
from crawld.model.errors import Invalid
from crawld.node.host_leases import HostLeases
from crawld.node.identity import Identity
from crawld.node.problems import Problems, Subject, Topic
from crawld.node.queues import Queues
from crawld.node.stage import Stage
from crawld.node.wakeups import Wakeups
from crawld.outputs import transactions
from crawld.requesting.resources import RunResources
from crawld.runtime.clock import Clock
from crawld.stages.dispatcher import Dispatcher
from crawld.stages.robots_checker import RobotsChecker
from crawld.store import robots
from crawld.store.database import Database

SURVEY_EVERY = 1.0
SURVEY_EVERY_IN_A_CLUSTER = 0.5  # where other nodes bring work and commands too
SURVEYED_A_SECOND = 2000  # runs; this spaces the surveys that other stages ask for
FEW_RUNS = 20
TEND_EVERY = 0.1
CLAIM_AT_ONCE = 2000  # rows


@dataclass(eq=False, repr=False)
class RowClaims:
    """Reads pending rows for the lanes that need some, and hands them to the dispatcher."""

    _store: Database
    _output_dir: Path
    _frontier: Frontier
    _cookies: Cookies
    _queues: Queues
    _robots_checker: RobotsChecker
    _dispatcher: Dispatcher
    _clock: Clock = time.monotonic

    def claim(self) -> None:
        frontier = self._frontier
        wants = frontier.begin_claims(CLAIM_AT_ONCE, self._is_backed_up, self._clock())
        if not wants:
            return
        exists = functools.cache(lambda path: os.path.exists(self._output_dir / path))
        try:
            claimed, jars = self._store.read(transactions.claim, list(wants.values()), exists)
        except Exception:
            for lane in wants:
                frontier.expect_rows(lane)
            raise
        for jar in jars:
            self._cookies.load(jar)
        by_lane = dict(zip(wants, claimed, strict=True))
        pacer = Pacer()
        for lane, claim in by_lane.items():
            rows = frontier.end_claim(lane, claim, self._clock())
            if rows and lane.needs_robots_check:
                self._robots_checker.add(rows)
            else:
                self._dispatcher.offer(rows)
            if not lane.host.has_several_runs:  # siblings' rows must wait side by side
                pacer.step()
        lacking = [lane.ref for lane, claim in by_lane.items() if claim.needs_robots]
        if lacking:
            frontier.note_lanes(self._store.write(robots.ask, lacking), certain=True)

    def _is_backed_up(self, run: int) -> bool:
        return self._queues.is_backed_up(run) or self._queues.render.is_backed_up(run)


@dataclass(eq=False, repr=False)
class Feeder(Stage):
    """Each step surveys the runs, leases hosts, tends lanes and claims rows, as each is due."""

    name = "feeder"

    _identity: Identity
    _frontier: Frontier
    _leases: HostLeases
    _rows: RowClaims
    _resources: RunResources
    _logins: LoginManager
    _problems: Problems
    _wakeups: Wakeups
    _clock: Clock = time.monotonic

    def __post_init__(self) -> None:
        self.wake = self._wakeups.feeder
        self._surveyed_at = self._tend_at = -math.inf

    def step(self) -> float:
        frontier = self._frontier
        if self._clock() >= self._survey_at():
            self._survey()
        if frontier.want_hosts_for:
            self._leases.take()
        if self._clock() >= self._tend_at:
            self._leases.tend()
            # A pass over many lanes takes a while, and then no single one matters much.
            self._tend_at = self._clock() + TEND_EVERY * (1 + len(frontier.lanes) / 250)
        self._rows.claim()
        due_at = min(self._survey_at(), self._tend_at if frontier.hosts else math.inf)
        return max(0.001, due_at - self._clock())

    def reload(self) -> None:
        """The settings have changed, and with them perhaps the secrets."""
        for active in self._frontier.runs.values():
            if not active.foreign:
                self._equip(active)

    def _survey_at(self) -> float:
        runs = len(self._frontier.runs)
        least_gap = runs / SURVEYED_A_SECOND if runs > FEW_RUNS else 0.0
        if self._wakeups.survey.is_set():
            return self._surveyed_at + least_gap
        interval = SURVEY_EVERY_IN_A_CLUSTER if self._leases.are_shared else SURVEY_EVERY
        return self._surveyed_at + max(interval, least_gap)

    def _survey(self) -> None:
        """Bring the frontier into line with the store."""
        frontier = self._frontier
        self._surveyed_at = self._clock()
        self._wakeups.survey.clear()
        survey = self._leases.survey()
        for gone in frontier.runs.keys() - {run.id for run in survey.runs}:
            active = frontier.runs[gone]
            self._problems.report(Topic(Subject.SECRETS, active.job.name), None)
            frontier.drop_run(active)
            self._resources.drop(gone)
        for run in map(self._resources.equipped, survey.runs):
            active = frontier.update_run(run, not self._identity.may_crawl(run.job), self._clock())
            if not active.is_equipped and not active.foreign:
                self._equip(active)
        if survey.runs:
            self._leases.follow(survey)

    def _equip(self, active: ActiveRun) -> None:
        """A run that lacks its secrets, a browser or a session waits, and fails no URL for that."""
        topic = Topic(Subject.SECRETS, active.job.name)
        try:
            self._resources.open(active.run)
        except Invalid as error:
            self._frontier.equip(active, False)
            self._problems.report(topic, str(error))
        else:
            if self._logins.lets_fetch(active):
                self._frontier.equip(active, True)
            self._problems.report(topic, None)
