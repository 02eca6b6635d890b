"""What ails this process now: troubles that it waits out, and shows in `/healthz` and `status`."""

import enum
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import gevent

from crawld.store.database import Unavailable

log = logging.getLogger(__name__)

RETRY_AFTER = 0.5


class Subject(enum.Enum):
    """What a problem is with. Each value is how its topic is shown."""

    DISK = "disk"
    SPOOL = "spool"
    BROWSER = "browser"
    SEALING = "sealing"
    DATABASE = "database ({})"  # as one stage finds it
    SECRETS = "job {}"
    OUTPUT = "output of job {}"
    MANIFEST = "manifest of job {}"


class Topic(NamedTuple):
    """One thing that can have a problem."""

    subject: Subject
    name: str = ""  # of a job, or of a stage

    def __str__(self) -> str:
        return self.subject.value.format(self.name)


class Problems:
    """Has the cause of each topic's problem. Logs when one begins, and when it ends."""

    def __init__(self) -> None:
        self._causes: dict[Topic, str] = {}

    def report(self, topic: Topic, cause: str | None) -> None:
        """None says that all is well."""
        if cause is None:
            if self._causes.pop(topic, None):
                log.info("%s: working again", topic)
            return
        if topic not in self._causes:
            log.error("%s: %s", topic, cause)
        self._causes[topic] = cause

    def cause_of(self, topic: Topic) -> str | None:
        return self._causes.get(topic)

    def of_job(self, job: str) -> str | None:
        for subject in (Subject.SECRETS, Subject.OUTPUT, Subject.MANIFEST):
            if Topic(subject, job) in self._causes:
                return self._causes[Topic(subject, job)]
        return None

    def shown(self) -> dict[str, str]:
        return {str(topic): cause for topic, cause in self._causes.items()}

    @contextmanager
    def waiting_out_the_store(self, stage: str) -> Iterator[None]:
        """If the database is down or full: report it, pause, and let the caller try again."""
        try:
            yield
        except Unavailable as error:
            self.report(Topic(Subject.DATABASE, stage), str(error))
            gevent.sleep(RETRY_AFTER)
        else:
            if self._causes:
                self.report(Topic(Subject.DATABASE, stage), None)
