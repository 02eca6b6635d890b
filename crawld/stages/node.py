"""Who this process is to the store, and where it reports."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import gevent

from crawld.metrics import Metrics
from crawld.model.settings import Settings
from crawld.runtime.vitals import Vitals
from crawld.store.database import Database, Unavailable

RETRY_AFTER = 0.5


@dataclass
class Node:
    name: str
    settings: Settings
    store: Database
    side: Database  # a second connection, so that renewals and questions skip the queue
    metrics: Metrics
    vitals: Vitals
    only: Sequence[str] | None = None  # the jobs to work on; None for all

    @contextmanager
    def store_trouble(self, part: str) -> Iterator[None]:
        """Wait out a database that is down or full: report it, pause, and let the caller retry."""
        try:
            yield
        except Unavailable as error:
            self.vitals.report(f"database ({part})", error)
            gevent.sleep(RETRY_AFTER)
        else:
            if self.vitals.problems:
                self.vitals.report(f"database ({part})", None)
