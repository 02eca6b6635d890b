"""Kills the real daemon over and over in mid-crawl, and checks that nothing is lost or doubled."""

import argparse
import itertools
import json
import random
import shutil
import signal
import statistics
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from tests.support.audits.checks import Failed
from tests.support.chaos.ordeal import Ordeal
from tests.support.crashing import STEPS, steps_of
from tests.support.postgres import Postgres
from tests.support.program import Crawld

PAGES = 1500
BUDGET = 100
RENDER_EVERY = 3  # runs of the job without a budget, from its second
MOST_IN_MID_CRAWL = 31  # kills of one run


def main():
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__)
    parser.add_argument("--kills", metavar="N", type=int, default=200, help="(default: 200)")
    parser.add_argument("--database", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument(
        "--seed", metavar="N", type=int, default=1, help="for the random choices (default: 1)"
    )
    options = parser.parse_args()
    if not shutil.which("chromium"):
        parser.error("some runs render, which needs the Debian package chromium")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # leave no daemon behind
    folder = Path(tempfile.mkdtemp(prefix="crawld-chaos-"))
    with ExitStack() as stack:
        server = options.database == "postgres" and stack.enter_context(closing(Postgres()))
        ordeals = []
        for name, budget in (("whole", None), ("updated", BUDGET)):
            crawld = stack.enter_context(closing(Crawld(folder / name)))
            database = server.new_database() if server else None
            ordeals.append(stack.enter_context(closing(Ordeal(crawld, PAGES, database, budget))))
        try:
            kills = go_through(ordeals, options.kills, random.Random(options.seed))
        except Failed as failure:
            sys.exit(f"chaos failed: {failure}\nThe daemons' logs and data are kept in {folder}")
    shutil.rmtree(folder)
    print(json.dumps({"database": options.database, **summary(ordeals, kills)}, indent=2))


def go_through(ordeals, most, rng):
    """A run of each in turn. Returns the number of kills by their step."""
    kills = Counter()
    for ordeal in itertools.cycle(ordeals):
        if kills.total() >= most:
            break
        if ordeal.budget and not ordeal.run:
            ordeal.drop()
            ordeal.finish()
        ordeal.drop(renders=not ordeal.budget and ordeal.run % RENDER_EVERY == 1)
        for step in plan(rng, ordeal):
            if kills.total() == most or ordeal.is_over:
                break
            if isinstance(step, float):
                ordeal.kill_after(step)
                kills["random"] += 1
            elif ordeal.kill_at(*step):
                kills[step[0]] += 1
        ordeal.finish()
        name = f"{'update' if ordeal.budget else 'whole'} run {ordeal.run}"
        print(f"{name} is right after {kills.total()} kills", file=sys.stderr)
    return kills


def plan(rng, ordeal):
    """The kills of one run: at intake, anywhere in mid-crawl, at the end, and in its delivery."""
    updates = ordeal.is_update
    longest_life = 4 if ordeal.web.has_shells else 0.3
    middle = steps_of("update", "plug-in", "commit", "seal", updates=updates)
    yield from ((step, 1) for step in steps_of("intake", "update", updates=updates))
    for _ in range(MOST_IN_MID_CRAWL):
        if ordeal.is_far_on:
            break
        if rng.random() < 0.4:
            yield rng.uniform(0, longest_life) if rng.random() < 0.8 else -rng.uniform(0.1, 1)
        else:
            yield rng.choice(middle), rng.randint(1, 2)
    yield from ((step, 1) for step in steps_of("end", "history", "deliver", updates=updates))


def summary(ordeals, kills):
    counts, phases = Counter(), Counter()
    for ordeal in ordeals:
        counts.update({**ordeal.counts, **ordeal.audit.counts, **ordeal.webhook.counts})
    for step, count in kills.items():
        phases[step.partition(":")[0]] += count
    resumes = [seconds for ordeal in ordeals for seconds in ordeal.resumes] or [0]
    return {
        **counts,
        "kills_by_phase": phases,
        "steps_not_reached": [step for step in STEPS if step not in kills],
        "resume_seconds_median": round(statistics.median(resumes), 2),
        "resume_seconds_max": round(max(resumes), 2),
    }


if __name__ == "__main__":
    main()
