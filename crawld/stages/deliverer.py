"""The deliverer: keeps a courier at work for each destination that has a backlog.

Each courier is a greenlet with connections of its own, so that a dead destination delays no other.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import gevent

from crawld.fetch.client import Client
from crawld.fetch.guard import Guard
from crawld.fetch.tls import Trust
from crawld.model.settings import Settings
from crawld.node.current_settings import CurrentSettings
from crawld.node.identity import Identity
from crawld.node.metrics import Metrics
from crawld.node.problems import Problems
from crawld.node.wakeups import Wakeups
from crawld.runtime.scratch import Scratch
from crawld.store import deliveries
from crawld.store.database import Database

if TYPE_CHECKING:
    from crawld.stages.courier import Courier

LOOK_EVERY = 0.5

_ANYWHERE = ("0.0.0.0/0", "::/0")  # the operator has named each destination


class _Trip(NamedTuple):
    courier: "Courier"
    greenlet: "gevent.Greenlet[..., None]"


class Deliverer:
    """Has at most one courier under way to each destination."""

    def __init__(
        self,
        store: Database,
        identity: Identity,
        settings: CurrentSettings,
        scratch: Scratch,
        metrics: Metrics,
        problems: Problems,
        wakeups: Wakeups,
    ) -> None:
        self._store = store
        self._identity = identity
        self._settings = settings
        self._scratch = scratch
        self._metrics = metrics
        self._problems = problems
        self._wakeups = wakeups
        self._aimed_for: Settings | None = None
        self._trips: dict[str, _Trip] = {}  # the latest, by destination

    def run(self, beat: Callable[[], None]) -> None:
        wake = self._wakeups.deliverer
        try:
            while True:
                beat()
                wake.clear()
                with self._problems.waiting_out_the_store("deliverer"):
                    self.step()
                wake.wait(LOOK_EVERY)
        finally:
            self._recall_all()

    def step(self) -> None:
        settings = self._settings.get()
        identity = self._identity
        if settings is not self._aimed_for:
            self._aim(settings)
        if not settings.destinations:
            return
        for name in self._store.read(deliveries.due, identity.name, identity.only):
            trip = self._trips.get(name)
            if name not in settings.destinations or (trip and not trip.greenlet.ready()):
                continue
            courier = trip.courier if trip else self._new_courier(name, settings)
            self._trips[name] = _Trip(courier, gevent.spawn(courier.run))

    def _aim(self, settings: Settings) -> None:
        """The settings are new, and so may be a destination's place, secret or certificate."""
        self._recall_all()
        self._store.write(deliveries.give_back, self._identity.name)
        self._store.write(deliveries.aim, settings.destinations, self._identity.only)
        self._aimed_for = settings

    def _new_courier(self, name: str, settings: Settings) -> "Courier":
        from crawld.stages.courier import Courier  # requests is slow to load

        client = Client(Guard(_ANYWHERE), Trust(settings.network.ca_file), self._scratch)
        return Courier(
            name, settings, client, self._store, self._identity, self._metrics, self._wakeups
        )

    def _recall_all(self) -> None:
        for courier, greenlet in self._trips.values():
            greenlet.kill()
            courier.close()
        self._trips = {}
