"""A site that tells of its changes by a feed or a sitemap, and a reader's copy."""

import time
from datetime import UTC, datetime

from tests.support.feeds import feeding, path_of
from tests.support.site import Reply, page

XML = {"Content-Type": "application/xml"}
FEED_LINK = '<link rel=alternate type="application/atom+xml" href=/feed>'
WORDS = "The tide tables of harbour {} are in their edition {}, with the times of each high water."


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


class Journal:
    """Its home page links to the pages that it began with. `/feed` lists the latest edits."""

    def __init__(self, site, count=60, names_feed=True):
        self.site = site
        self.paths = [f"/p{number}" for number in range(count)]
        self.editions = dict.fromkeys(self.paths, 0)
        self.dates = dict.fromkeys(self.paths, time.time() - 1_000_000)
        self.links = {}
        self.entries = [("/p0", time.time() - 5000)]
        self.feed_length = 10
        head = FEED_LINK * names_feed
        site["/"] = page(*self.paths, text="Harbours", head=head)
        site["/feed"] = lambda _: Reply(body=self.feed(), headers=XML)
        site["/sitemap.xml"] = lambda _: Reply(body=self.sitemap(self.dates), headers=XML)
        site.default = self.answer

    def answer(self, hit):
        if hit.path not in self.editions:
            return Reply(404, "not found")
        edition = self.editions[hit.path]
        headers = {"ETag": f'"{edition}"'}
        if hit.headers.get("if-none-match") == headers["ETag"]:
            return Reply(304, headers=headers)
        text = WORDS.format(hit.path, edition)
        return page(*self.links.get(hit.path, ()), text=text, headers=headers)

    def edit(self, *paths, tell=True):
        for path in paths:
            self.editions[path] = self.editions.get(path, 0) + 1
        if tell:
            self.tell(*paths)

    def tell(self, *paths):
        for path in paths:
            self.dates[path] = max(time.time(), self.dates.get(path, 0) + 1)
            self.entries.append((path, self.dates[path]))

    def delete(self, *paths):
        for path in paths:
            del self.editions[path]

    def job(self, budget=0, recrawl=None, **keys):
        return feeding(self.site, recrawl={"budget": budget, **(recrawl or {})}, **keys)

    def asked(self):
        """The numbered pages that have been requested since the last call."""
        paths = [path for path in self.site.paths() if path.startswith("/p")]
        self.site.log.clear()
        return sorted(paths)

    def sitemap(self, paths):
        entries = (
            f"<url><loc>{self.site.url(path)}</loc><lastmod>{iso(self.dates[path])}</lastmod></url>"
            for path in paths
        )
        return f"<urlset>{''.join(entries)}</urlset>"

    def feed(self):
        entries = (
            f'<entry><link href="{path}"/><updated>{iso(at)}</updated></entry>'
            for path, at in reversed(self.entries[-self.feed_length :])
        )
        return f"<feed>{''.join(entries)}</feed>"


def readers_copy(crawld, name="job"):
    """Each page's content by its path, after all the job's feeds."""
    copy = {}
    for folder in sorted((crawld.out / name).glob("0*")):
        output = crawld.output(name, int(folder.name))
        for line in output.lines("changes.jsonl") if output.ended else ():
            copy[path_of(line["url"])] = line.get("text") or line.get("markdown")
            if line["change"] == "removed":
                del copy[path_of(line["url"])]
    return copy
