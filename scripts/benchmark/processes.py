"""Starts a crawler on its core, and measures its whole process tree."""

import contextlib
import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

CORES = sorted(os.sched_getaffinity(0))
CRAWLD = str(Path(sys.executable).with_name("crawld"))

_PR_SET_CHILD_SUBREAPER = 36
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


class Usage(NamedTuple):
    cpu: float
    wall: float
    peak_mb: float


def prepare() -> None:
    if [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))]:
        sys.exit("Run this through scripts/bench, which cuts it off from the network.")
    with socket.socket() as sock:
        fcntl.ioctl(sock, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    # Orphans become our children, so that no crawler's helper escapes the count.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    os.sched_setaffinity(0, CORES[:1])  # with nginx
    for name in ("PYTHONDONTWRITEBYTECODE", "CRAWLD_CONFIG"):
        os.environ.pop(name, None)


def _children() -> set[int]:
    return set(map(int, Path("/proc/thread-self/children").read_text().split()))


class Tree:
    def __init__(self, command: Sequence[object], cwd: Path, cores: Sequence[int] = ()) -> None:
        self.log = cwd / "log"
        self._peak = 0.0
        self._bystanders = _children()
        self._started = time.monotonic()
        with open(self.log, "w") as log:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                cwd=cwd,
                stdout=log,
                stderr=log,
                process_group=0,
                preexec_fn=lambda: os.sched_setaffinity(0, cores or CORES[1:2]),
            )

    def pids(self) -> list[int]:
        found = [self.process.pid]
        for pid in found:
            with contextlib.suppress(OSError):
                for thread in Path(f"/proc/{pid}/task").iterdir():
                    found += map(int, (thread / "children").read_text().split())
        return found

    def cpu(self) -> float:
        """So far, for a tree that is still running."""
        stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2] for pid in self.pids()]
        return sum(sum(map(int, stat.split()[11:15])) for stat in stats) / os.sysconf("SC_CLK_TCK")

    def peak_mb(self) -> float:
        """The sum of each process's own peak, which is never less than the tree's."""
        total = 0
        for pid in self.pids():
            with contextlib.suppress(OSError, IndexError):
                if not self._is_fresh_fork(pid):
                    status = Path(f"/proc/{pid}/status").read_text()
                    total += int(status.split("VmHWM:")[1].split()[0])
        self._peak = max(self._peak, total * 1024 / 1e6)
        return self._peak

    def proportional_mb(self) -> float:
        """Now. A page that several processes share counts once in all."""
        total = 0
        for pid in self.pids():
            with contextlib.suppress(OSError, IndexError):
                total += int(
                    Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]
                )
        return total * 1024 / 1e6

    def _is_fresh_fork(self, pid: int) -> bool:
        """Until it runs its own program, it shows its parent's pages, which it only shares."""
        root = self.process.pid
        commands = {Path(f"/proc/{each}/cmdline").read_bytes() for each in (pid, root)}
        return pid != root and len(commands) == 1

    def wait(self, statuses: Sequence[int] = (0,)) -> Usage:
        while not (ended := os.wait4(self.process.pid, os.WNOHANG))[0]:
            self.peak_mb()
            time.sleep(0.01)
        wall, usages = time.monotonic() - self._started, [ended[2]]
        self.process.returncode = os.waitstatus_to_exitcode(ended[1])
        with contextlib.suppress(ChildProcessError):
            while orphans := _children() - self._bystanders:  # each may leave more
                usages += [os.wait4(pid, 0)[2] for pid in orphans]
        if self.process.returncode not in statuses:
            sys.exit(f"{self.process.args!r} failed:\n{self.log.read_text()[-3000:]}")
        return Usage(sum(u.ru_utime + u.ru_stime for u in usages), wall, self._peak)
