"""What people ask the store. Nothing here scans a run's URLs."""

from typing import NamedTuple

import msgspec

from crawld.model.files import run_folder
from crawld.model.status import JobStatus
from crawld.model.units import format_time
from crawld.model.work import OUTCOMES
from crawld.store.database import Tx
from crawld.store.locked_run import Tally


class Miss(NamedTuple):
    """A URL that gave no usable page."""

    url: str
    outcome: str | None
    status: int | None
    error: str | None
    detail: str | None


def jobs(tx: Tx, job: str | None = None, run: int = 0) -> list[JobStatus]:
    """Each job, with its newest run; or one job with one run."""
    sql = """SELECT j.name, j.paused, j.last_success, r.number, r.state, r.ending, r.reason,
                 r.started_at, r.finished_at, r.tally, j.held,
                 COALESCE(j.overdue_since, j.due_at)
             FROM jobs j JOIN runs r ON r.job = j.name WHERE """
    if job is None:
        newest = "r.number = (SELECT MAX(number) FROM runs WHERE job = j.name)"
        rows = tx.rows(f"{sql} {newest} AND (j.removed = 0 OR r.state <> 'ended') ORDER BY j.name")
    else:
        rows = tx.rows(f"{sql} j.name = ? AND r.number = ?", job, run)
    found = []
    for name, paused, success, number, state, ending, reason, *rest in rows:
        start, end, stored, held, due_at = rest
        tally = msgspec.json.decode(stored, type=Tally)
        found.append(
            JobStatus(
                job=name,
                run=number,
                state=_state(state, ending, paused),
                reason=reason,
                started_at=_time(start),
                finished_at=_time(end) if state == "ended" else None,
                last_success_at=_time(success),
                pending=tally.pending,
                outcomes={outcome: tally.counts.outcomes.get(outcome, 0) for outcome in OUTCOMES},
                statuses=dict(sorted(tally.counts.statuses.items())),
                skipped=tally.counts.skipped,
                bytes=tally.counts.bytes,
                output=str(run_folder(name, number)),
                paused=bool(paused),
                changes=tally.counts.changes,
                links=tally.counts.links,
                removals_held=held,
                next_run_at=_time(due_at),
            )
        )
    return found


def seed_misses(tx: Tx, job: str, number: int) -> list[Miss]:
    """What became of the first few seeds, to say why a run has failed."""
    sql = """SELECT url, outcome, status, error, detail FROM urls
             WHERE run = (SELECT id FROM runs WHERE job = ? AND number = ?) AND kind = 2
             ORDER BY id LIMIT 5"""
    return [Miss(*row) for row in tx.rows(sql, job, number)]


def _state(state: str, ending: str, paused: bool) -> str:
    return ending if state == "ended" else "paused" if paused and state == "running" else state


def _time(milliseconds: int | None) -> str | None:
    return None if milliseconds is None else format_time(milliseconds / 1000)
