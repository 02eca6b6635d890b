"""Keeps what each pattern of URLs has given a run, and parks and samples the rows of dead ends.

A claim writes nothing, so it only marks the rows that are to be parked. They pass to the committer
without a request, as any row does that has a verdict.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from crawld.model import dead_ends
from crawld.model.dead_ends import PATIENCE, DeadEnd, History, Trust, Worth
from crawld.model.settlement import Settlement
from crawld.model.url_patterns import is_a_listing
from crawld.model.work import Chain, Task, Want
from crawld.store.admission import Admission
from crawld.store.backlog import SLICE
from crawld.store.database import Tx, each_of
from crawld.store.locked_run import LockedRun
from crawld.store.states import DEAD_END, PARKED
from crawld.store.url_rows import URLS_BY_KEY, key_of

MOST_SHOWN = 10  # dead ends of a run
MOST_LINES_KEPT = 400  # of a page
SAMPLE_AT_ONCE = 20  # patterns

_SAID_NOTHING_NEW = "it said nothing new, so in a dead end it is not added to a feed"

Name = tuple[int, str]  # a lane, and a pattern
T = TypeVar("T")

_decode = msgspec.msgpack.Decoder(History).decode


def screen(tx: Tx, want: Want, tasks: list[Task], is_needed: Callable[[Task], bool]) -> None:
    """Mark which of these claimed rows are to be parked, and which pages examined."""
    if want.run.job.scope.dead_ends == "follow" or not (names := _names_of(tx, tasks)):
        return
    histories = _load(tx, names.values())
    claimed: Counter[str] = Counter()
    if any(history.is_in_doubt(pattern) for (_, pattern), history in histories.items()):
        claimed.update(tx.column("SELECT pattern FROM urls WHERE id IN ?", want.in_hand))
    for place, task in enumerate(tasks):
        if not (pattern := task.pattern) or task.deferred_record:
            continue
        history = histories[names[task.id]]
        is_too_many = history.is_in_doubt(pattern) and claimed[pattern] >= history.allowance
        is_under_way = task.attempts or task.crashes or task.chain.hops
        is_trusted = task.trust >= Trust.NEVER_PARKED
        if is_too_many and not (is_under_way or is_trusted or is_needed(task)):
            tasks[place] = replace(task, parks=True)
            continue
        if history.wants_examining(pattern, claimed[pattern]):
            tasks[place] = replace(task, is_examined=True)
        claimed[pattern] += 1


class Judge:
    """Counts one run's part of a batch."""

    def __init__(self, run: LockedRun, batch: Sequence[Settlement]) -> None:
        self._run = run
        is_on = run.job.scope.dead_ends == "skip"
        judged = [each for each in batch if each.task.pattern and is_on]
        self._names = _names_of(run.tx, [each.task for each in batch])
        self._histories = _load(run.tx, (self._names[each.task.id] for each in judged))
        self._pages = {each.task.id: dead_ends.page_hash(each.result) for each in judged}
        lines = {line for each in judged for line in _hashes_in(_lines_of(each))}
        hashes = [str(each) for each in lines.union(self._pages.values())]
        sql = f"SELECT hash FROM texts WHERE {each_of('texts', 'run', 'hash')}"
        self._read = set(map(int, run.tx.column(sql, run.id, hashes))) if hashes else set()
        self._newly_read: list[int] = []
        self._useless: list[int] = []  # rows
        self._owe_credit: list[int] = []  # the rows that links to useful pages made
        self._parked = Counter(self._names[each.task.id] for each in batch if each.step.parks)

    def is_useless(self, settlement: Settlement) -> bool:
        """Count a row that is done, or whose redirect is to a page that the run has."""
        task = settlement.task
        if task.id not in self._pages or task.deferred_record:
            return False
        history = self._histories[self._names[task.id]]
        page = self._pages[task.id]
        if task.trust == Trust.SAMPLE:
            history.note_sample(task.pattern or "")
        is_useful = history.note(task.pattern or "", task.url, self._worth(settlement, page), page)
        settlement.is_useless = is_useful is False and task.trust != Trust.NEVER_PARKED
        if settlement.is_useless:
            self._useless.append(task.id)
        if is_useful and task.trust == Trust.BY_A_USELESS_PAGE:
            self._owe_credit.append(task.chain.hops[0][0] if task.chain.hops else task.id)
        return is_useful is False or (is_useful is None and history.streak > 0)

    def close(self, admission: Admission) -> None:
        run = self._run
        tx = run.tx
        tx.insert("texts (run, hash)", [(run.id, str(each)) for each in self._newly_read])
        if self._useless:
            sql = "UPDATE urls SET detail = ? WHERE id IN ? AND detail IS NULL AND status = 200"
            tx.run(sql, _SAID_NOTHING_NEW, self._useless)
        self._credit_referrers()
        self._histories = _load(tx, self._parked.keys() - self._histories.keys()) | self._histories
        rows = [
            (run.id, *name, msgspec.msgpack.encode(history), self._parked[name])
            for name, history in self._histories.items()
        ]
        tail = """ON CONFLICT (lane, pattern) DO UPDATE SET history = excluded.history,
                  parked = patterns.parked + excluded.parked, sampled = 0"""
        tx.insert("patterns (run, lane, pattern, history, parked)", rows, tail)
        run.tally.urls -= self._parked.total()
        run.tally.admitted -= self._parked.total()
        run.tally.skip({"dead_end": self._parked.total()})
        if run.tally.counts.skipped.get("dead_end") and self._histories:
            self._revive()
            _sum_up(run)
            admission.admit_parked()

    def _worth(self, settlement: Settlement, page: int) -> Worth:
        worth = dead_ends.worth_by_answer(settlement.result, settlement.step)
        if worth != "presumed":
            return worth
        lines = _lines_of(settlement)
        is_copy = page in self._read
        is_new = any(map(self._read.isdisjoint, (lines or {}).items()))
        unread = [each for each in (page, *_hashes_in(lines)) if each not in self._read]
        new = unread[:MOST_LINES_KEPT]
        self._read.update(new)
        self._newly_read += new
        parsed = settlement.result.parsed
        if is_copy or not parsed:
            return "copy"
        if lines is None:
            return "new" if settlement.task.is_examined else "presumed"  # as a file is
        return "new" if is_new else "numbered" if parsed.is_numbered else "useless"

    def _credit_referrers(self) -> None:
        if not self._owe_credit:
            return
        sql = "SELECT DISTINCT referrer FROM urls WHERE id IN ? AND referrer IS NOT NULL"
        keys = [*map(key_of, self._run.tx.column(sql, self._owe_credit))]
        names = _names_by_key(self._run, keys).values()
        self._histories = _load(self._run.tx, names) | self._histories
        for lane, pattern in names:
            self._histories[lane, pattern].reward(pattern)

    def _revive(self) -> None:
        """Listings wait for the run's end: what they lead to may be reached more cheaply."""
        for name, history in self._histories.items():
            if not history.streak and not is_a_listing(name[1]):
                _release(self._run, name, "id", SLICE // len(self._histories) + 1, is_sample=False)


def sample(run: LockedRun) -> bool:
    """The run has nothing else to do, so bring back some parked rows. False if none is worth it."""
    if not run.tally.counts.skipped.get("dead_end") or run.cut_short():
        return False
    sql = f"""SELECT lane, pattern, history, parked FROM patterns
              WHERE run = ? AND parked > 0 AND sampled <= ? LIMIT {SAMPLE_AT_ONCE}"""
    follows = run.job.scope.dead_ends == "follow"  # since an edit
    patterns = run.tx.rows(sql, run.id, int(follows))
    for lane, pattern, stored, parked in patterns:
        count = SLICE if follows else min(SLICE, _decode(stored).samples(pattern, parked))
        # The plainest URLs are the likeliest to be pages, and the keys are as good as random.
        shares = (("LENGTH(url), key", count - count // 2), ("key", count // 2))
        if not sum(_release(run, (lane, pattern), *share, is_sample=True) for share in shares):
            sql = "UPDATE patterns SET sampled = 1 WHERE lane = ? AND pattern = ?"
            run.tx.run(sql, lane, pattern)
    _sum_up(run)
    Admission(run).admit_parked()
    return bool(patterns)


def in_dead_ends(run: LockedRun, keys: list[str]) -> set[str]:
    """Those of these rows whose patterns have parked ones."""
    names = _names_by_key(run, keys)
    sql = "SELECT parked FROM patterns WHERE lane = ? AND pattern = ?"
    ended = {name for name in set(names.values()) if run.tx.value(sql, *name)}
    return {key for key, name in names.items() if name in ended}


def dead_end_of(tx: Tx, row: int) -> DeadEnd | None:
    """That of a parked row."""
    where = "(p.lane, pattern) = (SELECT lane, pattern FROM urls WHERE id = ?)"
    return next(iter(_dead_ends(tx, where, row)), None)


def _release(run: LockedRun, name: Name, order: str, most: int, is_sample: bool) -> int:
    """They join the rows that wait for room under the limits. Returns how many there were."""
    some = f"""SELECT id FROM urls WHERE lane = ? AND pattern = ? AND state = {DEAD_END}
               ORDER BY {order} LIMIT ?"""
    trust = f"{Trust.SAMPLE:d}" if is_sample else "trust"
    sql = f"UPDATE urls SET state = {PARKED}, trust = {trust} WHERE id IN ({some})"
    count = run.tx.run(sql, *name, most)
    run.leave_dead_end(*name, count)
    return count


def _sum_up(run: LockedRun) -> None:
    where = f"p.run = ? AND parked > 0 ORDER BY parked DESC, pattern LIMIT {2 * MOST_SHOWN}"
    spent = [each for each in _dead_ends(run.tx, where, run.id) if each.useless >= PATIENCE]
    run.tally.dead_ends = spent[:MOST_SHOWN]


def _dead_ends(tx: Tx, where: str, parameter: int) -> list[DeadEnd]:
    sql = f"""SELECT history, origin, pattern, parked FROM patterns p
              JOIN lanes ON lanes.id = p.lane WHERE {where}"""
    return [_decode(history).as_dead_end(*rest) for history, *rest in tx.rows(sql, parameter)]


def _load(tx: Tx, names: Iterable[Name]) -> dict[Name, History]:
    histories = {(lane, pattern): History() for lane, pattern in names}
    by_lane = defaultdict(list)
    for lane, pattern in histories:
        by_lane[lane].append(pattern)
    sql = f"SELECT pattern, history FROM patterns WHERE {each_of('patterns', 'lane', 'pattern')}"
    for lane, patterns in by_lane.items():
        for pattern, stored in tx.rows(sql, lane, patterns):
            histories[lane, pattern] = _decode(stored)
    return histories


def _names_of(tx: Tx, tasks: list[Task]) -> dict[int, Name]:
    """By row, for those that have a pattern."""
    return _names(tx, {t.id: (t.lane, t.pattern, t.chain) for t in tasks if t.pattern})


def _names_by_key(run: LockedRun, keys: list[str]) -> dict[str, Name]:
    sql = f"SELECT key, lane, pattern, chain FROM urls WHERE {URLS_BY_KEY} AND pattern IS NOT NULL"
    rows = {
        key: (lane, pattern, msgspec.json.decode(chain, type=Chain) if chain else Chain())
        for key, lane, pattern, chain in (run.tx.rows(sql, run.id, keys) if keys else ())
    }
    return _names(run.tx, rows)


def _names(tx: Tx, rows: Mapping[T, tuple[int, str, Chain]]) -> dict[T, Name]:
    """A redirect's target counts in the lane of the link, which may be another origin's."""
    sources = {name: chain.hops[0][0] for name, (*_, chain) in rows.items() if chain.hops}
    sql = "SELECT id, lane FROM urls WHERE id IN ?"
    lanes: dict[int | None, int] = dict(tx.rows(sql, [*sources.values()]) if sources else ())
    return {
        name: (lanes.get(sources.get(name), lane), pattern)
        for name, (lane, pattern, _) in rows.items()
    }


def _lines_of(settlement: Settlement) -> dict[int, int] | None:
    parsed = settlement.result.parsed
    return parsed.lines if parsed and settlement.task.is_examined else None


def _hashes_in(lines: dict[int, int] | None) -> set[int]:
    return {*lines, *lines.values()} if lines else set()
