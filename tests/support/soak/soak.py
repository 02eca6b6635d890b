"""The course of a soak: a third with kills, the rest in one process, and then a quiet end."""

import random
import sys
import time
from collections import Counter

from tests.support.program import PATIENCE, job
from tests.support.soak.archive import check_kept_runs
from tests.support.soak.audit import MAX_AGE, SHARING, Audit, UpdateAudit
from tests.support.soak.checks import SHOWN, require
from tests.support.soak.consumers import Consumers
from tests.support.soak.daemon import FETCH_TIMEOUT, Daemon
from tests.support.soak.levels import SHORTEST_WINDOW, Levels
from tests.support.soak.loops import Loops
from tests.support.soak.web import ChangingSite, silent_site, trickling_site

WITH_KILLS = 1 / 3  # of the time
SHORTEST_JUDGED = 4 * SHORTEST_WINDOW / (1 - WITH_KILLS)
CONSUMERS = 2
KEEP_RUNS = 5


class Soak:
    """Sites, audits, consumers and samples have threads. The main one troubles the daemon."""

    def __init__(self, folder, seconds, seed):
        self._seconds = seconds
        self._seed = seed
        self._start = time.monotonic()
        self._rng = self._random("troubles")
        self._loops = Loops()
        self._daemon = Daemon(folder, self._random("daemon"), self._loops.sleep)
        self._crawld = self._daemon.crawld
        self._levels = None
        self._verdict = "not judged: the soak failed first"
        self._changing = True
        self._last_change = 0.0

        shared = ChangingSite("127.0.0.1", self._random("shared"))
        other = ChangingSite("127.0.0.2", self._random("other"))
        scripted = ChangingSite("127.0.0.5", self._random("scripted"), has_shells=True)
        self._sites = [shared, other, scripted]
        self._hanging = [silent_site("127.0.0.3"), trickling_site("127.0.0.4")]
        hanging = [site.url() for site in self._hanging]
        plan = {
            "first": (shared, []),
            "second": (shared, []),
            "third": (other, []),
            "hanging": (other, hanging),
            "rendered": (scripted, []),
            "updated": (shared, []),
        }
        self._consumers = Consumers(self._daemon, list(plan))
        self._jobs = []
        self._audits = []
        for name, (site, seeds) in plan.items():
            self._jobs.append(_job(name, site, seeds))
            audit = UpdateAudit if name == "updated" else Audit
            self._audits.append(audit(self._crawld, name, site, seeds, self._consumers))

    def run(self):
        try:
            self._begin()
            self._go_through_kills()
            self._live_long()
            self._end_quietly()
            self._judge_levels()
        finally:
            self._daemon.close()
            self._loops.stop()
            for site in self._sites + self._hanging:
                site.stop()

    def summary(self):
        return {
            "minutes": round(self._seconds / 60, 2),
            "seed": self._seed,
            **self._counts(),
            "levels": self._verdict,
            "figures": self._levels.figures() if self._levels else {},
        }

    def _begin(self):
        self._daemon.start()
        self._crawld.drop(*self._jobs)
        self._wait_for(self._jobs_are_stored, lambda: "the daemon did not take the jobs")
        self._loops.start(self._change_sites, every=0.7)
        self._loops.start(self._audit, every=0.3)
        self._loops.start(self._report, every=30)
        for _ in range(CONSUMERS):
            self._loops.start(self._consumers.consume, every=1.5)

    def _go_through_kills(self):
        daemon = self._daemon
        troubles = [daemon.kill_and_restart, daemon.kill_and_restart, daemon.freeze, daemon.reload]
        self._trouble(troubles, self._seconds * WITH_KILLS)

    def _live_long(self):
        self._say("no more kills; this process lives to the end")
        life = self._seconds * (1 - WITH_KILLS)
        self._levels = Levels(self._daemon, life)
        self._loops.start(self._levels.sample, every=1)
        self._trouble([self._daemon.freeze, self._daemon.reload], life)

    def _trouble(self, troubles, seconds):
        """In shuffled rounds, so that even the shortest soak has each trouble."""
        end = time.monotonic() + seconds
        waiting = self._rng.sample(troubles, len(troubles))
        is_first_round = True
        while is_first_round or time.monotonic() < end:
            self._loops.sleep(min(self._rng.uniform(1, 10), seconds / 8))
            self._daemon.check()
            waiting.pop()()
            if not waiting:
                waiting = self._rng.sample(troubles, len(troubles))
                is_first_round = False

    def _end_quietly(self):
        self._say("the sites are quiet; waiting for the last runs")
        self._changing = False
        self._consumers.abandoning = False
        while not all(self._has_last_run(audit) for audit in self._audits):
            self._daemon.check()
            self._loops.sleep(0.2)  # an audit fails if its next run does not come
        self._wait_for_consumers()
        self._wait_for(self._is_healthy, lambda: f"/healthz says {self._crawld.get('/healthz')}")
        self._loops.stop()
        self._loops.sleep(0)
        self._daemon.stop()
        for audit in self._audits:
            check_kept_runs(self._crawld, audit.name, KEEP_RUNS)
            if not audit.hanging:
                audit.check_against_quiet_site()

    def _has_last_run(self, audit):
        if audit.hanging:  # its runs are slow, and another job crawls the same site
            return audit.counts["runs"] > 0
        return audit.last_start >= self._last_change + audit.lag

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
        deadline = time.monotonic() + PATIENCE
        self._daemon.check()
        while not condition():
            require(time.monotonic() < deadline, complaint())
            self._loops.sleep(0.2)
            self._daemon.check()

    def _jobs_are_stored(self):
        return all(self._crawld.status(audit.name) for audit in self._audits)

    def _is_healthy(self):
        status, _ = self._crawld.get("/healthz")
        return status == 200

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
        audited = Counter(runs=0, records=0, rendered=0, feed_lines=0)
        for audit in self._audits:
            audited.update(audit.counts)
        return {**audited, **self._consumers.counts, **self._daemon.counts}

    def _report(self):
        counts = self._counts()
        self._say(", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items()))

    def _say(self, text):
        minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
        print(f"{minutes}:{seconds:02} {text}", file=sys.stderr, flush=True)

    def _random(self, purpose):
        """Each part has its own, so that the timing of one does not change another's choices."""
        return random.Random(f"{self._seed} {purpose}")


def _job(name, site, hanging):
    fetch = {"timeout": FETCH_TIMEOUT}
    if hanging:
        fetch |= {"retries": 1, "max_outage": 0}
    outputs = ["jsonl", "warc", "changes"]
    recrawl = {"budget": 10, "max_age": MAX_AGE} if name == "updated" else {}
    return job(
        site.home,
        *hanging,
        name=name,
        outputs=outputs if recrawl else [*outputs, "links"],
        recrawl=recrawl,
        schedule={"every": 5},
        keep_runs=KEEP_RUNS,
        politeness={"per_host": 3},
        fetch=fetch,
        render={"when": "needed" if name == "rendered" else "never"},
        changes={"max_removed": "100%"},
    )
