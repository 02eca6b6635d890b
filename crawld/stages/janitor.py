"""The janitor: watches the disk, and lets go of what is no longer of use. It needs no store."""

import gc
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass

from gevent.event import Event

from crawld.fetch.client import Client
from crawld.frontier.frontier import Frontier
from crawld.frontier.scheduling.pause import FetchPause
from crawld.model.units import format_size
from crawld.node.current_settings import CurrentSettings
from crawld.node.metrics import Metrics
from crawld.node.problems import Problems, Subject, Topic
from crawld.node.stage import Stage
from crawld.requesting.resources import RunResources
from crawld.runtime.child import Children
from crawld.runtime.clock import Clock
from crawld.runtime.pool import size_of

TIDY_EVERY = 1.0
COLLECT_EVERY = 60.0


@dataclass(eq=False, repr=False)
class Janitor(Stage):
    """Low disk space pauses all fetching, until there is more."""

    name = "janitor"

    _settings: CurrentSettings
    _frontier: Frontier
    _pause: FetchPause
    _client: Client
    _resources: RunResources
    _children: Children
    _metrics: Metrics
    _problems: Problems
    _clock: Clock = time.monotonic

    def __post_init__(self) -> None:
        self.wake = Event()
        self._collect_at = self._clock() + COLLECT_EVERY

    def step(self) -> float:
        self.check_disk()
        self._tidy()
        # Python goes by the number of objects, but one error's traceback can hold many pages.
        if self._clock() >= self._collect_at:
            self._collect_at = self._clock() + COLLECT_EVERY
            gc.collect()
        return TIDY_EVERY

    def check_disk(self) -> None:
        settings = self._settings.get()
        free = {}
        for folder in (settings.state_dir, settings.output_dir):
            with suppress(OSError):  # writing to it will fail too, and say why
                free[folder] = shutil.disk_usage(folder).free
        fullest = min(free, key=free.__getitem__, default=None)
        problem = None
        if fullest and free[fullest] < settings.min_free:
            amounts = f"{format_size(free[fullest])} free, under min_free"
            problem = f"low disk space pauses the crawl: {fullest} has {amounts}"
            self._pause.apply("low disk")
        else:
            self._pause.release("low disk")
        self._metrics.free_bytes = min(free.values(), default=0)
        self._metrics.disk_low = problem is not None
        self._problems.report(Topic(Subject.DISK), problem)

    def _tidy(self) -> None:
        now = self._clock()
        frontier = self._frontier
        self._metrics.hosts = frontier.census(now)
        self._client.evict()
        frontier.tidy(now)
        self._resources.unload_idle_cookies(frontier)
        parsers = self._settings.get().pools.parser
        self._children.trim(size_of(parsers.size) if frontier.runs else 0)
