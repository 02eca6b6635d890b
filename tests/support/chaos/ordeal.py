"""Kills the real daemon over and over in the runs of one job."""

import contextlib
import re
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from http.client import HTTPException
from pathlib import Path

from psycopg.errors import UndefinedTable

from tests.support.audits.checks import require, require_same
from tests.support.audits.jobs import audited_job, settings_for
from tests.support.audits.webhook import BATCH, Webhook, is_delivered
from tests.support.chaos.audit import Audit
from tests.support.chaos.web import Web
from tests.support.postgres import Postgres
from tests.support.program import COMMAND, PROJECT, alive, wait_until
from tests.support.rendering import descendants
from tests.support.site import Site

HOSTS = 3
FAR_ON = 2 / 3  # of a run's URLs
LONGEST_RUN = 300


class Ordeal:
    """With a `budget`, each run after the first is an update. `database` is that setting."""

    def __init__(self, crawld, pages, database=None, budget=None):
        self.crawld, self.budget, self.run = crawld, budget, 0
        self.web = Web([Site(f"127.0.0.{n + 1}") for n in range(HOSTS)], pages)
        self.webhook = Webhook()
        self.audit = Audit(crawld, self.web, self.webhook)
        self.counts = Counter(kills=0, runs=0, fetched_again=0)
        self.resumes = []
        self._database = database
        # With so long a lease, a restart that waited for the old ones would never end.
        crawld.configure(segment_size="50KB", lease="1h", database=database)
        crawld.configure(**settings_for(self.webhook))
        crawld.env["PYTHONPATH"] = str(PROJECT)
        crawld.spool.mkdir(parents=True)

    def close(self):
        for server in (*self.web.sites, self.webhook):
            server.stop()

    def drop(self, renders=False):
        """Edit the sites, if there has been a run, and drop the job for the next."""
        web = self.web
        if self.run:
            web.edit()
        web.has_shells = renders
        self.run += 1
        self._size = len(web.named) if self.is_update else len(self.audit.whole_run())
        self._committed = []  # at each kill: how long each site's log was, and what was done
        self._repeated_lines = self.webhook.counts["repeated_lines"]
        for site in web.sites:
            site.log.clear()
        keys = {"recrawl": {"budget": self.budget, "feeds": web.feeds}} if self.budget else {}
        render = {"when": "needed" if renders else "never"}
        self.crawld.drop(audited_job(*web.seeds, politeness={"per_host": 2}, render=render, **keys))

    @property
    def output(self):
        return self.crawld.output(run=self.run)

    @property
    def is_update(self):
        return bool(self.budget) and self.run > 1

    @property
    def is_over(self):
        """Whether the run has been delivered, so that no step of it is left to reach."""
        return bool(self._ask(f"SELECT 1 FROM deliveries WHERE done = {self.run}"))

    @property
    def is_far_on(self):
        """Whether the run might end before one more kill in mid-crawl."""
        return len(self._done()) > FAR_ON * self._size

    def kill_at(self, step, nth=1):
        """Says whether the step was reached before the run was delivered."""
        self._start([sys.executable, "-m", "tests.support.crashing", step, str(nth)])
        daemon = self.crawld.daemon
        wait_until(
            lambda: self._watch() or daemon.poll() is not None or self._is_delivered(), LONGEST_RUN
        )
        if daemon.poll() is None and self.crawld.stop() == 0:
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
        """Let the run end, and check it."""
        self.deliver()
        self._check_requests(self.audit.check(self.output, bool(self.budget)))
        repeated = self.webhook.counts["repeated_lines"] - self._repeated_lines
        kills = len(self._committed)
        require(repeated <= BATCH * kills, f"{kills} kills had {repeated} lines delivered again")
        self.counts["runs"] += 1

    def deliver(self):
        crawld = self.crawld
        crawld.command = COMMAND
        crawld.serve().wait_for(run=self.run, timeout=LONGEST_RUN)
        require(crawld.status()["run"] == self.run, "one file gave two runs")
        wait_until(self._is_delivered)
        require(crawld.stop() == 0 and "Traceback" not in crawld.log, crawld.log)

    def _start(self, command):
        self.crawld.command = command
        self._started, self._resumed, self._children = time.monotonic(), False, set()
        self._marks = self._log_lengths()
        with open(self.crawld.root / "daemon.log", "w") as log:
            self.crawld.daemon = self.crawld.start("serve", stdout=log, stderr=log)

    def _log_lengths(self):
        return {site: len(site.log) for site in self.web.sites}

    def _watch(self):
        pid = self.crawld.daemon.pid
        with contextlib.suppress(OSError):
            self._children.update(Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        first = [site.log[mark].start for site, mark in self._marks.items() if site.log[mark:]]
        if first and not self._resumed:
            self._resumed = True
            if any(self._marks.values()):
                self.resumes.append(min(first) - self._started)

    def _is_delivered(self):
        address = self.output.ended and re.search(r"http://[\d.]+:\d+", self.crawld.log)
        if not address or " is ready" not in self.crawld.log:
            return False
        self.crawld.url = address[0]
        with contextlib.suppress(OSError, HTTPException):  # it is killed as it answers
            return is_delivered(self.crawld.status())
        return False

    def _after_kill(self):
        log = self.crawld.log
        require(self.crawld.daemon.returncode == -signal.SIGKILL and "Traceback" not in log, log)
        self.counts["kills"] += 1
        wait_until(lambda: not any(map(alive, self._children)))
        self._committed.append((self._log_lengths(), self._done()))

    def _done(self):
        sql = f"""SELECT url FROM urls JOIN runs ON runs.id = run
                  WHERE number = {self.run} AND status IS NOT NULL"""
        return {url for (url,) in self._ask(sql)}

    def _ask(self, sql):
        """SQLite is read from a copy, so that the daemon meets the log that the crash left."""
        if self._database:
            with contextlib.suppress(UndefinedTable):
                return Postgres.query(self._database, sql)
            return []
        with tempfile.TemporaryDirectory() as folder:
            for file in (self.crawld.data / "state").glob("crawld.db*"):
                shutil.copy(file, folder)
            with contextlib.closing(sqlite3.connect(f"{folder}/crawld.db")) as database:
                has_tables = database.execute("SELECT 1 FROM sqlite_master").fetchall()
                return database.execute(sql).fetchall() if has_tables else []

    def _check_requests(self, urls):
        for marks, done in self._committed:
            later = {site.url(hit.path) for site, mark in marks.items() for hit in site.log[mark:]}
            again = [url for url in done & later if not url.endswith("/app.js")]
            require_same(again, [], "requests for URLs that had been committed")
        asked = [site.url(hit.path) for site in self.web.sites for hit in site.log]
        self.counts["fetched_again"] += sum(url in urls for url in asked) - len(urls)
