"""Makes the link report as a run ends: from the store, by way of a scratch database, to its files.

The hub only hands slices from the store's thread to the ending's, and back.
"""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from crawld.model.files import File
from crawld.model.job import Job
from crawld.model.scope import Scope
from crawld.model.url import without_query
from crawld.model.work import Kind
from crawld.outputs.ending import Ending
from crawld.outputs.links import formats, history
from crawld.outputs.links.findings import Findings
from crawld.outputs.links.graph import LinkGraph
from crawld.outputs.links.judge import Judge
from crawld.outputs.links.page import Page
from crawld.outputs.links.problems import Fate
from crawld.runtime.heartbeat import beat
from crawld.store.database import Database, Row
from crawld.store.seen_cache import moves_of
from crawld.store.states import DONE


def write(ending: Ending) -> list[File]:
    try:
        with _scratch_database(ending) as db:
            findings = _find_problems(ending, db)
            _remember(ending, findings)
            return _write_files(ending, findings)
    except sqlite3.OperationalError as error:  # of the scratch database
        code = errno.ENOSPC if error.sqlite_errorcode == sqlite3.SQLITE_FULL else 0
        raise OSError(code, str(error), str(ending.scratch)) from None


@contextmanager
def _scratch_database(ending: Ending) -> Iterator[sqlite3.Connection]:
    path = ending.scratch / f"links-{ending.run}.db"
    db = ending.thread.call(_create, path)
    try:
        yield db
    finally:
        db.interrupt()  # if the process is stopping, the thread may still be at work
        ending.thread.call(db.close)
        ending.thread.call(path.unlink, missing_ok=True)


def _create(path: Path) -> sqlite3.Connection:
    path.unlink(missing_ok=True)
    db = sqlite3.connect(path, check_same_thread=False)
    db.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
    db.set_progress_handler(beat, 100_000)
    return db


def _find_problems(ending: Ending, db: sqlite3.Connection) -> Findings:
    store = ending.store
    call = ending.thread.call
    findings = call(Findings, db, ending.job.folder)
    for rows in history.read(store, ending.job.name):
        beat()
        call(findings.add_history, rows)
    graph = call(lambda: LinkGraph(ending.job, db, (past.url for past in findings.unjudged())))
    for fates in _fates(store, ending.run):
        beat()
        call(graph.add_fates, fates)
    sql = "SELECT id, url, refs FROM refs WHERE run = ? AND id > ? ORDER BY id LIMIT 50"
    for add in (graph.add_pages, graph.add_links):
        for pages in store.in_slices(sql, ending.run):
            call(add, [(url, refs) for _, url, refs in pages])
    scope = call(_scope_after, store.read(moves_of, ending.run), ending.job)
    judge = Judge(ending.job, scope, ending.manifest, graph, findings)
    call(judge.judge)
    ending.manifest.counts.link_coverage = call(judge.coverage)
    return findings


def _scope_after(moves: list[Row], job: Job) -> Scope:
    scope = Scope(job.scope, job.seeds)
    for source, target in moves:
        scope.move(source, target)
    return scope


def _fates(store: Database, run: int) -> Iterator[list[Fate]]:
    """Pages first: a URL that was both crawled and checked is judged by the crawl."""
    sql = f"""SELECT key, url, outcome, status, error, detail, redirect, wall FROM urls
              WHERE run = ? AND kind IN ({{}}) AND state = {DONE} AND key > ?
              ORDER BY key LIMIT 2000"""
    for kinds in ((Kind.SEED, Kind.PAGE, Kind.ASSET), (Kind.CHECK,), (Kind.ACTION,)):
        for rows in store.in_slices(sql.format(", ".join(map(str, kinds))), run, start=""):
            yield [Fate(*rest) for _, *rest in rows]


def _remember(ending: Ending, findings: Findings) -> None:
    rows = findings.next_history()
    done = 0
    while some := ending.thread.call(history.next_slice, rows):
        beat()
        ending.store.write(history.write, ending.run, ending.job.name, done, some)
        done += len(some)
    ending.last_steps.append(partial(history.move_head, done))


def _subject_of(job: Job) -> str:
    if job.folder:
        return job.folder.path
    return f"{without_query(job.seeds[0])} ({job.name})" if len(job.seeds) == 1 else job.name


def _write_files(ending: Ending, findings: Findings) -> list[File]:
    ending.manifest.counts.links = findings.counts
    jsonl = ending.write("links.jsonl", formats.as_jsonl(findings), sum(findings.counts.values()))
    csv = ending.write("links.csv", formats.as_csv(findings), findings.csv_rows)
    page = Page(findings, ending.manifest, _subject_of(ending.job))
    html = ending.write("links.html", page.chunks(), records=0)
    return [jsonl, csv, replace(html, records=page.listed)]
