"""The renewer: renews this node's leases.

Fencing protects the data from a node that has lost its leases, but only stopping in time protects
the sites. So fetches may start only until shortly before the leases would lapse.
"""

from dataclasses import dataclass

from crawld.frontier.frontier import Frontier
from crawld.frontier.scheduling.pause import FetchPause
from crawld.node.current_settings import CurrentSettings
from crawld.node.identity import Identity
from crawld.node.metrics import Metrics
from crawld.node.stage import Stage
from crawld.node.wakeups import Wakeups
from crawld.runtime.clock import Clock
from crawld.store import leases, nodes
from crawld.store.database import Database

TRUSTED_PART = 0.8  # of a lease; the rest allows for clocks that run at different rates
RENEWALS_A_LEASE = 4
LONGEST_PAUSE = 15.0


@dataclass(eq=False, repr=False)
class Renewer(Stage):
    """Its connection should be one on which a renewal does not wait long."""

    name = "renewer"

    _store: Database
    _identity: Identity
    _settings: CurrentSettings
    _frontier: Frontier
    _pause: FetchPause
    _metrics: Metrics
    _wakeups: Wakeups
    _clock: Clock

    def __post_init__(self) -> None:
        self.wake = self._wakeups.renewer

    def join(self) -> None:
        """Enter the node in the store. Leases taken before the first renewal lapse like any."""
        period = self._settings.get().lease
        asked_at = self._clock()
        self._store.write(nodes.join, self._identity.member(), period)
        self._pause.trust_leases_until(asked_at + period * TRUSTED_PART)

    def step(self) -> float:
        frontier = self._frontier
        period = self._settings.get().lease
        asked_at = self._clock()
        leased = list(frontier.hosts.values())
        declines = tuple(
            run
            for run, active in frontier.runs.items()
            if active.output_blocked or not active.is_equipped
        )
        member = self._identity.member(not self._pause.applied, declines)
        tokens = self._store.write(leases.renew, member, period)
        still_here = [host for host in leased if frontier.hosts.get(host.name) is host]
        lost = [host for host in still_here if tokens.get(host.name) != host.token]
        self._metrics.leases_expired += len(lost)
        frontier.drop_hosts(lost)
        if self._clock() >= self._pause.leased_until:
            self._wakeups.survey_now()
        self._pause.trust_leases_until(asked_at + period * TRUSTED_PART)
        self._wakeups.lapse_watcher.set()
        return min(period / RENEWALS_A_LEASE, LONGEST_PAUSE)
