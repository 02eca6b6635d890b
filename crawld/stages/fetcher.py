"""The fetcher pool's handler: one flight, from its request to its answer."""

import logging
import time
from functools import partial

from crawld.fetch.client import Client
from crawld.frontier.brakes import Brakes
from crawld.frontier.flights import Flight
from crawld.model.http import Failure, Response
from crawld.model.units import format_duration
from crawld.runtime.pool import CalledOff, Overrun
from crawld.stages.dispatcher import Dispatcher

log = logging.getLogger(__name__)


class Fetcher:
    """Every flight that it is given lands, however the fetch ends."""

    def __init__(self, client: Client, dispatcher: Dispatcher, brakes: Brakes) -> None:
        self._client = client
        self._dispatcher = dispatcher
        self._brakes = brakes

    def handle(self, flight: Flight) -> Response | Failure:
        run = flight.run
        if run is None or not self._brakes.allow(time.monotonic()):
            raise CalledOff
        on_sent = partial(self._dispatcher.depart, flight)
        return self._client.fetch(flight.request, on_sent, run)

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
