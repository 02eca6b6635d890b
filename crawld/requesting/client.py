"""Makes the requests of a run that are no rows, as that run would: with its headers and rules."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

from cachetools import LRUCache, TTLCache
from gevent.lock import Semaphore
from msgspec.structs import replace

from crawld.config.browser import find_browser
from crawld.fetch.request_builder import RequestBuilder
from crawld.frontier.refusals import refusal_of
from crawld.frontier.rules import Rules
from crawld.frontier.subrequests import Subrequests
from crawld.model import policy, shells
from crawld.model.http import Failure, Response
from crawld.model.parsing import Needs, Parsed
from crawld.model.robots import FRESH_FOR, Robots
from crawld.model.settings import Settings
from crawld.model.url import host_of, origin_of
from crawld.model.work import ENDLESS, Kind, Patience, Result, Run, Subrequest, Task, task_for
from crawld.requesting import reading
from crawld.runtime.child import ChildDied, Children
from crawld.runtime.deadline import given

RULES_KEPT = 20_000  # an origin counts as ten, and a large file as a tenth of this at most
FAILURE_STANDS_FOR = 30.0
LENT_FOR = 30.0  # a lane's rules, which the lane may read anew
NO_NEEDS = Needs()


class _Kept(NamedTuple):
    rules: Rules
    until: float


def _size_of(kept: _Kept) -> int:
    return min(10 + kept.rules.count, RULES_KEPT // 10)


class KnownRules:
    """What the robots.txt of some origins have said."""

    def __init__(self) -> None:
        self._kept: LRUCache[str, _Kept] = LRUCache(RULES_KEPT, _size_of)
        self._locks: WeakValueDictionary[str, Semaphore] = WeakValueDictionary()

    def add(self, origin: str, rules: Rules, stands_for: float = LENT_FOR) -> None:
        self._kept[origin] = _Kept(rules, time.monotonic() + stands_for)

    def of(self, origin: str, read: Callable[[], Robots]) -> Rules:
        """Of those who ask at once, one reads it."""
        with self._locks.setdefault(origin, Semaphore()):
            kept = self._kept.get(origin)
            if kept and time.monotonic() < kept.until:
                return kept.rules
            robots = read()
            rules = Rules(robots)
            self.add(origin, rules, FAILURE_STANDS_FOR if robots.error else FRESH_FOR)
            return rules


@dataclass(eq=False, repr=False)
class RunClient:
    """One run's. Its requests take their turns with the rows, and are judged as those are."""

    run: Run
    settings: Settings
    _subrequests: Subrequests
    _children: Children
    known_rules: KnownRules = field(default_factory=KnownRules)

    def __post_init__(self) -> None:
        self.configure(self.settings)
        self.needs_drawing = False  # one of its pages did, and so most will
        self._hanging_hosts: TTLCache[str, None] = TTLCache(math.inf, FAILURE_STANDS_FOR)
        self._locks: WeakValueDictionary[str, Semaphore] = WeakValueDictionary()

    def configure(self, settings: Settings) -> None:
        """Raises Invalid if the run's secrets cannot be read, or it lacks a browser."""
        self.builder = RequestBuilder(self.run.job, settings)
        self.browser_path = find_browser(settings.browser) if self.run.job.renders else ""
        self.settings = settings

    def send(self, subrequest: Subrequest) -> Response | Failure:
        return self._subrequests.send(subrequest)

    def lock_of(self, url: str) -> Semaphore:
        """So that pages that want the same thing at once have it fetched once."""
        return self._locks.setdefault(url, Semaphore())

    def note_hanging(self, url: str) -> None:
        """So that not each page waits for another site's host that has stopped answering."""
        self._hanging_hosts.setdefault(host_of(url), None)

    def is_hanging(self, url: str) -> bool:
        return host_of(url) in self._hanging_hosts

    def rules_for(self, url: str, patience: Patience = ENDLESS) -> Rules:
        """Those of its robots.txt, if the job obeys them. Raises HostBusy."""
        if not self.run.job.politeness.robots:
            return Rules(Robots())
        origin = origin_of(url)
        return self.known_rules.of(origin, lambda: self._robots_of(origin, patience))

    def get(
        self,
        task: Task,
        with_cookies: bool = True,
        patience: Patience = ENDLESS,
        is_paced: bool = True,
    ) -> Result:
        """What a row would give at its last try, still unread. `is_paced`: by any Crawl-delay."""
        job = self.run.job
        rules = None if task.kind is Kind.ROBOTS else self.rules_for(task.url, patience)
        subrequest = Subrequest(
            run=self.run,
            request=self.builder.request(task),
            crawl_delay=rules.delay if rules and is_paced else None,
            with_cookies=with_cookies,
            keeping=task.keeping(job),
            passing=task.chain.passing,
            patience=patience,
        )
        answer = refusal_of(task, job, rules) or self.send(subrequest)
        return Result(replace(task, attempts=job.fetch.retries), self.run, answer)

    def read(self, result: Result, needs: Needs = NO_NEEDS) -> Result:
        """As the parsers would, if it has something to read."""
        if policy.wants_parsing(result) and not shells.has_nothing_new(result):
            shells.take_reading(result, reading.with_headers(self.parse(result, needs), result))
        return result

    def parse(self, result: Result, needs: Needs = NO_NEEDS, is_form: bool = False) -> Parsed:
        parsed = Parsed(error="the parser ran out of time or memory")
        with given(self.settings.pools.parser.timeout), suppress(ChildDied):
            parsed = reading.ask(self._children, result, needs, Path(), is_form)
        return parsed

    def _robots_of(self, origin: str, patience: Patience) -> Robots:
        first = task_for(f"{origin}/robots.txt", Kind.ROBOTS)
        _, step = follow(first, lambda task: self.read(self.get(task, patience=patience)))
        return step.robots or Robots(error="robots", detail=f"robots.txt: {step.detail}")


def follow(task: Task, get: Callable[[Task], Result]) -> tuple[Result, policy.Step]:
    """To the end of its redirects, by the same policy as a row's."""
    while True:
        result = get(task)
        step = policy.next_step(result)
        if step.action != "follow":
            return result, step
        task = replace(task, url=step.redirect, referrer=task.url, chain=step.chain)
