"""A destination on loopback, and the check of what it has been sent."""

import json
import threading
from collections import Counter, defaultdict

from tests.support.audits.checks import require, require_same
from tests.support.audits.pages import unlogged_site
from tests.support.site import Reply

BATCH = 20  # lines


class Webhook:
    """With `fails_every`, it answers 503 to one batch in so many, and keeps none of that."""

    def __init__(self, fails_every=None):
        self.counts = Counter(delivered_lines=0, repeated_lines=0, failed_batches=0)
        self._fails_every = fails_every
        self._batches = 0
        self._lock = threading.Lock()
        # By job. Lines are kept only by their keys.
        self._published = defaultdict(list)
        self._received = defaultdict(dict)  # in the order in which each first came
        self._pages = defaultdict(dict)  # each page's newest line, by its URL
        self._site = unlogged_site("127.0.0.1")
        self._site["/in"] = self._take
        self.url = self._site.url("/in")

    def expect(self, job, feed):
        self._published[job] += map(_key_of, feed)

    def check(self, job, copy):
        """Once all is delivered: it got the feed's lines in their order, and holds just `copy`."""
        published, received = self._published[job], list(self._received[job])
        require_same(set(received), set(published), f"the webhook's lines of {job}")
        require(received == published, f"the webhook got the lines of {job} in another order")
        fed = {(url, _key_of(line)) for url, line in copy.pages.items()}
        require_same(set(self._pages[job].items()), fed, f"the webhook's pages of {job}")

    def stop(self):
        self._site.stop()

    def _take(self, hit):
        if len(hit.body) < int(hit.headers["content-length"]):
            return Reply(400)  # its sender has been killed
        with self._lock:
            self._batches += 1
            if self._fails_every and self._batches % self._fails_every == 0:
                self.counts["failed_batches"] += 1
                return Reply(503)
            for line in hit.body.splitlines():
                self._keep(json.loads(line))
        return Reply(204)

    def _keep(self, line):
        job, key = line["job"], _key_of(line)
        self.counts["repeated_lines" if key in self._received[job] else "delivered_lines"] += 1
        self._received[job][key] = None
        self._pages[job][line["url"]] = key
        if line["change"] == "removed":
            del self._pages[job][line["url"]]


def is_delivered(status):
    """Whether the job's newest run has ended, and its destination has all of it."""
    has_ended = bool(status and status["finished_at"])
    return has_ended and status["deliveries"][0]["run"] == status["run"]


def _key_of(line):
    return line["run"], line["url"], hash(json.dumps(line))
