"""The link report as JSONL, CSV and a page. Whatever came from a site stays text in each."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib import resources

import msgspec

from crawld.model.files import Manifest
from crawld.outputs.links.problems import STATES, LinkProblem, Referrer

_COLUMNS = "url state status error cause redirects referrer text first_seen failures"


def tally(problems: Sequence[LinkProblem]) -> dict[str, int]:
    counts = Counter(problem.state for problem in problems)
    return {state: counts[state] for state in STATES}


def as_jsonl(problems: Sequence[LinkProblem]) -> Iterator[bytes]:
    return (msgspec.json.encode(problem) + b"\n" for problem in problems)


def as_csv(problems: Sequence[LinkProblem]) -> Iterator[bytes]:
    """A row for each problem and referrer."""
    yield _row(_COLUMNS.split())
    for problem in problems:
        what = [problem.url, problem.state, problem.status, problem.error, problem.cause]
        redirects = " ".join(problem.redirects)
        history = [problem.first_seen, problem.failures]
        for referrer in problem.referrers or [Referrer("", "")]:
            yield _row([*what, redirects, referrer.url, referrer.text, *history])


def as_html(problems: Sequence[LinkProblem], manifest: Manifest) -> Iterator[bytes]:
    import jinja2

    source = resources.files(__package__).joinpath("links.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    parts = template.generate(problems=problems, manifest=manifest, counts=tally(problems))
    return (part.encode() for part in parts)


def _row(cells: Sequence[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(map(_defused, cells))
    return text.getvalue().encode()


def _defused(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r"))
    return f"'{cell}" if is_formula else cell
