"""Keeps a page's chunks, and the index of their words, equal to its line in the feed."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence

import msgspec

from crawld.search.words import indexed, without_links

CONTENTS = ("markdown", "text")  # those of a job that has chunks
MERGED_AT_ONCE = 1000  # pages of the file

_MOVE = "UPDATE chunks SET (place, url) = (?1, ?2) WHERE id = ?3 AND (place, url) <> (?1, ?2)"
_INDEX = "INSERT INTO words (words, rowid, title, headings, text) VALUES (?, ?, ?, ?, ?)"


class Chunk(msgspec.Struct):
    """As the feed has it."""

    url: str
    headings: list[str]
    text: str


def chunks_of(db: sqlite3.Connection, page_url: str) -> list[Chunk]:
    sql = """SELECT chunks.url, headings, text FROM pages JOIN chunks ON page = pages.id
             WHERE pages.url = ? ORDER BY place"""
    rows = db.execute(sql, [page_url])
    return [Chunk(url, msgspec.json.decode(headings), text) for url, headings, text in rows]


def put(db: sqlite3.Connection, page: int, chunks: Sequence[Chunk], title: str | None) -> None:
    """Only those that differ are written. The page's row must still have its earlier title."""
    sql = """SELECT chunks.id, title, headings, text
             FROM chunks JOIN pages ON pages.id = page WHERE page = ? ORDER BY place DESC"""
    old = defaultdict(list)
    for row, *said in db.execute(sql, [page]):
        old[tuple(said)].append(row)
    for place, chunk in enumerate(chunks):
        headings = msgspec.json.encode(chunk.headings).decode()
        if same := old.get((title, headings, chunk.text)):
            db.execute(_MOVE, [place, chunk.url, same.pop()])
            continue
        sql = "INSERT INTO chunks (page, place, url, headings, text) VALUES (?, ?, ?, ?, ?)"
        row = db.execute(sql, [page, place, chunk.url, headings, chunk.text]).lastrowid
        db.execute(_INDEX, [None, row, *_words(title, headings, chunk.text)])
    for row, gone in sorted((row, gone) for gone, rows in old.items() for row in rows):
        db.execute(_INDEX, ["delete", row, *_words(*gone)])
        db.execute("DELETE FROM chunks WHERE id = ?", [row])


def merge_some(db: sqlite3.Connection) -> bool:
    """Only this erases the words of chunks that have gone. False once it is all done."""
    before = db.total_changes
    db.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", [-MERGED_AT_ONCE])
    return db.total_changes - before > 1


def _words(title: str | None, headings: str, text: str) -> list[str]:
    path = " ".join(msgspec.json.decode(headings))
    return [indexed(title or ""), indexed(path), indexed(without_links(text))]
