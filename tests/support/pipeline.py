"""The engine, on a real store, with a clock that tests move.

No stage runs its loop and no request is sent: a test takes each step, and answers each fetch.
"""

import math
from contextlib import ExitStack

import gevent

from crawld.engine import Engine
from crawld.model.job import Job, Politeness
from crawld.model.parsing import Parsed
from crawld.model.settings import Settings
from crawld.node.current_settings import CurrentSettings
from crawld.node.data_folder import open_data_folder
from crawld.node.identity import Identity
from crawld.store import jobs, status
from tests.support.program import Output
from tests.support.samples import response


class Clock:
    def __init__(self):
        self.now = 1000.0

    def __call__(self):
        return self.now


def step(stage):
    return stage.step()


class Pipeline:
    def __init__(self, data, database=None, **settings):
        self.settings = CurrentSettings(Settings(data=str(data), database=database, **settings))
        self.clock = Clock()
        self._stack = ExitStack()
        self._folder = open_data_folder(self.settings.get(), self._stack)
        self.store = self._folder.store
        self._free_fetchers = []
        self.restart()

    def restart(self):
        """As after `kill -9`: only the store, the files and the crash log are left."""
        self.engine = engine = Engine(
            self._folder, Identity("node", "home"), self.settings, (), self.clock
        )
        self.frontier, self.queues, self.problems = engine.frontier, engine.queues, engine.problems
        self.dispatcher, self.pause = engine.dispatcher, engine.scheduler.pause
        self.dns = {}  # a name that is not here has an address of its own
        engine.client.addresses = lambda name: self.dns.get(name, [name])
        self.fetchers = 100
        self.fetching = []  # what they have taken
        gevent.killall(self._free_fetchers)
        engine.scheduler.set_limits(1, 8)  # so that no fetcher is kept in reserve
        engine.join()
        self.pause.trust_leases_until(math.inf)

    def close(self):
        gevent.killall(self._free_fetchers)
        self._stack.close()

    def submit(self, *seeds, name="job", delay=0, per_host=1, robots=False, **keys):
        politeness = Politeness(delay=delay, per_host=per_host, robots=robots)
        job = Job(name=name, seeds=seeds, politeness=politeness, **keys)
        self.command(jobs.submit, jobs.Submission(job))

    def command(self, work, *args):
        self.store.write(work, *args)
        self.engine.wakeups.jobs_changed()

    def dispatch(self, after=0.0):
        """Let time pass, feed and dispatch, and return the URLs that are being fetched."""
        self.clock.now += after
        for _ in range(3):
            self._free_the_fetchers()
            for stage in (self.engine.feeder, self.engine.robots_checker, self.dispatcher):
                step(stage)
            step(self.engine.dns_prefetcher)
            gevent.sleep(0)
            step(self.dispatcher)
            gevent.idle()
        return [fetch.request.url for fetch in self.fetching]

    def _free_the_fetchers(self):
        """Greenlets that take from the real queue, and leave the answering to the test."""
        free = [greenlet for greenlet in self._free_fetchers if not greenlet.dead]
        wanted = max(0, self.fetchers - len(self.fetching))
        gevent.killall(free[wanted:])
        self._free_fetchers = free[:wanted] + [
            gevent.spawn(lambda: self.fetching.append(self.queues.fetch.get()))
            for _ in range(wanted - len(free))
        ]
        gevent.idle()

    def answer(self, url, answer=None, links=(), **found):
        """End the fetch, and parse what it brought."""
        [fetch] = [fetch for fetch in self.fetching if fetch.request.url == url]
        self.fetching.remove(fetch)
        self.dispatcher.on_sent(fetch)
        self.dispatcher.on_done(fetch, answer or response())
        self.parse(links, **found)

    def parse(self, links=(), **found):
        while len(self.queues.parse):
            self.engine.parser.finish(self.queues.parse.get(), Parsed(links=list(links), **found))

    def commit(self):
        step(self.engine.committer)
        while not self.engine.committer.quiet:
            step(self.engine.committer)

    def seal(self):
        """Commit, and make the runs that are out of work ready for the publisher."""
        self.commit()
        self.clock.now += 10
        step(self.engine.sweeper)
        self.commit()

    def status(self, name="job"):
        return next(job for job in self.store.read(status.jobs) if job.job == name)

    def folder(self, name="job"):
        return self.settings.get().output_dir / name / "000001"

    def records(self, name="job"):
        """The URL and the error of each line that has been written."""
        return [(line["url"], line["error"]) for line in Output(self.folder(name)).lines("pages-*")]
