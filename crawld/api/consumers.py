"""Lends records to consumers, reading on in the segments only as far as each request needs."""

import logging
from typing import NamedTuple

import msgspec

from crawld.files import reader
from crawld.model.consuming import Ask
from crawld.model.errors import Invalid
from crawld.node.node import Node
from crawld.outputs.table import LEASABLE
from crawld.runtime.thread import Thread
from crawld.store import consumer_leases

log = logging.getLogger(__name__)


class Loan(NamedTuple):
    id: str
    expires_at: float
    records: list[msgspec.Raw]


class Consumers:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._root = node.settings.output_dir
        self._thread = Thread()

    def lend(self, ask: Ask) -> Loan | None:
        store = self._node.store
        group = store.write(consumer_leases.group_for, ask.job, ask.group)
        if group is None:
            raise Invalid('the job has no page records to lease; add "jsonl" to its outputs')
        while True:
            granted = None
            try:
                self._read_on(group, ask)
                if granted := store.write(consumer_leases.take, group, ask):
                    records = self._thread.call(reader.read, self._root, granted.places)
                    return Loan(granted.id, granted.expires_at / 1000, records)
                if not store.read(
                    consumer_leases.unread, group, LEASABLE
                ):  # else others took what was found
                    return None
            except reader.Gone as gone:
                log.error("%s is gone or damaged; group %s goes without it", gone, ask.group)
                if granted:
                    self.settle(granted.id, "release")
                store.write(consumer_leases.skip, group, gone.place.segment)

    def settle(self, lease: str, action: str) -> float | None:
        until = self._node.store.write(consumer_leases.settle, lease, action)
        return None if until is None else until / 1000

    def delete_group(self, job: str, group: str) -> bool:
        return self._node.store.write(consumer_leases.delete_group, job, group)

    def _read_on(self, group: int, ask: Ask) -> None:
        store = self._node.store
        while store.read(consumer_leases.count_free, group, ask) < ask.limit:
            if not (place := store.read(consumer_leases.unread, group, LEASABLE)):
                return
            store.write(
                consumer_leases.add, group, *self._thread.call(reader.scan, self._root, place)
            )
