"""Stages are given their clock, so that their tests need not wait."""

from collections.abc import Callable

Clock = Callable[[], float]  # seconds that only go forwards, as from `time.monotonic`
