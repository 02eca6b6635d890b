"""A year of daily runs over pages that change at random, with three ways of choosing among them."""

import heapq
import math
import random
import statistics
from collections import defaultdict

from crawld.model import freshness
from crawld.model.freshness import DAY, Estimate, Rate

PAGES = 2000
DAYS = 365
MAX_AGE = 30  # days, as by default
# The share of the pages that change about once in so many days.
MIXTURES = {
    "the design's": {1095: 0.6, 91: 0.3, 7: 0.09, 1: 0.01},
    "mostly still": {3650: 0.9, 30: 0.08, 2: 0.02},
    "lively": {365: 0.3, 30: 0.4, 7: 0.2, 1: 0.1},
    "all alike": {30: 1.0},
}


class Site:
    def __init__(self, mixture: dict[int, float], seed: int, pages: int = PAGES) -> None:
        self._random = random.Random(seed)
        self._periods = self._random.choices(list(mixture), list(mixture.values()), k=pages)
        self.read_on = [0] * pages
        self._changes_on = [self._random.expovariate(1 / period) for period in self._periods]

    def read(self, page: int, day: int) -> bool:
        """Whether it has changed."""
        has_changed = self._changes_on[page] <= day
        if has_changed:
            self._changes_on[page] = day + self._random.expovariate(1 / self._periods[page])
        self.read_on[page] = day
        return has_changed

    def stale(self, day: int) -> float:
        return sum(each <= day for each in self._changes_on) / len(self._changes_on)


class InTurn:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.pages = range(len(site.read_on))

    def run(self, day: int, budget: int) -> float | None:
        """Returns the freshness that it claims, if it does."""
        for page in heapq.nsmallest(budget, self.pages, key=self.site.read_on.__getitem__):
            self.site.read(page, day)
        return None


class Nutch(InTurn):
    """A page's interval grows by 1.4 or shrinks by 0.8, and the longest overdue go first."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._intervals = [1.0] * len(self.pages)

    def run(self, day: int, budget: int) -> None:
        due = [sum(each) for each in zip(self.site.read_on, self._intervals, strict=True)]
        for page in heapq.nsmallest(budget, self.pages, key=due.__getitem__):
            interval = self._intervals[page] * (0.8 if self.site.read(page, day) else 1.4)
            self._intervals[page] = min(max(interval, 1.0), 365.0)


class Crawld(InTurn):
    """In the order of an update run: the overdue, the best, and some at random."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._rates = [Rate.at_first(0)] * len(self.pages)
        self._estimate = Estimate()
        self._random = random.Random(0)

    def run(self, day: int, budget: int) -> float:
        read_on = self.site.read_on
        samples = freshness.samples_in(budget, self._random.random())
        overdue = [page for page in self.pages if day - read_on[page] >= MAX_AGE]
        for page in overdue[: budget - samples]:  # it would pass its budget for these
            self._read(page, day)
        by_pace = defaultdict(list)
        for page in sorted(self._unread(day), key=read_on.__getitem__):
            by_pace[self._rates[page].pace].append(((day - read_on[page]) * DAY, page))
        for page in freshness.best(by_pace, max(0, budget - samples - len(overdue))):
            self._read(page, day)
        for page in self._random.sample(self._unread(day), samples):
            self._estimate.add(self._read(page, day))
        return self._estimate.freshness(len(self.pages), budget)

    def _unread(self, day: int) -> list[int]:
        return [page for page in self.pages if self.site.read_on[page] < day]

    def _read(self, page: int, day: int) -> bool:
        interval = (day - self.site.read_on[page]) * DAY
        has_changed = self.site.read(page, day)
        self._rates[page] = self._rates[page].after(interval, has_changed)
        return has_changed


def year(
    mixture: dict[int, float], share: float, seed: int, pages: int = PAGES
) -> dict[str, float]:
    """Percentages: the pages that are stale after a run, and how far `freshness` is from that."""
    figures = {}
    for name, rule in {"in turn": InTurn, "nutch": Nutch, "crawld": Crawld}.items():
        site = Site(mixture, seed, pages)
        crawler = rule(site)
        budget = math.ceil(pages * share)
        days = [(crawler.run(day, budget), site.stale(day)) for day in range(1, DAYS + 1)]
        figures[name] = statistics.fmean(stale for _, stale in days)
    errors = [abs(1 - claimed - stale) for claimed, stale in days]
    figures |= {"mean error": statistics.fmean(errors), "worst error": max(errors)}
    figures["days within 2 points"] = statistics.fmean(error <= 0.02 for error in errors)
    return {name: round(100 * figure, 2) for name, figure in figures.items()}
