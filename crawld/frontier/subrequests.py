"""The subrequests that wait for a permit: the requests of rendered pages, and those of logins.

One has the same throttle as its host's rows, and goes before them, since a row that is already
fetched waits for it. But those for a page on demand take turns with the rows. Whoever sends one
waits for the answer, and holds no fetcher meanwhile.
"""

from collections import deque

from gevent.event import Event

from crawld.frontier.frontier import Frontier
from crawld.frontier.host import Host
from crawld.frontier.shared_fetches import Pending
from crawld.model.http import Failure, Response
from crawld.model.policy import too_long
from crawld.model.url import host_of
from crawld.model.work import HostBusy, Subrequest
from crawld.runtime.clock import Clock
from crawld.runtime.pool import CalledOff


class Subrequests:
    """Senders call `send`, and the dispatcher takes what they leave here."""

    def __init__(self, frontier: Frontier, wake_dispatcher: Event, clock: Clock) -> None:
        self.lines: dict[Host, deque[Pending]] = {}  # none is empty
        self.is_closed = False
        self._frontier = frontier
        self._wake_dispatcher = wake_dispatcher
        self._clock = clock

    def send(self, subrequest: Subrequest) -> Response | Failure:
        """Raises HostBusy, or CalledOff if its run pauses or stops first, or the process does."""
        host = self._frontier.visit(host_of(subrequest.request.url), self._clock())
        pending = Pending(subrequest, host)
        host.add_subrequest(subrequest, self._frontier.politeness)
        self.lines.setdefault(host, deque()).append(pending)
        self._wake_dispatcher.set()
        try:
            answer = pending.answer.get()
        finally:
            if pending.is_wanted:  # its sender has been killed
                pending.answer.set(None)
            host.remove_subrequest(subrequest, self._frontier.politeness)
        if answer is None:
            raise CalledOff
        return answer

    def take(self, host: Host) -> Pending | None:
        """None if it is the turn of the host's rows."""
        line = self.lines[host]
        must_yield = host.rows_go_next and bool(host.waiting)
        allowed = (each for each in line if not (must_yield and each.subrequest.run.is_on_demand))
        pending = next(allowed, None)
        if not pending:
            return None
        line.remove(pending)
        host.rows_go_next = pending.subrequest.run.is_on_demand
        if not line:
            del self.lines[host]
        return pending

    def weed(self, now: float) -> None:
        """End those that should no longer wait."""
        for host, line in list(self.lines.items()):
            for pending in line:
                if pending.is_wanted:
                    self._end_if_hopeless(pending, now)
            self.lines[host] = deque(pending for pending in line if pending.is_wanted)
            if not self.lines[host]:
                del self.lines[host]

    def close(self) -> None:
        self.is_closed = True
        self.weed(self._clock())

    def _end_if_hopeless(self, pending: Pending, now: float) -> None:
        subrequest, host = pending.subrequest, pending.host
        active = self._frontier.runs.get(subrequest.run.id)
        patience = subrequest.patience
        wait = (host.throttle.not_until() if patience.with_any_wait else host.asked_until) - now
        run = active.run if active else subrequest.run
        if self.is_closed or run.is_halted or not (active or run.is_on_demand):
            pending.answer.set(None)
        elif wait > patience.seconds:
            pending.answer.set_exception(HostBusy(wait))
        elif too_long(host.asked_until - now, run.job):
            pending.answer.set(Failure("connect", "its Retry-After is over max_wait"))
