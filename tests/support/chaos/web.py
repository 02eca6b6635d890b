"""The sites of a chaos run. They change only between runs, so what a run must find is known."""

import itertools
import random
import time
from functools import partial

from tests.support.audits.pages import NOT_FOUND, SCRIPT, Answer, atom_feed
from tests.support.site import Reply

EDITED = 0.15  # of the pages, before each run
UNANNOUNCED = 0.1  # of those edits


class Web:
    """Trees of pages, with redirects, 404s and bodies too large for memory.

    Some pages have a leaf that only the plug-in finds, and that each edit replaces with a new one.
    """

    def __init__(self, sites, pages):
        self.sites = sites
        self.answers = {}  # by URL; any other is a 404
        self.has_shells = False
        self.named = set()  # the URLs that the feeds have gained by the last edit
        self.seeds = [site.url("/0") for site in sites]
        self.feeds = [site.url("/feed.atom") for site in sites]
        self._rng = random.Random(1)
        self._versions = itertools.count(1)
        self._tree = []
        self._news = []  # (URL, time)
        for site in sites:
            self._fill(site, pages // len(sites))

    def edit(self):
        self._news = [entry for entry in self._news if entry[0] in self.named]
        self.named = set()
        edited = self._rng.sample(self._tree, int(EDITED * len(self._tree)))
        for place, url in enumerate(edited):
            old = self.answers[url]
            self._write(url, old.links)
            for leaf in old.scripted_links:
                del self.answers[leaf]
            if place >= UNANNOUNCED * len(edited):
                self.named.update([url, *old.scripted_links])
        self._news += [(url, time.time()) for url in sorted(self.named)]

    def answer(self, url):
        return self.answers.get(url, NOT_FOUND)

    def reached_from(self, urls):
        found = set(urls)
        waiting = list(found)
        while waiting:
            new = self.answer(waiting.pop()).leads_to - found
            found |= new
            waiting += new
        return found

    def _fill(self, site, count):
        site.default = partial(self._reply, site)
        site["/app.js"] = SCRIPT
        site["/feed.atom"] = lambda _: atom_feed(
            entry for entry in self._news if entry[0].startswith(site.url())
        )
        for n in range(count):
            links = [site.url(f"/{k}") for k in (2 * n + 1, 2 * n + 2, n * 7 % count) if k < count]
            if n % 10 == 3:
                moved, image = site.url(f"/moved/{n}"), site.url(f"/new/{n}")
                links += [moved, site.url(f"/gone/{n}")]
                self.answers |= {moved: Answer(302, redirect=image), image: Answer(200)}
                noise = random.Random(n).randbytes(600_000 if n % 100 == 3 else 600)
                site[f"/new/{n}"] = Reply(body=noise, headers={"Content-Type": "image/png"})
            self._tree.append(site.url(f"/{n}"))
            self._write(site.url(f"/{n}"), tuple(links))

    def _write(self, url, links):
        version = next(self._versions)
        leaves = (f"{url}/leaf{version}",) if url.endswith("5") else ()
        for leaf in leaves:
            self.answers[leaf] = Answer(200, next(self._versions))
        has_etag = version % 2 == 0 and not url.endswith("7")
        self.answers[url] = Answer(200, version, links, has_etag=has_etag, scripted_links=leaves)

    def _reply(self, site, hit):
        is_shell = self.has_shells and hit.path.endswith("7")
        return self.answer(site.url(hit.path)).reply(hit, is_shell)
