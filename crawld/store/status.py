"""What people ask the store. Nothing here scans a run's URLs."""

from collections.abc import Mapping
from typing import NamedTuple

from crawld.model.files import run_folder
from crawld.model.hints import hints_of
from crawld.model.link_coverage import LinkCoverage
from crawld.model.status import Change, Delivery, History, JobStatus, no_such_job
from crawld.model.units import format_time
from crawld.model.work import OUTCOMES
from crawld.store import deliveries
from crawld.store.database import Tx
from crawld.store.jobs import NO_RUN
from crawld.store.locked_run import Tally, decode_tally
from crawld.store.migrations import check_version
from crawld.store.states import SEED


class _JobRow(NamedTuple):
    name: str
    paused: int
    last_success: int | None
    removals_held: int
    due_at: int | None
    number: int
    state: str
    ending: str
    reason: str | None
    started_at: int | None
    finished_at: int | None
    tally: bytes | None
    finished_tally: bytes | None  # of the job's newest finished run, unless this is one
    last_ending: str | None  # of the job's newest run that has ended


_JOB = "j.name, j.paused, j.last_success, j.held, COALESCE(j.overdue_since, j.due_at)"
_FINISHED_TALLY = """(SELECT tally FROM runs WHERE job = j.name AND state = 'ended'
                      AND ending = 'finished' ORDER BY number DESC LIMIT 1)"""
_LAST_ENDING = """(SELECT ending FROM runs WHERE job = j.name AND state = 'ended'
                   ORDER BY number DESC LIMIT 1)"""
_STARTED = f"""SELECT {_JOB}, r.number, r.state, r.ending, r.reason, r.started_at, r.finished_at,
                   r.tally,
                   CASE WHEN r.state <> 'ended' OR r.ending <> 'finished'
                        THEN {_FINISHED_TALLY} END,
                   {_LAST_ENDING}
               FROM jobs j JOIN runs r ON r.job = j.name"""
_DUE = f"""SELECT {_JOB}, j.last_number + 1, 'due', NULL, NULL, NULL, NULL, NULL,
               {_FINISHED_TALLY}, {_LAST_ENDING}
           FROM jobs j WHERE j.wanted <> {NO_RUN}"""


def jobs(tx: Tx) -> list[JobStatus]:
    """Each job with its newest run, or with its first if that has yet to start."""
    return _newest(tx, deliveries.by_job(tx))


def jobs_of_any_format(tx: Tx) -> list[JobStatus]:
    """Without a migration, since whoever only asks must not upgrade the database."""
    version = check_version(tx)
    return _newest(tx, deliveries.by_job(tx, version=version)) if version else []


def of_job(tx: Tx, job: str) -> JobStatus:
    """As `jobs` has it. Raises NotFound."""
    for found in _newest(tx, deliveries.by_job(tx, [job]), job):
        return found
    raise no_such_job(job)


def history(tx: Tx, job: str, most: int) -> History:
    sql = f"{_STARTED} WHERE j.name = ? ORDER BY r.number DESC LIMIT ?"
    rows = [_JobRow(*row) for row in tx.rows(sql, job, most)]
    tallies = {row.number: decode_tally(row.tally) for row in rows if row.tally}
    changes = [
        Change(number, kind, url)
        for number, tally in tallies.items()
        for kind in ("changed", "removed", "added")
        for url in tally.changed.get(kind, [])
    ]
    failures = tallies[rows[0].number].failures if rows else []
    return History([_status(row, {}) for row in rows], changes, failures)


def of_run(tx: Tx, job: str, number: int) -> JobStatus | None:
    """None unless the run has started, or is due to."""
    sql = f"""{_STARTED} WHERE j.name = ? AND r.number = ?
              UNION ALL {_DUE} AND j.name = ? AND j.last_number + 1 = ?"""
    rows = tx.rows(sql, job, number, job, number)
    return _status(_JobRow(*rows[0]), deliveries.by_job(tx, [job])) if rows else None


def first_seeds(tx: Tx, job: str, number: int, most: int) -> list[str]:
    """A redirect's target is a seed too, and tells more than the URL that led to it."""
    early = f"""SELECT id, url, redirect FROM urls
                WHERE run = (SELECT id FROM runs WHERE job = ? AND number = ?) AND kind = {SEED}
                ORDER BY id LIMIT 100"""
    sql = f"SELECT url FROM ({early}) AS early ORDER BY redirect IS NOT NULL, id LIMIT ?"
    return tx.column(sql, job, number, most)


def _newest(tx: Tx, by_job: Mapping[str, list[Delivery]], *only: str) -> list[JobStatus]:
    newest = "r.number = (SELECT MAX(number) FROM runs WHERE job = j.name)"
    named = "AND j.name = ?" if only else ""
    sql = f"""{_STARTED} WHERE {newest} AND (j.removed = 0 OR r.state <> 'ended') {named}
              UNION ALL {_DUE} AND NOT EXISTS (SELECT 1 FROM runs WHERE job = j.name) {named}
              ORDER BY 1"""
    return [_status(_JobRow(*row), by_job) for row in tx.rows(sql, *only, *only)]


def _status(row: _JobRow, deliveries_by_job: Mapping[str, list[Delivery]]) -> JobStatus:
    tally = decode_tally(row.tally) if row.tally else Tally()
    counts, update = tally.counts, tally.update
    state = _state(row)
    finished = tally if state == "finished" else None
    if row.finished_tally:
        finished = decode_tally(row.finished_tally)
    last_ended = tally if row.state == "ended" else finished
    return JobStatus(
        job=row.name,
        run=row.number,
        state=state,
        reason=row.reason,
        started_at=_time(row.started_at),
        finished_at=_time(row.finished_at) if row.state == "ended" else None,
        last_success_at=_time(row.last_success),
        pending=tally.pending,
        outcomes={outcome: counts.outcomes.get(outcome, 0) for outcome in OUTCOMES},
        statuses=dict(sorted(counts.statuses.items())),
        skipped=counts.skipped,
        bytes=counts.bytes,
        output=str(run_folder(row.name, row.number)),
        paused=bool(row.paused),
        warnings=counts.warnings,
        errors=counts.errors,
        truncated=counts.truncated,
        assets=counts.assets,
        items=counts.items,
        fields=counts.fields,
        unreadable=counts.unreadable,
        missing=_missing(tally),
        actions=tally.actions,
        requested=tally.requested,
        changes=counts.changes,
        links=counts.links,
        link_coverage=counts.link_coverage or LinkCoverage(),
        removals_held=row.removals_held,
        next_run_at=None if row.paused else _time(row.due_at),
        hints=[*hints_of(tally.signs, counts, tally.usable, update.is_partial), *update.hints],
        profiles=counts.profiles,
        dead_ends=tally.dead_ends,
        deliveries=deliveries_by_job.get(row.name, []),
        notify_problem=last_ended.notify_problem if last_ended else None,
        links_broken=finished.counts.links.get("broken") if finished else None,
        failing=row.last_ending == "failed",
        partial=update.is_partial,
        asked=counts.asked,
        freshness=update.site.freshness,
        items_stopped=update.site.items_stopped,
        fields_stopped=update.site.fields_stopped,
        has_credentials=tally.has_credentials,
    )


def _missing(tally: Tally) -> dict[str, int]:
    def sought_in(field: str) -> int:
        items = (n for kind, n in tally.counts.items.items() if field.startswith(f"{kind}."))
        return next(items, tally.with_fields or tally.usable)

    missing = {field: sought_in(field) - found for field, found in tally.counts.fields.items()}
    return {field: count for field, count in missing.items() if count > 0}


def _state(row: _JobRow) -> str:
    if row.state == "ended":
        return row.ending
    return "paused" if row.paused and row.state == "running" else row.state


def _time(milliseconds: int | None) -> str | None:
    return None if milliseconds is None else format_time(milliseconds / 1000)
