"""The connections that are kept open between requests."""

import time
from collections import OrderedDict

from crawld.fetch.connection import Connection, Way


class IdleConnections:
    """Holds at most `most`, and for at most `origins_per_address` origins at any one address.

    The connection that has been idle longest is closed to make room.
    """

    def __init__(self, most: int, origins_per_address: int | None) -> None:
        self.most = most
        self._origins_per_address = origins_per_address
        self._by_way: dict[Way, list[Connection]] = {}
        self._by_age: OrderedDict[Connection, None] = OrderedDict()
        self._by_address: dict[str | None, dict[Connection, None]] = {}  # each oldest first

    def take(self, way: Way) -> Connection | None:
        if way not in self._by_way:
            return None
        connection = self._by_way[way][-1]
        self._unlist(connection)
        return connection

    def keep(self, connection: Connection) -> None:
        connection.idle_since = time.monotonic()
        self._by_way.setdefault(connection.way, []).append(connection)
        self._by_age[connection] = None
        neighbours = self._by_address.setdefault(connection.address, {})
        neighbours[connection] = None
        while connection.address and self._are_too_many(neighbours):
            self._close(next(iter(neighbours)))
        if len(self._by_age) > self.most:
            self._close(self._oldest())

    def close(self, idle_for: float = 0.0) -> None:
        now = time.monotonic()
        while self._by_age and now - self._oldest().idle_since >= idle_for:
            self._close(self._oldest())

    def _are_too_many(self, neighbours: dict[Connection, None]) -> bool:
        limit = self._origins_per_address
        if not limit or len(neighbours) <= limit:
            return False
        return len({each.way for each in neighbours}) > limit

    def _oldest(self) -> Connection:
        return next(iter(self._by_age))

    def _close(self, connection: Connection) -> None:
        self._unlist(connection)
        connection.close()

    def _unlist(self, connection: Connection) -> None:
        del self._by_age[connection]
        siblings = self._by_way[connection.way]
        siblings.remove(connection)
        if not siblings:
            del self._by_way[connection.way]
        neighbours = self._by_address[connection.address]
        del neighbours[connection]
        if not neighbours:
            del self._by_address[connection.address]
