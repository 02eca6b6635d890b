"""Charts of URLs a second, from this node's samples."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from crawld.node.activity import HISTORY, Sample

MAX_POINTS = 60  # in a chart


class Chart(NamedTuple):
    """A line in a box of 100 by 100, with the newest sample at its right edge."""

    line: str
    area: str
    top: float  # URLs a second at the upper edge
    span: float  # seconds across


class Throughput:
    """The rates between the samples, which are thinned out to fit a chart."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        thinned = samples[:: -max(1, math.ceil(len(samples) / MAX_POINTS))][::-1]
        self._steps = [(new.at, _rates(old, new)) for old, new in pairwise(thinned)]
        self._worked = {job for _, rates in self._steps for job in rates}

    def chart_of(self, job: str) -> Chart | None:
        if job not in self._worked:
            return None
        return _chart([(at, rates.get(job, 0.0)) for at, rates in self._steps])

    def chart_of_all(self) -> Chart | None:
        return _chart([(at, sum(rates.values())) for at, rates in self._steps])


def _rates(old: Sample, new: Sample) -> dict[str, float]:
    """For the jobs that had any URLs."""
    return {job: gain / (new.at - old.at) for job, gain in (new.requested - old.requested).items()}


def _chart(rates: Sequence[tuple[float, float]]) -> Chart | None:
    end = rates[-1][0] if rates else 0.0
    rates = [(end - at, rate) for at, rate in rates if end - at <= HISTORY]
    if len(rates) < 2:
        return None
    span = max(1.0, *(age for age, _ in rates))
    peak = max(rate for _, rate in rates) or 1.0
    unit = 10 ** math.floor(math.log10(peak))
    top = math.ceil(peak / unit) * unit
    line = " ".join(f"{100 - 100 * age / span:.1f},{100 - 100 * r / top:.0f}" for age, r in rates)
    return Chart(line, f"0,100 {line} 100,100", top, span)
