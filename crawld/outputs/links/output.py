"""`links`: the run's broken links, as `links.jsonl`, `links.csv` and `links.html`.

Each page's links wait in the table `refs` until the run ends. The table `problems` has each job's
links that are still open, which gives a problem its history.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

import msgspec

from crawld.model import leads
from crawld.model.files import Appended, File
from crawld.model.job import Job
from crawld.model.scope import Scope
from crawld.model.settlement import Settlement
from crawld.model.url import trap_in
from crawld.model.work import Kind
from crawld.outputs.base import Needs, Output
from crawld.outputs.ending import Ending
from crawld.outputs.links.problems import Fate, LinkProblem
from crawld.store import retention
from crawld.store.admission import Admission, Link
from crawld.store.database import Database, Tx
from crawld.store.locked_run import LockedRun
from crawld.store.states import DONE, SEED


class LinkReport(Output):
    """It has the run check the URLs that its pages refer to, but that it does not crawl."""

    name = "links"
    needs = Needs(assets=True, refs=True)

    def commit(
        self, run: LockedRun, settlements: Sequence[Settlement], appended: Appended | None
    ) -> None:
        rows = []
        for each in settlements:
            parsed = each.result.parsed
            if each.step.succeeded and parsed and parsed.refs:
                rows.append((run.id, each.task.url, parsed.refs))
        run.tx.insert("refs (run, url, refs)", rows)

    def further_urls(
        self, run: LockedRun, admission: Admission, settlements: Sequence[Settlement]
    ) -> list[Link]:
        job = run.job
        links = []
        for each in settlements:
            links += admission.checks(_not_crawled(each, job, admission.scope), each.task.url)
        return links

    def finish(self, ending: Ending) -> list[File]:
        from crawld.outputs.links import formats  # most runs never need these

        try:
            found, still_open = _find_problems(ending)
        except sqlite3.OperationalError as error:  # of the scratch database
            raise OSError(0, str(error), str(ending.scratch)) from None
        ending.last_steps.append(partial(_replace_history, still_open))
        manifest = ending.manifest
        manifest.counts.links = formats.tally(found)
        csv_rows = sum(len(problem.referrers) or 1 for problem in found)
        return [
            ending.write("links.jsonl", formats.as_jsonl(found), len(found)),
            ending.write("links.csv", formats.as_csv(found), csv_rows),
            ending.write("links.html", formats.as_html(found, manifest), len(found)),
        ]

    def prune(self, tx: Tx, run: int) -> int:
        return retention.delete_some(tx, "refs", run)


def _not_crawled(settlement: Settlement, job: Job, scope: Scope) -> list[str]:
    """The URLs that a response refers to, and that the crawl itself will not ask for."""
    task = settlement.task
    step = settlement.step
    parsed = settlement.result.parsed
    if step.action == "follow" and step.redirect and task.kind.has_record:
        refused = leads.redirect_refusal(step.redirect, leads.kind_of_target(task), job, scope)
        return [step.redirect] if refused and not trap_in(step.redirect) else []
    if not parsed or not step.succeeded:
        return []
    if task.kind is Kind.CHECK:  # a style sheet
        return parsed.assets if scope.on_site(task.url) else []
    if not task.kind.has_record:
        return []
    followed = leads.outlinks_of(parsed, task.kind, job).deeper
    outside = [url for url in followed if scope.refusal(url)]
    return outside if job.scope.assets else outside + parsed.assets


def _find_problems(ending: Ending) -> tuple[list[LinkProblem], list[LinkProblem]]:
    from crawld.outputs.links.graph import LinkGraph

    store = ending.store
    call = ending.thread.call
    with closing(LinkGraph(ending.job, ending.scratch, ending.beat)) as graph:
        for fates in _fates(store, ending.run):
            call(graph.add_fates, fates)
        sql = "SELECT id, url, refs FROM refs WHERE run = ? AND id > ? ORDER BY id LIMIT 50"
        for rows in store.in_slices(sql, ending.run):
            call(graph.add_pages, [(url, refs) for _, url, refs in rows])
        history = store.read(_history, ending.job.name)
        return call(graph.problems, history, ending.manifest.started_at, ending.manifest.complete)


def _fates(store: Database, run: int) -> Iterator[list[Fate]]:
    """Pages first: a URL that was both crawled and checked is judged by the crawl."""
    sql = f"""SELECT key, kind, url, outcome, status, error, detail, redirect FROM urls
              WHERE run = ? AND kind >= {SEED} AND state = {DONE} AND key > ?
              ORDER BY key LIMIT 2000"""
    for checks in (False, True):
        for rows in store.in_slices(sql, run, start=""):
            yield [Fate(*rest) for _, kind, *rest in rows if (kind == Kind.CHECK) == checks]


def _history(tx: Tx, job: str) -> list[LinkProblem]:
    stored = tx.column("SELECT problem FROM problems WHERE job = ?", job)
    return [msgspec.json.decode(each, type=LinkProblem) for each in stored]


def _replace_history(problems: Sequence[LinkProblem], run: LockedRun) -> None:
    job = run.job.name
    run.tx.run("DELETE FROM problems WHERE job = ?", job)
    rows = ((job, msgspec.json.encode(problem)) for problem in problems)
    run.tx.insert("problems (job, problem)", rows)
