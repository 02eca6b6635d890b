"""Manifests that are still to be posted to their jobs' `notify` URLs."""

import hashlib
from collections.abc import Collection
from typing import NamedTuple

import msgspec

from crawld.model.job import Job
from crawld.store.database import SKIP_LOCKED, Tx, among_jobs
from crawld.store.locked_run import LockedRun


class Notice(NamedTuple):
    """A manifest to be posted, with as much of its job as that takes."""

    id: int
    job: Job
    manifest: bytes
    attempts: int
    receiver: str  # stands for its URL, which may hold a secret


def add(tx: Tx, job: Job, manifest: bytes) -> None:
    # Without the seeds and what is meant for them, which the notice has no use for.
    fetch = msgspec.structs.replace(job.fetch, headers={}, auth=None, login=None, proxy=None)
    spec = msgspec.json.encode(Job(name=job.name, notify=job.notify, fetch=fetch))
    receiver = hashlib.sha256((job.notify or "").encode()).hexdigest()
    row = (job.name, spec, manifest, tx.now, receiver)
    tx.insert("notices (job, spec, manifest, not_before, receiver)", [row])


def take(tx: Tx, only: Collection[str] | None, busy: list[str], hold: float) -> Notice | None:
    """One that is due, and not for a `busy` receiver. It comes due again after `hold`.

    Those that have failed least go first, so that receivers that hang cannot crowd out the rest.
    """
    where, among = among_jobs(only)
    sql = f"""SELECT id, spec, manifest, attempts, receiver FROM notices
              WHERE not_before <= ? AND NOT receiver IN ? {where}
              ORDER BY attempts, not_before LIMIT 1 {SKIP_LOCKED}"""
    for notice, spec, manifest, attempts, receiver in tx.rows(sql, tx.now, busy, *among):
        tx.run("UPDATE notices SET not_before = ? WHERE id = ?", tx.after(hold), notice)
        return Notice(notice, msgspec.json.decode(spec, type=Job), manifest, attempts, receiver)
    return None


def settle(tx: Tx, notice: Notice, problem: str | None, retry_in: float | None) -> None:
    """Its run keeps the problem, so that it still shows once the notice is given up."""
    number = msgspec.json.decode(notice.manifest)["run"]
    sql = "SELECT id FROM runs WHERE job = ? AND number = ?"
    for run_id in tx.column(sql, notice.job.name, number):
        run = LockedRun(tx, run_id)
        run.tally.notify_problem = problem
        run.close()
    if retry_in is None:
        tx.run("DELETE FROM notices WHERE id = ?", notice.id)
    else:
        sql = "UPDATE notices SET attempts = attempts + 1, not_before = ? WHERE id = ?"
        tx.run(sql, tx.after(retry_in), notice.id)


def untried(tx: Tx, jobs: Collection[str]) -> bool:
    return bool(tx.value("SELECT 1 FROM notices WHERE attempts = 0 AND job IN ?", list(jobs)))
