"""What the store knows of one URL in a job's newest run."""

from typing import NamedTuple

from crawld.model.dead_ends import DeadEnd
from crawld.model.errors import NotFound
from crawld.model.job import Job
from crawld.model.robots import Robots
from crawld.model.scope import Scope
from crawld.model.url import cleaner, origin_of, without_fragment
from crawld.model.work import Kind
from crawld.store import robots
from crawld.store.database import Tx
from crawld.store.dead_ends import dead_end_of
from crawld.store.locked_run import decode_tally, spec_of
from crawld.store.seen_cache import scope_of
from crawld.store.states import State
from crawld.store.updates import visits
from crawld.store.url_rows import key_of


class UrlRow(NamedTuple):
    """A URL's row, as far as people are told of it."""

    id: int
    state: State
    due_in: float
    depth: int
    referrer: str | None
    attempts: int
    outcome: str | None
    status: int | None
    error: str | None
    detail: str | None
    redirect: str | None
    wall: str | None


class LastVisit(NamedTuple):
    """What a job with a budget knows of a URL."""

    run: int
    was_read: bool
    turn_in: float
    depth: int
    referrer: str | None


class Finding(NamedTuple):
    """All that is needed to explain what became of a URL."""

    url: str  # as the job spells it
    run: int
    job: Job
    scope: Scope
    row: UrlRow | None
    robots: Robots | None  # None if it has not been read
    waits_for_sitemaps: bool
    dead_end: DeadEnd | None = None  # if its row is parked in one
    visit: LastVisit | None = None


def find(tx: Tx, name: str, url: str, last_run: int = 2**31 - 1) -> Finding:
    """Raises NotFound if the job has been removed since that run, and its rows with it."""
    sql = """SELECT id, number, edition, tally, pruned FROM runs WHERE job = ? AND number <= ?
             ORDER BY number DESC LIMIT 1"""
    [(run, number, edition, tally, is_pruned)] = tx.rows(sql, name, last_run)
    if is_pruned:
        raise NotFound(f"{name} was removed, with its URLs; ask once its next run has started")
    job = spec_of(tx, run, edition).job
    scope = scope_of(tx, run)
    tx.cache.clear()  # questions are rare, and a run's seeds may be many
    if not _row_of(tx, run, url):  # an asset keeps its parameters
        url = cleaner(job.scope.drop_params)(url if job.renders else without_fragment(url))
    sql = "SELECT id FROM lanes WHERE run = ? AND origin = ? AND robots_until > 0"
    lane = tx.value(sql, run, origin_of(url))
    rules = robots.load(tx, lane) if lane else None
    waits = decode_tally(tally).waits_for_sitemaps
    row = _row_of(tx, run, url)
    dead_end = dead_end_of(tx, row.id) if row and row.state is State.DEAD_END else None
    return Finding(url, number, job, scope, row, rules, waits, dead_end, _visit_of(tx, job, url))


def _visit_of(tx: Tx, job: Job, url: str) -> LastVisit | None:
    where = "job = ? AND key = ? AND read_at > 0"
    for each in visits.select(tx, where, job.name, visits.key_for(url)) if job.updates else ():
        turn_in = tx.until(each.turn_from + int(job.recrawl.max_age * 1000))
        return LastVisit(each.asked_in, each.pace is not None, turn_in, each.depth, each.referrer)
    return None


def _row_of(tx: Tx, run: int, url: str) -> UrlRow | None:
    sql = """SELECT id, state, not_before, depth, referrer, attempts, outcome, status, error,
                 detail, redirect, wall FROM urls WHERE run = ? AND key = ?"""
    for kind in (Kind.PAGE, Kind.CHECK, Kind.SITEMAP, Kind.ACTION):
        for row, state, not_before, *rest in tx.rows(sql, run, key_of(url, kind)):
            return UrlRow(row, State(state), tx.until(not_before), *rest)
    return None
