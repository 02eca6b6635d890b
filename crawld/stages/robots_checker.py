"""The robots checker: judges claimed rows by a robots.txt that is too large for their lane to keep.

It has one such file in memory at a time, and lets the other greenlets in as it goes.
"""

from dataclasses import dataclass

from gevent.event import Event

from crawld.fetch.pacing import Pacer
from crawld.frontier.frontier import Frontier
from crawld.frontier.lane import ClaimedUrl, Lane
from crawld.frontier.rules import Rules
from crawld.model.work import Kind, Verdict
from crawld.node.stage import Stage
from crawld.runtime.heartbeat import beat
from crawld.runtime.round_robin import RoundRobinQueue
from crawld.stages.dispatcher import Dispatcher
from crawld.store import robots
from crawld.store.database import Database


@dataclass(eq=False, repr=False)
class RobotsChecker(Stage):
    """The rows that it is given go on to the dispatcher, unless the frontier takes them back."""

    name = "robots checker"

    _store: Database
    _frontier: Frontier
    _dispatcher: Dispatcher

    def __post_init__(self) -> None:
        self._lanes: RoundRobinQueue[int, Lane] = RoundRobinQueue()
        self.wake = Event()

    def add(self, rows: list[ClaimedUrl]) -> None:
        """The rows of one lane's claim."""
        lane = rows[0].lane
        self._frontier.begin_robots_check(lane, rows)
        self._lanes.add(lane.ref.run, lane)
        self.wake.set()

    def step(self) -> float:
        while self._lanes:
            beat()
            lane = self._lanes.take()
            try:
                self._check(lane)
            except Exception:
                self._lanes.add(lane.ref.run, lane)
                raise
        return 10.0

    def _check(self, lane: Lane) -> None:
        rows = lane.being_checked
        if not rows:
            return
        rules = Rules(self._store.read(robots.load, lane.ref.id))
        refusals: dict[int, Verdict | None] = {}
        pacer = Pacer()
        for task, _ in rows:
            if task.kind is not Kind.ROBOTS and not task.deferred_record:
                refusals[task.id] = rules.verdict(task.url)
                pacer.step()
        if self._frontier.end_robots_check(lane, rows, rules.delay):
            self._dispatcher.offer(rows, refusals=refusals)
