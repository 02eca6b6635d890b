"""The outputs. A job's outputs write in this order, and the manifest lists their files in it."""

from functools import cache

from crawld.model.job import Job
from crawld.model.parsing import Needs
from crawld.outputs.base import Output
from crawld.outputs.changes.output import ChangeFeed
from crawld.outputs.items.output import ItemTables
from crawld.outputs.jsonl import Records
from crawld.outputs.links.output import LinkReport
from crawld.outputs.sqlite.output import SiteDatabase
from crawld.outputs.warc.output import Archive

OUTPUTS: tuple[Output, ...] = (
    Records(),
    Archive(),
    ChangeFeed(),
    SiteDatabase(),
    LinkReport(),
    ItemTables(),
)

NAMES = tuple(output.name for output in OUTPUTS)
LEASABLE = [kind for output in OUTPUTS for kind in output.leasable]
KEPT_PAGES = " OR ".join(output.keeps_pages for output in OUTPUTS)  # a job may take one up again


def outputs_of(job: Job) -> list[Output]:
    return _named(job.outputs)


def needs_of(job: Job) -> Needs:
    """All that any of the job's outputs needs."""
    return _needs_of(job.outputs)


@cache
def _named(names: tuple[str, ...]) -> list[Output]:
    return [output for output in OUTPUTS if output.name in names]


@cache
def _needs_of(names: tuple[str, ...]) -> Needs:
    each = [output.needs for output in _named(names)]
    return Needs(*(any(wishes) for wishes in zip(*each, strict=True)))
