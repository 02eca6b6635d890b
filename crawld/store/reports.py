"""What the link report is made from, and each job's history of problem links."""

from collections.abc import Iterator, Sequence

import msgspec

from crawld.model.links import Fate, Problem
from crawld.store.database import Database, Tx


def fates(database: Database, run: int) -> Iterator[list[Fate]]:
    """Pages first: a URL that was both crawled and checked is judged by the crawl."""
    sql = """SELECT key, url, outcome, status, error, detail, redirect, kind FROM urls
             WHERE run = ? AND kind >= 2 AND state = 3 AND key > ? ORDER BY key LIMIT 2000"""
    for checks in (False, True):
        for rows in database.pages(sql, run, start=""):
            yield [Fate(*row[1:-1]) for row in rows if (row[-1] == 5) == checks]


def refs(database: Database, run: int) -> Iterator[list[tuple[str, bytes]]]:
    sql = "SELECT id, url, refs FROM refs WHERE run = ? AND id > ? ORDER BY id LIMIT 50"
    return ([(url, packed) for _, url, packed in rows] for rows in database.pages(sql, run))


def history(tx: Tx, job: str) -> list[Problem]:
    stored = tx.column("SELECT problem FROM problems WHERE job = ?", job)
    return [msgspec.json.decode(each, type=Problem) for each in stored]


def replace_history(tx: Tx, job: str, problems: Sequence[Problem]) -> None:
    tx.run("DELETE FROM problems WHERE job = ?", job)
    tx.insert("problems (job, problem)", ((job, msgspec.json.encode(p)) for p in problems))
