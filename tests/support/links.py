"""Link reports that are worked out with no crawl."""

import json
import sqlite3

from crawld.model.job import Job, LinkRules
from crawld.model.parsing import Refs, pack
from crawld.outputs.links import formats
from crawld.outputs.links.findings import Findings
from crawld.outputs.links.graph import LinkGraph
from crawld.outputs.links.problems import Fate

HOME = "https://a.example/"


def answered(url, status, redirect=None):
    return Fate(url, "fetched", status, None, None, redirect)


def judged(pages, fates, history=(), day="Monday", complete=True, **rules):
    """The findings of a run. `pages` has each page's Refs by its URL."""
    db = sqlite3.connect("")
    findings = Findings(db)
    findings.add_history(history)
    graph = LinkGraph(Job(seeds=(HOME,), links=LinkRules(**rules)), db, findings)
    graph.add_fates([*fates, answered(HOME, 200)])
    graph.add_pages([(url, pack(refs)) for url, refs in pages.items()])
    graph.judge(day, complete)
    return findings


def sharing(pages, dead_links):
    """The findings for so many pages, which all have the same dead links."""
    dead = [f"{HOME}dead/{number:04}" for number in range(dead_links)]
    refs = Refs([(url, "", "text") for url in dead], [])
    urls = [f"{HOME}{number:06}" for number in range(pages)]
    return judged(dict.fromkeys(urls, refs), [answered(url, 404) for url in dead])


def lines_of(findings):
    return [json.loads(line) for line in b"".join(formats.as_jsonl(findings)).splitlines()]
