"""Prints a link report's problems, grouped by the page to edit."""

import itertools
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import click
import msgspec

from crawld.cli.views import say
from crawld.model.folder import file_named
from crawld.model.units import plural
from crawld.model.url import readable
from crawld.outputs.links.problems import Referrer

MOST_ROWS = 100

_LACK_OF_BASE = "if the folder is published under {}, give that URL as --base"


class _Problem(msgspec.Struct):
    url: str
    state: str
    error: str | None
    cause: str
    redirects: list[str]
    referrers: list[Referrer]


_decode = msgspec.json.Decoder(_Problem).decode


class _Row(NamedTuple):
    problem: _Problem
    referrer: Referrer | None  # a seed has none


def print_by_page(run_folder: Path, checked_folder: str = "") -> None:
    """The pages of a folder that was checked are named as the files in `checked_folder`."""
    shown, total = _choose_rows(run_folder)
    by_page = defaultdict(list)
    for row in shown:
        seed = file_named(row.problem.url) if checked_folder else ""  # each of its pages is one
        by_page[row.referrer.url if row.referrer else seed].append(row)
    for page, rows in sorted(by_page.items()):
        say(checked_folder + readable(page) if page else "Seeds")
        for row in sorted(rows, key=_line_of):
            say(f"  {_described(row)}")
        say("")
    if total > len(shown):
        rest = plural(total - len(shown), "more link")
        say(f"{rest} in {run_folder / 'links.html'}, and in links.csv and links.jsonl beside it")


def print_as_json(run_folder: Path) -> None:
    """In ASCII, like all JSON that crawld prints, and a line at a time."""
    click.echo("[", nl=False)
    for place, line in enumerate(_lines_of(run_folder)):
        click.echo(f"{',' if place else ''}\n{json.dumps(json.loads(line))}", nl=False)
    click.echo("\n]")


def lack_of_base(run_folder: Path, checked_folder: str) -> list[str]:
    """A warning, if links seem to be broken only for the path at which the folder will be."""
    doubtful = set()  # each such path, with a page that links to a file of the folder under it
    for problem in map(_decode, itertools.islice(_lines_of(run_folder), MOST_ROWS)):
        prefixed = re.fullmatch(r"(/[^/]+/)(.+)", problem.url)
        if not prefixed or not problem.referrers or os.path.exists(checked_folder + prefixed[1]):
            continue
        if os.path.exists(f"{checked_folder}/{prefixed[2]}"):
            doubtful.add((prefixed[1], problem.referrers[0].url))
    for path, page in sorted(doubtful):
        with suppress(OSError):
            html = unquote(Path(checked_folder + page).read_text(errors="replace"))
            # A relative link would be just as broken at any other path.
            if any(start + path in html for start in "\"'=("):
                return [_LACK_OF_BASE.format(path)]
    return []


def _choose_rows(run_folder: Path) -> tuple[list[_Row], int]:
    """Those to show, and how many there are.

    A link on every page does not crowd out the others, least of all if it is only unverified.
    """
    rows_by_problem: list[list[_Row]] = []
    total = 0
    for problem in map(_decode, _lines_of(run_folder)):
        if problem.state == "fixed":
            break
        if problem.error == "action":  # there is nothing to edit, and a warning counts them
            continue
        total += len(problem.referrers) or 1
        del problem.referrers[MOST_ROWS:]
        if len(rows_by_problem) < MOST_ROWS:
            rows = [_Row(problem, each) for each in problem.referrers]
            rows_by_problem.append(rows or [_Row(problem, None)])
    if total > MOST_ROWS:
        for rows in rows_by_problem:
            if rows[0].problem.state == "unverified":
                del rows[1:]
    in_turns = itertools.chain.from_iterable(itertools.zip_longest(*rows_by_problem))
    return list(itertools.islice(filter(None, in_turns), MOST_ROWS)), total


def _lines_of(run_folder: Path) -> Iterator[bytes]:
    with open(run_folder / "links.jsonl", "rb") as file:
        yield from file


def _line_of(row: _Row) -> int:
    return (row.referrer.line if row.referrer else None) or 0


def _described(row: _Row) -> str:
    problem, referrer = row
    line = f"line {referrer.line}: " if referrer and referrer.line else ""
    url = problem.url if problem.error == "invalid" else readable(problem.url)
    text = f' "{referrer.text}"' if referrer and referrer.text else ""
    end = f" at {readable(problem.redirects[-1])}" if problem.redirects else ""
    return f"{line}{problem.state}: {url}{text} ({problem.cause}{end})"
