"""The link report as a page, which leaves out what would keep a browser from opening it."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib import resources

import jinja2

from crawld.model.files import Manifest
from crawld.outputs.links.findings import Findings
from crawld.outputs.links.problems import LinkProblem, Referrer

MAX_PROBLEMS = 10_000
MAX_BYTES = 10_000_000  # no row is begun after so many
MAX_REFERRERS = 40_000  # of all problems together
MOST_REFERRERS_EACH = 100
LEAST_REFERRERS_EACH = 3  # those that show before a row is unfolded


class Page:
    """`links.html`. Whatever came from a site stays text in it."""

    def __init__(self, findings: Findings, manifest: Manifest) -> None:
        self.listed = 0  # problems, so far
        self._findings = findings
        self._manifest = manifest
        self._size = 0

    def chunks(self) -> Iterator[bytes]:
        source = resources.files(__package__).joinpath("links.html").read_text("utf-8")
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        counts = self._findings.counts
        parts = environment.from_string(source).generate(
            page=self,
            manifest=self._manifest,
            counts=counts,
            total=sum(counts.values()),
            number="{:,}".format,
        )
        for part in parts:
            chunk = part.encode()
            self._size += len(chunk)
            yield chunk

    def rows(self) -> Iterator[tuple[LinkProblem, list[Referrer]]]:
        """For the template, which asks for each when it has written the one before."""
        most = _referrers_each(problem.referrer_count for problem in self._first_problems())
        for problem in self._first_problems():
            if self._size >= MAX_BYTES:
                return
            pieces = self._findings.referrers(problem.referrer_list)
            self.listed += 1
            yield problem, list(itertools.islice(itertools.chain.from_iterable(pieces), most))

    def _first_problems(self) -> Iterator[LinkProblem]:
        return itertools.islice(self._findings.problems(), MAX_PROBLEMS)


def _referrers_each(counts: Iterable[int]) -> int:
    """The most that one problem may show, so that the first ones do not crowd out the others."""
    problems_with = Counter(min(count, MOST_REFERRERS_EACH) for count in counts)
    for most in range(MOST_REFERRERS_EACH, LEAST_REFERRERS_EACH, -1):
        shown = sum(min(count, most) * problems for count, problems in problems_with.items())
        if shown <= MAX_REFERRERS:
            return most
    return LEAST_REFERRERS_EACH
