"""The link report as a page, which leaves out what would keep a browser from opening it."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec

from crawld.model.files import Manifest
from crawld.model.link_coverage import LinkCoverage, all_clear, warnings_of
from crawld.model.units import without_controls
from crawld.model.url import WEB, readable
from crawld.outputs.links.findings import Findings
from crawld.outputs.links.problems import LinkProblem, Referrer
from crawld.outputs.report_page import template

MAX_PROBLEMS = 50_000
MAX_BYTES = 20_000_000  # no problem is begun after so many
MAX_REFERRERS = 80_000  # of all problems together
LEAST_REFERRERS_EACH = 3
PLAIN_PROBLEMS = 200  # that show where the page's script may not run


class Page:
    """`links.html`. The problems are data, of which its script shows a screenful at a time.

    Whatever came from a site stays text in it.
    """

    def __init__(self, findings: Findings, manifest: Manifest, subject: str) -> None:
        """`subject` is what was checked."""
        self.listed = 0  # problems, so far
        self._findings = findings
        self._manifest = manifest
        self._subject = subject
        self._size = 0

    def chunks(self) -> Iterator[bytes]:
        run = self._manifest
        counts = self._findings.counts
        coverage = run.counts.link_coverage or LinkCoverage()
        warnings = warnings_of(run.state, run.reason, run.counts.skipped, coverage)
        parts = template(__package__, "links.html").generate(
            page=self,
            manifest=run,
            subject=self._subject,
            counts=counts,
            total=sum(counts.values()),
            coverage=coverage,
            all_clear=all_clear(run.state, counts["broken"], coverage, warnings),
            warnings=warnings,
            number="{:,}".format,
            shown=without_controls,
        )
        for part in parts:
            chunk = part.encode()
            self._size += len(chunk)
            yield chunk

    def plain_rows(self) -> Iterator[tuple[LinkProblem, list[Referrer]]]:
        for problem in itertools.islice(self._problems(), PLAIN_PROBLEMS):
            yield problem, self._referrers_of(problem, 1)

    def rows(self) -> Iterator[str]:
        """As JSON, for the template, which asks for each when it has written the one before."""
        most = _referrers_each(problem.referrer_count for problem in self._problems())
        for problem in self._problems():
            if self._size >= MAX_BYTES:
                return
            referrers = self._referrers_of(problem, most)
            row = {
                "state": problem.state,
                "url": _target_of(problem),
                "cause": without_controls(problem.cause),
                "redirects": [_place(hop) for hop in problem.redirects],
                "since": problem.first_seen[:10],
                "failures": problem.failures,
                "count": problem.referrer_count,
                "referrers": [
                    (_place(each.url), without_controls(each.text), each.line) for each in referrers
                ],
            }
            self.listed += 1
            text = msgspec.json.encode(row).decode()
            yield text.replace("<", "\\u003c")  # or it could end the script

    def _problems(self) -> Iterator[LinkProblem]:
        return itertools.islice(self._findings.problems(), MAX_PROBLEMS)

    def _referrers_of(self, problem: LinkProblem, most: int) -> list[Referrer]:
        pieces = self._findings.referrers(problem.referrer_list)
        return list(itertools.islice(itertools.chain.from_iterable(pieces), most))


def _target_of(problem: LinkProblem) -> str | tuple[str | None, str]:
    if problem.error == "invalid":
        return None, without_controls(problem.url)
    return _place(problem.url)


@lru_cache(maxsize=1000)
def _place(url: str) -> str | tuple[str | None, str]:
    """A URL that reads otherwise comes with that reading. A path in a folder has only that."""
    if not url.startswith(WEB):
        return None, without_controls(url.replace("%23", "#"))
    reading = readable(url)
    return url if reading == url else (url, reading)


def _referrers_each(counts: Iterable[int]) -> int:
    """The most that one problem may have, so that the first ones do not crowd out the others."""
    problems_with = Counter(counts)

    def in_all(most: int) -> int:
        return sum(min(count, most) * problems for count, problems in problems_with.items())

    most = bisect.bisect_right(range(1, MAX_REFERRERS + 1), MAX_REFERRERS, key=in_all)
    return max(LEAST_REFERRERS_EACH, most)
