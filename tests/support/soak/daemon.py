"""A daemon under the soak, and what is done to it: kills, freezes and reloads."""

import contextlib
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

from tests.support.audits.checks import require
from tests.support.consumer import TOKEN
from tests.support.program import COMMAND, PATIENCE, PROJECT, Crawld, alive
from tests.support.soak.probed import GREENLETS

FETCH_TIMEOUT = 3
PARSE_TIMEOUTS = (5, 6)
# Longer than each of those timeouts, but not than two parse timeouts, which would fail a page.
LONG_FREEZE = 7.0
LONG_FREEZE_EVERY = 3  # freezes, starting with the first


class Daemon:
    """Only the main thread signals it. Each reload picks one of `leases`."""

    def __init__(self, folder, leases, rng, loops):
        self.name = folder.name
        self.crawld = Crawld(folder)
        self.counts = Counter(kills=0, freezes=0, long_freezes=0, reloads=0)
        self.greenlets_file = folder / GREENLETS
        self.is_up = False
        self._rng = rng
        self._leases = leases
        self._loops = loops
        token_file = folder / "token"
        token_file.write_text(TOKEN)
        self.crawld.env["PYTHONPATH"] = str(PROJECT)
        self.crawld.configure(api={"token_file": str(token_file)}, **self._new_settings())

    @property
    def pid(self):
        return self.crawld.daemon.pid

    @property
    def workers(self):
        return sum(pool["size"] for pool in self.crawld.settings["pools"].values())

    def children(self):
        listing = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text()
        return [int(pid) for pid in listing.split()]

    def start(self):
        self.crawld.command = [sys.executable, "-m", "tests.support.soak.probed"]
        try:
            self.crawld.serve()
        except AssertionError:
            require(False, f"the daemon did not start:\n{self.crawld.log}")
        finally:
            self.crawld.command = COMMAND
        self.is_up = True

    def check(self):
        """It is running, and has logged no traceback."""
        self._check_log()
        status = self.crawld.daemon.poll()
        require(
            status is None, f"node {self.name} exited with {status}:\n{self.crawld.log[-2000:]}"
        )

    def is_healthy(self):
        status, _ = self.crawld.get("/healthz")
        return status == 200

    def kill_and_restart(self):
        self.check()
        children = self.children()
        self.is_up = False
        self.crawld.stop(signal.SIGKILL)
        self.counts["kills"] += 1
        self._check_log()
        self._loops.wait_for(
            lambda: not any(map(alive, children)), lambda: "a child outlived the daemon", every=0.05
        )
        self.start()

    def freeze(self):
        """Stop the daemon, or its parser children and its browser, or both."""
        children = self.children()
        pids = self._rng.choice([[self.pid], children, [self.pid, *children]]) or [self.pid]
        is_long = self.counts["freezes"] % LONG_FREEZE_EVERY == 0
        with contextlib.ExitStack() as thaw:
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    # The daemon may kill a frozen child, and its id may then go to a stranger.
                    handle = os.pidfd_open(pid)
                    thaw.callback(os.close, handle)
                    thaw.callback(_send, handle, signal.SIGCONT)
                    _send(handle, signal.SIGSTOP)
            self._loops.sleep(LONG_FREEZE if is_long else self._rng.uniform(0.1, 2))
        self.counts.update(freezes=1, long_freezes=int(is_long))

    def reload(self):
        self.crawld.configure(**self._new_settings())
        command = self.crawld.start("reload", stderr=subprocess.STDOUT)
        said, _ = command.communicate(timeout=2 * PATIENCE)
        require(command.returncode == 0, f"crawld reload exited with {command.returncode}: {said}")
        self.counts["reloads"] += 1

    def stop(self):
        status = self.crawld.stop()
        self._check_log()
        require(status == 0, f"the daemon exited with {status} on SIGTERM")

    def close(self):
        self.is_up = False
        if self.crawld.daemon:
            self.crawld.stop(signal.SIGKILL)

    def _check_log(self):
        _, traceback, rest = self.crawld.log.partition("Traceback")
        require(not traceback, f"node {self.name} logged a traceback{rest[:3000]}")

    def _new_settings(self):
        choose = self._rng.choice
        return {
            "pools": {
                "fetcher": {"size": choose([8, 20, 50])},
                "renderer": {"size": choose([1, 2])},
                "parser": {"size": choose([2, 3]), "timeout": choose(PARSE_TIMEOUTS)},
            },
            "politeness": {"min_delay": choose(["0s", "5ms"]), "max_per_host": choose([2, 64])},
            "lease": choose(self._leases),
            "segment_size": choose(["30KB", "1GB"]),
        }


def _send(handle, number):
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(handle, number)
