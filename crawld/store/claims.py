"""Reads the rows that a node may fetch next.

A claim writes nothing: the host's lease already keeps other nodes off its rows, and the node
remembers which ones it has in hand.
"""

import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from crawld.model.url import domain_of
from crawld.model.work import Chain, Claim, Jar, Kind, LaneRef, Run, Task
from crawld.store import pages, robots
from crawld.store.admission import SeenCache, key_of
from crawld.store.database import Row, Tx
from crawld.store.locked_run import LockedRun, Tally

_COLUMNS = """not_before, id, turn, url, kind, depth, referrer, rank, attempts, crashes, chain,
              serves, held"""
PROBE_AMONG = 2000
_KINDS = tuple(Kind)
_NO_CHAIN = Chain()


class Want(NamedTuple):
    lane: LaneRef
    run: Run
    token: int
    limit: int
    in_hand: list[int]
    robots_stamp: int | None  # of the asker's copy; None if the lane is new to it
    probe: bool = False  # the site is down


def claim(
    tx: Tx, wants: Sequence[Want], exists: Callable[[str], bool] = lambda _: True
) -> tuple[list[Claim], list[Jar]]:
    """Lanes of one origin are claimed together: each gets the URLs that any of the others gets.

    `exists` says whether a file of earlier output is still there.
    """
    sql = "SELECT id, version, served, robots_asked, robots_until FROM lanes WHERE id IN ?"
    lanes = {row[0]: row[1:] for row in tx.rows(sql, [want.lane.id for want in wants])}
    claims, open_lanes = [], []
    for want in wants:
        version, served, asked, until = lanes.get(want.lane.id, (0, 0, 0, 0))
        shut = want.run.job.reads_robots and until <= tx.now and not want.run.stopping
        tasks, more_in, empty = _due(tx, want, shut)
        fresh = until > tx.now and until != want.robots_stamp
        claims.append(
            Claim(
                lane=want.lane.id,
                version=version,
                tasks=tasks,
                more_in=more_in,
                empty=empty,
                served=bool(served),
                robots_stamp=until if fresh else want.robots_stamp or 0,
                robots=robots.load(tx, want.lane.id) if fresh else None,
                needs_robots=shut and not asked and not empty and _has_gated(tx, want),
            )
        )
        if not shut and not want.run.stopping:
            open_lanes.append((want, claims[-1].tasks))
    _add_siblings(tx, open_lanes)
    for want, claimed in zip(wants, claims, strict=True):
        if want.run.edition and claimed.tasks:
            _mark_unwanted(tx, want.run, claimed.tasks)
        if want.run.number > 1 and claimed.tasks and not want.run.stopping:
            pages.with_past(tx, want.run, claimed.tasks, exists)
    return claims, _jars(tx, wants, claims)


def retire(tx: Tx, lanes: Sequence[LaneRef]) -> list[int]:
    """Take lanes off the list of those with work, if they really have none."""
    for run in sorted({lane.run for lane in lanes}):
        LockedRun(tx, run)
    sql = """UPDATE lanes SET ready_at = NULL WHERE id IN ?
             AND NOT EXISTS (SELECT 1 FROM urls WHERE lane = lanes.id AND state = 0) RETURNING id"""
    return tx.column(sql, [lane.id for lane in lanes])


def blame(tx: Tx, rows: list[int]) -> None:
    """These rows were being fetched or parsed when the process died."""
    tx.run("UPDATE urls SET crashes = crashes + 1 WHERE id IN ?", rows)


def _due(tx: Tx, want: Want, shut: bool) -> tuple[list[Task], float | None, bool]:
    sql = f"""SELECT {_COLUMNS} FROM urls
              WHERE lane = ? AND state = 0 AND gated <= ? AND NOT id IN ?
              ORDER BY gated, not_before, id LIMIT ?"""
    params = (want.lane.id, int(not shut), want.in_hand)
    rows = tx.rows(sql, *params, PROBE_AMONG if want.probe else want.limit + 1)
    now = 2**62 if want.run.stopping else tx.now
    due = [row for row in rows if row[0] <= now]
    later = [row[0] for row in rows if row[0] > now]
    if want.probe:  # the next rows in line may all be in one broken corner of a healthy site
        random.shuffle(due)
    more_in = 0.0 if len(due) > want.limit else tx.until(min(later)) if later else None
    empty = more_in is None and not (shut and _has_gated(tx, want))
    return [_task(want, row) for row in due[: want.limit]], more_in, empty


def _has_gated(tx: Tx, want: Want) -> bool:
    sql = "SELECT 1 FROM urls WHERE lane = ? AND state = 0 AND gated = 1 LIMIT 1"
    return bool(tx.value(sql, want.lane.id))


def _add_siblings(tx: Tx, lanes: list[tuple[Want, list[Task]]]) -> None:
    by_origin: dict[str, list[tuple[Want, list[Task]]]] = {}
    for want, tasks in lanes:
        by_origin.setdefault(want.lane.origin, []).append((want, tasks))
    sql = f"SELECT {_COLUMNS}, state FROM urls WHERE run = ? AND key IN ?"
    for siblings in by_origin.values():
        if len(siblings) == 1:
            continue
        keys = list({key_of(task.url, task.kind) for _, tasks in siblings for task in tasks})
        for want, tasks in siblings if keys else ():
            have = {*want.in_hand, *(task.id for task in tasks)}
            rows = tx.rows(sql, want.run.id, keys)
            new = [r[:-1] for r in rows if r[-1] == 0 and r[0] <= tx.now and r[1] not in have]
            tasks += [_task(want, row) for row in sorted(new)]


def _task(want: Want, row: Row) -> Task:
    _, row_id, turn, url, kind, depth, referrer, rank, attempts, crashes, chain, serves, held = row
    lane = want.lane
    return Task(
        id=row_id,
        run=lane.run,
        lane=lane.id,
        host=lane.host,
        token=want.token,
        turn=turn,
        url=url,
        kind=_KINDS[kind],
        depth=depth,
        referrer=referrer,
        rank=rank,
        attempts=attempts,
        crashes=crashes,
        chain=msgspec.json.decode(chain, type=Chain) if chain else _NO_CHAIN,
        serves=serves,
        held=held,
    )


def _mark_unwanted(tx: Tx, run: Run, tasks: list[Task]) -> None:
    """An edit is applied to waiting rows as they are claimed, so its cost does not grow."""
    [(edition, tally)] = tx.rows("SELECT edition, tally FROM runs WHERE id = ?", run.id)
    scope = SeenCache.of(tx, run.id, edition, msgspec.json.decode(tally, type=Tally).moves).scope
    for place, task in enumerate(tasks):
        if (task.kind is Kind.PAGE and scope.refusal(task.url)) or (
            task.kind is Kind.ASSET and (scope.excluded_by(task.url) or not run.job.scope.assets)
        ):
            tasks[place] = msgspec.structs.replace(task, unwanted=True)


def _jars(tx: Tx, wants: Sequence[Want], claims: list[Claim]) -> list[Jar]:
    """For lanes that are new to the asker, or were redirected to, perhaps by another node."""
    hosts: dict[int, list[str]] = {}
    for want, claimed in zip(wants, claims, strict=True):
        if want.robots_stamp is None or any(task.chain.cookie for task in claimed.tasks):
            hosts.setdefault(want.run.id, []).append(want.lane.host)
    jars = []
    for run, names in hosts.items():
        if tx.value("SELECT 1 FROM cookies WHERE run = ? LIMIT 1", run):
            sql = "SELECT run, domain, version, cookies FROM cookies WHERE run = ? AND domain IN ?"
            jars += [Jar(*row) for row in tx.rows(sql, run, [domain_of(name) for name in names])]
    return jars
