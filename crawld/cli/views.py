"""Prints results to standard output."""

import shlex
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import click
import msgspec

from crawld.model.concerns import ConcernKind, about_held, concerns_of
from crawld.model.hiding import shown
from crawld.model.job import Job
from crawld.model.shown_urls import with_shown_urls
from crawld.model.status import JobStatus, Overview, no_such_job
from crawld.model.units import format_duration, format_size, plural, printable
from crawld.model.work import OUTCOMES

WHY_EMPTY = (
    "A page may need scripts, which `--render needed` or `render: {when: needed}` runs; "
    "a scan needs OCR; or the job's `extract` may leave nothing."
)
_ABOUT_ITEMS = {
    "fields": "a required field is missing, as `fields` above shows; try `crawld preview`",
    "items_lost": "a table has shrunk, and pages could not be read; `--full` takes it as it is",
}


def say(text: str, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def print_json(data: Any) -> None:
    import json

    # In ASCII, so that not even C1 controls reach the terminal as they are.
    click.echo(json.dumps(msgspec.to_builtins(data), indent=2))


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Numbers go on the right of their columns."""
    numeric = [isinstance(cell, int) for cell in rows[0]]
    cells = [[f"{c:,}" if isinstance(c, int) else printable(str(c)) for c in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(header, *cells, strict=True)]
    for row in (header, *cells):
        padded = (
            " " * (width - _width(cell)) + cell if right else cell + " " * (width - _width(cell))
            for cell, width, right in zip(row, widths, numeric, strict=True)
        )
        click.echo("  ".join(padded).rstrip())


def checked(jobs: Sequence[tuple[str, Job]], as_json: bool) -> None:
    if as_json:
        print_json([shown(job) for _, job in jobs])
        return
    for path, job in jobs:
        say(f'{path}: job "{job.name}" is valid, with {plural(len(job.seeds), "seed")}')


def status(overview: Overview, name: str | None, as_json: bool) -> None:
    jobs = [job for job in overview.jobs if name in (None, job.job)]
    if name is not None and not jobs:
        raise no_such_job(name)
    if as_json:
        print_json(jobs)
    elif name is not None:
        summary(jobs[0])
    elif jobs:
        header = ["JOB", "RUN", "STATE", *map(str.upper, OUTCOMES), "PENDING", "RECEIVED"]
        rows = [
            [j.job, j.run, _state(j), *j.outcomes.values(), j.pending, format_size(j.bytes)]
            for j in jobs
        ]
        if any(job.next_run_at for job in jobs):
            header.append("NEXT RUN")
            for row, job in zip(rows, jobs, strict=True):
                row.append(f"{job.next_run_at[:19]}Z" if job.next_run_at else "")
        if any(job.freshness is not None for job in jobs):
            header.append("FRESH")
            for row, job in zip(rows, jobs, strict=True):
                row.append("" if job.freshness is None else f"{job.freshness:.1%}")
        table(header, rows)
        for job in jobs:
            _notes(job)
    else:
        say("No jobs yet.")
    told = {None, *overview.problems.values()}
    of_jobs = [(job.job, job.problem) for job in jobs if job.problem not in told]
    for topic, cause in (*of_jobs, *overview.problems.items()):
        say(f"problem: {topic}: {cause}", err=as_json)


def _notes(job: JobStatus) -> None:
    """Under the table: what the status page says of it, with more about its deliveries."""
    notes = [concern.text for concern in concerns_of(job, but=("problem", "delivery"))]
    if job.waits_for:
        notes.append(job.waits_for)
    if job.dead_ends:
        patterns = ", ".join(each.pattern for each in job.dead_ends)
        command = shlex.join(["crawld", "status", job.job])
        notes.append(f"dead ends: {patterns}; `{command}` says more")
    for note in notes:
        say(f"{job.job}: {with_shown_urls(note)}")
    for delivery in job.deliveries:
        if delivery.backlog or delivery.last_refusal:
            say(f"{job.job}: {delivery}")
        for refusal in delivery.refusals:
            say(f"  {with_shown_urls(refusal)}")


def summary(job: JobStatus, but: Collection[ConcernKind] = ()) -> None:
    """`but` has the kinds of concern that the caller tells itself."""
    counts = job.outcomes | {"pending": job.pending}
    coverage = job.link_coverage
    say(f"{job.job}: run {job.run} {_state(job)}")
    for label, text in {
        "URLs": _tally(counts) or "none",
        "waits": job.waits_for,
        "update": job.partial and f"asked for {job.asked_for}",
        "statuses": ", ".join(f"{code}: {count:,}" for code, count in job.statuses.items()),
        "errors": _tally(job.errors),
        "warnings": _tally(job.warnings),
        "cut": job.truncated and f"{plural(job.truncated, 'page')} could be read only in part",
        "skipped": _tally(job.skipped),
        "items": ", ".join(f"{count:,} {kind}" for kind, count in job.items.items()),
        "fields": ", ".join(_matches(job, name) for name in job.fields),
        "changes": _tally(job.changes),
        "links": "; ".join(filter(None, (job.all_clear, _tally(job.links)))),
        "outside": coverage.external and coverage.about_external("`links.external`"),
        "fresh": job.freshness is not None and f"about {job.freshness:.1%} of the pages",
        "received": format_size(job.bytes),
        "started": job.started_at,
        "ended": job.finished_at,
        "next run": job.next_run_at,
        "output": job.output,
        "held": job.removals_held and about_held(job),
        "notify": job.notify_problem and f"the last try failed: {job.notify_problem}",
    }.items():
        if text:
            say(f"  {label:<9}{text}")
    for concern in concerns_of(job, but=("problem", "delivery", "held", "notify", "empty", *but)):
        say(f"  {'concern':<9}{with_shown_urls(concern.text)}")
    for name, counts in job.profiles.items():
        rules = [f"{n:,} kept out by its {key}" for key, n in counts.items() if key != "pages"]
        read = f"{name} read {plural(counts.get('pages', 0), 'page')}"
        say(f"  {'profile':<9}{', '.join([read, *rules])}")
    for dead_end in job.dead_ends:
        say(f"  {'dead end':<9}{dead_end}")
        say(f"  {'':<9}{dead_end.advice}")
    for delivery in job.deliveries:
        say(f"  {'deliver':<9}{delivery}")
        for refusal in delivery.refusals:
            say(f"  {'refused':<9}{with_shown_urls(refusal)}")
    if job.has_many_empty_pages:
        say(f"{job.job}: no text was found in {plural(job.warnings['empty'], 'page')}")
        say(f"  {WHY_EMPTY}")
        say('  Their records have "warning": "empty". Try one with `crawld preview JOB.yaml URL`.')
    if job.reason in _ABOUT_ITEMS:
        say(f"  {'hint':<9}{_ABOUT_ITEMS[job.reason]}; `latest` keeps the last good run")
    for hint in job.hints:
        say(f"  {'hint':<9}{with_shown_urls(hint)}")


def workers(answer: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print_json(answer)
        return
    rows = [
        [w["name"], w["state"], _left(w["time_left"]), w["item"] or ""]
        for w in answer
        if w["state"] != "idle"
    ]
    if rows:
        table(["WORKER", "STATE", "TIME LEFT", "ITEM"], rows)
    for pool in dict.fromkeys(worker["pool"] for worker in answer):
        states = Counter(worker["state"] for worker in answer if worker["pool"] == pool)
        say(f"{pool}: {_tally({state: states[state] for state in ('run', 'wait', 'idle')})}")


def _matches(job: JobStatus, field: str) -> str:
    unreadable = job.unreadable.get(field)
    return f"{field}: {job.fields[field]:,}" + (
        f" ({unreadable:,} unreadable)" if unreadable else ""
    )


def _state(job: JobStatus) -> str:
    state = f"{job.state} ({job.reason})" if job.reason else job.state
    return f"{state}, job paused" if job.paused and job.state != "paused" else state


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def _left(seconds: float | None) -> str:
    return "" if seconds is None else format_duration(max(0.0, seconds))


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
