"""Lends records to consumers, reading on in the segments only as far as each request needs."""

import logging
from pathlib import Path
from typing import NamedTuple

import msgspec

from crawld.files import reader
from crawld.model.consuming import Ask
from crawld.model.errors import Invalid
from crawld.outputs.table import LEASABLE
from crawld.runtime.thread import Thread
from crawld.store import consumer_leases
from crawld.store.database import Database

log = logging.getLogger(__name__)


class Loan(NamedTuple):
    """A lease, with its records."""

    id: str
    expires_at: float
    records: list[msgspec.Raw]


class Consumers:
    """What the lease routes ask."""

    def __init__(self, store: Database, output_dir: Path) -> None:
        self._store = store
        self._root = output_dir
        self._thread = Thread()

    def lend(self, ask: Ask) -> Loan | None:
        store = self._store
        group = store.write(consumer_leases.group_for, ask.job, ask.group)
        if group is None:
            raise Invalid('the job has no page records to lease; add "jsonl" to its outputs')
        while True:
            granted = None
            try:
                self._read_on(group, ask)
                granted = store.write(consumer_leases.take, group, ask)
                if granted:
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
        until = self._store.write(consumer_leases.settle, lease, action)
        return None if until is None else until / 1000

    def delete_group(self, job: str, group: str) -> bool:
        return self._store.write(consumer_leases.delete_group, job, group)

    def _read_on(self, group: int, ask: Ask) -> None:
        store = self._store
        while store.read(consumer_leases.count_free, group, ask) < ask.limit:
            place = store.read(consumer_leases.unread, group, LEASABLE)
            if not place:
                return
            store.write(
                consumer_leases.add, group, *self._thread.call(reader.scan, self._root, place)
            )
