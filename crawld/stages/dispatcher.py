"""The dispatcher: turns claimed rows into fetches, and fetches' answers into results.

`HostScheduler` says which host is next. The dispatcher never blocks, and asks only when a fetcher
is free, so no worker ever waits for a host or an address. A row that it is given ends up as exactly
one result, or is put back. `Subrequests` says when one of those goes before a row.
"""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from msgspec.structs import replace

from crawld.frontier.frontier import Frontier
from crawld.frontier.host import Host
from crawld.frontier.lane import ClaimedUrl
from crawld.frontier.scheduling.scheduler import HostScheduler
from crawld.frontier.shared_fetches import SharedFetch
from crawld.frontier.subrequests import Subrequests
from crawld.frontier.suspects import goes_alone, is_suspect, verdict_on_crashes
from crawld.model.http import Failure, Request, Response, unasked_304
from crawld.model.work import Kind, Result, Verdict
from crawld.node.metrics import Metrics
from crawld.node.queues import Queues
from crawld.node.stage import Stage
from crawld.requesting.resources import RunResources
from crawld.runtime.clock import Clock

log = logging.getLogger(__name__)

OFFER_TIME = 0.03  # seconds of the hub that one lane's claim may take, whatever robots.txt holds
LONGEST_SLEEP = 1.0
SLEEP_WITH_SUSPECTS = 0.02
WORTH_DRAINING = 5.0  # all else waits for a suspect only if its host will be ready this soon


class Receiver(Protocol):
    """Takes each row's result. In an engine it is `stages.parser.Parser`."""

    def accept(self, result: Result) -> None: ...


@dataclass(eq=False, repr=False)
class Dispatcher(Stage):
    """The feeder calls `offer`, its own loop starts fetches, and fetchers call `on_done`."""

    name = "dispatcher"

    _frontier: Frontier
    _scheduler: HostScheduler
    _subrequests: Subrequests
    _resources: RunResources
    _queues: Queues
    _parser: Receiver
    _metrics: Metrics
    _clock: Clock

    def __post_init__(self) -> None:
        self.wake = self._scheduler.wake_dispatcher

    def offer(self, rows: list[ClaimedUrl], refusals: Mapping[int, Verdict | None] = {}) -> None:
        """Find a place for each row of one lane's claim. `refusals`: by a large robots.txt."""
        if not rows:
            return
        host = rows[0].lane.host
        may_coalesce = host.has_several_runs or self._frontier.fetches.any_detached
        until = self._clock() + OFFER_TIME
        for claimed in rows:
            now = self._clock()
            if claimed is rows[0] or now <= until:
                self._place(claimed, refusals.get(claimed.task.id), may_coalesce, now)
            else:
                self._frontier.put_back(claimed)
        self._scheduler.schedule(host)

    def step(self) -> float:
        """Start all that can be started."""
        now = self._clock()
        suspects = self._frontier.suspects
        suspects.note_alive(now)
        longest = SLEEP_WITH_SUSPECTS if suspects.any_in_hand else LONGEST_SLEEP
        due_at = self._start_subrequests()  # a row that a suspect waits for may wait for these
        if self._try_suspect(now):
            due_at = math.inf
        else:
            self._start_fetches()
            self._scheduler.free_cooled_slots(self._clock())  # only now, so a host can keep its own
            self._start_fetches()
            due_at = min(due_at, self._scheduler.next_time(self._can_fetch(self._clock())))
        self.wake.clear()  # nothing has blocked, so only this step can have set it
        return min(longest, due_at - self._clock())

    def on_sent(self, fetch: SharedFetch) -> None:
        """Its request has been sent, and so the host's next may be due."""
        host = fetch.grant.host
        fetch.grant.permit.sent(self._clock())
        if host.throttle.size > 1 and host.throttle.spacing:
            self._reschedule(host)

    def on_done(self, fetch: SharedFetch, answer: Response | Failure | None) -> None:
        """The end of every fetch. With no answer it was called off, and its rows are put back."""
        now = self._clock()
        grant = fetch.grant
        self._frontier.fetches.end(fetch, answer)
        self._scheduler.end(grant, answer, now)
        if answer is None:
            for claimed in fetch.rows:
                self._frontier.put_back(claimed)
        else:
            self._metrics.count_fetch(grant.host.name, answer, now - grant.permit.started_at)
            self._frontier.learn_of_host(fetch, answer, now)
            for claimed in fetch.rows:
                self._answer(claimed, answer, now)
        for pending in fetch.subrequests:
            if pending.is_wanted:
                self._resources.cookies.learn_from_subrequest(pending.subrequest, answer)
                pending.answer.set(answer)
        self._reschedule(grant.host)

    def _can_fetch(self, now: float) -> bool:
        return self._queues.fetch.demand > 0 and self._scheduler.pause.allow(now)

    def _reschedule(self, host: Host) -> None:
        self._scheduler.schedule(host)
        if host in self._subrequests.lines:
            self.wake.set()

    def _place(
        self, claimed: ClaimedUrl, refusal: Verdict | None, may_coalesce: bool, now: float
    ) -> None:
        task, lane = claimed
        if lane.forbids_as_page(task, refusal):
            task = replace(task, kind=Kind.ASSET, is_forbidden=True)
            claimed = ClaimedUrl(task, lane)
        verdict = lane.verdict(task, now, refusal) or verdict_on_crashes(task)
        if verdict:
            self._parser.accept(Result(task, lane.run, verdict))
        elif is_suspect(task):
            self._frontier.suspects.add(claimed)
            self.wake.set()
        elif task.is_vouched_for:
            self._frontier.take_up(task)
            self._parser.accept(Result(task, lane.run, unasked_304()))
        elif not self._take_from_assets(claimed):
            request = self._resources.request_for(task)
            if not (may_coalesce and self._coalesce(claimed, self._with_cookies(claimed, request))):
                self._frontier.enqueue(claimed, request)

    def _take_from_assets(self, claimed: ClaimedUrl) -> bool:
        """An asset that a rendered page has loaded is not fetched again."""
        task, lane = claimed
        is_first_try_at_asset = task.embedded and not task.version
        loaded = self._resources.asset(task.run, task.url) if is_first_try_at_asset else None
        if loaded:
            self._frontier.take_up(task)
            self._parser.accept(Result(task, lane.run, loaded.response, loaded=(loaded,)))
        return loaded is not None

    def _start_subrequests(self) -> float:
        """Returns when the next will be due."""
        now = self._clock()
        self._subrequests.weed(now)
        for host in list(self._subrequests.lines):
            self._launch_subrequests(host, now)
        due = (host.throttle.ready_at() for host in self._subrequests.lines)
        return min((at for at in due if at > now), default=math.inf)

    def _launch_subrequests(self, host: Host, now: float) -> None:
        while host in self._subrequests.lines and host.throttle.ready_at() <= now:
            pending = self._subrequests.take(host) if self._can_fetch(now) else None
            if not pending:
                return
            subrequest = pending.subrequest
            request = self._resources.cookies.request_of(subrequest)
            fetch = self._frontier.fetches.get(request)
            if fetch:
                self._metrics.coalesced += 1
            fetch = fetch or self._new_fetch(request, host, subrequest.run.id, now)
            fetch.subrequests.append(pending)
            if subrequest.on_start:
                subrequest.on_start()

    def _start_fetches(self) -> None:
        while self._can_fetch(now := self._clock()):
            host = self._scheduler.next_host(now, self._queues.fetch.demand)
            if not host:
                return
            self._launch(host, now)

    def _launch(self, host: Host, now: float) -> None:
        """Start the host's oldest request, unless it turns out to need no fetch of its own."""
        fetch = None
        self._launch_subrequests(host, now)
        while not fetch and host.waiting and host.throttle.ready_at() <= now:
            _, (task, lane) = host.waiting.peek()
            if self._queues.fetch.demand <= 0:  # the subrequests have taken the last fetcher
                break
            if self._queues.render.is_backed_up(task.run):
                self._frontier.unclaim(lane)  # `Frontier.tend` comes back to it
                continue
            if not self._scheduler.takes_slot(host, now):
                return
            bare, rows = self._frontier.dequeue(host, now)
            for claimed in rows:
                request = self._with_cookies(claimed, bare)
                if fetch and request != fetch.request:  # its cookies differ
                    self._frontier.enqueue(claimed, bare)
                elif not self._coalesce(claimed, request):
                    fetch = self._start_fetch(claimed, request, now)
        self._scheduler.schedule(host)

    def _start_fetch(self, claimed: ClaimedUrl, request: Request, now: float) -> SharedFetch:
        fetch = self._new_fetch(request, claimed.lane.host, claimed.task.run, now)
        self._join(fetch, claimed)
        return fetch

    def _new_fetch(self, request: Request, host: Host, run: int, now: float) -> SharedFetch:
        """No fetcher sees it before the caller has joined someone to it, as nothing here blocks."""
        fetch = self._frontier.fetches.start(request, self._scheduler.start(host, run, now))
        self._queues.fetch.put(fetch)
        return fetch

    def _coalesce(self, claimed: ClaimedUrl, request: Request) -> bool:
        """Let the row have the answer to an identical request, if one is under way or recent."""
        task, lane = claimed
        fetch = self._frontier.fetches.get(request)
        needs_fresh_answer = task.version or task.chain.cookie or lane.job.fetch.login
        recent = self._frontier.fetches.recent.get(request, since=lane.active_run.seen_at)
        if fetch:
            self._join(fetch, claimed)
        elif recent and not needs_fresh_answer:
            self._frontier.take_up(task)
            self._answer(claimed, recent, self._clock())
        else:
            return False
        self._metrics.coalesced += 1
        return True

    def _join(self, fetch: SharedFetch, claimed: ClaimedUrl) -> None:
        fetch.rows.append(claimed)
        self._frontier.take_up(claimed.task)

    def _answer(self, claimed: ClaimedUrl, answer: Response | Failure, now: float) -> None:
        task, lane = claimed
        was_down = lane.is_down
        result = Result(task, lane.run, answer)
        result.excused = self._frontier.learn_of_outage(claimed, answer, now)
        if lane.is_down != was_down:
            news = lane.outage_note(now) or f"{lane.ref.origin} is back"
            log.warning("%s: %s", lane.job.name, news)
        if isinstance(answer, Response):
            result.jar = self._resources.cookies.learn_from_row(task, lane.job, answer)
        self._parser.accept(result)

    def _try_suspect(self, now: float) -> bool:
        """Start the next suspect's trial if that is due, and say whether all else must wait."""
        suspects = self._frontier.suspects
        claimed = suspects.next_for_trial(now)
        if not claimed or not self._scheduler.pause.allow(now):
            return suspects.one_is_alone
        task, lane = claimed
        host = lane.host
        ready_at = host.throttle.ready_at()
        if now + WORTH_DRAINING < ready_at < math.inf:
            suspects.postpone()
            return False
        is_alone = goes_alone(task)
        if is_alone and not (self._frontier.is_still and ready_at <= now):
            return True
        suspects.begin_trial(now, is_only_row=self._frontier.rows_in_hand() == 1)
        request = self._resources.request_for(task)
        if is_alone:
            self._start_fetch(claimed, self._with_cookies(claimed, request), now)
        else:
            self._frontier.enqueue(claimed, request)
            self._scheduler.schedule(host)
        return is_alone

    def _with_cookies(self, claimed: ClaimedUrl, request: Request) -> Request:
        return self._resources.cookies.attach(claimed.task.run, request, claimed.task.chain.passing)
