"""The fetcher pool's handler: one flight, from its request to its answer."""

import logging
import time

from crawld.fetch.client import Client
from crawld.frontier.flights import Flight
from crawld.model.http import Failure, Response
from crawld.model.units import format_duration
from crawld.runtime.pool import Overrun
from crawld.stages.dispatcher import Dispatcher

log = logging.getLogger(__name__)


class CalledOff(BaseException):
    """Ends a fetch or a parse through no fault of its URL, which is claimed again later."""


class Fetcher:
    def __init__(self, client: Client, dispatcher: Dispatcher) -> None:
        self.client = client
        self._dispatcher = dispatcher

    def handle(self, flight: Flight) -> Response | Failure:
        if not flight.waiters or not self._dispatcher.may_start(time.monotonic()):
            raise CalledOff
        return self.client.fetch(flight.request, lambda: self._dispatcher.depart(flight))

    def finish(self, flight: Flight, outcome: Response | Failure | BaseException) -> None:
        answer: Response | Failure | None = None
        if isinstance(outcome, Overrun):
            took = format_duration(round(time.monotonic() - flight.permit.started_at, 1))
            answer = Failure("timeout", f"no whole response after {took}")
        elif isinstance(outcome, Exception):
            log.error("bug while fetching %s", flight, exc_info=outcome)
            answer = Failure("internal", type(outcome).__name__)
        elif not isinstance(outcome, BaseException):
            answer = outcome
        self._dispatcher.land(flight, answer)
