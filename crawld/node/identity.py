"""Who this process is to the store, and which jobs it works on."""

from collections.abc import Mapping
from dataclasses import dataclass

from crawld.model.job import Job
from crawld.store.nodes import Member


@dataclass(frozen=True)
class Identity:
    """It stays the same for as long as the process lives."""

    name: str
    home: str  # the data folder's own name
    labels: tuple[str, ...] = ()
    only: Mapping[str, Job] | None = None  # the jobs of `crawld run`; None in a daemon

    @property
    def is_daemon(self) -> bool:
        return self.only is None

    def member(self, working: bool = True, declines: tuple[int, ...] = ()) -> Member:
        return Member(self.name, self.home, self.labels, working and self.is_daemon, declines)

    def may_crawl(self, job: Job) -> bool:
        """A job that was named at the keyboard needs no labels."""
        return not self.is_daemon or self.member().has(job.labels)
