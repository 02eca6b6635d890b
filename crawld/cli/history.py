"""`crawld log`, `diff` and `show`, which read only the job's `site.sqlite`."""

import time
from pathlib import Path

import click
import msgspec

from crawld.cli import inputs, views
from crawld.history import file, questions, sites
from crawld.history.diffs import Edit
from crawld.history.file import Version
from crawld.history.news import comparer_of
from crawld.history.questions import Change, Logged
from crawld.model.errors import Fatal
from crawld.model.units import without_controls

_MARKS = {"old": ("[-", "-]", "red"), "new": ("{+", "+}", "green")}


def log(output_dir: Path, job: str, page: str | None, as_json: bool) -> None:
    with sites.opened(inputs.job_folder(output_dir, job)) as db:
        lines = questions.log(db, page and sites.known_url(db, page))
        if as_json:
            views.print_json(list(lines))
            return
        for line in lines:
            views.say(f"{_when(line.at)}  run {line.run}  {line.change:<7}  {_about(line)}")


def diff(output_dir: Path, job: str, page: str | None, since: str | None, as_json: bool) -> None:
    with sites.opened(inputs.job_folder(output_dir, job)) as db:
        url = page and sites.known_url(db, page)
        newest = questions.newest_run(db)
        start = newest - 1
        if since is not None:
            start = questions.run_at(db, since, time.time(), is_days_end=False)
        if start < (kept_from := file.meta(db, "forgotten_to") or 0):
            views.say(
                f"warning: sqlite.keep_history has kept only what came after run {kept_from}",
                err=True,
            )
            start = kept_from
        comparer = comparer_of(db)
        changes = questions.changes_between(db, start, newest, url)
        if as_json:
            diffs = (
                (each, comparer.unified(each.url, each.before, each.after)) for each in changes
            )
            views.print_json([_as_json(*each) for each in diffs])
            return
        printed = False
        for change in changes:
            old, new = change.before, change.after
            edits = list(comparer.edits(old, new)) if old and new else None
            if edits == []:  # all that differs is what the job has since come to ignore
                continue
            heading = click.style(without_controls(f"{change.kind} {_about(change)}"), bold=True)
            click.echo("\n" * printed + "\n  ".join([heading, *map(_marked, edits or ())]))
            printed = True
        if not printed:
            span = f"since {since}" if since else f"in run {newest}"
            last = next(questions.log(db, url), None)
            more = f"; the last was in run {last.run}, see --since" if last and not since else ""
            views.say(f"No change {span}{more}.", err=True)


def show(output_dir: Path, job: str, page: str, at: str | None, as_json: bool) -> None:
    with sites.opened(inputs.job_folder(output_dir, job)) as db:
        url = sites.known_url(db, page)
        run = questions.newest_run(db)
        if at is not None:
            run = questions.run_at(db, at, time.time(), is_days_end=True)
        if run < (oldest := questions.oldest_run(db)):
            begins = f"run {oldest}, at {_when(questions.time_of(db, oldest))}"
            raise Fatal(f"the history of {job} goes back only to {begins}")
        version = questions.version_after(db, url, run)
        last = next((line for line in questions.log(db, url) if line.run <= run), None)
        if not version:
            raise Fatal(_absence(url, run, last))
        read_at = questions.time_of(db, run)
    if as_json:
        views.print_json({"url": url, "run": run, "at": read_at} | msgspec.structs.asdict(version))
        return
    views.say(f"{url} as of run {run}, at {_when(read_at)}", err=True)
    click.echo(without_controls(_as_text(version)))


def _absence(url: str, run: int, last: Logged | None) -> str:
    if not last:
        return f"the job did not have {url} after run {run}; `crawld log` says when it did"
    earlier = f"--at {last.run - 1} shows what it said"
    return f"removed in run {last.run}: {_about(last)}; {earlier}"


def _about(change: Change | Logged) -> str:
    if change.moved_to:
        return f"{change.url} (moved to {change.moved_to})"
    return f"{change.url} ({change.reason})" if change.reason else change.url


def _as_json(change: Change, diff: str) -> dict[str, str | None]:
    about = {"change": change.kind, "url": change.url, "diff": diff}
    return about | {"reason": change.reason, "moved_to": change.moved_to}


def _as_text(version: Version) -> str:
    """A document's title and a page's fields are not in the content."""
    about = {"title": version.title} | {k: v for k, v in version.about.items() if "." in k}
    lines = [f"{name}: {value}\n" for name, value in about.items() if value is not None]
    return "".join(lines) + "\n" * bool(lines) + (version.content or "")


def _marked(edit: Edit) -> str:
    """In colour on a terminal, and with the marks of `git diff --word-diff` everywhere."""
    line = without_controls(f"{edit.part}: " if edit.part else edit.lead and f"{edit.lead} ")
    for kind, text in edit.pieces:
        if kind == "same":
            line += without_controls(text)
        else:
            start, end, colour = _MARKS[kind]
            line += click.style(start + without_controls(text.strip()) + end, fg=colour)
            line += " " * text.endswith(" ")
    return line.rstrip()


def _when(at: str | None) -> str:
    return f"{(at or '')[:16].replace('T', ' ')} UTC"
