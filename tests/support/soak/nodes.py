"""The daemons of a soak, and which of them each trouble strikes."""

import contextlib
import itertools
import time
from collections import Counter

from tests.support.soak.daemon import Daemon
from tests.support.soak.probed import HALTED, HALTING_STEPS


class Nodes:
    """They share `store` and an output folder. Only the main thread troubles them."""

    def __init__(self, folder, store, count, rng, loops):
        self.store = store
        self._folder = folder
        self._rng = rng
        self._loops = loops
        self._cuts = Counter(cut_offs=0, cut_offs_in_publishing=0) if store.can_be_cut_off else {}
        self._steps = itertools.cycle(rng.sample(HALTING_STEPS, len(HALTING_STEPS)))
        self._closes = itertools.cycle([True, False, False, True, False])  # out of step with those
        self.daemons = [
            Daemon(folder / name, store.leases, rng, loops) for name in "abcdefgh"[:count]
        ]
        for daemon in self.daemons:
            daemon.crawld.configure(output=str(folder / "out"), **store.settings_for(daemon.name))

    @property
    def counts(self):
        counts = Counter()
        for each in [*(daemon.counts for daemon in self.daemons), self._cuts]:
            counts.update(each)
        return counts

    @property
    def lasting_troubles(self):
        """Those that end no process."""
        troubles = [self.freeze, self.reload]
        if self.store.can_be_cut_off:
            troubles.append(self.cut_off)
        if len(self.daemons) > 1:
            troubles.append(self.cut_off_in_publishing)
        return troubles

    def check(self):
        for daemon in self.daemons:
            daemon.check()

    def kill_and_restart(self):
        self._rng.choice(self.daemons).kill_and_restart()

    def freeze(self):
        self._rng.choice(self.daemons).freeze()

    def reload(self):
        self._rng.choice(self.daemons).reload()

    def cut_off(self):
        """One node, or now and then all."""
        strikes_all = self._rng.random() < 0.25
        with self._cut(self.daemons if strikes_all else [self._rng.choice(self.daemons)]):
            pass

    def cut_off_in_publishing(self):
        """Another node must end the run meanwhile. The first then goes on from where it was."""
        step = next(self._steps)
        (self._folder / step).touch()
        self._loops.wait_for(self._halted, lambda: f'no node came to "{step}"', every=0.02)
        daemon = self._halted()
        runs = self.store.being_published_by(daemon.name)
        with self._cut([daemon]):
            (daemon.crawld.root / HALTED).unlink()
            self._loops.wait_for(
                lambda: not runs & self.store.unfinished_runs(),
                lambda: f'no node took over from {daemon.name}, which was cut off at "{step}"',
            )
        self._cuts["cut_offs_in_publishing"] += bool(runs)

    def _halted(self):
        self.check()
        return next((each for each in self.daemons if (each.crawld.root / HALTED).exists()), None)

    @contextlib.contextmanager
    def _cut(self, daemons):
        """It outlasts the block and the lease. Each of these nodes must say that it is unwell."""
        closes = next(self._closes)
        end = time.monotonic() + max(self.store.leases) + self._rng.uniform(1, 4)
        with contextlib.ExitStack() as cuts:
            for daemon in daemons:
                cuts.enter_context(self.store.links[daemon.name].cut(closes))
            yield
            self._loops.sleep(end - time.monotonic())
            self.check()
            self._loops.wait_for(
                lambda: not any(daemon.is_healthy() for daemon in daemons),
                lambda: "a node without its database says that it is healthy",
            )
        self._cuts["cut_offs"] += 1
