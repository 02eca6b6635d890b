"""What the store knows of one URL in a job's newest run."""

from typing import NamedTuple

import msgspec

from crawld.model.job import Job
from crawld.model.robots import Robots
from crawld.model.scope import Scope
from crawld.model.url import cleaner, origin_of
from crawld.model.work import Kind
from crawld.store import robots
from crawld.store.admission import SeenCache, key_of
from crawld.store.database import Tx
from crawld.store.locked_run import Tally, spec_of
from crawld.store.migrations import State


class UrlRow(NamedTuple):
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


class Finding(NamedTuple):
    url: str  # as the job spells it
    run: int
    job: Job
    scope: Scope
    row: UrlRow | None
    robots: Robots | None  # None if it has not been read


def find(tx: Tx, name: str, url: str) -> Finding:
    sql = "SELECT id, number, edition, tally FROM runs WHERE job = ? ORDER BY number DESC LIMIT 1"
    [(run, number, edition, tally)] = tx.rows(sql, name)
    job, moves = spec_of(tx, run, edition).job, msgspec.json.decode(tally, type=Tally).moves
    url = cleaner(job.scope.drop_params)(url)
    sql = """SELECT id, state, not_before, depth, referrer, attempts, outcome, status, error,
                 detail, redirect FROM urls WHERE run = ? AND key = ?"""
    keys = (key_of(url, kind) for kind in (Kind.PAGE, Kind.CHECK, Kind.SITEMAP))
    found = next((row for key in keys for row in tx.rows(sql, run, key)), None)
    row = UrlRow(found[0], State(found[1]), tx.until(found[2]), *found[3:]) if found else None
    sql = "SELECT id FROM lanes WHERE run = ? AND origin = ? AND robots_until > 0"
    lane = tx.value(sql, run, origin_of(url))
    scope = SeenCache.of(tx, run, edition, moves).scope
    tx.cache.clear()  # questions are rare, and a run's seeds may be many
    return Finding(url, number, job, scope, row, robots.load(tx, lane) if lane else None)
