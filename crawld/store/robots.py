"""Each lane's robots.txt: when it must be fetched, and what it said."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from crawld.model.robots import FRESH_FOR, Robots, pack_rules
from crawld.model.work import Kind, LaneRef
from crawld.store.admission import Admission
from crawld.store.database import Tx
from crawld.store.locked_run import LockedRun
from crawld.store.url_rows import Link

FAILURE_STANDS_FOR = 600.0
SMALL = 8000  # bytes as stored, or about 150 rules


class _Stored(Robots, frozen=True):
    rules: tuple[tuple[bool, str], ...] = ()  # format 1 has these, in place of the two texts


def ask(tx: Tx, lanes: Sequence[LaneRef]) -> list[LaneRef]:
    """Add a row for each lane's robots.txt, unless one is on its way. Returns the lanes woken."""
    by_run = defaultdict(list)
    for lane in lanes:
        by_run[lane.run].append(lane.id)
    woken = []
    for run_id in sorted(by_run):
        run = LockedRun(tx, run_id)
        if run.state != "running":
            continue
        sql = """UPDATE lanes SET robots_asked = 1
                 WHERE id IN ? AND robots_asked = 0 AND robots_until <= ? RETURNING id, origin"""
        links = [
            Link(f"{origin}/robots.txt", Kind.ROBOTS, 0, robots_for=lane_id)
            for lane_id, origin in tx.rows(sql, by_run[run_id], tx.now)
        ]
        Admission(run).offer(links)
        woken += run.close()
    return woken


def save(run: LockedRun, lane: int, robots: Robots) -> None:
    tx = run.tx
    until = tx.after(FAILURE_STANDS_FOR if robots.error else FRESH_FOR)
    tx.run("UPDATE lanes SET robots_asked = 0, robots_until = ? WHERE id = ?", until, lane)
    run.woken.add(lane)
    # Rules that were read outlast a failure to read them again.
    action = "NOTHING" if robots.error else "UPDATE SET robots = excluded.robots"
    row = (lane, run.id, msgspec.json.encode(robots))
    tx.insert("robots", [row], f"ON CONFLICT (lane) DO {action}")


def load(tx: Tx, lane: int) -> Robots:
    return _decode(tx.value("SELECT robots FROM robots WHERE lane = ?", lane))


def load_if_small(tx: Tx, lane: int) -> Robots | None:
    """None if it is too large for each of thousands of lanes to keep one like it in memory."""
    sql = "SELECT CASE WHEN length(robots) <= ? THEN robots END FROM robots WHERE lane = ?"
    found = tx.column(sql, SMALL, lane)
    if found == [None]:
        return None
    return _decode(found[0] if found else None)


def _decode(data: bytes | None) -> Robots:
    stored = msgspec.json.decode(data or b"{}", type=_Stored)
    patterns, needles = (
        pack_rules(stored.rules) if stored.rules else (stored.patterns, stored.needles)
    )
    return Robots(patterns, needles, stored.delay, stored.sitemaps, stored.error, stored.detail)
