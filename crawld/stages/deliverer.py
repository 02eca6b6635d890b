"""The deliverer: keeps a worker at work for each destination that has a backlog.

Each worker is a greenlet with connections of its own, so that a dead destination delays no other.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from crawld.deliver import claims
from crawld.model.settings import Settings
from crawld.node.current_settings import CurrentSettings
from crawld.node.identity import Identity
from crawld.node.metrics import Metrics
from crawld.node.stage import Stage
from crawld.node.wakeups import Wakeups
from crawld.runtime.scratch import Scratch
from crawld.store import deliveries
from crawld.store.database import Database

if TYPE_CHECKING:
    from crawld.deliver.worker import DeliveryWorker

LOOK_EVERY = 0.5


@dataclass(eq=False, repr=False)
class Deliverer(Stage):
    """Has at most one worker for each destination."""

    name = "deliverer"

    _store: Database
    _identity: Identity
    _settings: CurrentSettings
    _scratch: Scratch
    _metrics: Metrics
    _wakeups: Wakeups

    def __post_init__(self) -> None:
        self.wake = self._wakeups.deliverer
        self._aimed_for: Settings | None = None
        self._workers: dict[str, DeliveryWorker] = {}  # by destination

    def step(self) -> float:
        settings = self._settings.get()
        identity = self._identity
        if settings is not self._aimed_for:
            self._aim(settings)
        if not settings.destinations:
            return LOOK_EVERY
        for name in self._store.read(claims.due, identity.name, identity.only):
            if name in settings.destinations:
                self._worker_for(name, settings).start()
        return LOOK_EVERY

    def _aim(self, settings: Settings) -> None:
        """The settings are new, and so may be a destination's place, secret or certificate."""
        self.close()
        self._store.write(claims.give_back, self._identity.name)
        self._store.write(deliveries.aim, settings.destinations, self._identity.only)
        self._aimed_for = settings

    def _worker_for(self, name: str, settings: Settings) -> "DeliveryWorker":
        from crawld.deliver.worker import DeliveryWorker  # requests is slow to load

        if name not in self._workers:
            parts = (self._scratch, self._store, self._identity, self._metrics, self._wakeups)
            self._workers[name] = DeliveryWorker(name, settings, *parts)
        return self._workers[name]

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()
