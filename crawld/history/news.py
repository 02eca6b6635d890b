"""A run's changes as a person would have them told, for `changes.html` and for alerts.

A rename is one entry, and so is the same edit on many pages.
"""

import hashlib
import heapq
import sqlite3
from collections import Counter, defaultdict
from itertools import chain, islice
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from crawld.history import questions
from crawld.history.diffs import Comparer, Edit
from crawld.history.file import Version, meta, unpacked, value_of
from crawld.history.questions import Change
from crawld.runtime.heartbeat import beat

KINDS = ("changed", "added", "moved", "removed")
MOST_READ = 20_000  # changes of a run
MOST_EDITS = 20  # of an entry
MOST_SHOWN = 1000  # characters of what went, or came
MOST_COMPARED = 200  # edits, by which pages are known to have had the same
MOST_RENAMED = 0.1  # the share of its text that goes and comes when a page is renamed
MOST_SHARERS = 2  # a line that more of the removed pages have is their template's


class Entry(msgspec.Struct):
    """Some pages, and what has happened to each of them."""

    kind: str
    urls: list[str]
    title: str | None = None  # these three are of the first page
    reason: str | None = None
    moved_to: str | None = None
    edits: list[Edit] = []
    has_more_edits: bool = False


class News(msgspec.Struct):
    """Of one run."""

    entries: list[Entry] = []
    first_pages: int | None = None  # of a first run, which lists none of them
    reread: int = 0  # pages that read otherwise only because the job or crawld has changed
    unread: int = 0  # changes past the most that are read

    @property
    def counts(self) -> dict[str, int]:
        """Of pages, by kind."""
        counts: Counter[str] = Counter()
        for entry in self.entries:
            counts[entry.kind] += len(entry.urls)
        return {kind: counts[kind] for kind in KINDS if counts[kind]}


def comparer_of(db: sqlite3.Connection) -> Comparer:
    """By what the job had in its newest run."""
    lists = (msgspec.json.decode(meta(db, key) or "[]") for key in ("ignore", "drop_params"))
    ignore, drop_params = map(tuple, lists)
    return Comparer(ignore, drop_params, meta(db, "content"))


def news_of(db: sqlite3.Connection, run: int) -> News:
    sql = "SELECT COUNT(*) FROM changes WHERE run = ?"
    total = value_of(db, sql, run)
    if total and value_of(db, "SELECT is_first FROM runs WHERE run = ?", run):
        return News(first_pages=total)
    reread = value_of(db, f"{sql} AND reason = 'reread'", run)
    gathering = _Gathering(comparer_of(db))
    changes = questions.changes_between(db, run - 1, run, with_rereads=False)
    for change in islice(changes, MOST_READ):
        beat()
        gathering.add(change)
    entries = sorted(gathering.entries, key=lambda each: (KINDS.index(each.kind), -len(each.urls)))
    return News(entries, None, reread, max(0, total - reread - MOST_READ))


class _Former(NamedTuple):
    entry: Entry
    packed: bytes  # its last version


class _Gathering:
    """It is given the removals first."""

    def __init__(self, comparer: Comparer) -> None:
        self.entries: list[Entry] = []
        self._comparer = comparer
        self._by_edits: dict[bytes, Entry] = {}
        # Removals: by where they lead, and by their longest lines.
        self._by_target: dict[str, _Former] = {}
        self._by_line: dict[int, list[_Former]] = defaultdict(list)

    def add(self, change: Change) -> None:
        before, after = change.before, change.after
        if before and after:
            self._add_edited(change.url, before, after)
        elif before:
            kind, reason = ("moved", None) if change.moved_to else ("removed", change.reason)
            entry = Entry(kind, [change.url], before.title, reason, change.moved_to)
            self.entries.append(entry)
            former = _Former(entry, before.packed())
            if change.moved_to:
                self._by_target[change.moved_to] = former
            else:
                for key in _keys_of(self._comparer.prose(before)):
                    self._by_line[key].append(former)
        elif after:
            self._add_new(change.url, after)

    def _add_new(self, url: str, version: Version) -> None:
        former = self._by_target.pop(url, None) or self._removal_like(version)
        if not former:
            self.entries.append(Entry("added", [url], version.title))
            return
        entry, packed = former
        entry.kind, entry.title, entry.reason, entry.moved_to = "moved", version.title, None, url
        before = replace(unpacked(packed) or version, canonical=version.canonical)
        self._show(entry, list(islice(self._comparer.edits(before, version), MOST_EDITS + 1)))

    def _removal_like(self, version: Version) -> _Former | None:
        """A page that is renamed without a redirect gets a new heading, and little else."""
        ours = self._comparer.prose(version) if self._by_line else set()
        sharers = (self._by_line.get(key, ()) for key in _keys_of(ours))
        for former in chain.from_iterable(each for each in sharers if len(each) <= MOST_SHARERS):
            if former.entry.kind == "removed":
                theirs = self._comparer.prose(unpacked(former.packed) or Version())
                if sum(map(len, ours ^ theirs)) <= MOST_RENAMED * sum(map(len, ours)):
                    return former
        return None

    def _add_edited(self, url: str, before: Version, after: Version) -> None:
        edits = list(islice(self._comparer.edits(before, after), MOST_COMPARED))
        said = [edit.key for edit in edits] if len(edits) < MOST_COMPARED else url
        key = hashlib.sha256(msgspec.json.encode(said)).digest()
        if key in self._by_edits:
            self._by_edits[key].urls.append(url)
        elif edits:
            self.entries.append(entry := Entry("changed", [url], after.title))
            self._by_edits[key] = entry
            self._show(entry, edits)

    def _show(self, entry: Entry, edits: list[Edit]) -> None:
        entry.edits = [edit.shortened(MOST_SHOWN) for edit in edits[:MOST_EDITS]]
        entry.has_more_edits = len(edits) > MOST_EDITS


def _keys_of(lines: set[str]) -> list[int]:
    return [hash(line) for line in heapq.nlargest(5, lines, key=lambda line: (len(line), line))]
