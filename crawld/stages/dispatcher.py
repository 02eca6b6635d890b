"""The dispatcher: turns claimed rows into flights, and flights' answers into results.

It never blocks, and takes a host's permit only when a fetcher is free, so no worker ever waits
for a host. A row that it is given ends up as exactly one result, or is put back.
"""

import logging
import math
import time
from collections.abc import Callable

from gevent.event import Event

from crawld.fetch.cookies import Cookies
from crawld.frontier.flights import Flight, Recent
from crawld.frontier.frontier import Frontier
from crawld.frontier.host import Host, Lane, Waiter
from crawld.model import policy
from crawld.model.http import Failure, Request, Response
from crawld.model.work import Result, Task, Verdict
from crawld.node.metrics import Metrics
from crawld.runtime.in_flight import InFlightLog
from crawld.runtime.queues import Queue

log = logging.getLogger(__name__)

OFFER_TIME = 0.03  # seconds of the hub that one claim may take, whatever robots.txt holds
SUSPECT_AFTER = 2  # crashes; suspects go one at a time, so that they stop sharing each other's
ALONE_AFTER = 3  # and then with nothing else under way, so that a crash can only be its own


class Dispatcher:
    def __init__(
        self,
        frontier: Frontier,
        fetch: Queue[Flight],
        pass_on: Callable[[Result], None],
        in_flight: InFlightLog,
        metrics: Metrics,
    ) -> None:
        self.wake = Event()
        self.cookies = Cookies()
        self.recent = Recent()
        self.free_fetchers: Callable[[], int] = lambda: 0
        self.on_hunger: Callable[[], None] = lambda: None
        self.all_quiet: Callable[[], bool] = lambda: True  # the stages after the fetchers
        self.on_lapse: Callable[[], None] = lambda: None
        self.leased_until = math.inf
        self._frontier = frontier
        self._fetch = fetch
        self._pass_on = pass_on
        self._in_flight = in_flight
        self._metrics = metrics
        self._flights: dict[Request, Flight] = {}
        self._deserted: set[Flight] = set()  # those that have lost waiters
        self._holds: set[str] = set()
        self._alone: Waiter | None = None  # a suspect that waits for the pipeline to empty
        self._trial = False  # and is now in it
        self._suspect: Waiter | None = None

    def run(self, beat: Callable[[], None]) -> None:
        ready = self._frontier.ready
        while True:
            beat()
            self.wake.clear()
            if (left := self.leased_until - time.monotonic()) <= 0 and self._frontier.hosts:
                self.on_lapse()
            timeout = left if 0 < left < 1 else 1.0
            if self._trial_under_way():
                self.wake.wait(0.01)
                continue
            while self.free_fetchers() > 0 and self.may_start(now := time.monotonic()):
                if not (host := ready.pop(now)):
                    timeout = min(timeout, ready.next_time() - now)
                    break
                self._launch(host, now)
                ready.schedule(host)
            self.wake.wait(timeout)

    def offer(self, lane: Lane, tasks: list[Task], now: float) -> None:
        """Take in claimed rows."""
        host = lane.host
        shared = host.shared or bool(self._deserted)
        for task in tasks:
            waiter = Waiter(task, lane)
            lane.in_hand.add(task.id)
            if task is not tasks[0] and time.monotonic() > now + OFFER_TIME:
                self._frontier.put_back(waiter)
            elif verdict := lane.verdict(task, now):
                self._conclude(waiter, verdict)
            elif task.crashes >= SUSPECT_AFTER and not self._try_suspect(waiter):
                self._frontier.put_back(waiter, until=now + 0.05)
            elif task.crashes >= ALONE_AFTER:
                self._alone = waiter
                self.wake.set()
            else:
                assert lane.crawl.request
                request = lane.crawl.request(task)
                if not (shared and self._share(waiter, self.cookies.attach(task.run, request))):
                    host.waiting.add(request, waiter)
                    lane.waiting += 1
        self.schedule(host)

    def hold(self, reason: str, held: bool) -> None:
        """Start nothing while any reason stands."""
        if held:
            self._holds.add(reason)
        elif reason in self._holds:
            self._holds.remove(reason)
            self.wake.set()

    def schedule(self, host: Host) -> None:
        if self._frontier.ready.schedule(host):
            self.wake.set()

    def detach(self, lanes: set[Lane]) -> None:
        """Put back these lanes' rows that are in flight. The flights themselves go on."""
        for flight in self._flights.values():
            for waiter in [waiter for waiter in flight.waiters if waiter.lane in lanes]:
                flight.waiters.remove(waiter)
                self._deserted.add(flight)
                self._put_back(waiter)

    def depart(self, flight: Flight) -> None:
        flight.permit.sent(time.monotonic())
        if flight.host.gate.size > 1 and flight.host.gate.spacing:
            self.schedule(flight.host)

    def land(self, flight: Flight, answer: Response | Failure | None) -> None:
        """The end of every flight. With no answer it was called off, and its rows are put back."""
        now, host = time.monotonic(), flight.host
        del self._flights[flight.request]
        self._deserted.discard(flight)
        flight.permit.release(now)
        if answer is not None:
            self._learn(flight, answer, now)
        for waiter in flight.waiters:
            if answer is None:
                self._put_back(waiter)
            else:
                self._answer(waiter, answer, now)
        self.schedule(host)

    @property
    def held(self) -> bool:
        return bool(self._holds)

    def may_start(self, now: float) -> bool:
        return not self._holds and now < self.leased_until

    def _launch(self, host: Host, now: float) -> None:
        """Start the host's oldest request, unless it turns out to need no fetch of its own."""
        flight = None
        while not flight and host.waiting and host.gate.ready_at() <= now:
            bare, waiters = host.waiting.take()
            for waiter in waiters:
                lane = waiter.lane
                request = self.cookies.attach(waiter.task.run, bare)
                if flight and request != flight.request:  # its cookies differ
                    host.waiting.add(bare, waiter)
                    continue
                lane.waiting -= 1
                if self._frontier.appetite(lane, now):
                    self._frontier.hungry.add(lane)
                    self.on_hunger()
                if not self._share(waiter, request):
                    permit = host.gate.acquire(now)
                    assert permit
                    flight = self._flights[request] = Flight(request, host, permit)
                    self._board(flight, waiter)
        if flight:
            self._fetch.put(flight)

    def _share(self, waiter: Waiter, request: Request) -> bool:
        """Let the row have the answer to an identical request, if one is under way or recent."""
        task = waiter.task
        if flight := self._flights.get(request):
            self._board(flight, waiter)
        elif not (task.turn or task.chain.cookie) and (
            response := self.recent.get(request, since=waiter.lane.crawl.seen_at)
        ):
            self._in_flight.enter(task.id)
            self._answer(waiter, response, time.monotonic())
        else:
            return False
        self._metrics.coalesced += 1
        return True

    def _board(self, flight: Flight, waiter: Waiter) -> None:
        flight.waiters.append(waiter)
        self._in_flight.enter(waiter.task.id)

    def _learn(self, flight: Flight, answer: Response | Failure, now: float) -> None:
        """What an answer says about its host."""
        host, took = flight.host, now - flight.permit.started_at
        host.pace += (took - host.pace) / 4
        self._metrics.fetch_duration.observe(took)
        self._metrics.activity.fetched(host.name, took)
        if isinstance(answer, Failure):
            if answer.error == "timeout":
                host.gate.slow_down(flight.permit, now, 0.0)
            return
        self._metrics.responses[answer.status] += 1
        self._metrics.received_bytes += len(answer.head) + answer.payload.size
        if not policy.is_transient(answer.status):
            host.gate.speed_up()
            if host.shared:
                self.recent.add(flight.request, answer, flight.permit.started_at)
            return
        jobs = [lane.crawl.run.job for lane in host.lanes.values()]
        if wait := max((policy.host_wait(answer, job) for job in jobs), default=0.0):
            host.asked_until = max(host.asked_until, now + wait)
        if wait or answer.status in (429, 503):
            host.gate.slow_down(flight.permit, now, wait)
        for lane in host.lanes.values():
            if policy.too_long(wait, lane.crawl.run.job):
                self._frontier.unclaim(lane)
                self.on_hunger()

    def _answer(self, waiter: Waiter, answer: Response | Failure, now: float) -> None:
        task, lane = waiter
        run, was_down = lane.crawl.run, lane.outage.since is not None
        result = Result(task, run, answer)
        result.excused = lane.outage.observe(task, answer, run.job.fetch, now)
        if was_down != (lane.outage.since is not None) and self._frontier.holds(lane):
            log.warning(
                "%s: %s", run.job.name, lane.outage_note(now) or f"{lane.ref.origin} is back"
            )
            self._frontier.unclaim(lane)
            self.on_hunger()
        if isinstance(answer, Response):
            result.jar = self.cookies.learn(task.run, task.url, answer)
        self._pass_on(result)

    def _conclude(self, waiter: Waiter, verdict: Verdict) -> None:
        self._pass_on(Result(waiter.task, waiter.lane.crawl.run, verdict))

    def _put_back(self, waiter: Waiter) -> None:
        self._in_flight.leave(waiter.task.id)
        self._frontier.put_back(waiter)

    def _trial_under_way(self) -> bool:
        """Start a suspect that must go alone once it can, and say whether all else must wait."""
        if not (self._alone or self._trial):
            return False
        now, empty = time.monotonic(), not self._flights and self.all_quiet()
        self._trial &= not empty
        if not self._alone or self._trial:
            return self._trial
        (task, lane), host = self._alone, self._alone.lane.host
        usable = self._frontier.holds(lane) and lane.crawl.fetching and self.may_start(now)
        if not usable or (empty and host.gate.ready_at() > now + 5):
            self._frontier.put_back(self._alone, until=now + 1)
            self._alone = None
            return False
        if empty and lane.crawl.request and (permit := host.gate.acquire(now)):
            request = self.cookies.attach(task.run, lane.crawl.request(task))
            flight = self._flights[request] = Flight(request, host, permit)
            self._board(flight, self._alone)
            self._fetch.put(flight)
            self._alone, self._trial = None, True
        return True

    def _try_suspect(self, waiter: Waiter) -> bool:
        if self._suspect:
            task, lane = self._suspect
            if task.id != waiter.task.id and task.id in lane.in_hand and self._frontier.holds(lane):
                return False
        self._suspect = waiter
        return True
