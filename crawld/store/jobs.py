"""Stores jobs, starts their runs, and applies edits to the runs under way."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import msgspec

from crawld.model.job import Job
from crawld.model.url import cleaner
from crawld.model.work import Kind
from crawld.store.admission import Admission, Link
from crawld.store.database import Tx
from crawld.store.ledger import Ledger, Tally


class Submission(NamedTuple):
    job: Job
    last_on_disk: int = 0  # the highest run number in its output folder


class Accepted(NamedTuple):
    job: str
    run: int
    action: Literal["started", "updated", "queued"]


def submit(tx: Tx, submission: Submission) -> Accepted:
    job = submission.job
    sql = """INSERT INTO jobs (name, spec, last_number) VALUES (?, ?, ?)
             ON CONFLICT (name) DO UPDATE SET spec = excluded.spec, last_number = CASE
                 WHEN jobs.last_number > excluded.last_number THEN jobs.last_number
                 ELSE excluded.last_number END
             RETURNING last_number"""
    last = tx.value(sql, job.name, msgspec.json.encode(job), submission.last_on_disk)
    ledger = unfinished_run(tx, job.name)
    if ledger is None:
        return Accepted(job.name, _start(tx, job), "started")
    if ledger.state == "running":
        _edit(ledger, job)
        return Accepted(job.name, ledger.number, "updated")
    tx.run("UPDATE jobs SET wanted = 1 WHERE name = ?", job.name)
    return Accepted(job.name, last + 1, "queued")


def submit_files(tx: Tx, files: Mapping[str, Sequence[Submission]]) -> list[Accepted]:
    """Store each file's jobs, unless its receipt shows that this was done before a crash."""
    tx.run("DELETE FROM receipts WHERE stored_at < ?", tx.after(-30 * 86400))
    sql = "INSERT INTO receipts VALUES (?, ?) ON CONFLICT DO NOTHING"
    new = [jobs for receipt, jobs in files.items() if tx.run(sql, receipt, tx.now)]
    return [submit(tx, submission) for jobs in new for submission in jobs]


def start_wanted(tx: Tx, only: Sequence[str] | None) -> bool:
    """Start the runs that were waiting for an earlier one to end."""
    sql = """SELECT name, spec FROM jobs WHERE wanted = 1
             AND name NOT IN (SELECT job FROM runs WHERE state <> 'ended') {skip_locked}"""
    specs = [spec for name, spec in tx.rows(sql) if only is None or name in only]
    for spec in specs:
        _start(tx, msgspec.json.decode(spec, type=Job))
    return bool(specs)


def unfinished_run(tx: Tx, job: str) -> Ledger | None:
    run = tx.value("SELECT id FROM runs WHERE job = ? AND state <> 'ended'", job)
    return None if run is None else Ledger(tx, run)


def running_job(tx: Tx, job: str) -> tuple[int, Job] | None:
    """The number of the job's run that is under way, and the job as that run has it."""
    ledger = unfinished_run(tx, job)
    return (ledger.number, ledger.job) if ledger and ledger.state == "running" else None


def cancel(tx: Tx, job: str) -> int | None:
    """Stop the job's run, and return its number if there was one."""
    tx.run("UPDATE jobs SET wanted = 0 WHERE name = ?", job)
    if not (ledger := unfinished_run(tx, job)):
        return None
    ledger.stop("cancelled", None)
    ledger.close()
    return int(ledger.number)


def _start(tx: Tx, job: Job) -> int:
    sql = """UPDATE jobs SET wanted = 0, last_number = last_number + 1 WHERE name = ?
             RETURNING last_number"""
    number = int(tx.value(sql, job.name))
    sql = """INSERT INTO runs (job, number, state, tally, started_at, ticked_at)
             VALUES (?, ?, 'running', ?, ?, ?) RETURNING id"""
    run = tx.value(sql, job.name, number, msgspec.json.encode(Tally()), tx.now, tx.now)
    tx.insert("specs", [(run, msgspec.json.encode(job))])
    clean = cleaner(job.scope.drop_params)
    links = [Link(clean(seed), Kind.SEED, 0) for seed in job.seeds]
    if isinstance(job.sitemaps, tuple):
        links += [Link(url, Kind.SITEMAP, 0) for url in job.sitemaps]
    ledger = Ledger(tx, run)
    Admission(ledger).offer(links)
    ledger.close()
    return number


def _edit(ledger: Ledger, new: Job) -> None:
    tx, edited = ledger.tx, ledger.job.edited(new)
    if edited == ledger.job:
        return
    ledger.edition += 1
    tx.run("UPDATE runs SET edition = ? WHERE id = ?", ledger.edition, ledger.run)
    tx.run("UPDATE specs SET spec = ? WHERE run = ?", msgspec.json.encode(edited), ledger.run)
    Admission(ledger).admit_parked()
    ledger.wake_all()
    ledger.close()
