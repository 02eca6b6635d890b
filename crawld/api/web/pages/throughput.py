"""URLs a second, now and as charts, from this node's samples."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from crawld.node.activity import HISTORY, Sample

MAX_POINTS = 60  # in a chart
WINDOWS = (10.0, 60.0, HISTORY)  # seconds
ENOUGH = 3  # URLs in a window, to tell a rate by


class Chart(NamedTuple):
    """A line in a box of 100 by 100, with the newest sample at its right edge."""

    line: str
    area: str
    top: float  # URLs a second at the upper edge
    span: float  # seconds across


class Throughput:
    """A clock or a count may have been set back between two samples."""

    def __init__(self, samples: Sequence[Sample], now: float) -> None:
        thinned = samples[:: -max(1, math.ceil(len(samples) / MAX_POINTS))][::-1]
        self._steps = [(new.at, _rates(old, new)) for old, new in pairwise(thinned)]
        self._worked = {job for _, rates in self._steps for job in rates}
        self._windows: list[tuple[Sample, Sample]] = []
        for seconds in WINDOWS:
            within = [sample for sample in samples if now - seconds <= sample.at <= now]
            if within and within[-1].at > within[0].at:
                self._windows.append((within[0], within[-1]))

    def rate_of(self, job: str) -> float:
        """Over the shortest window that has enough, so that a slow job does not look idle."""
        rate = 0.0
        for old, new in self._windows:
            gain = _gain(job, old, new)
            rate = gain / (new.at - old.at)
            if gain >= ENOUGH:
                break
        return rate

    def chart_of(self, job: str) -> Chart | None:
        if job not in self._worked:
            return None
        return _chart([(at, rates.get(job, 0.0)) for at, rates in self._steps])

    def chart_of_all(self) -> Chart | None:
        return _chart([(at, sum(rates.values())) for at, rates in self._steps])


def _gain(job: str, old: Sample, new: Sample) -> int:
    return max(0, new.records.get(job, 0) - old.records.get(job, 0))


def _rates(old: Sample, new: Sample) -> dict[str, float]:
    """For the jobs that had any URLs."""
    seconds = new.at - old.at
    gains = {job: _gain(job, old, new) for job in new.records} if seconds > 0 else {}
    return {job: gain / seconds for job, gain in gains.items() if gain}


def _chart(rates: Sequence[tuple[float, float]]) -> Chart | None:
    end = rates[-1][0] if rates else 0.0
    rates = [(end - at, rate) for at, rate in rates if 0 <= end - at <= HISTORY]
    if len(rates) < 2:
        return None
    span = max(1.0, *(age for age, _ in rates))
    peak = max(rate for _, rate in rates) or 1.0
    unit = 10 ** math.floor(math.log10(peak))
    top = math.ceil(peak / unit) * unit
    line = " ".join(f"{100 - 100 * age / span:.1f},{100 - 100 * r / top:.0f}" for age, r in rates)
    return Chart(line, f"0,100 {line} 100,100", top, span)
