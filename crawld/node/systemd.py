"""Keeps systemd told: that the daemon is ready, what it is doing, and that it is alive."""

import logging
import os
import socket
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from crawld.model.status import JobStatus
from crawld.model.units import plural, printable
from crawld.node.problems import Problems
from crawld.runtime.vitals import Vitals

log = logging.getLogger(__name__)

# These come round at least once a second when idle, and after each step when busy.
WATCHED = ("manager", "dispatcher", "feeder", "committer")


class Systemd:
    """It pings the watchdog only while the stages that matter keep moving."""

    def __init__(self, vitals: Vitals, problems: Problems) -> None:
        self._problems = problems
        self._vitals = vitals
        self._status = ""
        ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        microseconds = os.environ.get("WATCHDOG_USEC", "")
        self._watchdog = int(microseconds) / 1e6 if ours and microseconds.isdigit() else 0.0
        self._pinged_at = 0.0

    @property
    def interval(self) -> float:
        """How often `report` must be called."""
        return min(1.0, self._watchdog / 4 or 1.0)

    def report(self, jobs: Sequence[JobStatus], first: str | None = None) -> None:
        lines = [first] if first else []
        status = _status(jobs, self._problems.shown())
        if status != self._status or first:
            self._status = status
            lines.append(f"STATUS={status}")
        # Only when every one of them has moved since the last time.
        if self._watchdog and self._vitals.all_beat_since(self._pinged_at, WATCHED):
            self._pinged_at = time.monotonic()
            lines.append("WATCHDOG=1")
        if lines:
            _notify(*lines)

    @contextmanager
    def reloading(self) -> Iterator[None]:
        _notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        yield
        _notify("READY=1")

    def stopping(self) -> None:
        _notify("STOPPING=1", "STATUS=Finishing the fetches under way")


def _status(jobs: Sequence[JobStatus], problems: dict[str, str]) -> str:
    states = Counter(job.state for job in jobs)
    busy = [f"{states[state]} {state}" for state in ("running", "paused") if states[state]]
    pending = plural(sum(job.pending for job in jobs), "URL")
    status = f"Jobs: {', '.join(busy)}; {pending} pending" if busy else "Idle"
    return printable("; ".join([status, *list(problems.values())[:1]]))


def _notify(*lines: str) -> None:
    """By the sd_notify protocol, if systemd is listening: one datagram of `KEY=value` lines."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    if address.startswith("@"):
        address = "\0" + address[1:]
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            sock.settimeout(1)
            sock.sendto("\n".join(lines).encode(), address)
    except OSError as error:
        log.warning("cannot notify systemd: %s", error)
