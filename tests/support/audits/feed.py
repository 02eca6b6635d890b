"""A copy of a site that is built from a job's change feed alone."""

from tests.support.audits.checks import require, require_same
from tests.support.audits.pages import pages_among


class FeedCopy:
    """`pages` has the newest line of each page, by its URL."""

    def __init__(self):
        self.pages = {}

    def apply(self, feed):
        """Each line must be news."""
        for line in feed:
            url, change = line["url"], line["change"]
            old = self.pages.pop(url, None)
            require((not old) == (change == "added"), f"the feed wrongly has {url} as {change}")
            if change != "removed":
                require(not old or old["text"] != line["text"], f"the feed repeats {url} unchanged")
                self.pages[url] = line

    def version_of(self, url):
        return self.pages[url]["fields"]["version"] if url in self.pages else None

    def check_against(self, answers, only_those=False):
        """With `only_those`, the copy may have other URLs as well."""
        found = {
            (url, self.version_of(url), line["text"])
            for url, line in self.pages.items()
            if url in answers or not only_those
        }
        held = {(url, each.version, each.text) for url, each in pages_among(answers).items()}
        require_same(found, held, "the feed's copy")
