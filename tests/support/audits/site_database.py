"""The checks of a job's `site.sqlite`."""

import json
import sqlite3
from contextlib import closing

from tests.support.audits.checks import require, require_same
from tests.support.audits.pages import MARK
from tests.support.program import PATIENCE

_CHUNKS = "SELECT pages.url, text FROM chunks LEFT JOIN pages ON pages.id = page"
_MARKS = """SELECT term, pages.url FROM terms
            LEFT JOIN chunks ON chunks.id = doc LEFT JOIN pages ON pages.id = page
            WHERE term GLOB 'mark[0-9]*'"""


def check_site_database(output, copy):
    """Its log has the run's feed. Unless a later run has entered it, it also equals `copy`.

    Says whether that was compared.
    """
    run = output.manifest["run"]
    with closing(_snapshot(output.path.parent / "site.sqlite")) as db:
        damage = db.execute("PRAGMA integrity_check").fetchall()
        require(damage == [("ok",)], f"site.sqlite is damaged: {damage}")
        is_done = db.execute("SELECT 1 FROM runs WHERE run = ? AND is_done", [run]).fetchall()
        require(is_done, "site.sqlite lacks the run")
        logged = db.execute("SELECT url, change FROM changes WHERE run = ?", [run])
        fed = [(line["url"], line["change"]) for line in output.lines("changes.jsonl")]
        require_same(logged, fed, "site.sqlite's log")
        if db.execute("SELECT 1 FROM runs WHERE run > ?", [run]).fetchall():
            return False
        _check_pages(db, copy.pages)
        _check_index(db, copy.pages)
        return True


def check_search(crawld, name, copy, versions):
    """`crawld search` finds just those pages that the copy has in one of these versions."""
    hits = crawld.json("search", name, *(f"mark{each}" for each in versions), "--limit", 100)
    current = [url for url in copy.pages if copy.version_of(url) in versions]
    require(current, f"the copy of {name} has none of the versions {versions}")
    require_same((hit["page_url"] for hit in hits), current, f"crawld search {name}")


def _snapshot(path):
    """A reader that may write also undoes what a killed daemon has left."""
    copy = sqlite3.connect(":memory:")
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", PATIENCE, uri=True)) as db:
        db.backup(copy)
    return copy


def _check_pages(db, lines):
    rows = db.execute("SELECT url, run, title, content, fields FROM pages")
    found = [(*row, json.loads(fields).get("version")) for *row, fields in rows]
    fed = [
        (url, line["run"], line["title"], line["text"], line["fields"]["version"])
        for url, line in lines.items()
    ]
    require_same(found, fed, "site.sqlite's pages")
    chunks = [(url, chunk["text"]) for url, line in lines.items() for chunk in line["chunks"]]
    require_same(db.execute(_CHUNKS), chunks, "site.sqlite's chunks")


def _check_index(db, lines):
    """Each page is found by its own word, and nothing by the word of an earlier version."""
    db.execute("CREATE VIRTUAL TABLE terms USING fts5vocab (words, instance)")
    marks = [(MARK.search(line["text"])[0], url) for url, line in lines.items()]
    require_same(db.execute(_MARKS), marks, "site.sqlite's index")
