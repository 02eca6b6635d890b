"""The whole link report, as JSONL and as CSV. Whatever came from a site stays text in each."""

from collections.abc import Iterator, Sequence

import msgspec

from crawld.files.spreadsheet import csv_file
from crawld.outputs.links.findings import Findings
from crawld.outputs.links.problems import Referrer

# Without quotes, since a strict reader that knows no byte-order mark would refuse one after it.
_HEADER = b"url,state,status,error,cause,redirects,referrer,text,first_seen,failures,line\r\n"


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
    return csv_file(_table(findings), as_jsonl(findings), _HEADER)


def _table(findings: Findings) -> Iterator[Sequence[object]]:
    for problem in findings.problems():
        cells = [problem.url, problem.state, problem.status, problem.error, problem.cause]
        what = [*cells, " ".join(problem.redirects)]
        history = [problem.first_seen, problem.failures]
        for piece in findings.referrers(problem.referrer_list):
            for referrer in piece or [Referrer("", "")]:
                yield [*what, referrer.url, referrer.text, *history, referrer.line]


def _without_brackets(value: object) -> bytes:
    """The members of a JSON object, or the items of an array."""
    return msgspec.json.encode(value)[1:-1]
