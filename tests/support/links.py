"""Link reports that are worked out with no crawl."""

import json
import sqlite3

from crawld.model.files import Counts, Manifest
from crawld.model.job import Job, LinkRules
from crawld.model.parsing import Refs, pack
from crawld.model.scope import Scope
from crawld.outputs.links import formats
from crawld.outputs.links.findings import Findings
from crawld.outputs.links.graph import LinkGraph
from crawld.outputs.links.judge import Judge
from crawld.outputs.links.problems import Fate

HOME = "https://a.example/"


def answered(url, status, redirect=None):
    return Fate(url, "fetched", status, None, None, redirect)


def manifest(day="Monday", complete=True):
    return Manifest("job", 1, "finished", None if complete else "max_pages", day, day, Counts(), [])


def judged(pages, fates, history=(), day="Monday", complete=True, folder=None, **rules):
    """The findings of a run. `pages` has each page's Refs by its URL."""
    db = sqlite3.connect("")
    findings = Findings(db, folder)
    findings.add_history(history)
    job = Job(seeds=(HOME,), links=LinkRules(**rules), folder=folder)
    graph = LinkGraph(job, db, (past.url for past in findings.unjudged()))
    graph.add_fates([*fates, answered(HOME, 200)])
    for add in (graph.add_pages, graph.add_links):
        add([(url, pack(refs)) for url, refs in pages.items()])
    Judge(job, Scope(job.scope, job.seeds), manifest(day, complete), graph, findings).judge()
    return findings


def sharing(pages, dead_links, folder=None):
    """The findings for so many pages, which all have the same dead links."""
    dead = [f"{HOME}dead/{number:04}" for number in range(dead_links)]
    refs = Refs([(url, "", "text") for url in dead], [])
    urls = [f"{HOME}{number:06}" for number in range(pages)]
    return judged(dict.fromkeys(urls, refs), [answered(url, 404) for url in dead], folder=folder)


def lines_of(findings):
    return [json.loads(line) for line in b"".join(formats.as_jsonl(findings)).splitlines()]
