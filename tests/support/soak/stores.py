"""The database of a soak, of either kind: how a node reaches it, and how large it is."""

import contextlib
import os
import sqlite3

from tests.support.postgres import Postgres
from tests.support.soak.link import Link

MB = 1_000_000
# Consumers' leases are kept for an hour, and a job's removals up to 20,000. No soak fills those.
UNCOUNTED = ("result_leases", "old_removals")


class SqliteStore:
    """It lies in the data folder of the only node."""

    can_be_cut_off = False
    leases = (6, 60)

    def settings_for(self, node):
        return {}

    def measure(self, data):
        """The write-ahead log is measured apart, because it is large enough to hide a table."""
        path = data / "state/crawld.db"
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", 60, uri=True)) as db:
            [(size,)] = db.execute(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            )
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            [(rows,)] = db.execute(_count_of(tables))
        log = os.path.getsize(f"{path}-wal")
        return {"database_mb": size / MB, "database_rows": rows, "write_ahead_log_mb": log / MB}

    def close(self):
        """It goes with the folder."""


class PostgresStore:
    """A server of its own, to which each node has a link."""

    can_be_cut_off = True
    leases = (4, 6)

    def __init__(self):
        self._server = Postgres()
        self._url = self._server.new_database()
        self.links = {}  # by the node's name

    def settings_for(self, node):
        link = self.links[node] = Link(self._server.port)
        url = self._url.replace(f":{self._server.port}/", f":{link.port}/")
        return {"database": url, "node": {"name": node}}

    def measure(self, data):
        [(size,)] = self._ask("SELECT pg_database_size(current_database())")
        tables = self._ask("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        [(rows,)] = self._ask(_count_of(tables))
        return {"database_mb": size / MB, "database_rows": rows}

    def being_published_by(self, node):
        """The ids of those runs."""
        sql = f"SELECT id FROM runs WHERE state = 'sealing' AND publisher = '{node}'"
        return {run for (run,) in self._ask(sql)}

    def unfinished_runs(self):
        return {run for (run,) in self._ask("SELECT id FROM runs WHERE state <> 'ended'")}

    def close(self):
        for link in self.links.values():
            link.close()
        self._server.close()

    def _ask(self, sql):
        return self._server.query(self._url, sql)


def _count_of(tables):
    counts = (f'(SELECT COUNT(*) FROM "{name}")' for (name,) in tables if name not in UNCOUNTED)
    return f"SELECT {' + '.join(counts)}"
