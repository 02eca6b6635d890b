"""The jobs' status when no crawld runs. It takes no lock, so a daemon may start meanwhile."""

from contextlib import closing

from msgspec.structs import replace

from crawld.api.explain import about_seeds
from crawld.model.errors import Fatal
from crawld.model.settings import Settings
from crawld.model.status import ENDED, JobStatus, Overview
from crawld.node.data_folder import DATABASE, dialect
from crawld.store import status
from crawld.store.database import Database, Tx, Unavailable
from crawld.store.migrations import MIGRATIONS, check_version


def stored_status(settings: Settings) -> Overview:
    if not settings.database and not (settings.state_dir / DATABASE).exists():
        return Overview([], {})
    try:
        with closing(Database(dialect(settings))) as store:
            jobs = store.read(_jobs)
    except Unavailable as error:
        raise Fatal(f"cannot use the database: {error}") from None
    return Overview([_as_seen_here(job, settings) for job in jobs], {})


def _jobs(tx: Tx) -> list[JobStatus]:
    can_explain = check_version(tx) == len(MIGRATIONS)
    return [
        replace(job, causes=about_seeds(tx, job.job, job.run))
        if can_explain and job.reason == "no_usable_seed"
        else job
        for job in status.jobs_of_any_format(tx)
    ]


def _as_seen_here(job: JobStatus, settings: Settings) -> JobStatus:
    """In a cluster, other nodes may well be at work on it."""
    is_halted = job.state not in ENDED and not settings.database
    problem = "its run stands still until crawld is started" if is_halted else None
    return replace(job, output=str(settings.output_dir / job.output), problem=problem)
