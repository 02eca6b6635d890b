"""Stores jobs, starts their runs, and applies edits to the runs under way."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import msgspec

from crawld.model.job import Job
from crawld.model.schedule import Schedule
from crawld.model.url import cleaner
from crawld.model.work import Kind
from crawld.store.admission import Admission, Link
from crawld.store.database import Tx
from crawld.store.locked_run import LockedRun, Tally


class Submission(NamedTuple):
    job: Job
    last_on_disk: int = 0  # the highest run number in its output folder
    now: bool = False  # start a run even if the job has a schedule


class Accepted(NamedTuple):
    job: str
    run: int
    action: Literal["started", "updated", "queued", "scheduled"]
    paused: bool = False


def submit(tx: Tx, submission: Submission) -> Accepted:
    job = submission.job
    sql = "INSERT INTO jobs (name, spec, removed) VALUES (?, ?, 1) ON CONFLICT DO NOTHING"
    tx.run(sql, job.name, b"")
    sql = "SELECT removed, last_number, schedule, due_at FROM jobs WHERE name = ? {lock}"
    [(new, last, old_schedule, due_at)] = tx.rows(sql, job.name)
    schedule = msgspec.json.encode(job.schedule) if job.schedule else None
    if schedule != old_schedule:
        due_at = _next_due(tx, job.schedule) if job.schedule else None
    sql = """UPDATE jobs SET spec = ?, removed = 0, last_number = ?, schedule = ?, due_at = ?,
                 keep_runs = ?, has_records = ? WHERE name = ?"""
    last = max(last, submission.last_on_disk)
    keeping = (job.keep_runs, int("jsonl" in job.outputs))
    tx.run(sql, msgspec.json.encode(job), last, schedule, due_at, *keeping, job.name)
    ledger = unfinished_run(tx, job.name)
    if ledger and ledger.state == "running":
        _edit(ledger, job)
        return Accepted(job.name, ledger.number, "updated")
    if job.schedule and not new and not submission.now:
        return Accepted(job.name, last + 1, "scheduled")
    return trigger(tx, job.name, full=False)


def trigger(tx: Tx, name: str, full: bool) -> Accepted:
    """Start a run now, or as soon as the one under way has ended."""
    sql = "SELECT spec, last_number, wanted, paused FROM jobs WHERE name = ? {lock}"
    [(spec, last, wanted, paused)] = tx.rows(sql, name)
    if unfinished_run(tx, name):
        tx.run("UPDATE jobs SET wanted = ? WHERE name = ?", max(wanted, 1 + full), name)
        return Accepted(name, last + 1, "queued", bool(paused))
    job = msgspec.json.decode(spec, type=Job)
    return Accepted(name, _start(tx, job, full or wanted == 2), "started", bool(paused))


def exists(tx: Tx, name: str) -> bool:
    return bool(tx.value("SELECT 1 FROM jobs WHERE name = ? AND removed = 0", name))


def set_paused(tx: Tx, name: str, paused: bool) -> None:
    tx.run("UPDATE jobs SET paused = ? WHERE name = ?", int(paused), name)
    tx.run("UPDATE runs SET ticked_at = ? WHERE job = ? AND state <> 'ended'", tx.now, name)


def remove(tx: Tx, name: str) -> int | None:
    """End the schedule and any run. What the job remembers is kept, in case it comes back."""
    sql = "UPDATE jobs SET removed = 1, paused = 0, schedule = NULL, due_at = NULL WHERE name = ?"
    tx.run(sql, name)
    return cancel(tx, name)


def want_due(tx: Tx) -> None:
    """However many times were missed, they come to one run."""
    sql = "SELECT name, schedule, due_at FROM jobs WHERE due_at <= ? {skip_locked}"
    for name, stored, due_at in tx.rows(sql, tx.now):
        due_at = _next_due(tx, msgspec.json.decode(stored, type=Schedule), due_at)
        sql = """UPDATE jobs SET due_at = ?, wanted = CASE WHEN wanted = 2 THEN 2 ELSE 1 END,
                     overdue_since = COALESCE(overdue_since, due_at) WHERE name = ?"""
        tx.run(sql, due_at, name)


def _next_due(tx: Tx, schedule: Schedule, due_at: int | None = None) -> int:
    return round(schedule.next_after(tx.now / 1000, due_at and due_at / 1000) * 1000)


def submit_files(tx: Tx, files: Mapping[str, Sequence[Submission]]) -> list[Accepted]:
    """Store each file's jobs, unless its receipt shows that this was done before a crash."""
    tx.run("DELETE FROM receipts WHERE stored_at < ?", tx.after(-30 * 86400))
    sql = "INSERT INTO receipts VALUES (?, ?) ON CONFLICT DO NOTHING"
    new = [jobs for receipt, jobs in files.items() if tx.run(sql, receipt, tx.now)]
    return [submit(tx, submission) for jobs in new for submission in jobs]


def start_wanted(tx: Tx, only: Sequence[str] | None) -> bool:
    """Start the runs that were waiting for an earlier one to end."""
    sql = """SELECT name FROM jobs WHERE wanted > 0 AND paused = 0
             AND name NOT IN (SELECT job FROM runs WHERE state <> 'ended') {skip_locked}"""
    names = [name for name in tx.column(sql) if only is None or name in only]
    for name in names:
        trigger(tx, name, full=False)
    return bool(names)


def unfinished_run(tx: Tx, job: str) -> LockedRun | None:
    run = tx.value("SELECT id FROM runs WHERE job = ? AND state <> 'ended'", job)
    ledger = None if run is None else LockedRun(tx, run)
    return ledger if ledger and ledger.state != "ended" else None  # it may just have


def running_job(tx: Tx, job: str) -> tuple[int, Job] | None:
    """The number of the job's run that is under way, and the job as that run has it."""
    ledger = unfinished_run(tx, job)
    return (ledger.number, ledger.job) if ledger and ledger.state == "running" else None


def cancel(tx: Tx, job: str) -> int | None:
    """Stop the job's run, and return its number if there was one."""
    tx.run("UPDATE jobs SET wanted = 0, overdue_since = NULL WHERE name = ?", job)
    if not (ledger := unfinished_run(tx, job)):
        return None
    ledger.stop("cancelled", None)
    ledger.close()
    return int(ledger.number)


def _start(tx: Tx, job: Job, full: bool) -> int:
    sql = """UPDATE jobs SET wanted = 0, overdue_since = NULL, last_number = last_number + 1
             WHERE name = ? RETURNING last_number"""
    number = int(tx.value(sql, job.name))
    sql = """INSERT INTO runs (job, number, state, afresh, tally, started_at, ticked_at)
             VALUES (?, ?, 'running', ?, ?, ?, ?) RETURNING id"""
    run = tx.value(sql, job.name, number, int(full), msgspec.json.encode(Tally()), tx.now, tx.now)
    tx.insert("specs", [(run, msgspec.json.encode(job))])
    clean = cleaner(job.scope.drop_params)
    links = [Link(clean(seed), Kind.SEED, 0) for seed in job.seeds]
    if isinstance(job.sitemaps, tuple):
        links += [Link(url, Kind.SITEMAP, 0) for url in job.sitemaps]
    ledger = LockedRun(tx, run)
    Admission(ledger).offer(links)
    ledger.close()
    return number


def _edit(ledger: LockedRun, new: Job) -> None:
    tx, edited = ledger.tx, ledger.job.edited(new)
    if edited == ledger.job:
        return
    ledger.edition += 1
    tx.run("UPDATE runs SET edition = ? WHERE id = ?", ledger.edition, ledger.run)
    tx.run("UPDATE specs SET spec = ? WHERE run = ?", msgspec.json.encode(edited), ledger.run)
    Admission(ledger).admit_parked()
    ledger.wake_all()
    ledger.close()
