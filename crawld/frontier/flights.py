"""The fetches under way, which identical requests join instead of being made again."""

from collections.abc import Container

from gevent.event import AsyncResult

from crawld.frontier.addresses import Seat
from crawld.frontier.gate import Permit
from crawld.frontier.host import Host
from crawld.frontier.lane import Lane, Waiter
from crawld.model.http import Failure, Request, Response
from crawld.model.work import Errand


class Pending:
    """An errand that waits for its host's permit, or for its answer."""

    __slots__ = ("answer", "errand", "host")

    def __init__(self, errand: Errand, host: Host) -> None:
        self.errand = errand
        self.host = host
        self.answer: AsyncResult[Response | Failure | None] = AsyncResult()  # None: called off

    @property
    def is_wanted(self) -> bool:
        return not self.answer.ready()


class Flight:
    """A fetch. It owns its key: waiters may all leave, and a newcomer still joins it."""

    __slots__ = ("errands", "host", "permit", "request", "seat", "waiters")

    def __init__(self, request: Request, host: Host, permit: Permit, seat: Seat | None) -> None:
        self.request = request
        self.host = host
        self.permit = permit
        self.seat = seat
        self.waiters: list[Waiter] = []
        self.errands: list[Pending] = []

    @property
    def run(self) -> int | None:
        """One of those that it is for; None if all have left."""
        if self.waiters:
            return self.waiters[0].task.run
        return next((each.errand.run.id for each in self.errands if each.is_wanted), None)

    def __str__(self) -> str:
        return self.request.url


class Flights:
    """At most one flight for each request."""

    def __init__(self) -> None:
        self._flights: dict[Request, Flight] = {}
        self._deserted: set[Flight] = set()

    @property
    def empty(self) -> bool:
        return not self._flights

    @property
    def any_deserted(self) -> bool:
        """Whether one has lost waiters, whose rows may be claimed again while it lasts."""
        return bool(self._deserted)

    def get(self, request: Request) -> Flight | None:
        return self._flights.get(request)

    def start(self, request: Request, host: Host, permit: Permit, seat: Seat | None) -> Flight:
        flight = Flight(request, host, permit, seat)
        self._flights[request] = flight
        return flight

    def end(self, flight: Flight, now: float) -> None:
        del self._flights[flight.request]
        self._deserted.discard(flight)
        flight.permit.release(now)

    def desert(self, lanes: Container[Lane]) -> list[Waiter]:
        """Take these lanes' rows off their flights, which go on without them."""
        deserters = []
        for flight in self._flights.values():
            leaving = [waiter for waiter in flight.waiters if waiter.lane in lanes]
            if leaving:
                flight.waiters = [waiter for waiter in flight.waiters if waiter.lane not in lanes]
                self._deserted.add(flight)
                deserters += leaving
        return deserters
