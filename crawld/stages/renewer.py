"""Renews this node's leases.

Fencing protects the data from a node that has lost its leases, but only stopping in time protects
the sites. So the dispatcher may start fetches only until shortly before the leases would lapse.
"""

import time
from collections.abc import Callable

from gevent.event import Event

from crawld.frontier.frontier import Frontier
from crawld.node.node import Node
from crawld.stages.dispatcher import Dispatcher
from crawld.stages.feeder import Feeder
from crawld.store import leases

TRUSTED_PART = 0.8  # of a lease; the rest allows for clocks that run at different rates


class Renewer:
    def __init__(
        self, node: Node, frontier: Frontier, dispatcher: Dispatcher, feeder: Feeder
    ) -> None:
        self.wake = Event()
        self._node = node
        self._frontier = frontier
        self._dispatcher = dispatcher
        self._feeder = feeder

    def run(self, beat: Callable[[], None]) -> None:
        while True:
            beat()
            self.wake.clear()
            with self._node.store_trouble("leases"):
                self._renew()
                self.wake.wait(min(self._node.settings.lease / 4, 15))

    def _renew(self) -> None:
        node, hosts = self._node, self._frontier.hosts
        period, asked_at, held = node.settings.lease, time.monotonic(), list(hosts.values())
        crawls = self._frontier.crawls.items()
        declines = tuple(run for run, crawl in crawls if crawl.held or crawl.request is None)
        member = node.member(not self._dispatcher.held)._replace(declines=declines)
        tokens = node.query_store.write(leases.renew, member, period)
        lost = [h for h in held if hosts.get(h.name) is h and tokens.get(h.name) != h.token]
        node.metrics.leases_expired += len(lost)
        self._feeder.lose(lost)
        if time.monotonic() >= self._dispatcher.leased_until:
            self._feeder.survey_now()
        self._dispatcher.leased_until = asked_at + period * TRUSTED_PART
        self._dispatcher.wake.set()
