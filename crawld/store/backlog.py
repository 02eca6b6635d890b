"""Admissions that were too many for the transaction that met them, kept in slices for later.

A slice is deleted in the transaction that carries it out, so a crash neither loses nor repeats it.
The tags and the fields' names are stored.
"""

from collections.abc import Collection, Iterable
from typing import Any, TypeVar

import msgspec

from crawld.model.leads import Outlinks
from crawld.model.updates import Source
from crawld.store.database import FIRST_ONLY, Tx
from crawld.store.locked_run import LockedRun

SLICE = 500  # URLs

Urls = TypeVar("Urls", list[str], dict[str, str], dict[str, int])


class Seeds(msgspec.Struct, tag="Seeds"):
    """Some of the job's seeds."""

    urls: list[str]


class Found(msgspec.Struct, tag="Found"):
    """Some of the URLs in a page or a sitemap, which the scope has yet to judge."""

    source: str
    depth: int  # of the source
    outlinks: Outlinks
    pattern: str | None = None  # of the source
    trust: int = 0  # of all that it links to
    is_unjudged: bool = False  # the source came as an asset, so no one knows if it is useful


class Checks(msgspec.Struct, tag="Checks"):
    """Some URLs that may be worth checking."""

    source: str
    urls: list[str]


class Actions(msgspec.Struct, tag="Actions"):
    """Some links that look like actions, each with its sign, or that a profile's rule skips."""

    source: str
    depth: int  # of the source
    signs: dict[str, str]
    by_profile: bool = False


class Nearer(msgspec.Struct, tag="Nearer"):
    """Some URLs to which a shorter way has been found."""

    depths: dict[str, int]


class Promoted(msgspec.Struct, tag="Promoted"):
    """Some assets that have become pages, and so may lead further than they did."""

    urls: list[str]


class Lastmods(msgspec.Struct, tag="Lastmods"):
    """Some of the dates that a sitemap gives, by URL."""

    dates: dict[str, str]


class News(msgspec.Struct, tag="News"):
    """Some of the dates that a sitemap or a feed gives to an update run, in seconds."""

    source: Source
    dates: dict[str, int]
    is_new: bool = False  # the feed lacked them last time


class Named(msgspec.Struct, tag="Named"):
    """Some URLs that a trigger has named."""

    urls: list[str]


class Unparking(msgspec.Struct, tag="Unparking"):
    """The limits may have room for more of the parked rows."""


Slice = Seeds | Found | Checks | Actions | Nearer | Promoted | Lastmods | News | Named | Unparking

_decode = msgspec.msgpack.Decoder(Slice).decode


def size_of(piece: Slice) -> int:
    """In URLs. A step whose size is not known ahead counts as a whole slice."""
    if isinstance(piece, Found):
        return len(piece.outlinks.deeper) + len(piece.outlinks.level)
    if isinstance(piece, Seeds | Checks | Named):
        return len(piece.urls)
    if isinstance(piece, News):
        return len(piece.dates)
    return len(piece.signs) if isinstance(piece, Actions) else SLICE


def add(run: LockedRun, slices: Iterable[Slice]) -> None:
    rows = ((run.id, each.__struct_config__.tag, msgspec.msgpack.encode(each)) for each in slices)
    run.tx.insert("backlog (run, kind, slice)", rows)
    run.has_new_backlog = True


def take(run: LockedRun) -> Slice | None:
    """The oldest."""
    sql = """DELETE FROM backlog
             WHERE id = (SELECT id FROM backlog WHERE run = ? ORDER BY id LIMIT 1)
             RETURNING slice"""
    stored = run.tx.value(sql, run.id)
    return None if stored is None else _decode(stored)


def has(run: LockedRun, kind: type[Slice] | None = None) -> bool:
    where = f"AND kind = '{kind.__struct_config__.tag}'" if kind else ""
    return bool(run.tx.value(f"SELECT 1 FROM backlog WHERE run = ? {where} LIMIT 1", run.id))


def runs_with_some(tx: Tx, only: Collection[str] | None) -> list[int]:
    """Those that are running. What a run that stops has left here is pruned with its other rows."""
    # The first test adds nothing, but lets the partial index `runs_unfinished` be used.
    sql = f"""SELECT id, job FROM runs WHERE state <> 'ended' AND state = 'running'
              AND EXISTS (SELECT 1 FROM backlog WHERE run = runs.id {FIRST_ONLY}) ORDER BY id"""
    return [run for run, job in tx.rows(sql) if only is None or job in only]


def in_slices(urls: Urls) -> list[Urls]:
    """A list of URLs in lists, or a dictionary by URL in dictionaries."""
    items: list[Any] = list(urls.items()) if isinstance(urls, dict) else urls
    return [type(urls)(items[start : start + SLICE]) for start in range(0, len(items), SLICE)]


def outlinks_in_slices(outlinks: Outlinks) -> list[Outlinks]:
    if len(outlinks.level) + len(outlinks.deeper) <= SLICE:
        return [outlinks] if outlinks.level or outlinks.deeper else []
    parts = [Outlinks(level=some) for some in in_slices(outlinks.level)]
    return parts + [Outlinks(deeper=some) for some in in_slices(outlinks.deeper)]
