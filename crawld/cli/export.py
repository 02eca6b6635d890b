"""`crawld export`: finds the run in the output folder, and says what was written."""

import signal
import sqlite3
import sys
from pathlib import Path

from crawld.cli import inputs, views
from crawld.files import manifest
from crawld.model.errors import Fatal, Invalid
from crawld.model.files import Manifest
from crawld.model.hints import missing_assets
from crawld.model.parsing import WALLS
from crawld.model.units import format_size, plural, quoted
from crawld.outputs.warc.export.run import export
from crawld.outputs.warc.index import INDEX

_FULL = "`--full` makes a run of the whole site"
_ERRORS = {
    "connect": "could not connect to the site",
    "dns": "could not look up the site's name",
    "tls": "could not make a secure connection to the site",
    "timeout": "got no answer from the site in time",
    "robots": "was kept out by the site's robots.txt, or could not read it",
    "address": "was refused an address that is not public; see network.allow",
}


def export_run(output_dir: Path, job: str, number: int | None, target: Path, as_json: bool) -> None:
    if target.suffix.lower() != ".wacz" or target.is_dir():
        raise Invalid(f"{target}: give the name of a file that ends in .wacz, or add --markdown")
    if not target.parent.is_dir():
        raise Invalid(f"{target}: there is no folder {target.parent}")
    for each in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(each) != signal.SIG_IGN:  # as under nohup
            signal.signal(each, lambda number, _: sys.exit(128 + number))  # to clear the draft
    try:
        folder, run = _find_run(output_dir, job, number)
        _check_archive(run)
        exported = export(folder, run, target)
    except OSError as error:
        path = f"{error.filename}: " if error.filename else ""
        raise Fatal(f"cannot write {target}: {path}{error.strerror or error}") from None
    except sqlite3.OperationalError as error:
        raise Fatal(f"cannot write {target}: {error}") from None
    if run.state != "finished":
        views.say(f"warning: {_fate(run)}", err=True)
    for gap in missing_assets(run.counts):
        views.say(f"warning: {gap}", err=True)
    if exported.shortened:
        some = plural(exported.shortened, "page")
        note = f"a search covers only part of the text of {some}, so that a browser can hold it all"
        views.say(f"warning: {note}; the pages replay whole", err=True)
    if as_json:
        elsewhere = {"assets_elsewhere": run.counts.skipped.get("assets", 0)}
        views.print_json({"path": str(target), "run": run.run} | exported._asdict() | elsewhere)
        return
    pages = plural(exported.pages, "page")
    captures = plural(exported.captures, "capture")
    size = format_size(target.stat().st_size)
    views.say(f"{target}: run {run.run} of {job}, with {pages} and {captures}, {size}")


def _check_archive(run: Manifest) -> None:
    """Each run of a job that has `warc` has an index, even if nothing answered."""
    names = [file.name for file in run.files]
    if INDEX not in names:
        fix = 'add "warc" to the job\'s outputs, and run it again'
        raise Invalid(f"run {run.run} of job {quoted(run.job)} has no WARC file; {fix}")
    if not any(name.endswith(".warc.gz") for name in names):
        raise Invalid(f"job {quoted(run.job)} has nothing to export: {_fate(run)}")


def _fate(run: Manifest) -> str:
    """Of a run that has not finished, or that has no response."""
    if run.state == "cancelled":
        return f"run {run.run} was cancelled"
    if run.login_failure:
        return f"run {run.run} failed, as it could not log in: {run.login_failure}"
    if run.reason != "no_usable_seed":
        return f"run {run.run} {run.state} ({run.reason})"
    counts = run.counts
    causes = [_ERRORS.get(error, f"met the error {error}") for error in counts.errors]
    causes += [f"met a {wall} in place of a page" for wall in WALLS if wall in counts.warnings]
    answers = f"got no page, but the status {', '.join(counts.statuses)}"
    return f"run {run.run} failed, as it {' and '.join(causes) or answers}"


def _find_run(output_dir: Path, job: str, number: int | None) -> tuple[Path, Manifest]:
    """Without a number, the newest whole one that has finished."""
    folders = manifest.run_folders(inputs.job_folder(output_dir, job))
    ended: list[Manifest] = []
    updates = 0
    for each, folder in sorted(folders.items(), reverse=True):
        run = manifest.read(folder)
        if not run and number in (None, each) and (folder / manifest.MANIFEST).exists():
            raise Fatal(f"{folder / manifest.MANIFEST} is damaged; restore it from a backup")
        if not run:
            continue
        if run.partial and each == number:
            raise Invalid(f"run {each} is an update, whose pages alone would not replay; {_FULL}")
        if run.partial:
            updates += 1
            continue
        if each == number or (number is None and run.state == "finished"):
            if updates and number is None:
                later = plural(updates, "later update run")
                views.say(f"warning: run {each} lacks the changes of {later}; {_FULL}", err=True)
            if ended and number is None:
                views.say(f"warning: {_fate(ended[0])}, so this is run {each}", err=True)
            return folder, run
        ended.append(run)
    wanted = "finished run" if number is None else f"run {number} that has ended"
    numbers = ", ".join(str(run.run) for run in ended[:5])
    fix = f"--run can be {numbers}" if ended else "wait for its run to end"
    if ended and number is None:
        has_responses = any(run.counts.statuses for run in ended[:5])
        fix = f"{_fate(ended[0])}; {fix}" if has_responses else _fate(ended[0])
    if updates and not ended:
        wanted, fix = "whole run left", _FULL
    raise Invalid(f"job {quoted(job)} has no {wanted}; {fix}")
