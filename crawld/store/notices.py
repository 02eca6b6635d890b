"""Manifests that are still to be posted to their jobs' `notify` URLs."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec

from crawld.model.job import Job
from crawld.store.database import SKIP_LOCKED, Tx


class Notice(NamedTuple):
    """A manifest to be posted, with as much of its job as that takes."""

    id: int
    job: Job
    manifest: bytes
    attempts: int


def add(tx: Tx, job: Job, manifest: bytes) -> None:
    # Without the seeds and what is meant for them, which the notice has no use for.
    fetch = msgspec.structs.replace(job.fetch, headers={}, auth=None, proxy=None)
    spec = msgspec.json.encode(Job(name=job.name, notify=job.notify, fetch=fetch))
    tx.insert("notices (job, spec, manifest, not_before)", [(job.name, spec, manifest, tx.now)])


def take(tx: Tx, only: Collection[str] | None, hold: float) -> Notice | None:
    """The oldest that is due. It comes due again after `hold`, unless it is settled first."""
    sql = f"""SELECT id, job, spec, manifest, attempts FROM notices WHERE not_before <= ?
             ORDER BY not_before LIMIT 100 {SKIP_LOCKED}"""
    for notice, name, spec, manifest, attempts in tx.rows(sql, tx.now):
        if only is None or name in only:
            tx.run("UPDATE notices SET not_before = ? WHERE id = ?", tx.after(hold), notice)
            return Notice(notice, msgspec.json.decode(spec, type=Job), manifest, attempts)
    return None


def settle(tx: Tx, notice: int, retry_in: float | None) -> None:
    if retry_in is None:
        tx.run("DELETE FROM notices WHERE id = ?", notice)
    else:
        sql = "UPDATE notices SET attempts = attempts + 1, not_before = ? WHERE id = ?"
        tx.run(sql, tx.after(retry_in), notice)


def untried(tx: Tx, jobs: Collection[str]) -> bool:
    return bool(tx.value("SELECT 1 FROM notices WHERE attempts = 0 AND job IN ?", list(jobs)))
