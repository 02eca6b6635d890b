"""The course of a soak: a third with kills, the rest in one process, and then a quiet end."""

import random
import sys
import time
from collections import Counter
from functools import partial

from tests.support.audits.checks import SHOWN
from tests.support.audits.jobs import settings_for
from tests.support.audits.webhook import Webhook, is_delivered
from tests.support.soak.audit import SHARING, Audit, UpdateAudit
from tests.support.soak.consumers import Consumers
from tests.support.soak.jobs import Plan
from tests.support.soak.levels import SHORTEST_WINDOW, Levels
from tests.support.soak.loops import Loops
from tests.support.soak.nodes import Nodes
from tests.support.soak.web import ChangingSite, silent_site, trickling_site

WITH_KILLS = 1 / 3  # of the time
SHORTEST_JUDGED = 4 * SHORTEST_WINDOW / (1 - WITH_KILLS)
CONSUMERS = 2
WEBHOOK_FAILS_EVERY = 25  # batches


class Soak:
    """Sites, audits, consumers and samples have threads. The main one troubles the nodes."""

    def __init__(self, folder, store, nodes, seconds, seed):
        self._seconds = seconds
        self._seed = seed
        self._start = time.monotonic()
        self._rng = self._random("troubles")
        self._loops = Loops()
        self._nodes = Nodes(folder, store, nodes, self._random("nodes"), self._loops)
        self._crawld = self._nodes.daemons[0].crawld
        self._webhook = Webhook(WEBHOOK_FAILS_EVERY)
        self._levels = None
        self._verdict = "not judged: the soak failed first"
        self._has_had_a_round = False
        self._changing = True
        self._last_change = 0.0

        shared = ChangingSite("127.0.0.1", self._random("shared"))
        other = ChangingSite("127.0.0.2", self._random("other"))
        scripted = ChangingSite("127.0.0.5", self._random("scripted"), has_shells=True)
        self._sites = [shared, other, scripted]
        self._hanging = [silent_site("127.0.0.3"), trickling_site("127.0.0.4")]
        self._plans = [
            Plan("first", shared),
            Plan("second", shared),
            Plan("third", other),
            Plan("hanging", other, tuple(site.url() for site in self._hanging)),
            Plan("rendered", scripted),
            Plan("updated", shared, has_budget=True),
        ]
        self._consumers = Consumers(self._nodes, [plan.name for plan in self._plans])
        self._audits = []
        for plan in self._plans:
            audit = UpdateAudit if plan.has_budget else Audit
            self._audits.append(audit(self._crawld, plan, self._consumers, self._webhook))

    def run(self):
        try:
            self._begin()
            self._go_through_kills()
            self._live_long()
            self._end_quietly()
            self._judge_levels()
        finally:
            for daemon in self._nodes.daemons:
                daemon.close()
            self._loops.stop()
            for server in (*self._sites, *self._hanging, self._webhook):
                server.stop()

    def summary(self):
        return {
            "minutes": round(self._seconds / 60, 2),
            "seed": self._seed,
            **self._counts(),
            "levels": self._verdict,
            "figures": self._levels.figures() if self._levels else {},
        }

    def _begin(self):
        for daemon in self._nodes.daemons:
            daemon.crawld.configure(**settings_for(self._webhook))
            daemon.start()
        self._crawld.drop(*(plan.job for plan in self._plans))
        self._wait_for(self._jobs_are_stored, lambda: "the daemon did not take the jobs")
        self._loops.start(self._change_sites, every=0.7)
        self._loops.start(self._audit, every=0.3)
        self._loops.start(self._report, every=30)
        for place in range(CONSUMERS):
            self._loops.start(partial(self._consumers.consume, place), every=1.5)

    def _go_through_kills(self):
        nodes = self._nodes
        troubles = [nodes.kill_and_restart, nodes.kill_and_restart, *nodes.lasting_troubles]
        self._trouble(troubles, self._seconds * WITH_KILLS)

    def _live_long(self):
        self._say("no more kills; each process lives to the end")
        life = self._seconds * (1 - WITH_KILLS)
        self._levels = Levels(self._nodes, life)
        self._loops.start(self._levels.sample, every=1)
        self._trouble(self._nodes.lasting_troubles, life)

    def _trouble(self, troubles, seconds):
        """In shuffled rounds. Even the shortest soak has one whole round, the first."""
        end = time.monotonic() + seconds
        waiting = []
        while time.monotonic() < end or (waiting and not self._has_had_a_round):
            waiting = waiting or self._rng.sample(troubles, len(troubles))
            self._loops.sleep(min(self._rng.uniform(1, 10), seconds / 8))
            self._nodes.check()
            waiting.pop()()
            self._has_had_a_round |= not waiting

    def _end_quietly(self):
        self._say("the sites are quiet; waiting for the last runs")
        self._changing = False
        self._consumers.abandoning = False
        self._wait_for(self._is_healthy, lambda: "a node's /healthz says that it is unwell")
        self._loops.sleep(SHARING)
        plans = self._plans
        while plans:
            self._run_without_schedules(plans)
            audits = zip(self._plans, self._audits, strict=True)
            plans = [plan for plan, audit in audits if not self._has_last_run(audit)]
        self._wait_for_consumers()
        self._wait_for_runs()  # one that fell due before its schedule ended may have begun since
        self._loops.stop()
        self._loops.sleep(0)
        for daemon in self._nodes.daemons:
            daemon.stop()
        for audit in self._audits:
            audit.check_at_the_end()

    def _run_without_schedules(self, plans):
        """Those that have none under way start a run. All runs are then checked and delivered."""
        spool = self._crawld.spool
        self._crawld.drop(*(plan.job | {"schedule": None} for plan in plans))
        self._wait_for(
            lambda: not any(spool.glob("*.yaml")) and not any(spool.glob(".taken/*")),
            lambda: "the daemon did not take the jobs without their schedules",
        )
        self._wait_for_runs()

    def _wait_for_runs(self):
        self._wait_for(
            lambda: all(map(self._is_through, self._audits)),
            lambda: f"a run or its delivery has not ended:\n{self._crawld('status').stdout}",
        )

    def _is_through(self, audit):
        status = self._crawld.status(audit.name)
        return is_delivered(status) and audit.counts["runs"] == status["run"]

    def _has_last_run(self, audit):
        """The runs of the job with hanging hosts are slow, and another crawls the same site."""
        return audit.hanging or audit.last_start >= self._last_change + SHARING

    def _wait_for_consumers(self):
        owed = set(self._consumers.owed())

        def unreceived():
            return [key[:3] for key in self._consumers.owed() if key in owed]

        def complaint():
            records = unreceived()
            return f"consumers never got {len(records)} records, such as {records[:SHOWN]}"

        self._wait_for(lambda: not unreceived(), complaint)

    def _judge_levels(self):
        if not self._levels.judged:
            self._verdict = f"not judged: that takes {SHORTEST_JUDGED / 60:.0f} minutes or more"
            self._say(f"levels are {self._verdict}")
            return
        self._verdict = "growing"
        self._levels.check()
        self._verdict = "level"

    def _wait_for(self, condition, complaint):
        self._loops.wait_for(lambda: self._nodes.check() or condition(), complaint)

    def _jobs_are_stored(self):
        return all(self._crawld.status(audit.name) for audit in self._audits)

    def _is_healthy(self):
        return all(daemon.is_healthy() for daemon in self._nodes.daemons)

    def _change_sites(self):
        if self._changing:
            for site in self._sites:
                site.change()
            self._last_change = time.time()

    def _audit(self):
        for audit in self._audits:
            audit.catch_up()
        oldest = min(audit.last_start for audit in self._audits)
        for site in self._sites:
            site.forget(before=oldest - SHARING)

    def _counts(self):
        audited = Counter(runs=0)
        for audit in self._audits:
            audited.update(audit.counts)
        return {**audited, **self._consumers.counts, **self._webhook.counts, **self._nodes.counts}

    def _report(self):
        counts = self._counts()
        self._say(", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items()))

    def _say(self, text):
        minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
        print(f"{minutes}:{seconds:02} {text}", file=sys.stderr, flush=True)

    def _random(self, purpose):
        """Each part has its own, so that the timing of one does not change another's choices."""
        return random.Random(f"{self._seed} {purpose}")
