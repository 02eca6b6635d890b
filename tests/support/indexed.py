"""A `site.sqlite` that is filled from made-up feeds, with no crawl."""

import json
from types import SimpleNamespace

from crawld.history import file
from crawld.history.updating import Updater
from crawld.model.job import Job
from crawld.search.ranking import search

ORIGIN = "http://site.test"


def line(path, *texts, title=None, headings=()):
    """Each text is a chunk."""
    url = path if "://" in path else ORIGIN + path
    chunks = [{"url": url, "headings": headings, "text": text} for text in texts]
    content = {"title": title, "markdown": "\n\n".join(texts), "chunks": chunks}
    return {"change": "changed", "url": url, **content}


def removal(path):
    return {"change": "removed", "url": ORIGIN + path, "reason": "gone"}


class Indexed:
    def __init__(self, folder):
        self.db = file.open_to_write(folder / "site.sqlite", 1)
        self.db.execute("PRAGMA synchronous = OFF")
        self._feed = folder / "feed"
        self._runs = 0

    def run(self, *lines):
        self._runs += 1
        self._feed.write_text("".join(json.dumps(each) + "\n" for each in lines))
        run = SimpleNamespace(run=self._runs, finished_at=f"2031-01-{self._runs:02}T00:00:00.000Z")
        updater = Updater(self.db, Job(name="job", content="markdown"), run)
        updater.begin(str(self._runs))
        while updater.apply_some(self._feed):
            pass
        updater.end()

    def hits(self, query, limit=10):
        return search(self.db, query, limit)

    def paths(self, query, limit=10):
        return [hit.page_url.removeprefix(ORIGIN) for hit in self.hits(query, limit)]
