"""`crawld export`: finds the run in the output folder, and says what was written."""

import signal
import sqlite3
import sys
from pathlib import Path

from crawld.cli import inputs, views
from crawld.files import manifest
from crawld.model.errors import Fatal, Invalid
from crawld.model.files import Manifest
from crawld.model.units import format_size, plural, quoted
from crawld.outputs.warc.export.run import export

_FULL = "`--full` makes a run of the whole site"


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
        exported = export(folder, run, target)
    except OSError as error:
        path = f"{error.filename}: " if error.filename else ""
        raise Fatal(f"cannot write {target}: {path}{error.strerror or error}") from None
    except sqlite3.OperationalError as error:
        raise Fatal(f"cannot write {target}: {error}") from None
    if as_json:
        views.print_json({"path": str(target), "run": run.run} | exported._asdict())
        return
    pages = plural(exported.pages, "page")
    captures = plural(exported.captures, "capture")
    size = format_size(target.stat().st_size)
    views.say(f"{target}: run {run.run} of {job}, with {pages} and {captures}, {size}")


def _find_run(output_dir: Path, job: str, number: int | None) -> tuple[Path, Manifest]:
    """Without a number, the newest whole one that has finished."""
    folders = manifest.run_folders(inputs.job_folder(output_dir, job))
    ended = []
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
            return folder, run
        ended.append(str(each))
    wanted = "finished run" if number is None else f"run {number} that has ended"
    fix = f"--run can be {', '.join(ended[:5])}" if ended else "wait for its run to end"
    if updates and not ended:
        wanted, fix = "whole run left", _FULL
    raise Invalid(f"job {quoted(job)} has no {wanted}; {fix}")
