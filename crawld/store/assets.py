"""A URL that is both embedded and linked. It has one row, whichever of the two is met first."""

from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from crawld.model.dead_ends import Trust
from crawld.model.leads import Outlinks
from crawld.model.work import Chain, Kind, Result
from crawld.store.backlog import Found
from crawld.store.locked_run import LockedRun
from crawld.store.states import PARKED, PENDING
from crawld.store.url_rows import URLS_BY_KEY, Link, is_free, nearest_by_key


def unpark(run: LockedRun, links: Iterable[Link]) -> list[Link]:
    """A page needs its assets, also those that a limit has kept out as links. Returns those."""
    assets = nearest_by_key(link for link in links if is_free(link, run))
    found = f"""SELECT id, key, lane, kind, depth FROM urls
                WHERE {URLS_BY_KEY} AND state + 0 = {PARKED}"""
    sql = f"""UPDATE urls SET state = {PENDING}, kind = {Kind.ASSET:d}, depth = ?, rank = 0,
                  pattern = NULL, trust = {Trust.NEVER_PARKED:d} WHERE id = ?"""
    linked = []
    for row, key, lane, kind, depth in run.tx.rows(found, run.id, list(assets)) if assets else ():
        run.tally.urls += run.tx.run(sql, assets[key].depth, row)
        run.woken.add(lane)
        if kind != Kind.ASSET:
            linked.append(assets[key]._replace(kind=Kind.PAGE, depth=depth))
    return linked


def mark_linked(run: LockedRun, links: Iterable[Link]) -> tuple[list[Link], list[Found]]:
    """Returns what those assets led to before they were pages: redirects' targets, and links."""
    pages = nearest_by_key(
        link for link in links if link.kind in (Kind.SEED, Kind.PAGE) and link.depth <= run.deepest
    )
    sql = f"""SELECT id, key, depth, redirect, links FROM urls
              WHERE {URLS_BY_KEY} AND kind + 0 = {Kind.ASSET:d} AND linked = 0"""
    targets, found = [], []
    max_pages = run.job.limits.max_pages
    for row, key, depth, redirect, stored in run.tx.rows(sql, run.id, list(pages)) if pages else ():
        link = pages[key]._replace(depth=min(depth, pages[key].depth))  # as if it had come first
        if run.job.assets == "site" and not link.chain:  # it has taken no place so far
            if max_pages is not None and run.tally.admitted >= max_pages:
                run.tally.has_unadmitted_assets = True
                continue
            run.tally.admitted += 1
        run.tx.run("UPDATE urls SET linked = 1 WHERE id = ?", row)
        if redirect:
            targets.append(link._replace(url=redirect, chain=Chain()))
        elif stored and (deeper := msgspec.json.decode(stored, type=Outlinks).deeper):
            found.append(Found(link.url, link.depth, Outlinks(deeper), link.pattern, link.trust))
    return targets, found


def add_late_links(run: LockedRun, results: Sequence[Result]) -> None:
    """Bring `Task.linked` up to date, since a link may have been found after the claim."""
    by_row = {result.task.id: result for result in results if result.task.embedded}
    sql = "SELECT id FROM urls WHERE id IN ? AND linked = 1"
    for row in run.tx.column(sql, list(by_row)) if by_row else ():
        by_row[row].task = replace(by_row[row].task, linked=True)
