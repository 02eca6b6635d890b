"""`crawld get`: prints one page or document."""

import time

import click
import msgspec

from crawld.api.one_page import read_one_page, why_unread
from crawld.cli import logs, proxies, views
from crawld.model.errors import Fatal
from crawld.model.job import Job
from crawld.model.record import record_line
from crawld.model.settings import Settings
from crawld.model.units import without_controls
from crawld.model.url import cleaner
from crawld.model.work import Kind


def get(settings: Settings, job: Job, as_json: bool) -> None:
    """Of the job's seed. Nothing but its content goes to standard output."""
    logs.start("warning")
    proxies.warn_if_ignored([job])
    url = cleaner(job.scope.drop_params)(job.seeds[0])
    result, step = read_one_page(settings, job, url, Kind.SEED)
    record = msgspec.json.decode(record_line(result, step, time.time()))
    content = record.get(job.content)
    if as_json:
        views.print_json(record)
    if not step.was_read:
        raise Fatal(f"{result.task.url}: {why_unread(step)}")
    if not as_json and content is None:
        kind = record["content_type"] or "file"
        raise Fatal(f"{result.task.url}: this {kind} gives no {job.content}; --json has its record")
    if not as_json and content:
        click.echo(without_controls(content))
    if record["warning"] == "empty":
        views.say(f"crawld: no text was found. {views.WHY_EMPTY}", err=True)
    if record["warning"] == "not_found":
        views.say("crawld: warning: the page says that it was not found", err=True)
    if record["truncated"]:
        views.say("crawld: warning: only a part of it could be read", err=True)
