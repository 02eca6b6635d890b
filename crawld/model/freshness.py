"""Which page is most worth a request, and how fresh the copy is. Pure functions, in seconds.

A page that changes at the rate r, and was read a time a ago, is worth (1 - e^(-ra)(1 + ra)) / r
(Cho and Garcia-Molina, 2003). That rises with a. So pages are kept in classes of like rates, and
the best of all is the oldest of some class.
"""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import ClassVar, NamedTuple, TypeVar

import msgspec

T = TypeVar("T")

DAY = 86400.0
PACES = range(24)  # the classes: a page of the nth changes about once in 2^n minutes
AT_RANDOM = 0.08  # of a budget
MOST_AT_RANDOM = 200

_PRIOR = 0.3  # changes, with which a page starts
_MOST_CHANGES = 12.0  # and those that it is remembered by, so that it can change its ways
_LONGEST = 1000 * DAY
_SAMPLES = 800  # by which the estimate goes
_LEAST_SAMPLES = 30  # those that it lacks are taken to be current


class Rate(NamedTuple):
    """So many changes have been seen in so long."""

    changes: float
    seconds: float

    @classmethod
    def at_first(cls, unchanged_for: float) -> "Rate":
        """`unchanged_for` is by the page's own date, if it has one."""
        return cls(_PRIOR, min(max(unchanged_for, 2 * DAY), 365 * DAY))

    def after(self, interval: float, has_changed: bool) -> "Rate":
        """A page that has changed may have done so several times."""
        expected = max(1e-9, interval * self.changes / self.seconds)
        changes = self.changes + has_changed * expected / -math.expm1(-expected)
        seconds = self.seconds + interval
        kept = min(1.0, _MOST_CHANGES / changes)
        return Rate(changes * kept, min(seconds * kept, _LONGEST))

    @property
    def pace(self) -> int:
        return min(max(round(math.log2(self.seconds / self.changes / 60)), 0), PACES[-1])


def worth(pace: int, age: float) -> float:
    period = 60.0 * 2.0**pace
    expected = max(0.0, age) / period
    return (-math.expm1(-expected) - expected * math.exp(-expected)) * period


def best(pages: Mapping[int, Iterable[tuple[float, T]]], count: int) -> list[T]:
    """Of each pace's pages, which come with their ages and the oldest first."""

    def weighed(pace: int) -> Iterator[tuple[float, T]]:
        return ((worth(pace, age), page) for age, page in pages[pace])

    merged = heapq.merge(*map(weighed, pages), key=lambda each: each[0], reverse=True)
    return [page for _, page in islice(merged, count)]


def samples_in(budget: int, chance: float) -> int:
    """How much of a budget is spent at random. `chance` is from 0 to 1."""
    share = min(max(budget * AT_RANDOM, min(1.0, budget / 4)), MOST_AT_RANDOM)
    return int(share + chance)


class FadingCount(msgspec.Struct, array_like=True):
    """How many of the latest trials have been hits. Older ones count for less and less."""

    remembered: ClassVar[int]  # trials, about

    trials: float = 0.0
    hits: float = 0.0

    def add(self, is_hit: bool) -> None:
        self.trials += 1 - self.trials / self.remembered
        self.hits += is_hit - self.hits / self.remembered


class Estimate(FadingCount):
    """How many of the pages that were asked for at random, after the others, have been stale."""

    remembered = _SAMPLES

    def freshness(self, pages: int, just_read: int) -> float:
        unread = max(0, pages - just_read) / max(1, pages)
        return round(1 - unread * self.hits / max(self.trials, _LEAST_SAMPLES), 4)
