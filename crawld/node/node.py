"""Who this process is to the store, and where it reports."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import gevent

from crawld.model.job import Job
from crawld.model.settings import Settings
from crawld.node.metrics import Metrics
from crawld.runtime.vitals import Vitals
from crawld.store.database import Database, Unavailable
from crawld.store.nodes import Member

RETRY_AFTER = 0.5


@dataclass
class Node:
    name: str
    home: str  # the data folder's own name
    settings: Settings
    store: Database
    query_store: Database  # a second connection, so that renewals and questions skip the queue
    metrics: Metrics
    vitals: Vitals
    only: Mapping[str, Job] | None = None  # the jobs to work on; None for all

    def member(self, working: bool = True) -> Member:
        return Member(
            self.name, self.home, self.settings.node.labels, working and self.only is None
        )

    def may_crawl(self, job: Job) -> bool:
        """A job that was named at the keyboard needs no labels."""
        return self.only is not None or set(job.labels) <= set(self.settings.node.labels)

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
