"""Finds the jobs' files in the output folder, and a page in one."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crawld.files import manifest
from crawld.history import file, questions
from crawld.model.errors import Fatal, Invalid
from crawld.model.files import HISTORY
from crawld.model.units import quoted
from crawld.model.url import without_fragment
from crawld.model.values import parse_seed


def names_in(output_dir: Path) -> list[str]:
    return sorted(path.parent.name for path in output_dir.glob(f"*/{HISTORY}"))


@contextmanager
def opened(folder: Path, contents: tuple[str, ...] = ()) -> Iterator[sqlite3.Connection]:
    """The file in a job's folder, whose `content` must be one of those, if any are given."""
    job = f"job {quoted(folder.name)}"
    if not (folder / HISTORY).exists():
        runs = manifest.run_folders(folder)
        if runs and not (runs[max(runs)] / manifest.MANIFEST).exists():
            fix = "wait for it, or resume it; the job must have `outputs: [sqlite]`"
            raise Invalid(f"{job} has no {HISTORY} yet, and run {max(runs)} has not ended; {fix}")
        fix = 'add "sqlite" to its outputs, as in `outputs: [sqlite]`, and let a run end'
        raise Invalid(f"{job} keeps no {HISTORY}; {fix}")
    with file.reading(folder / HISTORY) as db:
        content = file.meta(db, "content")
        if contents and content not in (None, *contents):
            fix = f"set `content: {contents[0]}`, and let a run end"
            raise Invalid(f"{job} has `content: {content}`; for this, {fix}")
        yield db


def known_url(
    db: sqlite3.Connection, text: str, fix: str = "`crawld log JOB` lists those that it has"
) -> str:
    try:
        url = parse_seed(text.strip())
    except ValueError as error:
        raise Invalid(f"URL: {error}") from None
    for each in (url, without_fragment(url)):
        if questions.knows(db, each):
            return each
    raise Fatal(f"the job has no page {url}; {fix}")
