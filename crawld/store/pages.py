"""What each job remembers of its pages from one run to the next, without their content.

An output may keep a baseline of its own in the same rows. A row whose `fed` is set is kept for it.
"""

from collections.abc import Callable, Sequence

import msgspec

from crawld.model.past import Known, Past
from crawld.model.settlement import Settlement
from crawld.model.work import Run, Task
from crawld.store.admission import key_of
from crawld.store.database import Row, Tx, each_of
from crawld.store.locked_run import LockedRun

FORGET_AMONG = 5000
PAGES_BY_KEY = each_of("pages", "job", "key")

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Known).decode


def add_past(tx: Tx, run: Run, tasks: list[Task], exists: Callable[[str], bool]) -> None:
    """Give each task what is remembered of its page."""
    places = {
        key_of(task.url): place
        for place, task in enumerate(tasks)
        if task.kind.has_record and not task.deferred_record
    }
    sql = f"SELECT key, fingerprint, fed, known FROM pages WHERE {PAGES_BY_KEY}"
    for key, fingerprint, fed, stored in tx.rows(sql, run.job.name, list(places)):
        known = _decode(stored) if stored and not run.full else None
        past = Past(fingerprint, fed, known)
        if known and not _still_holds(known, run, exists):
            past = Past(fingerprint, fed, known=None, outdated=known)
        place = places[key]
        tasks[place] = msgspec.structs.replace(tasks[place], past=past)


def remember(run: LockedRun, batch: Sequence[Settlement]) -> None:
    """Note the pages that were read, and forget what turned out to be of no use."""
    into = "pages (job, key, url, depth, referrer, bounds, seen_in, fingerprint, known, needs)"
    tail = """ON CONFLICT (job, key) DO UPDATE SET depth = excluded.depth,
              referrer = excluded.referrer, bounds = excluded.bounds, seen_in = excluded.seen_in,
              fingerprint = excluded.fingerprint, known = excluded.known, needs = excluded.needs"""
    run.tx.insert(into, [_row(settlement) for settlement in batch if settlement.change], tail)
    useless = [key_of(settlement.task.url) for settlement in batch if settlement.step.forget]
    if useless:
        sql = f"UPDATE pages SET known = NULL, needs = NULL WHERE {PAGES_BY_KEY}"
        run.tx.run(sql, run.job.name, useless)


def forget_unseen(tx: Tx, job: str, run: int, after: str) -> str | None:
    """Of the next slice of pages, forget those that the complete run with that number did not see.

    Returns the key to go on after, or None at the end.
    """
    sql = f"SELECT key FROM pages WHERE job = ? AND key > ? ORDER BY key LIMIT {FORGET_AMONG}"
    keys: list[str] = tx.column(sql, job, after)
    if not keys:
        return None
    sql = "DELETE FROM pages WHERE job = ? AND key > ? AND key <= ? AND seen_in < ? AND fed IS NULL"
    tx.run(sql, job, after, keys[-1], run)
    return keys[-1] if len(keys) == FORGET_AMONG else None


def _still_holds(known: Known, run: Run, exists: Callable[[str], bool]) -> bool:
    places = [place for place in (known.content, known.capture) if place]
    return known.signature == run.signature and all(exists(place.path) for place in places)


def _row(settlement: Settlement) -> Row:
    task = settlement.task
    run = settlement.result.run
    known = settlement.known()
    return (
        run.job.name,
        key_of(task.url),
        task.url,
        task.depth,
        task.referrer,
        run.scope_hash,
        run.number,
        settlement.fingerprint,
        _encode(known) if known else None,
        known.capture.run if known and known.capture else None,
    )
