"""Measures what must not grow in one long-lived process, and compares early with late."""

import contextlib
import os
import re
import statistics
import time
from pathlib import Path
from typing import NamedTuple

from tests.support.audits.checks import require
from tests.support.rendering import browser_processes, command_of
from tests.support.soak.stores import MB

SHORTEST_WINDOW = 60.0  # seconds; a site takes over half of that to change all its pages


class Tolerance(NamedTuple):
    """How far the late figure may lie above the early one: a share of it, and an amount more."""

    share: float
    amount: float


TOLERANCES = {
    "memory_mb": Tolerance(0.1, 0),
    "largest_parser_child_mb": Tolerance(0.1, 0),
    "browser_mb": Tolerance(0.25, 0),
    "descriptors": Tolerance(0, 8),
    "greenlets_besides_workers": Tolerance(0, 8),
    "parser_children": Tolerance(0, 2),
    "database_mb": Tolerance(0.25, 0),
    "database_rows": Tolerance(0.25, 0),
    "write_ahead_log_mb": Tolerance(0.1, 0),
    "output_mb": Tolerance(0.3, 0),
}


class Levels:
    """The process's life has four quarters: warming up, the early window, a gap, the late one."""

    def __init__(self, nodes, life):
        self._daemons = nodes.daemons
        self._store = nodes.store
        self._start = time.monotonic()
        self._window = life / 4
        self._early = []
        self._late = []

    @property
    def judged(self):
        return self._window >= SHORTEST_WINDOW

    def sample(self):
        quarter = (time.monotonic() - self._start) // self._window
        window = {1: self._early, 3: self._late}.get(quarter)
        if window is not None and all(each.greenlets_file.exists() for each in self._daemons):
            window.append(self._measure())

    def figures(self):
        """Each measure's median in each window, and the most that the late one may be."""
        if not (self._early and self._late):
            return {}
        figures = {}
        for name in self._early[0]:
            tolerance = TOLERANCES[name]
            early = _median(self._early, name)
            limit = round(early * (1 + tolerance.share) + tolerance.amount, 2)
            figures[name] = {"early": early, "late": _median(self._late, name), "limit": limit}
        return figures

    def check(self):
        figures = self.figures()
        require(figures, "a window has no samples of the levels")
        grown = [
            f"{name} grew from {figure['early']} to {figure['late']}, past {figure['limit']}"
            for name, figure in figures.items()
            if figure["late"] > figure["limit"]
        ]
        require(not grown, "; ".join(grown))

    def _measure(self):
        """Work moves between nodes, so each measure of a process is that of the highest."""
        each = [_measure_process(daemon) for daemon in self._daemons]
        crawld = self._daemons[0].crawld
        return {
            **{name: max(node[name] for node in each) for name in each[0]},
            **self._store.measure(crawld.data),
            "output_mb": _size_of(crawld.out) / MB,
        }


def _measure_process(daemon):
    greenlets = int(daemon.greenlets_file.read_text())
    children = [pid for pid in daemon.children() if "crawld.parse" in command_of(pid)]
    return {
        "memory_mb": _memory_of(daemon.pid) / MB,
        "largest_parser_child_mb": max(map(_memory_of, children), default=0) / MB,
        "browser_mb": sum(map(_memory_of, browser_processes(daemon.pid))) / MB,
        "descriptors": len(os.listdir(f"/proc/{daemon.pid}/fd")),
        "greenlets_besides_workers": greenlets - daemon.workers,  # reloads resize the pools
        "parser_children": len(children),
    }


def _memory_of(pid):
    """Bytes that are resident or swapped out."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):  # a child that has just ended
        return 0
    return 1024 * sum(int(size) for size in re.findall(r"Vm(?:RSS|Swap):\s*(\d+)", status))


def _size_of(folder):
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):  # it has just been sealed or deleted
                size += os.path.getsize(os.path.join(parent, name))
    return size


def _median(samples, name):
    return round(statistics.median(sample[name] for sample in samples), 2)
