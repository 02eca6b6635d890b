"""A URL that is both embedded and linked. It has one row, whichever of the two is met first.

Under `scope.assets: site`, an asset is fetched even if the limits keep out a link to it, and is a
page only once they have admitted one. From its first link on, its row has that link's depth.
"""

from collections.abc import Iterable

from crawld.model.dead_ends import Trust
from crawld.model.parsing import HTML_TYPES
from crawld.model.work import Kind, Result
from crawld.store import pages, waiting_assets
from crawld.store.locked_run import LockedRun
from crawld.store.states import (
    ASSET,
    LINK_PARKED,
    LINKED,
    ONLY_EMBEDDED,
    PARKED,
    PENDING,
    UNLINKED,
)
from crawld.store.url_rows import URLS_BY_KEY, Link, is_free, key_of, nearest_by_key

MOST_NESTED = 50  # assets within assets, such as modules, with their redirects
MOST_NESTED_FRAMES = 3

# For the row of a parked link.
AS_ASSET = f"""linked = CASE WHEN kind = {ASSET} THEN linked ELSE {LINK_PARKED} END,
               kind = {ASSET}, pattern = NULL, trust = {Trust.NEVER_PARKED:d}"""


def is_nested_too_deep(run: LockedRun, result: Result) -> bool:
    """Whether its own assets are left out, since neither `max_depth` nor a dead end stops them."""
    task = result.task
    if not task.is_only_embedded:
        return False
    sql = f"SELECT referrer, redirect FROM urls WHERE run = ? AND key = ? AND {ONLY_EMBEDDED}"
    url, level = task.referrer, 1
    for _ in range(MOST_NESTED - 1):
        rows = run.tx.rows(sql, run.id, key_of(url)) if url else []
        if not rows:
            return False
        url, redirect = rows[0]
        level += not redirect
        if level == MOST_NESTED_FRAMES and result.media_type in HTML_TYPES:
            break
    return True


def count_without_rows(run: LockedRun, urls: list[str]) -> int:
    sql = f"SELECT COUNT(*) FROM urls WHERE {URLS_BY_KEY}"
    return len(urls) - int(run.tx.value(sql, run.id, [*map(key_of, urls)])) if urls else 0


def unpark(run: LockedRun, links: Iterable[Link]) -> None:
    """A page needs its assets, also those that a limit has kept out as links."""
    keys = list(nearest_by_key(link for link in links if is_free(link, run)))
    sql = f"SELECT id FROM urls WHERE {URLS_BY_KEY} AND state + 0 = {PARKED}"
    if keys and (rows := run.tx.column(sql, run.id, keys)):
        sql = f"UPDATE urls SET state = {PENDING}, rank = 0, {AS_ASSET} WHERE id IN ?"
        lanes = run.tx.column(f"{sql} RETURNING lane", rows)
        run.tally.urls += len(lanes)
        run.woken.update(lanes)


def mark_linked(run: LockedRun, links: Iterable[Link]) -> list[str]:
    """Returns those assets that these links have made pages, and that have been read."""
    is_limited = run.job.assets == "site"  # else each asset has taken a place already
    by_key = nearest_by_key(link for link in links if link.kind in (Kind.SEED, Kind.PAGE))
    sql = f"""SELECT id, key, depth, linked, links IS NOT NULL FROM urls
              WHERE {URLS_BY_KEY} AND {ONLY_EMBEDDED}"""
    rows = run.tx.rows(sql, run.id, list(by_key)) if by_key else []
    read = []
    for row, key, depth, linked, was_read in rows:
        link = by_key[key]
        if is_limited:
            depth = link.depth if linked == UNLINKED else min(depth, link.depth)
            linked = LINK_PARKED
        needs_place = is_limited and not link.chain
        if link.depth <= run.deepest and (run.places_left or not needs_place):
            run.tally.admitted += needs_place
            linked = LINKED
            read += [link.url] if was_read else []
            pages.note_way(run, link.url, depth, link.referrer)
            waiting_assets.release_linked(run, row, link)
        pattern = link.pattern if linked == LINKED else None
        sql = "UPDATE urls SET linked = ?, depth = ?, pattern = COALESCE(pattern, ?) WHERE id = ?"
        run.tx.run(sql, linked, depth, pattern, row)
    return read


def admit_parked_links(run: LockedRun, most: int) -> list[str]:
    """Returns the assets that the limits now let be pages."""
    nearest = f"""SELECT id FROM urls WHERE run = ? AND linked = {LINK_PARKED} AND depth <= ?
                  ORDER BY depth, id LIMIT ?"""
    sql = f"UPDATE urls SET linked = {LINKED} WHERE id IN ({nearest})"
    sql += " RETURNING id, url, depth, referrer"
    rows = run.tx.rows(sql, run.id, run.deepest, min(most, run.places_left))
    run.tally.admitted += len(rows)
    for _, url, depth, referrer in rows:
        pages.note_way(run, url, depth, referrer)
    waiting_assets.release(run, [row for row, *_ in rows])
    return [url for _, url, *_ in rows]
