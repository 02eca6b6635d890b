"""Keeps each row's depth at that of the shortest way to it. Only `max_depth` needs that."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from crawld.model.leads import Outlinks
from crawld.model.url import cleaner
from crawld.model.work import Kind
from crawld.store.backlog import Found
from crawld.store.locked_run import ANY_DEPTH, LockedRun
from crawld.store.states import ASSET, LINKED
from crawld.store.url_rows import URLS_BY_KEY, Link, is_part, key_of


class Lowered(NamedTuple):
    """What the rows that have come nearer to a seed lead to."""

    further: dict[str, int]  # the depth that each URL has by way of them
    in_reach: list[Link]  # their links that were too deep before


def nearer_among(run: LockedRun, links: Iterable[Link], depths: dict[str, int]) -> dict[str, int]:
    """The new depth of each URL to which a link is a shorter way than its row's, in `depths`."""
    nearer: dict[str, int] = {}
    for link in links if run.job.limits.max_depth is not None else ():
        is_nearer = link.depth < nearer.get(link.url, depths.get(link.url, 0))
        if is_nearer and link.kind.has_record and not is_part(link, run):
            nearer[link.url] = link.depth
    return nearer


def lower(run: LockedRun, depths: dict[str, int]) -> Lowered:
    """Give these URLs' rows these depths, unless they are as near already."""
    further: dict[str, int] = {}
    in_reach: list[Link] = []
    has_parts = run.job.assets == "site"
    sql = f"SELECT id, url, depth, kind, linked, redirect, links FROM urls WHERE {URLS_BY_KEY}"
    rows = run.tx.rows(sql, run.id, [key_of(url) for url in depths])
    for row, url, old_depth, kind, linked, redirect, stored in rows:
        depth = depths[url]
        if depth >= old_depth:
            continue
        run.tx.run("UPDATE urls SET depth = ? WHERE id = ?", depth, row)
        if not stored or (has_parts and kind == ASSET and linked != LINKED):
            continue
        outlinks = msgspec.json.decode(stored, type=Outlinks)
        if has_parts:
            outlinks.level = [cleaner(run.job.scope.drop_params)(redirect)] if redirect else []
        for target in outlinks.level:
            further[target] = min(depth, further.get(target, ANY_DEPTH))
        for target in outlinks.deeper:
            further[target] = min(depth + 1, further.get(target, ANY_DEPTH))
            if run.job.assets and depth < run.deepest <= old_depth:
                in_reach.append(Link(target, Kind.PAGE, depth + 1, url))
    return Lowered(further, in_reach)


def by_now(run: LockedRun, found: Found) -> int:
    """A shorter way to the source may have been found while its links waited."""
    if run.job.limits.max_depth is None:
        return found.depth
    sql = "SELECT depth FROM urls WHERE run = ? AND key = ?"
    depth = run.tx.value(sql, run.id, key_of(found.source))
    return found.depth if depth is None else min(found.depth, int(depth))
