"""The assets of pages that are not known to be useful, through which a dead end could go on.

Only a link gives a row the pattern by which it is judged. So such an asset waits: for a link to it,
for a useful page that embeds it, or until the run has no page left. One that a link has put in a
dead end is fetched then too, as a mere asset, and its link still counts as parked.
"""

from collections.abc import Iterable

from crawld.model.dead_ends import Trust
from crawld.model.job import Job
from crawld.model.parsing import HTML_TYPES
from crawld.model.work import Kind, Result
from crawld.store.backlog import Found
from crawld.store.locked_run import LockedRun
from crawld.store.states import ASSET, DEAD_END, LINKED, PARKED, PENDING, UNLINKED, WAITING_ASSET
from crawld.store.url_rows import URLS_BY_KEY, Link, key_of

AT_ONCE = 4000


def links_to(urls: list[str], found: Found, job: Job) -> list[Link]:
    is_in_doubt = found.is_unjudged or found.trust == Trust.BY_A_USELESS_PAGE
    may_wait = is_in_doubt and job.scope.dead_ends == "skip"
    trust = Trust.BY_A_USELESS_PAGE if may_wait else Trust.NEVER_PARKED
    return [Link(url, Kind.ASSET, found.depth, found.source, trust=trust) for url in urls]


def mark_embedded(run: LockedRun, links: Iterable[Link]) -> None:
    """A link may have come first. If it is parked, the archive still needs the file."""
    if keys := [key_of(link.url) for link in links if link.may_wait]:
        sql = f"""UPDATE urls SET kind = {ASSET}, linked = {LINKED} WHERE {URLS_BY_KEY}
                  AND kind + 0 = {Kind.PAGE:d} AND state + 0 IN ({PENDING}, {DEAD_END})"""
        run.tx.run(sql, run.id, keys)


def release(run: LockedRun, rows: list[int]) -> None:
    """Those of these rows that wait."""
    if rows:
        sql = f"UPDATE urls SET state = {PENDING} WHERE id IN ? AND {WAITING_ASSET} RETURNING lane"
        lanes = run.tx.column(sql, rows)
        run.tally.waiting_assets -= len(lanes)
        run.woken.update(lanes)


def release_linked(run: LockedRun, row: int, link: Link) -> None:
    """If it waits, it is now as if the link had come first."""
    if run.tally.waiting_assets:
        sql = f"UPDATE urls SET trust = ?, referrer = ? WHERE id = ? AND {WAITING_ASSET}"
        run.tx.run(sql, int(link.trust), link.referrer, row)
        release(run, [row])


def release_loaded(run: LockedRun, results: Iterable[Result]) -> None:
    """The files that a browser has just been given, since later they would be fetched again."""
    if not run.tally.waiting_assets:
        return
    keys = {
        key_of(each.request.url)
        for result in results
        for each in result.loaded
        if each.response.status == 200 and each.response.media_type not in HTML_TYPES
    }
    sql = f"""UPDATE urls SET trust = {Trust.NEVER_PARKED:d}
              WHERE {URLS_BY_KEY} AND {WAITING_ASSET} RETURNING id"""
    release(run, run.tx.column(sql, run.id, list(keys)) if keys else [])


def release_some(run: LockedRun) -> bool:
    """The run has no page left, so no link to them is to come. False if none is left."""
    sql = f"SELECT id FROM urls WHERE run = ? AND {WAITING_ASSET} LIMIT {AT_ONCE}"
    rows = run.tx.column(sql, run.id)
    release(run, rows)
    return bool(rows) or _take_from_dead_ends(run)


def _take_from_dead_ends(run: LockedRun) -> bool:
    """If assets take places under `max_pages`, the caller must admit them."""
    if not run.job.assets or not run.tally.counts.skipped.get("dead_end"):
        return False
    needs_places = run.job.assets != "site" and run.state == "running"
    state = PARKED if needs_places else PENDING
    some = f"""SELECT id FROM urls WHERE lane IN (SELECT id FROM lanes WHERE run = ?)
               AND state = {DEAD_END} AND kind + 0 = {ASSET} LIMIT {AT_ONCE}"""
    sql = f"""UPDATE urls SET state = {state}, linked = {UNLINKED}, pattern = NULL,
                  trust = {Trust.BY_A_USELESS_PAGE:d} WHERE id IN ({some}) RETURNING lane"""
    lanes = run.tx.column(sql, run.id)
    if not needs_places:
        run.tally.urls += len(lanes)
        run.woken.update(lanes)
    return bool(lanes)
