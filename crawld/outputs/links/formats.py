"""The whole link report, as JSONL and as CSV. Whatever came from a site stays text in each."""

import csv
from collections.abc import Iterator

import msgspec

from crawld.outputs.links.findings import Findings
from crawld.outputs.links.problems import Referrer

_COLUMNS = "url state status error cause redirects referrer text first_seen failures"
_FORMULA_STARTS = tuple("=+-@\t\r")


class _Encoder:
    """Stands for a file, so that a CSV writer returns each row's bytes."""

    def write(self, text: str) -> bytes:
        return text.encode()


def as_jsonl(findings: Findings) -> Iterator[bytes]:
    """A line for each problem, in pieces, since it may have any number of referrers."""
    for problem in findings.problems():
        what = {
            "url": problem.url,
            "state": problem.state,
            "status": problem.status,
            "error": problem.error,
            "cause": problem.cause,
            "redirects": problem.redirects,
        }
        history = {"first_seen": problem.first_seen, "failures": problem.failures}
        before = b'{%s,"referrers":[' % _without_brackets(what)
        for piece in findings.referrers(problem.referrer_list):
            yield before + _without_brackets(piece)
            before = b","
        yield b"],%s}\n" % _without_brackets(history)


def as_csv(findings: Findings) -> Iterator[bytes]:
    """A row for each problem and referrer."""
    row = csv.writer(_Encoder()).writerow
    yield row(_COLUMNS.split())
    for problem in findings.problems():
        cells = [problem.url, problem.state, problem.status, problem.error, problem.cause]
        what = [_defused(cell) for cell in [*cells, " ".join(problem.redirects)]]
        history = [problem.first_seen, problem.failures]
        for piece in findings.referrers(problem.referrer_list):
            for referrer in piece or [Referrer("", "")]:
                yield row([*what, _defused(referrer.url), _defused(referrer.text), *history])


def _without_brackets(value: object) -> bytes:
    """The members of a JSON object, or the items of an array."""
    return msgspec.json.encode(value)[1:-1]


def _defused(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
