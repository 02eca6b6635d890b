"""What people ask the store. Nothing here scans a run's URLs."""

from typing import NamedTuple

from crawld.model.files import run_folder
from crawld.model.status import JobStatus
from crawld.model.units import format_time
from crawld.model.work import OUTCOMES
from crawld.store.database import Tx
from crawld.store.locked_run import decode_tally
from crawld.store.states import SEED


class Miss(NamedTuple):
    """A URL that gave no usable page."""

    url: str
    outcome: str | None
    status: int | None
    error: str | None
    detail: str | None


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
    started_at: int
    finished_at: int | None
    tally: bytes


def jobs(tx: Tx, job: str | None = None, run: int = 0) -> list[JobStatus]:
    """Each job, with its newest run; or one job with one run."""
    sql = """SELECT j.name, j.paused, j.last_success, j.held, COALESCE(j.overdue_since, j.due_at),
                 r.number, r.state, r.ending, r.reason, r.started_at, r.finished_at, r.tally
             FROM jobs j JOIN runs r ON r.job = j.name WHERE """
    if job is None:
        newest = "r.number = (SELECT MAX(number) FROM runs WHERE job = j.name)"
        rows = tx.rows(f"{sql} {newest} AND (j.removed = 0 OR r.state <> 'ended') ORDER BY j.name")
    else:
        rows = tx.rows(f"{sql} j.name = ? AND r.number = ?", job, run)
    return [_status(_JobRow(*row)) for row in rows]


def seed_misses(tx: Tx, job: str, number: int) -> list[Miss]:
    """What became of the first few seeds, to say why a run has failed."""
    sql = f"""SELECT url, outcome, status, error, detail FROM urls
             WHERE run = (SELECT id FROM runs WHERE job = ? AND number = ?) AND kind = {SEED}
              ORDER BY id LIMIT 5"""
    return [Miss(*row) for row in tx.rows(sql, job, number)]


def _status(row: _JobRow) -> JobStatus:
    tally = decode_tally(row.tally)
    counts = tally.counts
    return JobStatus(
        job=row.name,
        run=row.number,
        state=_state(row),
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
        changes=counts.changes,
        links=counts.links,
        removals_held=row.removals_held,
        next_run_at=_time(row.due_at),
    )


def _state(row: _JobRow) -> str:
    if row.state == "ended":
        return row.ending
    return "paused" if row.paused and row.state == "running" else row.state


def _time(milliseconds: int | None) -> str | None:
    return None if milliseconds is None else format_time(milliseconds / 1000)
