"""When a job's runs are due."""

import time
from datetime import UTC, datetime
from itertools import pairwise
from typing import Annotated

from crawld.model.keys import PlainKey, Scalar, Section
from crawld.model.units import quoted
from crawld.model.values import durations

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def _cron(text: str) -> str:
    from cronsim import CronSim, CronSimError

    expression = _NICKNAMES.get(text.lower(), " ".join(text.split()))
    try:
        if len(expression.split()) != 5:
            raise CronSimError("it needs five fields")
        next(CronSim(expression, datetime.now(UTC)))
    except (CronSimError, StopIteration) as error:
        cause = str(error).lower() or "that day never comes"
        example = 'write minute, hour, day, month and weekday, like "0 3 * * *"'
        raise ValueError(f"{quoted(text)} is not a cron schedule: {cause}; {example}") from None
    return expression


def _timezone(text: str) -> str:
    import zoneinfo

    names = {name.lower(): name for name in zoneinfo.available_timezones()}
    name = names.get(text.lower().replace(" ", "_"))
    if name:
        return name
    raise ValueError(f"{quoted(text)} is not a time zone; write it like Europe/Paris or UTC")


class Schedule(Section, frozen=True):
    """Either a cron expression or a fixed interval."""

    cron: Annotated[
        Annotated[str, Scalar(_cron)] | None, PlainKey("Minute, hour, day, month and weekday.")
    ] = None
    timezone: Annotated[
        Annotated[str, Scalar(_timezone)] | None,
        PlainKey("For cron, like Europe/Paris. Default: UTC."),
    ] = None
    every: Annotated[
        Annotated[float, durations(1)] | None, PlainKey("A fixed interval, like 6h.")
    ] = None

    def __post_init__(self) -> None:
        if (self.cron is None) == (self.every is None):
            raise ValueError("give either cron or every")
        if self.timezone and not self.cron:
            raise ValueError("a timezone goes with cron, not with every")

    def longest_gap(self) -> float:
        """Between any two of its next few times, to the hour by which the clocks may change."""
        if self.every:
            return self.every
        times = [self.next_after(time.time())]
        for _ in range(50):
            times.append(self.next_after(times[-1]))
        return max(b - a for a, b in pairwise(times)) - 3600

    def next_after(self, now: float, due: float | None = None) -> float:
        """The first time after `now`, however many were missed since `due`."""
        if self.every:
            start = now if due is None else due
            return start + ((now - start) // self.every + 1) * self.every
        from zoneinfo import ZoneInfo

        from cronsim import CronSim

        assert self.cron
        times = CronSim(self.cron, datetime.fromtimestamp(now, ZoneInfo(self.timezone or "UTC")))
        # Within an hour that the clocks repeat, the first offer may be from its first time round.
        return next(each.timestamp() for each in times if each.timestamp() > now)
