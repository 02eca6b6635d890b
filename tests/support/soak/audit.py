"""Reads one job's runs in order, as a reader of its feed would, and holds each to the site."""

import time
from collections import Counter
from datetime import datetime

from tests.support.audits.archive import check_captures, check_kept_runs
from tests.support.audits.checks import SHOWN, Failed, require, require_same
from tests.support.audits.feed import FeedCopy
from tests.support.audits.items import check_items
from tests.support.audits.pages import NOT_FOUND, stands_for
from tests.support.audits.run import check_manifest, check_no_other_files, records_of
from tests.support.audits.site_database import check_search, check_site_database
from tests.support.soak.daemon import FETCH_TIMEOUT
from tests.support.soak.jobs import KEEP_RUNS
from tests.support.soak.loops import LONGEST_WAIT
from tests.support.soak.web import PAGES

SHARING = FETCH_TIMEOUT  # seconds; a new run may join a request that another job has under way


class Audit:
    """For a job whose every run is whole."""

    def __init__(self, crawld, plan, consumers, webhook):
        self.name = plan.name
        self.site = plan.site
        self.hanging = set(plan.hanging)
        self.counts = Counter()
        self.last_start = 0.0  # of the newest run that has been checked
        self._crawld = crawld
        self._consumers = consumers
        self._webhook = webhook
        self._run = 1
        self._waiting_since = time.monotonic()
        self._copy = FeedCopy()
        self._broken = None

    def catch_up(self):
        while (output := self._crawld.output(self.name, self._run)).ended:
            try:
                self._check(output)
            except (Failed, FileNotFoundError) as failure:
                raise Failed(f"run {self._run} of {self.name}: {failure}") from None
            self._run += 1
            self._waiting_since = time.monotonic()
        waited = time.monotonic() - self._waiting_since
        require(waited < LONGEST_WAIT, f"no run {self._run} of {self.name} after {waited:.0f} s")

    def check_at_the_end(self):
        """The site is quiet, all has been delivered, and the daemons have stopped."""
        self.catch_up()
        try:
            check_kept_runs(self._crawld, self.name, KEEP_RUNS)
            self._webhook.check(self.name, self._copy)
            newest = self._crawld.output(self.name, self._run - 1)
            require(check_site_database(newest, self._copy), "site.sqlite has a later run")
            versions = {version for _, version in self.site.outdated_by(time.time())[-SHOWN:]}
            versions.update(map(self._copy.version_of, list(self._copy.pages)[-SHOWN:]))
            check_search(self._crawld, self.name, self._copy, versions)
            if not self.hanging:
                self._check_against_quiet_site()
        except Failed as failure:
            raise Failed(f"{self.name}, at the end: {failure}") from None

    def _check_against_quiet_site(self):
        answers = self.site.now()
        self._copy.check_against(answers)
        if self._broken is not None:
            require_same(self._broken, _dead_links(answers), "the link report")

    def _check(self, output):
        check_manifest(output)
        check_no_other_files(output, but_drafts=True)
        start = datetime.fromisoformat(output.manifest["started_at"]).timestamp()
        end = datetime.fromisoformat(output.manifest["finished_at"]).timestamp()
        records = records_of(output)
        feed = output.lines("changes.jsonl")

        answers = self._match(records.values(), self.site.served(start - SHARING, end + SHARING))
        check_captures(output, answers)
        known = {url: self._copy.version_of(url) for url in self._copy.pages}
        self._copy.apply(feed)
        self._check_reach(output, answers, known, start)
        self.counts["site_database_checks"] += check_site_database(output, self._copy)

        removals = [line for line in feed if line["change"] == "removed"]
        self._consumers.expect(self.name, [*records.values(), *removals])
        self._webhook.expect(self.name, feed)
        self.counts.update(runs=1, records=len(records), feed_lines=len(feed))
        self.counts["rendered"] += sum(record["rendered"] for record in records.values())
        self.last_start = start

    def _match(self, records, served):
        """The site's answer that each record stands for, by URL."""
        answers = {}
        for record in records:
            url = record["url"]
            result = (record["outcome"], record["error"])
            expected = ("failed", "timeout") if url in self.hanging else ("fetched", None)
            require(result == expected, f"{url} is {result}, not {expected}")
            if url in self.hanging:
                continue
            matches = [answer for answer in served[url] if stands_for(record, answer)]
            require(matches, f"the site did not serve this during the run: {record}")
            answers[url] = matches[0]
        return answers

    def _check_reach(self, output, answers, known, start):
        """A run has its seeds, the pages that the feed had, and whatever those lead to."""
        expected = {self.site.home, *self.hanging, *known}
        expected.update(*(answer.leads_to for answer in answers.values()))
        require_same(records_of(output), expected, "records")
        self._copy.check_against(answers)
        self._check_links(output, answers)
        self.counts["items"] += check_items(output, answers)

    def _check_links(self, output, answers):
        problems = [line for line in output.lines("links.jsonl") if line["state"] != "fixed"]
        unverified = [line["url"] for line in problems if line["state"] != "broken"]
        require(not unverified, f"the link report has not verified {unverified}")
        self._broken = {line["url"] for line in problems}
        require(len(self._broken) == len(problems), "the link report has a link twice")
        require_same(self._broken, _dead_links(answers) | self.hanging, "the link report")


class UpdateAudit(Audit):
    """For a job with a budget, whose runs ask for the site's news and for a few other pages."""

    _may_be_whole = True  # at first, and after an update in which the site may have grown by half

    def _check_reach(self, output, answers, known, start):
        require(self.site.home in answers, "the seed has no record")
        self._copy.check_against(answers, only_those=True)
        outdated = self.site.outdated_by(start - SHARING)
        missed = [url for url, version in outdated if self._copy.version_of(url) == version]
        require(not missed, f"it missed changes that the site's feed had named: {missed[:SHOWN]}")
        is_update = output.manifest["partial"]
        require(is_update or self._may_be_whole, "it is a whole run")
        require(not is_update or self._run > 1, "the first run is an update")
        self._may_be_whole = is_update and output.manifest["counts"]["changes"]["added"] > PAGES / 2
        has_news = any(known.get(url) == version for url, version in outdated)
        asked = output.manifest["counts"]["asked"]  # on so small a site, luck may find them all
        require(
            asked.get("feeds") or not (is_update and has_news),
            f"it took no news from the feed: {asked}",
        )
        self.counts["update_runs"] += is_update


def _dead_links(answers):
    links = {link for answer in answers.values() for link in answer.links}
    return {link for link in links if _final_status(link, answers) == 404}


def _final_status(url, answers):
    answer = answers.get(url, NOT_FOUND)
    return _final_status(answer.redirect, answers) if answer.redirect else answer.status
