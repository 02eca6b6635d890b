"""Reads one job's runs in order, as a reader of its feed would, and holds each to the site."""

import hashlib
import os
import time
from collections import Counter
from datetime import datetime

from tests.support.soak.archive import check_captures
from tests.support.soak.checks import Failed, require, require_same
from tests.support.soak.daemon import FETCH_TIMEOUT
from tests.support.soak.web import NOT_FOUND

SHARING = FETCH_TIMEOUT  # seconds; a new run may join a request that another job has under way
LONGEST_RUN = 300.0
MAX_AGE = 10  # seconds, for the job with a budget


class Audit:
    """`hanging` are the job's seeds that never answer. Every other URL is on `site`."""

    lag = SHARING  # a run that starts so long after the site's last change leaves the copy right

    def __init__(self, crawld, name, site, hanging, consumers):
        self.name = name
        self.site = site
        self.hanging = set(hanging)
        self.counts = Counter()
        self.last_start = 0.0  # of the newest run that has been checked
        self._crawld = crawld
        self._consumers = consumers
        self._run = 1
        self._waiting_since = time.monotonic()
        self._copy = {}  # the text by URL, as the feeds give it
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
        require(waited < LONGEST_RUN, f"no run {self._run} of {self.name} after {waited:.0f} s")

    def check_against_quiet_site(self):
        answers = self.site.now()
        what = f"{self.name}, against the quiet site"
        require_same(set(self._copy.items()), _texts(answers), f"{what}: the feed's copy")
        if self._broken is not None:
            require_same(self._broken, _dead_links(answers), f"{what}: the link report")

    def _check(self, output):
        manifest = output.manifest
        ending = (manifest["state"], manifest["reason"])
        require(ending == ("finished", None), f"it ended as {ending}")
        _check_files(output)
        start = datetime.fromisoformat(manifest["started_at"]).timestamp()
        end = datetime.fromisoformat(manifest["finished_at"]).timestamp()
        records = output.lines("pages-*.jsonl")
        feed = output.lines("changes.jsonl")
        counted = sum(manifest["counts"]["outcomes"].values())
        require(counted == len(records), f"the manifest counts {counted} of {len(records)} records")

        answers = self._match(records, self.site.served(start - SHARING, end + SHARING))
        self._check_urls(records, answers)
        check_captures(output, answers)
        self._apply(feed)
        self._check_copy(answers)
        self._check_links(output, answers)

        removals = [line for line in feed if line["change"] == "removed"]
        self._consumers.expect(self.name, records + removals)
        self.counts.update(runs=1, records=len(records), feed_lines=len(feed))
        self.counts["rendered"] += sum(record["rendered"] for record in records)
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
            matches = [answer for answer in served[url] if _stands_for(record, answer)]
            require(matches, f"the site did not serve this during the run: {record}")
            answers[url] = matches[0]
        return answers

    def _check_urls(self, records, answers):
        """A run has its seeds, the pages that the feed had, and whatever those lead to."""
        expected = {self.site.home, *self.hanging, *self._copy}
        for answer in answers.values():
            expected.update(answer.links)
            if answer.redirect:
                expected.add(answer.redirect)
        require_same(_urls_of(records), expected, "records")

    def _apply(self, feed):
        for line in feed:
            url = line["url"]
            change = line["change"]
            is_new = url not in self._copy
            require(is_new == (change == "added"), f"the feed wrongly has {url} as {change}")
            if change == "removed":
                del self._copy[url]
                continue
            require(self._copy.get(url) != line["text"], f"the feed repeats {url} unchanged")
            self._copy[url] = line["text"]

    def _check_copy(self, answers):
        require_same(set(self._copy.items()), _texts(answers), "the feed's copy")

    def _check_links(self, output, answers):
        problems = [line for line in output.lines("links.jsonl") if line["state"] != "fixed"]
        unverified = [line["url"] for line in problems if line["state"] != "broken"]
        require(not unverified, f"the link report has not verified {unverified}")
        self._broken = {line["url"] for line in problems}
        require(len(self._broken) == len(problems), "the link report has a link twice")
        require_same(self._broken, _dead_links(answers) | self.hanging, "the link report")


class UpdateAudit(Audit):
    """For a job with a budget, whose runs answer only for the pages that they ask for."""

    lag = SHARING + MAX_AGE

    def _check_urls(self, records, answers):
        require(self.site.home in _urls_of(records), "the seed has no record")

    def _check_copy(self, answers):
        asked = {(url, text) for url, text in self._copy.items() if url in answers}
        require_same(asked, _texts(answers), "the feed's copy")

    def _check_links(self, output, answers):
        """It can have no link report."""


def _urls_of(records):
    urls = Counter(record["url"] for record in records)
    doubled = [url for url, count in urls.items() if count > 1]
    require(not doubled, f"more than one record for {doubled}")
    return set(urls)


def _check_files(output):
    listed = {file["name"]: file for file in output.manifest["files"]}
    require_same(set(os.listdir(output.path)), {*listed, "manifest.json"}, "files")
    for name, file in listed.items():
        data = (output.path / name).read_bytes()
        found = (len(data), hashlib.sha256(data).hexdigest())
        require(found == (file["size"], file["sha256"]), f"{name} does not match the manifest")


def _stands_for(record, answer):
    if record["status"] != answer.status or record["redirect"] != answer.redirect:
        return False
    return answer.status != 200 or record["text"] == answer.text


def _texts(answers):
    return {(url, answer.text) for url, answer in answers.items() if answer.status == 200}


def _dead_links(answers):
    links = {link for answer in answers.values() for link in answer.links}
    return {link for link in links if _final_status(link, answers) == 404}


def _final_status(url, answers):
    answer = answers.get(url, NOT_FOUND)
    return _final_status(answer.redirect, answers) if answer.redirect else answer.status
