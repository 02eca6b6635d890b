"""Holds each run of a chaos job to what its sites held."""

import os
from collections import Counter

from tests.support import warc
from tests.support.audits.archive import check_captures
from tests.support.audits.checks import SHOWN, require, require_same
from tests.support.audits.feed import FeedCopy
from tests.support.audits.items import check_items
from tests.support.audits.pages import stands_for
from tests.support.audits.run import check_manifest, check_no_other_files, records_of
from tests.support.audits.site_database import check_search, check_site_database

SEARCHED = 20  # of the pages that a run has changed


class Audit:
    """Runs must be checked in their order, while the sites are still as each met them."""

    def __init__(self, crawld, web, webhook):
        self.copy = FeedCopy()
        self.counts = Counter(urls=0, rendered=0, feed_lines=0, items=0, update_runs=0)
        self._crawld = crawld
        self._web = web
        self._webhook = webhook

    def check(self, output, has_budget):
        """Returns the run's URLs."""
        self._check_files(output)
        records = records_of(output)
        answers = {url: self._web.answer(url) for url in records}
        wrong = [each for url, each in records.items() if not stands_for(each, answers[url])]
        require(not wrong, f"the site did not serve these: {wrong[:SHOWN]}")
        is_update = has_budget and output.manifest["run"] > 1
        if is_update:
            self._check_update(output, answers)
        else:
            require_same(records, self.whole_run(), "records")
        self._check_archive(output, answers)
        self._check_feed(output, answers, is_update)
        if not has_budget:
            self.counts["items"] += check_items(output, answers)
        rendered = sum(record["rendered"] for record in records.values())
        require(bool(rendered) == self._web.has_shells, f"{rendered} pages were rendered")
        self.counts.update(urls=len(records), rendered=rendered, update_runs=int(is_update))
        return records.keys()

    def whole_run(self):
        """Its URLs are the seeds, the pages that the feed had, and whatever those lead to."""
        return self._web.reached_from([*self._web.seeds, *self.copy.pages])

    def _check_files(self, output):
        check_manifest(output)
        check_no_other_files(output)
        require((output.path.parent / "latest").resolve() == output.path.resolve(), "latest is old")
        spool, scratch = self._crawld.spool, self._crawld.data / "state/tmp"
        require_same(os.listdir(spool / "accepted"), ["job.yaml"], "accepted jobs")
        require_same(os.listdir(spool / ".taken") + os.listdir(scratch), [], "files left behind")

    def _check_update(self, output, answers):
        """It asks for what the feeds name, and for each new page that it finds a link to."""
        web = self._web
        require(output.manifest["partial"], "it was a whole run")
        leaves = {url for answer in answers.values() for url in answer.scripted_links}
        needed = {*web.seeds, *web.named, *(leaves - self.copy.pages.keys())}
        require_same(answers.keys() & needed, needed, "the records of the news")
        by_budget = output.manifest["counts"]["asked"].get("budget")
        require(by_budget, "it spent none of its budget")

    def _check_archive(self, output, answers):
        """Only a script is archived again, after a kill."""
        warc.check(output.warcs)
        captures = check_captures(output, answers)
        index = (output.path / "index.cdxj").read_text().splitlines()
        require(len(index) == len(captures), f"{len(index)} lines index {len(captures)} captures")
        others = [each.url for each in captures if each.url not in answers]
        expected = [site.url("/robots.txt") for site in self._web.sites]
        expected += [url for url in self._web.feeds if url in others]
        require_same((url for url in others if not url.endswith("/app.js")), expected, "captures")

    def _check_feed(self, output, answers, is_update):
        """And all that is made from it."""
        feed = output.lines("changes.jsonl")
        some = [line["url"] for line in feed[: SEARCHED // 2] + feed[-SEARCHED // 2 :]]
        versions = set(map(self.copy.version_of, some))
        self.copy.apply(feed)
        self.copy.check_against(answers, only_those=is_update)
        require(check_site_database(output, self.copy), "site.sqlite has a later run")
        versions.update(map(self.copy.version_of, some))
        check_search(self._crawld, "job", self.copy, versions - {None})
        self._webhook.expect("job", feed)
        self._webhook.check("job", self.copy)
        self.counts["feed_lines"] += len(feed)
