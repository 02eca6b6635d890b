"""Reads the rows that a node may fetch next.

A claim writes nothing: the host's lease already keeps other nodes off its rows, and the node
remembers which ones it has in hand.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from crawld.model.leads import asset_refusal, kind_of_asset
from crawld.model.url import domain_of
from crawld.model.work import MAX_SIBLINGS, Chain, Claim, Jar, Kind, LaneRef, Run, Task, Want
from crawld.store import robots
from crawld.store.database import Row, Tx, each_of
from crawld.store.locked_run import LockedRun
from crawld.store.seen_cache import scope_of
from crawld.store.states import GATED, LANE_HAS_ROWS, LINKED, PENDING, UNGATED
from crawld.store.url_rows import URLS_BY_KEY, key_of

PROBE_AMONG = 2000

_COLUMNS = """not_before, id, turn, url, kind, depth, referrer, rank, attempts, crashes, chain,
              serves, held, pattern, trust, linked"""
_NOT_BEFORE = 0  # its place among those
_KINDS = tuple(Kind)
_NO_CHAIN = Chain()


class _LaneRow(NamedTuple):
    version: int = 0
    has_served: int = 0
    robots_asked: int = 0
    robots_until: int = 0


def claim(tx: Tx, wants: Sequence[Want]) -> tuple[list[Claim], list[Jar]]:
    """Lanes of one origin are claimed together: each gets the URLs that any of the others gets."""
    sql = "SELECT id, version, served, robots_asked, robots_until FROM lanes WHERE id IN ?"
    rows = tx.rows(sql, [want.lane.id for want in wants])
    lanes = {lane: _LaneRow(*rest) for lane, *rest in rows}
    claims = []
    by_origin = defaultdict(list)
    for want in wants:
        lane = lanes.get(want.lane.id, _LaneRow())
        run = want.run
        lacks_robots = run.job.reads_robots and lane.robots_until <= tx.now and not run.stopping
        claims.append(_claim_lane(tx, want, lane, lacks_robots))
        if not lacks_robots and not run.stopping:
            by_origin[want.lane.origin].append((want, claims[-1].tasks))
    for siblings in by_origin.values():
        if 1 < len(siblings) <= MAX_SIBLINGS:
            _add_each_others_urls(tx, siblings)
    for want, claimed in zip(wants, claims, strict=True):
        tasks = claimed.tasks
        if tasks:
            _apply_scope(tx, want.run, tasks)
        if tasks and want.run.job.recrawl.trust_lastmod and not want.run.stopping:
            _add_lastmods(tx, want.run, tasks)
    return claims, _jars(tx, wants, claims)


def retire(tx: Tx, lanes: Sequence[LaneRef]) -> list[int]:
    """Take lanes off the list of those with work, if they really have none."""
    for run in sorted({lane.run for lane in lanes}):
        LockedRun(tx, run)
    sql = f"UPDATE lanes SET ready_at = NULL WHERE id IN ? AND NOT {LANE_HAS_ROWS} RETURNING id"
    return tx.column(sql, [lane.id for lane in lanes])


def blame(tx: Tx, rows: list[int], weight: int) -> None:
    """These rows were under way when the process died. They go to the back of their lanes."""
    sql = f"""UPDATE urls SET crashes = crashes + ?,
                  not_before = CASE WHEN not_before < ? THEN ? ELSE not_before END
              WHERE id IN ? AND state = {PENDING}"""
    tx.run(sql, weight, tx.now, tx.now, rows)


def _claim_lane(tx: Tx, want: Want, lane: _LaneRow, lacks_robots: bool) -> Claim:
    tasks, more_in = _due(tx, want, UNGATED if lacks_robots else GATED)
    gated = f"SELECT 1 FROM urls WHERE lane = ? AND state = {PENDING} AND gated = {GATED} LIMIT 1"
    waits_for_robots = lacks_robots and bool(tx.value(gated, want.lane.id))
    robots_are_new = lane.robots_until > tx.now and lane.robots_until != want.robots_stamp
    return Claim(
        lane=want.lane.id,
        version=lane.version,
        tasks=tasks,
        more_in=more_in,
        empty=more_in is None and not waits_for_robots,
        has_served=bool(lane.has_served),
        robots_stamp=lane.robots_until if robots_are_new else want.robots_stamp or 0,
        robots_are_new=robots_are_new,
        robots=robots.load_if_small(tx, want.lane.id) if robots_are_new else None,
        needs_robots=waits_for_robots and not lane.robots_asked,
    )


def _due(tx: Tx, want: Want, up_to_gate: int) -> tuple[list[Task], float | None]:
    """The rows to fetch now, and the seconds until another is due."""
    sql = f"""SELECT {_COLUMNS} FROM urls
              WHERE lane = ? AND state = {PENDING} AND gated <= ? AND NOT id IN ?
              ORDER BY gated, not_before, id LIMIT ?"""
    limit = PROBE_AMONG if want.probe else want.limit + 1
    rows = tx.rows(sql, want.lane.id, up_to_gate, want.in_hand, limit)
    now = 2**62 if want.run.stopping else tx.now
    due = [row for row in rows if row[_NOT_BEFORE] <= now]
    later = [row[_NOT_BEFORE] for row in rows if row[_NOT_BEFORE] > now]
    if want.probe:  # the next rows in line may all be in one broken corner of a healthy site
        random.shuffle(due)
    tasks = [_task(want, row) for row in due[: want.limit]]
    if len(due) > want.limit:
        return tasks, 0.0
    return tasks, tx.until(min(later)) if later else None


def _add_each_others_urls(tx: Tx, siblings: list[tuple[Want, list[Task]]]) -> None:
    keys = list({key_of(task.url, task.kind) for _, tasks in siblings for task in tasks})
    if not keys:
        return
    # The state is tested here, or the planner might read all that is pending by its index.
    sql = f"SELECT state, {_COLUMNS} FROM urls WHERE {URLS_BY_KEY}"
    for want, tasks in siblings:
        taken = {*want.in_hand, *(task.id for task in tasks)}
        rows = tx.rows(sql, want.run.id, keys)
        pending = [tuple(row) for state, *row in rows if state == PENDING]
        due = [_task(want, row) for row in sorted(pending) if row[_NOT_BEFORE] <= tx.now]
        tasks += [task for task in due if task.id not in taken]


def _task(want: Want, row: Row) -> Task:
    _, row_id, version, url, kind, depth, referrer, rank, attempts, crashes, *rest = row
    chain, serves, held, pattern, trust, linked = rest
    lane = want.lane
    return Task(
        id=row_id,
        run=lane.run,
        lane=lane.id,
        host=lane.host,
        token=want.token,
        version=version,
        url=url,
        kind=_KINDS[kind],
        depth=depth,
        referrer=referrer,
        rank=rank,
        attempts=attempts,
        crashes=crashes,
        chain=msgspec.json.decode(chain, type=Chain) if chain else _NO_CHAIN,
        robots_for=serves,
        deferred_record=held,
        pattern=pattern,
        trust=trust,
        linked=linked == LINKED,
    )


def _apply_scope(tx: Tx, run: Run, tasks: list[Task]) -> None:
    """Rows are judged by the scope as they are claimed, so that an edit's cost does not grow."""
    was_edited = run.edition and not run.stopping  # if it stops, they all expire anyway
    if not was_edited and not any(task.kind is Kind.ASSET for task in tasks):
        return
    scope = scope_of(tx, run.id)
    for place, task in enumerate(tasks):
        if task.kind is Kind.ASSET:
            kind = kind_of_asset(task.url, scope)
            embedded = not asset_refusal(task.url, run.job, scope)
            unwanted = kind is Kind.ASSET and not embedded
            tasks[place] = replace(task, kind=kind, embedded=embedded, unwanted=unwanted)
        elif task.kind is Kind.PAGE and was_edited and scope.refusal(task.url):
            tasks[place] = replace(task, unwanted=True)


def _add_lastmods(tx: Tx, run: Run, tasks: list[Task]) -> None:
    """A seed is always asked for, since it may be fetched before the sitemap that dates it."""
    keys = [key_of(task.url, task.kind) for task in tasks]
    sql = f"SELECT key, lastmod FROM lastmods WHERE {each_of('lastmods', 'run', 'key')}"
    lastmods: dict[str, str] = dict(tx.rows(sql, run.id, keys))
    for place, (task, key) in enumerate(zip(tasks, keys, strict=True)):
        if key in lastmods and task.kind is Kind.PAGE:
            tasks[place] = replace(task, lastmod=lastmods[key])


def _jars(tx: Tx, wants: Sequence[Want], claims: list[Claim]) -> list[Jar]:
    """For lanes that are new to the asker, or were redirected to, perhaps by another node."""
    hosts = defaultdict(list)
    for want, claimed in zip(wants, claims, strict=True):
        if want.robots_stamp is None or any(task.chain.cookie for task in claimed.tasks):
            hosts[want.run.id].append(want.lane.host)
    jars = []
    for run, names in hosts.items():
        if tx.value("SELECT 1 FROM cookies WHERE run = ? LIMIT 1", run):
            wanted = each_of("cookies", "run", "domain")
            sql = f"SELECT run, domain, version, cookies FROM cookies WHERE {wanted}"
            jars += [Jar(*row) for row in tx.rows(sql, run, [domain_of(name) for name in names])]
    return jars
