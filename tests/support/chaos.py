"""Kills the real daemon over and over in mid-crawl, and checks that nothing is lost or doubled.

The crash tests use `Ordeal`; `scripts/chaos` runs this module for a long one.
"""

import argparse
import contextlib
import hashlib
import json
import os
import random
import shutil
import signal
import sqlite3
import statistics
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from tests.support import warc
from tests.support.crashing import STEPS
from tests.support.program import COMMAND, Crawld, job, wait_until
from tests.support.rendering import descendants, script, shell
from tests.support.site import Reply, Site, page, redirect

HOSTS = 3
SHELL_EVERY = 10  # pages
RENDER_EVERY = 3  # runs, from the second
FAR_ON = 2 / 3  # of a run's URLs
PROJECT = Path(__file__).parents[2]


class Ordeal:
    """A job over several hosts with redirects, 404s and bodies too large for memory."""

    def __init__(self, crawld, sites, pages):
        self.crawld, self.sites, self.run = crawld, sites, 0
        self.kills = self.refetched = self.rendered = 0
        self.renders = False
        self.resumes = []
        self.expected = {}
        for site in sites:
            self._fill(site, pages // len(sites))
        crawld.configure(segment_size="150KB")
        crawld.env["PYTHONPATH"] = str(PROJECT)
        crawld.spool.mkdir(parents=True)

    def _fill(self, site, count):
        site["/app.js"] = script("app.innerHTML = content.innerHTML")
        for n in range(count):
            links = [f"/{k}" for k in (2 * n + 1, 2 * n + 2, n * 7 % count) if k < count]
            self.expected[site.url(f"/{n}")] = 200
            if n % 10 == 3:
                links += [f"/moved/{n}", f"/gone/{n}"]
                site[f"/moved/{n}"] = redirect(f"/new/{n}", Set_Cookie=f"last={n}")
                noise = random.Random(n).randbytes(600_000 if n % 100 == 3 else 600)
                site[f"/new/{n}"] = Reply(body=noise, headers={"Content-Type": "image/png"})
                for path, status in (("moved", 302), ("new", 200), ("gone", 404)):
                    self.expected[site.url(f"/{path}/{n}")] = status
            plain = page(*links, title=f"Page {n}", text=f"word{n} " * 200, delay=0.02)
            site[f"/{n}"] = partial(self._shell_of, plain) if n % SHELL_EVERY == 7 else plain

    def _shell_of(self, plain, hit):
        if not self.renders:
            return plain
        content = f"<template id=content>{plain.body}</template><script src=/app.js></script>"
        return shell(body=content)

    def drop(self, renders=False):
        """In a run that renders, some pages have their text and links only from a script."""
        self.renders = renders
        self.run += 1
        self._committed = []  # at each kill: how long each site's log was, and what was done
        for site in self.sites:
            site.log.clear()
        seeds = [site.url("/0") for site in self.sites]
        render = {"when": "needed" if renders else "never"}
        keys = {"politeness": {"per_host": 2}, "outputs": ["jsonl", "warc"], "render": render}
        self.crawld.drop(job(*seeds, **keys))

    @property
    def output(self):
        return self.crawld.output(run=self.run)

    @property
    def is_over(self):
        """Whether the run has ended, so that no step of it is left to reach."""
        return bool(self._ask("SELECT 1 FROM runs WHERE number = ? AND state = 'ended'"))

    @property
    def is_far_on(self):
        """Whether the run might end before one more kill in mid-crawl."""
        return len(self._done()) > FAR_ON * len(self.expected)

    def kill_at(self, step, nth=1):
        """Says whether the step was reached before the run ended."""
        self._start([sys.executable, "-m", "tests.support.crashing", step, str(nth)])
        daemon, ended = self.crawld.daemon, f"run {self.run} finished"
        wait_until(
            lambda: self._watch() or daemon.poll() is not None or ended in self.crawld.log, 150
        )
        if daemon.poll() is None:
            assert self.crawld.stop() in (0, -signal.SIGKILL)
            return False
        self._after_kill()
        return True

    def kill_after(self, seconds):
        """Counted from the first request, or from the start of the process if it is negative."""
        self._start(COMMAND)
        if seconds >= 0:
            wait_until(lambda: self._watch() or self._resumed or self.output.ended)
        time.sleep(abs(seconds))
        self._watch()
        self._children.update(descendants(self.crawld.daemon.pid))
        self.crawld.stop(signal.SIGKILL)
        self._after_kill()

    def finish(self):
        self.crawld.command = COMMAND
        output = self.crawld.serve().wait_for(run=self.run, timeout=150)
        assert self.crawld.status()["run"] == self.run, "one file gave two runs"
        assert self.crawld.stop() == 0
        self._check_records(output)
        self._check_files(output)
        self._check_requests()

    def _start(self, command):
        self.crawld.command = command
        self._started, self._resumed, self._children = time.monotonic(), False, set()
        self._marks = [len(site.log) for site in self.sites]
        with open(self.crawld.root / "daemon.log", "w") as log:
            self.crawld.daemon = self.crawld.start("serve", stdout=log, stderr=log)

    def _watch(self):
        pid = self.crawld.daemon.pid
        with contextlib.suppress(OSError):
            self._children.update(Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        first = [s.log[m].start for s, m in zip(self.sites, self._marks, strict=True) if s.log[m:]]
        if first and not self._resumed:
            self._resumed = True
            if any(self._marks):
                self.resumes.append(min(first) - self._started)

    def _after_kill(self):
        assert self.crawld.daemon.returncode == -signal.SIGKILL, self.crawld.log
        assert "Traceback" not in self.crawld.log, self.crawld.log
        self.kills += 1
        wait_until(lambda: not any(map(alive, self._children)))
        self._committed.append(([len(site.log) for site in self.sites], self._done()))

    def _done(self):
        sql = """SELECT url FROM urls JOIN runs ON runs.id = run
                 WHERE number = ? AND status IS NOT NULL"""
        return {url for (url,) in self._ask(sql)}

    def _ask(self, sql):
        """Read from a copy, so that the daemon itself meets the log that the crash left."""
        with tempfile.TemporaryDirectory() as folder:
            for file in (self.crawld.data / "state").glob("crawld.db*"):
                shutil.copy(file, folder)
            with contextlib.closing(sqlite3.connect(f"{folder}/crawld.db")) as database:
                if not database.execute("SELECT 1 FROM sqlite_master").fetchall():
                    return []
                return database.execute(sql, [self.run]).fetchall()

    def _check_records(self, output):
        assert output.manifest["state"] == "finished"
        records = output.records
        assert not (
            wrong := [r for url, r in records.items() if r["status"] != self.expected[url]]
        ), wrong
        assert records.keys() == self.expected.keys(), self.expected.keys() - records.keys()
        robots = {site.url("/robots.txt"): 404 for site in self.sites}
        archived = sorted(warc.responses(output.warcs))
        scripts = [each for each in archived if each[0].endswith("/app.js")]  # again after a kill
        assert len(set(scripts)) == (len(self.sites) if self.renders else 0)
        assert archived == sorted([*(self.expected | robots).items(), *scripts])
        pages = [record for record in records.values() if record["content_type"] == "text/html"]
        assert all("word" in record["text"] for record in pages if record["status"] == 200)
        self.rendered += sum(record["rendered"] for record in pages)
        index = (output.path / "index.cdxj").read_text().splitlines()
        assert len(index) == len(archived)
        assert output.manifest["counts"]["outcomes"]["fetched"] == len(self.expected)

    def _check_files(self, output):
        warc.check(output.warcs)
        listed = {file["name"]: file for file in output.manifest["files"]}
        assert set(os.listdir(output.path)) == {*listed, "manifest.json"}
        for name, file in listed.items():
            data = (output.path / name).read_bytes()
            assert (len(data), hashlib.sha256(data).hexdigest()) == (file["size"], file["sha256"])
        assert (output.path.parent / "latest").resolve() == output.path.resolve()
        assert os.listdir(self.crawld.spool / "accepted") == ["job.yaml"]
        assert os.listdir(self.crawld.spool / ".taken") == []
        assert os.listdir(self.crawld.data / "state/tmp") == []

    def _check_requests(self):
        for marks, done in self._committed:
            for site, mark in zip(self.sites, marks, strict=True):
                assert not done & {site.url(hit.path) for hit in site.log[mark:]}
        asked = [path for site in self.sites for path in site.paths() if path != "/app.js"]
        self.refetched += len(asked) - len(self.expected)


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def main():
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if not shutil.which("chromium"):
        parser.error("some runs render, which needs the Debian package chromium")
    rng, kinds = random.Random(options.seed), Counter()
    with tempfile.TemporaryDirectory() as folder:
        crawld = Crawld(Path(folder))
        ordeal = Ordeal(crawld, [Site(f"127.0.0.{n + 1}") for n in range(HOSTS)], pages=1500)
        try:
            while ordeal.kills < options.kills:
                ordeal.drop(renders=ordeal.run % RENDER_EVERY == 1)
                for step in plan(rng, ordeal):
                    if ordeal.kills == options.kills or ordeal.is_over:
                        break
                    if isinstance(step, float):
                        ordeal.kill_after(step)
                        kinds["random"] += 1
                    elif ordeal.kill_at(*step):
                        kinds[step[0].partition(":")[0]] += 1
                ordeal.finish()
                so_far = f"{ordeal.kills} kills, {kinds['end']} of them while publishing"
                print(f"run {ordeal.run} is whole after {so_far}", file=sys.stderr)
        finally:
            crawld.close()
    result = {
        "kills": ordeal.kills,
        "kills_by_step": kinds,
        "runs": ordeal.run,
        "urls": ordeal.run * len(ordeal.expected),
        "rendered": ordeal.rendered,
        "fetched_again": ordeal.refetched,
        "resume_seconds_median": round(statistics.median(ordeal.resumes or [0]), 2),
        "resume_seconds_max": round(max(ordeal.resumes, default=0), 2),
    }
    print(json.dumps(result, indent=2))


def plan(rng, ordeal):
    """The kills of one run: at intake, anywhere in mid-crawl, and at the end."""
    longest_life = 4 if ordeal.renders else 0.3
    middle = [step for step in STEPS if step.startswith(("commit", "seal"))]
    yield from ((step, 1) for step in STEPS if step.startswith("intake"))
    for _ in range(31):
        if ordeal.is_far_on:
            break
        if rng.random() < 0.5:
            yield rng.uniform(0, longest_life) if rng.random() < 0.8 else -rng.uniform(0.1, 1)
        else:
            yield rng.choice(middle), rng.randint(1, 2)
    yield from ((step, 1) for step in STEPS if step.startswith("end"))


if __name__ == "__main__":
    main()
