"""What this node has seen lately, for the status page. All of it is bounded, and in memory only."""

from bisect import bisect_left
from collections import Counter, deque
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import FIFOCache

from crawld.model.status import Failed

SAMPLE_EVERY = 2.0
HISTORY = 600.0  # seconds
RATE_OVER = 10.0
SILENCE = 4.0  # without a URL, after which a fast job has no rate
ENOUGH = 3  # URLs, to tell a slow job's pace by
SLOW = 0.5  # URLs a second, under which a job says what it waits for
MAX_HOSTS = 2000
MAX_EVENTS = 20


class Sample(NamedTuple):
    """A point of the charts."""

    at: float
    requested: Counter[str]  # URLs that are done and took a request, by job


@dataclass(slots=True)
class HostWork:
    """What has been asked of one host."""

    requests: int = 0
    seconds: float = 0.0  # that they took together


class Activity:
    """Times are seconds since the epoch, and the failures and samples have their oldest first."""

    def __init__(self) -> None:
        self.requested = Counter[str]()
        self.failures: deque[Failed] = deque(maxlen=MAX_EVENTS)
        self.samples: deque[Sample] = deque(maxlen=int(HISTORY / SAMPLE_EVERY))
        self.hosts: FIFOCache[str, HostWork] = FIFOCache(MAX_HOSTS)  # the longest unasked goes

    def fetched(self, host: str, seconds: float) -> None:
        work = self.hosts[host] = self.hosts.get(host) or HostWork()
        work.requests += 1
        work.seconds += seconds

    def sample(self, now: float) -> None:
        if self.samples and now < self.samples[-1].at:  # the clock has been set back
            self.samples.clear()
        if not self.samples or now - self.samples[-1].at >= SAMPLE_EVERY:
            self.samples.append(Sample(now, self.requested.copy()))

    def rate_of(self, job: str, now: float) -> float:
        """URLs a second. It is 0 once the job has been silent for much longer than is its habit."""
        count = self.requested[job]
        if not self.samples or count <= self.samples[0].requested[job]:
            return 0.0
        samples = [*self.samples, Sample(now, self.requested)]

        def reaching(least: int) -> Sample:
            return samples[bisect_left(samples, least, key=lambda each: each.requested[job])]

        last = reaching(count)
        earlier = reaching(max(count - ENOUGH, samples[0].requested[job] + 1))
        gap = (last.at - earlier.at) / max(1, count - earlier.requested[job])
        if now - last.at > max(SILENCE, ENOUGH * gap):
            return 0.0
        if gap > RATE_OVER / ENOUGH:
            return 1 / gap
        start = samples[bisect_left(samples, now - RATE_OVER, key=lambda each: each.at)]
        return (count - start.requested[job]) / (now - start.at) if now > start.at else 0.0


def format_rate(a_second: float) -> str:
    if 0 < a_second < SLOW:
        return f"{60 * a_second:.1f}/min"
    return f"{a_second:,.0f}/s" if a_second >= 100 else f"{a_second:.1f}/s"
