"""What each job remembers of its pages from one run to the next, without their content.

An output may keep columns of its own in the same rows.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

import msgspec
from msgspec.structs import replace

from crawld.model.job import Job
from crawld.model.past import Known, Past
from crawld.model.settlement import Settlement
from crawld.model.signature import signature_of
from crawld.model.work import Run, Task
from crawld.store.database import Row, Tx, each_of
from crawld.store.locked_run import LockedRun, spec_of
from crawld.store.url_rows import key_of

FORGET_AMONG = 5000
PAGES_BY_KEY = each_of("pages", "job", "key")

_WAY = "depth, referrer, bounds"  # by which links led to it
_READ = "url, seen_in, fingerprint, known, needs, needs_path, gist, length"
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Known).decode


def add_past(
    tx: Tx, run: Run, tasks: list[Task], exists: Callable[[str], bool], columns: list[str]
) -> None:
    """Give each task what is remembered of its page, and these further columns of its row."""
    places = {
        key_of(task.url): place
        for place, task in enumerate(tasks)
        if task.kind.has_record and not task.deferred_record
    }
    former_job = cache(partial(_former_job, tx, run))
    selected = ", ".join(["key", "fingerprint", "known", *columns])
    sql = f"SELECT {selected} FROM pages WHERE {PAGES_BY_KEY}"
    for key, fingerprint, stored, *values in tx.rows(sql, run.job.name, list(places)):
        known = _decode(stored) if stored and not run.full else None
        holds = known is not None and _still_holds(known, run, exists)
        capture = known.capture if known else None
        past = Past(
            fingerprint=fingerprint,
            known=known if holds else None,
            outdated=None if holds else known,
            capture=capture if capture and exists(capture.path) else None,
            columns=dict(zip(columns, values, strict=True)),
        )
        former = former_job() if known and known.signature != run.signature else None
        tasks[places[key]] = replace(tasks[places[key]], past=past, former_job=former)


def relist(tx: Tx, job: str) -> None:
    """Have the feed list each page once more when it is next read, for a reader that lacks it."""
    under_way = "SELECT number FROM runs WHERE job = jobs.name AND state <> 'ended'"
    sql = f"""UPDATE jobs SET relist_from = COALESCE(({under_way}), last_number + 1),
              wants_whole = 1 WHERE name = ?"""
    tx.run(sql, job)


def is_relisted_in(tx: Tx, job: str, run: int) -> bool:
    """Whether that run lists every page that it reads, also since it is the first to read any."""
    sql = """SELECT 1 FROM jobs WHERE name = ? AND (relist_from = ?
             OR NOT EXISTS (SELECT 1 FROM runs WHERE job = jobs.name AND number < ?))"""
    return bool(tx.value(sql, job, run, run))


def want_whole_run(tx: Tx, job: str) -> None:
    """The job's next run is no update."""
    tx.run("UPDATE jobs SET wants_whole = 1 WHERE name = ?", job)


def move_content(tx: Tx, job: str, source: str, target: str, shifts: Mapping[str, int]) -> None:
    """These pages' records have moved to another file, each by so many bytes. Safe to repeat."""
    by_key = {key_of(url): shift for url, shift in shifts.items()}
    sql = f"SELECT key, known FROM pages WHERE {PAGES_BY_KEY} AND known IS NOT NULL"
    for key, stored in tx.rows(sql, job, list(by_key)):
        known = _decode(stored)
        if known.content and known.content.path == source:
            content, chunks = (
                span and replace(span, path=target, offset=span.offset + by_key[key])
                for span in (known.content, known.chunks)
            )
            moved = _encode(replace(known, content=content, chunks=chunks))
            tx.run("UPDATE pages SET known = ? WHERE job = ? AND key = ?", moved, job, key)


def remember(run: LockedRun, batch: Sequence[Settlement]) -> None:
    """Note the pages that were read, and forget what turned out to be of no use."""
    read = [each for each in batch if each.change]
    linked = [_row(each) for each in read if not each.result.is_asset]
    run.tx.upsert("pages", "job, key", f"{_WAY}, {_READ}", linked)
    embedded = [_row(each) for each in read if each.result.is_asset]
    run.tx.upsert("pages", "job, key", _READ, embedded, if_new=_WAY)
    forget_validators(run, [settlement.task.url for settlement in batch if settlement.step.forget])


def note_way(run: LockedRun, url: str, depth: int, referrer: str | None) -> None:
    """A link has made a page of what the run may have read as an asset."""
    sql = f"UPDATE pages SET ({_WAY}) = (?, ?, ?) WHERE job = ? AND key = ? AND seen_in = ?"
    run.tx.run(sql, depth, referrer, run.spec.scope_hash, run.job.name, key_of(url), run.number)


def forget_validators(run: LockedRun, urls: Sequence[str]) -> None:
    """So that these pages are read whole the next time."""
    update(run, urls, "known = NULL, needs = NULL")


def select(run: LockedRun, urls: Sequence[str], columns: str, where: str = "TRUE") -> list[Row]:
    """Those of these pages that meet the condition. Each `?` stands for the run's number."""
    sql = f"SELECT {columns} FROM pages WHERE {PAGES_BY_KEY} AND ({where})"
    keys = [key_of(url) for url in urls]
    return run.tx.rows(sql, run.job.name, keys, *numbers_for(run, where)) if keys else []


def among(run: LockedRun, urls: Sequence[str], where: str = "TRUE") -> set[str]:
    return {url for (url,) in select(run, urls, "url", where)}


def update(run: LockedRun, urls: Sequence[str], changes: str, where: str = "TRUE") -> None:
    """Change what `select` would find."""
    if keys := [key_of(url) for url in urls]:
        sql = f"UPDATE pages SET {changes} WHERE ({where}) AND "
        run.tx.run(sql + PAGES_BY_KEY, *numbers_for(run, sql), run.job.name, keys)


def forget(run: LockedRun, urls: Sequence[str]) -> None:
    if keys := [key_of(url) for url in urls]:
        run.tx.run(f"DELETE FROM pages WHERE {PAGES_BY_KEY}", run.job.name, keys)


def numbers_for(run: LockedRun, sql: str) -> list[int]:
    """The run's number, for each `?`."""
    return [run.number] * sql.count("?")


def forget_unseen(tx: Tx, job: str, run: int, after: str, kept: str) -> str | None:
    """Of the next slice of pages, forget those that the complete run with that number did not see.

    Those that meet the condition `kept` stay. Returns the key to go on after, or None at the end.
    """
    sql = f"SELECT key FROM pages WHERE job = ? AND key > ? ORDER BY key LIMIT {FORGET_AMONG}"
    keys: list[str] = tx.column(sql, job, after)
    if not keys:
        return None
    sql = f"""DELETE FROM pages WHERE job = ? AND key > ? AND key <= ? AND seen_in < ?
              AND NOT ({kept})"""
    tx.run(sql, job, after, keys[-1], run)
    return keys[-1] if len(keys) == FORGET_AMONG else None


def _former_job(tx: Tx, run: Run) -> Job | None:
    """The job as its last run had it, if that read pages otherwise."""
    sql = "SELECT id, edition FROM runs WHERE job = ? AND number = ? AND outdated = 0"
    for last, edition in tx.rows(sql, run.job.name, run.number - 1):
        if (spec := spec_of(tx, last, edition)).signature != signature_of(run.job):
            return spec.job
    return None


def _still_holds(known: Known, run: Run, exists: Callable[[str], bool]) -> bool:
    if known.signature != run.signature or not run.job.revalidates:
        return False
    return all(exists(place.path) for place in (known.content, known.capture) if place)


def _row(settlement: Settlement) -> Row:
    task = settlement.task
    run = settlement.result.run
    known = settlement.known()
    parsed = settlement.result.parsed
    assert parsed
    return (
        run.job.name,
        key_of(task.url),
        task.depth,
        task.referrer,
        run.scope_hash,
        task.url,
        run.number,
        settlement.fingerprint,
        _encode(known) if known else None,
        *((known.capture.run, known.capture.path) if known and known.capture else (None, "")),
        parsed.words_hash,
        parsed.length,
    )
