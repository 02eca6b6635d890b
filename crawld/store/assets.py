"""A URL that is both embedded and linked. It has one row, whichever of the two is met first.

Under `scope.assets: site`, an asset is fetched even if the limits keep out a link to it, and is a
page only once they have admitted one. From its first link on, its row has that link's depth.

Only a link gives a row the pattern by which it is judged. So that a dead end cannot go on through
its assets, those of a page that is not known to be useful wait: for a link to them, for a useful
page that embeds them, or for the run's end.
"""

from collections.abc import Iterable

from crawld.model.dead_ends import Trust
from crawld.model.parsing import HTML_TYPES
from crawld.model.work import Kind, Result, Task
from crawld.store import pages
from crawld.store.backlog import Found
from crawld.store.locked_run import LockedRun
from crawld.store.states import (
    ASSET,
    DONE,
    LINK_PARKED,
    LINKED,
    ONLY_EMBEDDED,
    PARKED,
    PENDING,
    UNLINKED,
    WAITING_ASSET,
)
from crawld.store.url_rows import URLS_BY_KEY, Link, is_free, key_of, nearest_by_key

MOST_NESTED = 50  # assets within assets, such as modules, with their redirects
MOST_NESTED_FRAMES = 3
RELEASED_AT_ONCE = 4000

# For the row of a parked link.
AS_ASSET = f"""linked = CASE WHEN kind = {ASSET} THEN linked ELSE {LINK_PARKED} END,
               kind = {ASSET}, pattern = NULL, trust = {Trust.NEVER_PARKED:d}"""


def links_to(urls: list[str], found: Found) -> list[Link]:
    may_wait = found.is_unjudged or found.trust == Trust.BY_A_USELESS_PAGE
    trust = Trust.BY_A_USELESS_PAGE if may_wait else Trust.NEVER_PARKED
    return [Link(url, Kind.ASSET, found.depth, found.source, trust=trust) for url in urls]


def has_waited(task: Task) -> bool:
    """Whether nothing but the run's end has released it."""
    return task.embedded and task.trust == Trust.BY_A_USELESS_PAGE and not task.pattern


def release(run: LockedRun, rows: list[int]) -> None:
    """Those of these rows that are waiting assets."""
    sql = f"UPDATE urls SET state = {PENDING} WHERE id IN ? AND {WAITING_ASSET} RETURNING lane"
    run.woken.update(run.tx.column(sql, rows) if rows else ())


def release_some(run: LockedRun) -> None:
    """The run has no page left, so no link to them is to come."""
    some = f"SELECT id FROM urls WHERE run = ? AND {WAITING_ASSET} LIMIT {RELEASED_AT_ONCE}"
    release(run, run.tx.column(some, run.id))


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
    sql = f"""SELECT id, key, state, trust, depth, linked, links IS NOT NULL FROM urls
              WHERE {URLS_BY_KEY} AND {ONLY_EMBEDDED}"""
    rows = run.tx.rows(sql, run.id, list(by_key)) if by_key else []
    read = []
    for row, key, state, trust, depth, linked, was_read in rows:
        link = by_key[key]
        if is_limited:
            depth = link.depth if linked == UNLINKED else min(depth, link.depth)
            linked = LINK_PARKED
        elif state == DONE and trust == link.trust == Trust.BY_A_USELESS_PAGE:
            continue  # a page that links to itself must not escape the limit on nesting
        needs_place = is_limited and not link.chain
        if link.depth <= run.deepest and (run.places_left or not needs_place):
            run.tally.admitted += needs_place
            linked = LINKED
            read += [link.url] if was_read else []
            pages.note_way(run, link.url, depth, link.referrer)
            _judge_as_linked(run, row, link)
        run.tx.run("UPDATE urls SET linked = ?, depth = ? WHERE id = ?", linked, depth, row)
    return read


def _judge_as_linked(run: LockedRun, row: int, link: Link) -> None:
    run.tx.run("UPDATE urls SET pattern = COALESCE(pattern, ?) WHERE id = ?", link.pattern, row)
    sql = f"UPDATE urls SET trust = ?, referrer = ? WHERE id = ? AND {WAITING_ASSET} RETURNING id"
    release(run, run.tx.column(sql, int(link.trust), link.referrer, row))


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
    release(run, [row for row, *_ in rows])
    return [url for _, url, *_ in rows]
