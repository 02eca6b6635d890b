"""The sites that the soak crawls: ones that keep changing, and ones that hang."""

import collections
import itertools
import threading
import time

from tests.support.audits.pages import NOT_FOUND, SCRIPT, Answer, atom_feed, unlogged_site
from tests.support.site import Reply, trickle

PAGES = 50
REDIRECTS = 5  # of removed pages; the oldest then becomes a 404
FEED_ENTRIES = 300  # some minutes of changes


def silent_site(host):
    site = unlogged_site(host)
    site["/"] = Reply(delay=120)
    return site


def trickling_site(host):
    site = unlogged_site(host)
    site["/"] = trickle
    return site


class ChangingSite:
    """Its size stays the same, no URL comes back, and the home page links to every page.

    Its feed names each page that is edited or removed.
    """

    def __init__(self, host, rng, has_shells=False):
        self.has_shells = has_shells
        self._site = unlogged_site(host)
        self.home = self._site.url("/")
        self.feed = self._site.url("/feed.atom")
        self._rng = rng
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._pages = {}  # the one that has gone longest without a change is first
        self._moved = {}
        self._served = collections.deque()  # (time, URL, answer)
        self._news = collections.deque(maxlen=FEED_ENTRIES)  # (time, URL, its former version)
        for _ in range(PAGES):
            self._write(self._new_url("page"))
        self._write_home()
        self._site["/app.js"] = SCRIPT
        self._site["/feed.atom"] = self._reply_with_feed
        self._site.default = self._reply

    def change(self):
        """Edit the stalest page, or remove it and add another."""
        with self._lock:
            url = next(iter(self._pages))
            self._news.append((time.time(), url, self._pages.pop(url).version))
            if self._rng.random() < 0.6:
                self._write(url)
                return
            successor = self._new_url("page")
            self._write(successor)
            if self._rng.random() < 0.5:
                self._moved[url] = Answer(301, redirect=successor)
            if len(self._moved) > REDIRECTS:
                del self._moved[next(iter(self._moved))]
            self._write_home()

    def now(self):
        """Every URL that is not a 404, with its answer."""
        with self._lock:
            return self._answers()

    def outdated_by(self, moment):
        """The URL and version of each page that had been edited or removed by then, of late."""
        with self._lock:
            return [(url, version) for at, url, version in self._news if at < moment]

    def served(self, start, end):
        """The answers that each URL gave between two times. A 304 stands for its page."""
        answers = collections.defaultdict(set)
        with self._lock:
            for at, url, answer in self._served:
                if start <= at <= end:
                    answers[url].add(answer)
        return answers

    def forget(self, before):
        with self._lock:
            while self._served and self._served[0][0] < before:
                self._served.popleft()

    def stop(self):
        self._site.stop()

    def _answers(self):
        return self._front | self._pages | self._moved

    def _new_url(self, kind):
        return self._site.url(f"/{kind}/{next(self._numbers)}")

    def _write(self, url):
        links = self._rng.sample(list(self._pages), min(2, len(self._pages)))
        if self._rng.random() < 0.1:
            links.append(self._new_url("dead"))
        self._pages[url] = self._version(links)

    def _write_home(self):
        detour = self._new_url("detour")
        target = self._rng.choice(list(self._pages))
        self._front = {
            self.home: self._version([*self._pages, *self._moved, detour]),
            detour: Answer(302, redirect=target),
        }

    def _version(self, links):
        return Answer(200, next(self._numbers), tuple(links), has_etag=self._rng.random() < 0.8)

    def _reply_with_feed(self, hit):
        with self._lock:
            return atom_feed((url, at) for at, url, _ in reversed(self._news))

    def _reply(self, hit):
        url = self._site.url(hit.path)
        with self._lock:
            answer = self._answers().get(url, NOT_FOUND)
            self._served.append((time.time(), url, answer))
        return answer.reply(hit, is_shell=self.has_shells and hit.path.endswith("0"))
