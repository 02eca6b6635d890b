"""The link report as JSONL, CSV and a page. Whatever came from a site stays text in each."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib import resources

import msgspec

from crawld.model.files import Manifest
from crawld.model.links import STATES, Problem, Referrer

_COLUMNS = "url state status error cause redirects referrer text first_seen failures"


def tally(problems: Sequence[Problem]) -> dict[str, int]:
    counts = Counter(problem.state for problem in problems)
    return {state: counts[state] for state in STATES}


def as_jsonl(problems: Sequence[Problem]) -> Iterator[bytes]:
    return (msgspec.json.encode(problem) + b"\n" for problem in problems)


def as_csv(problems: Sequence[Problem]) -> Iterator[bytes]:
    """A row for each problem and referrer."""
    yield _row(_COLUMNS.split())
    for p in problems:
        for referrer in p.referrers or [Referrer("", "")]:
            what = [p.url, p.state, p.status, p.error, p.cause, " ".join(p.redirects)]
            yield _row([*what, referrer.url, referrer.text, p.first_seen, p.failures])


def as_html(problems: Sequence[Problem], manifest: Manifest) -> Iterator[bytes]:
    import jinja2

    source = resources.files(__package__).joinpath("links.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    parts = template.generate(problems=problems, manifest=manifest, counts=tally(problems))
    return (part.encode() for part in parts)


def _row(cells: Sequence[object]) -> bytes:
    # A spreadsheet would run a cell that starts like a formula.
    safe = [f"'{c}" if isinstance(c, str) and c.startswith(tuple("=+-@\t\r")) else c for c in cells]
    csv.writer(text := io.StringIO()).writerow(safe)
    return text.getvalue().encode()
