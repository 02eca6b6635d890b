"""Stores jobs, starts their runs, and applies edits to the runs under way."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import msgspec

from crawld.model.destinations import DestinationSettings
from crawld.model.job import Job
from crawld.model.schedule import Schedule
from crawld.model.url import cleaner
from crawld.model.work import Kind
from crawld.store import consumer_leases, deliveries, pages, retention
from crawld.store.admission import Admission
from crawld.store.database import LOCK, SKIP_LOCKED, Tx, among_jobs
from crawld.store.locked_run import LockedRun, Tally, decode_tally
from crawld.store.seen_cache import latest_moves
from crawld.store.updates import course
from crawld.store.url_rows import Link

# `jobs.wanted`: which run is to start once none is unfinished.
NO_RUN = 0
NAMED_RUN = -1  # of the URLs that triggers have named, which any other has too
USUAL_RUN = 1
FULL_RUN = 2

REST_AFTER_FAILED_LOGIN = 3600.0  # seconds in which no schedule starts a run

CROWD = 50  # so many jobs that are submitted together wait for the starter
MOST_EFFORT = 20_000  # URLs, after which a transaction leaves further runs to the starter
KEEP_RECEIPTS = 30 * 86400.0


class Submission(NamedTuple):
    """A job, with what the store cannot find out for itself."""

    job: Job
    last_on_disk: int = 0  # the highest run number in its output folder
    has_records: bool = True  # these two say what it writes that consumers can lease
    has_feed: bool = False
    now: bool = False  # start a run even if the job has a schedule
    full: bool = False  # and have that ignore what earlier runs learnt
    destinations: Mapping[str, DestinationSettings] = {}  # those that it names
    relists: bool = False  # an output lacks the pages of earlier runs


class Accepted(NamedTuple):
    """What came of a submission or a trigger."""

    job: str
    run: int
    action: Literal["started", "updated", "queued", "due", "scheduled"]
    paused: bool = False
    is_new: bool = False  # no job had its name


def submit(tx: Tx, submission: Submission, may_start: bool = True) -> Accepted:
    """Store a job in place of any with its name, and edit its run or start one."""
    job = submission.job
    sql = "INSERT INTO jobs (name, spec, removed) VALUES (?, ?, 1) ON CONFLICT DO NOTHING"
    tx.run(sql, job.name, b"")
    sql = f"SELECT removed, schedule, due_at FROM jobs WHERE name = ? {LOCK}"
    [(is_new, old_schedule, due_at)] = tx.rows(sql, job.name)
    schedule = msgspec.json.encode(job.schedule) if job.schedule else None
    if schedule != old_schedule:
        due_at = _next_due(tx, job.schedule) if job.schedule else None
    sql = """UPDATE jobs SET spec = ?, removed = 0, schedule = ?, due_at = ?, keep_runs = ?,
                 has_records = ?, has_feed = ? WHERE name = ?"""
    spec = msgspec.json.encode(job)
    has_records = int(submission.has_records)
    has_feed = int(submission.has_feed)
    tx.run(sql, spec, schedule, due_at, job.keep_runs, has_records, has_feed, job.name)
    deliveries.keep_only(tx, job.name, job.deliver)
    sql = "SELECT ending FROM runs WHERE job = ? ORDER BY number DESC LIMIT 1"
    may_be_mended = tx.value(sql, job.name) == "failed"
    waits = job.schedule is not None and not (is_new or submission.now or may_be_mended)
    return _edit_or_start(tx, submission, waits, may_start)._replace(is_new=bool(is_new))


def stored(tx: Tx, name: str) -> Job:
    return msgspec.json.decode(tx.value("SELECT spec FROM jobs WHERE name = ?", name), type=Job)


def is_scheduled(tx: Tx, name: str) -> bool:
    return bool(tx.value("SELECT 1 FROM jobs WHERE name = ? AND schedule IS NOT NULL", name))


def run_once(tx: Tx, submission: Submission) -> Accepted:
    """As `submit`, but the stored job of that name stays as it is, for its own later runs."""
    tx.run(f"SELECT 1 FROM jobs WHERE name = ? {LOCK}", submission.job.name)
    return _edit_or_start(tx, submission, waits_for_schedule=False, may_start=True)


def submit_files(tx: Tx, files: Mapping[str, Sequence[Submission]]) -> list[Accepted]:
    """Store each file's jobs, unless its receipt shows that this was done before a crash."""
    tx.run("DELETE FROM receipts WHERE stored_at < ?", tx.after(-KEEP_RECEIPTS))
    new: list[Submission] = []
    for receipt, submissions in files.items():
        if tx.run("INSERT INTO receipts VALUES (?, ?) ON CONFLICT DO NOTHING", receipt, tx.now):
            new += submissions
    return submit_all(tx, new)


def submit_all(tx: Tx, submissions: Sequence[Submission]) -> list[Accepted]:
    are_few = len(submissions) < CROWD
    return [submit(tx, each, are_few and tx.effort < MOST_EFFORT) for each in submissions]


def trigger(tx: Tx, name: str, full: bool, job: Job | None = None) -> Accepted:
    """Start a run now, or as soon as the one under way has ended. `job` stands in for the spec."""
    return _want(tx, name, FULL_RUN if full else USUAL_RUN, job)


def trigger_for(tx: Tx, name: str, urls: Sequence[str]) -> Accepted:
    """Likewise, of just these URLs unless more is wanted. Raises Invalid."""
    tx.run(f"SELECT 1 FROM jobs WHERE name = ? {LOCK}", name)
    course.add_named(tx, name, urls)
    return _want(tx, name, NAMED_RUN, None)


def _want(tx: Tx, name: str, at_least: int, job: Job | None) -> Accepted:
    sql = f"SELECT spec, last_number, wanted, paused FROM jobs WHERE name = ? {LOCK}"
    [(spec, last, wanted, paused)] = tx.rows(sql, name)
    wanted = max(wanted or at_least, at_least)
    if unfinished_run(tx, name):
        tx.run("UPDATE jobs SET wanted = ? WHERE name = ?", wanted, name)
        return Accepted(name, last + 1, "queued", bool(paused))
    if not job:
        job = msgspec.json.decode(spec, type=Job)
        deliveries.keep_only(tx, name, job.deliver)  # `run_once` may have added some
    number = _start(tx, job, wanted)
    return Accepted(name, number, "started", bool(paused))


def want_run(tx: Tx, name: str) -> None:
    """Leave one to the starter."""
    tx.run(f"UPDATE jobs SET wanted = {USUAL_RUN} WHERE name = ? AND wanted <= {NO_RUN}", name)


def start_if_asked_for(tx: Tx, name: str) -> None:
    """Start the run that a submission or a trigger has left due, unless one is unfinished."""
    sql = f"SELECT 1 FROM jobs WHERE name = ? AND wanted <> {NO_RUN} AND overdue_since IS NULL"
    if tx.value(sql, name):
        _want(tx, name, NAMED_RUN, None)


def exists(tx: Tx, name: str) -> bool:
    return bool(tx.value("SELECT 1 FROM jobs WHERE name = ? AND removed = 0", name))


def last_number(tx: Tx, name: str) -> int:
    return int(tx.value("SELECT last_number FROM jobs WHERE name = ?", name) or 0)


def set_paused(tx: Tx, name: str, paused: bool) -> None:
    tx.run("UPDATE jobs SET paused = ? WHERE name = ?", int(paused), name)
    tx.run("UPDATE runs SET ticked_at = ? WHERE job = ? AND state <> 'ended'", tx.now, name)


def remove(tx: Tx, name: str) -> int | None:
    """End its schedule, run, consumers and deliveries. What it remembers of pages is kept."""
    sql = "UPDATE jobs SET removed = 1, paused = 0, schedule = NULL, due_at = NULL WHERE name = ?"
    tx.run(sql, name)
    consumer_leases.delete_groups(tx, name)
    deliveries.keep_only(tx, name, ())
    retention.outdate(tx, name)
    return cancel(tx, name)


def cancel(tx: Tx, job: str) -> int | None:
    """Stop the job's run, and return its number. None if there is none, or it ends otherwise."""
    tx.run(f"UPDATE jobs SET wanted = {NO_RUN}, overdue_since = NULL WHERE name = ?", job)
    run = unfinished_run(tx, job)
    if not run:
        return None
    run.stop("cancelled", None)
    run.close()
    ending = tx.value("SELECT ending FROM runs WHERE id = ?", run.id)
    return int(run.number) if ending == "cancelled" else None


def want_due(tx: Tx) -> None:
    """Ask for a run of each job whose time has come. Any number of missed times come to one."""
    sql = f"SELECT name, schedule, due_at, wanted FROM jobs WHERE due_at <= ? {SKIP_LOCKED}"
    for name, schedule, due_at, wanted in tx.rows(sql, tx.wall):
        next_due_at = _next_due(tx, msgspec.json.decode(schedule, type=Schedule), due_at)
        if _has_just_failed_to_log_in(tx, name):
            tx.run("UPDATE jobs SET due_at = ? WHERE name = ?", next_due_at, name)
            continue
        sql = """UPDATE jobs SET due_at = ?, wanted = ?,
                     overdue_since = COALESCE(overdue_since, due_at) WHERE name = ?"""
        tx.run(sql, next_due_at, max(wanted, USUAL_RUN), name)


def mend_schedules(tx: Tx) -> None:
    """Bring forward each due time that was worked out while the wall clock was ahead."""
    sql = f"SELECT name, schedule, due_at FROM jobs WHERE due_at > ? ORDER BY name {LOCK}"
    for name, schedule, due_at in tx.rows(sql, tx.wall):
        next_due_at = _next_due(tx, msgspec.json.decode(schedule, type=Schedule), due_at)
        if next_due_at < due_at:
            tx.run("UPDATE jobs SET due_at = ? WHERE name = ?", next_due_at, name)


def start_wanted(tx: Tx, only: Mapping[str, Job] | None, most: int) -> int:
    """Start some of the runs that are due, or waited for an earlier one. Says how many it saw.

    They are those that have waited longest, and the one that fell due last: a job on a short
    schedule does not stand behind a thousand others.
    """
    where, among = among_jobs(only, "name")
    sql = f"""SELECT name FROM jobs WHERE wanted <> {NO_RUN} AND paused = 0
              AND NOT EXISTS (SELECT 1 FROM runs WHERE job = jobs.name AND state <> 'ended')
              {where}
              ORDER BY COALESCE(overdue_since, 0)"""
    names = tx.column(f"{sql} LIMIT ? {SKIP_LOCKED}", *among, most)
    if len(names) == most:
        [newest] = tx.column(f"{sql} DESC LIMIT 1 {SKIP_LOCKED}", *among)
        names = [newest, *(name for name in names if name != newest)][:most]
    for name in names:
        if tx.effort < MOST_EFFORT:
            _want(tx, name, NAMED_RUN, only[name] if only else None)
    return len(names)


def unfinished_run(tx: Tx, job: str) -> LockedRun | None:
    run_id = tx.value("SELECT id FROM runs WHERE job = ? AND state <> 'ended'", job)
    if run_id is None:
        return None
    run = LockedRun(tx, run_id)
    return None if run.state == "ended" else run  # it may have ended while we waited for the lock


def running_job(tx: Tx, job: str) -> tuple[int, Job] | None:
    """The number of the job's run that is under way, and the job as that run has it."""
    run = unfinished_run(tx, job)
    return (run.number, run.job) if run and run.state == "running" else None


def _edit_or_start(
    tx: Tx, submission: Submission, waits_for_schedule: bool, may_start: bool
) -> Accepted:
    job = submission.job
    on_disk = submission.last_on_disk
    sql = "UPDATE jobs SET last_number = ? WHERE name = ? AND last_number < ?"
    tx.run(sql, on_disk, job.name, on_disk)
    deliveries.enrol(tx, job.name, submission.destinations)
    run = unfinished_run(tx, job.name)
    if run and run.state == "running":
        _edit(run, job)
        return Accepted(job.name, run.number, "updated")
    number = last_number(tx, job.name) + 1
    if submission.relists:
        pages.relist(tx, job.name)
    if waits_for_schedule:
        return Accepted(job.name, number, "scheduled")
    if not may_start and not run:
        want_run(tx, job.name)
        paused = tx.value("SELECT paused FROM jobs WHERE name = ?", job.name)
        return Accepted(job.name, number, "due", bool(paused))
    return trigger(tx, job.name, submission.full, job)


def _has_just_failed_to_log_in(tx: Tx, job: str) -> bool:
    """Whether its last run sent the password in vain. A short schedule would lock the account."""
    sql = "SELECT reason, finished_at, tally FROM runs WHERE job = ? ORDER BY number DESC LIMIT 1"
    return any(
        decode_tally(tally).login.tries
        and tx.wall - (ended_at or tx.wall) < REST_AFTER_FAILED_LOGIN * 1000
        for reason, ended_at, tally in tx.rows(sql, job)
        if reason == "login"
    )


def _next_due(tx: Tx, schedule: Schedule, due_at: int | None = None) -> int:
    return round(schedule.next_after(tx.wall / 1000, due_at and due_at / 1000) * 1000)


def _start(tx: Tx, job: Job, wanted: int) -> int:
    full = wanted == FULL_RUN
    update, named = course.begin(tx, job, full, is_for_named=wanted == NAMED_RUN)
    sql = f"""UPDATE jobs SET wanted = {NO_RUN}, overdue_since = NULL, last_number = last_number + 1
              WHERE name = ? RETURNING last_number"""
    number = int(tx.value(sql, job.name))
    sql = """INSERT INTO runs (job, number, state, afresh, tally, started_at, ticked_at)
             VALUES (?, ?, 'running', ?, ?, ?, ?) RETURNING id"""
    waits = job.recrawl.trust_lastmod and not update.is_only_named
    tally = msgspec.json.encode(Tally(waits_for_sitemaps=waits, update=update))
    run_id = tx.value(sql, job.name, number, int(full), tally, tx.wall, tx.now)
    tx.insert("specs", [(run_id, msgspec.json.encode(job))])
    clean = cleaner(job.scope.drop_params)
    run = LockedRun(tx, run_id)
    admission = Admission(run)
    if update.is_only_named:  # it asks for no seed, and so has the scope of the run before
        for move in latest_moves(tx, job.name):
            admission.move_root(*move)
    else:
        listed = job.sitemaps if isinstance(job.sitemaps, tuple) else ()
        sitemaps = [Link(url, Kind.SITEMAP, 0) for url in (*listed, *job.recrawl.feeds)]
        admission.offer(admission.seeds([clean(seed) for seed in job.seeds]) + sitemaps)
    admission.offer(admission.named(named))
    tx.effort += len(job.seeds)  # cleaning and storing them, admitted or not
    run.close()
    return number


def _edit(run: LockedRun, new: Job) -> None:
    edited = run.job.edited(new)
    if edited == run.job:
        return
    run.edition += 1
    run.tx.run("UPDATE runs SET edition = ? WHERE id = ?", run.edition, run.id)
    run.tx.run("UPDATE specs SET spec = ? WHERE run = ?", msgspec.json.encode(edited), run.id)
    Admission(run).admit_parked()
    run.wake_all()
    run.close()
