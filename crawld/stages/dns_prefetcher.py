"""Looks hosts up ahead of their requests, so that the scheduler knows which share an address.

Its answers serve politeness alone. The guard looks a name up again for each connection.
"""

from contextlib import suppress

from gevent.pool import Pool

from crawld.fetch.client import Client
from crawld.frontier.host import Host
from crawld.frontier.scheduling.scheduler import HostScheduler
from crawld.model.http import FetchError
from crawld.node.stage import Stage
from crawld.runtime.clock import Clock
from crawld.runtime.deadline import given
from crawld.runtime.heartbeat import beat

AT_ONCE = 100
TIMEOUT = 5.0


class DnsPrefetcher(Stage):
    """The scheduler gets an answer for each host that it has asked about, if only an empty one."""

    name = "DNS prefetcher"

    def __init__(self, scheduler: HostScheduler, client: Client, clock: Clock) -> None:
        self.wake = scheduler.wake_prefetcher
        self._scheduler = scheduler
        self._client = client
        self._clock = clock
        self._lookups = Pool(AT_ONCE)

    def step(self) -> float:
        while self._scheduler.to_look_up:
            beat()
            self._lookups.spawn(self._look_up, self._scheduler.to_look_up.take())
        return 10.0

    def close(self) -> None:
        self._lookups.kill()

    def _look_up(self, host: Host) -> None:
        found = []
        try:
            with given(TIMEOUT), suppress(FetchError):
                found = self._client.addresses(host.name)
        finally:
            self._scheduler.note_addresses(host, found, self._clock())
