"""Decides which patterns of URLs lead nowhere new. Pure; `crawld.store.dead_ends` keeps the counts.

A page is useful if it says something that the run has not read yet, or leads to one that does.
After so many useless pages in a row, a pattern's rows are parked. When the run has nothing else to
do it samples them, and a useful one brings the pattern back.
"""

import enum
import hashlib
import math
from collections import Counter
from typing import Literal

import msgspec

from crawld.model.http import Response
from crawld.model.job import Job
from crawld.model.policy import Step
from crawld.model.shown_urls import shown_url
from crawld.model.url_patterns import (
    is_a_listing,
    is_naming,
    is_plain,
    is_variants,
    options_in,
    parameters_of,
    regex_of,
)
from crawld.model.work import Result

PATIENCE = 32  # useless pages in a row
LEAST_SAMPLES = 8
FIRST_EXAMINED = 6  # useful pages of a pattern in a row; later ones are mostly taken on trust
EXAMINE_EVERY = 32
LEAST_FOR_A_LIST = 3  # links of one pattern on a page
MOST_NUMBERED = 1000  # pages that differ in nothing but their page number
MOST_NAMES = 12
MOST_FOR_A_LABEL = 50  # characters, such as "Next", on a page that may be a picture

_FILES = ("/*.html", "/*.htm")  # which are seldom made to order
# Each month of a calendar may have its own, which says no more than the month's page.
_EXPORTS = ("text/calendar", "application/rss+xml", "application/atom+xml")

# What a page was worth. `numbered` has nothing new but its page number, `presumed` has not been
# examined, and a `copy` is one of an earlier page. None says nothing of its pattern, as a failure.
Worth = Literal["new", "numbered", "presumed", "copy", "useless"] | None


class Trust(enum.IntEnum):
    """How a row came to its run. The numbers are stored."""

    BY_A_USELESS_PAGE = -1  # which has led somewhere after all, if this one is useful
    USUAL = 0
    NEVER_PARKED = 1
    SAMPLE = 2  # it has been parked, and is fetched to see whether that is right


class DeadEnd(msgspec.Struct, frozen=True):
    """A pattern whose rows are parked, as a run's status gives it."""

    origin: str
    pattern: str
    useless: int  # pages in a row
    useful: int
    parked: int
    example: str  # the last of those useless pages
    exclude: str  # a pattern for `scope.exclude` that has the same URLs

    def __str__(self) -> str:
        example = f", such as {self.example}" if self.example else ""
        before = f"; useful pages before them: {self.useful:,}" if self.useful else ""
        return (
            f"{self.origin}{self.pattern}: {self.useless:,} pages in a row said nothing new"
            f"{example}{before}; links not followed: {self.parked:,}"
        )

    @property
    def advice(self) -> str:
        quoted = self.exclude.replace("'", "''")
        return (
            f"`scope: {{exclude: ['{quoted}']}}` requests none of them, "
            "and `scope: {dead_ends: follow}` requests them all"
        )


class History(msgspec.Struct, array_like=True):
    """What one pattern has given a run. It is stored by position."""

    useful: int = 0
    streak: int = 0  # useless pages since the last of those
    allowance: int = PATIENCE  # rows that may be fetched without a useful one
    new: int = 0
    numbered: int = 0
    last_pages: list[int] = []  # their hashes
    example: str = ""
    names: list[str] = []  # of the parameters that its useless pages add
    sampled: int = 0  # rows, since its last useful page
    useful_until_then: int = 0  # when it last had a useless one

    def patience(self, pattern: str) -> int:
        """One that has been useful may waste as much again, unless it is a list that runs out."""
        return PATIENCE if is_a_listing(pattern) else PATIENCE + self.useful

    def is_in_doubt(self, pattern: str) -> bool:
        """Whether only its allowance may be fetched. A few useless pages hold up no real ones."""
        return is_a_listing(pattern) or self.streak > min(self.useful + 1, PATIENCE // 2)

    def wants_examining(self, pattern: str, claimed: int) -> bool:
        """Of a row, after so many others of the pattern in its claim."""
        in_a_row = self.useful - self.useful_until_then + claimed
        is_early = in_a_row < FIRST_EXAMINED and (
            bool(self.example) or not pattern.endswith(_FILES)
        )
        has_its_turn = (in_a_row + 1) % EXAMINE_EVERY == 0
        return is_early or self.streak > 0 or is_a_listing(pattern) or has_its_turn

    def note(self, pattern: str, url: str, worth: Worth, page: int) -> bool | None:
        """Count a page, whose hash is `page`. Says whether it was useful, if it says anything."""
        is_useful = self._is_useful(pattern, worth, page)
        self.new += worth == "new"
        self.numbered += worth == "numbered"
        if worth and page not in self.last_pages:
            self.last_pages = [page, *self.last_pages[:3]]
        if is_useful:
            self.reward(pattern)
        elif is_useful is not None:
            self.streak += 1
            self.allowance -= 1
            self.useful_until_then = self.useful
            self.example = shown_url(url)
            added = options_in(parameters_of(url.partition("?")[2])) if is_variants(pattern) else ()
            names = {*self.names, *(name[:40] for name in added if not is_naming(name))}
            self.names = sorted(names)[:MOST_NAMES]
        return is_useful

    def note_sample(self, pattern: str) -> None:
        """Before its page is counted. Until its patience is spent, a sample is none."""
        self.sampled += self.streak >= self.patience(pattern)

    def reward(self, pattern: str) -> None:
        """One of its pages was useful."""
        self.useful += 1
        self.streak = self.sampled = 0
        if not is_a_listing(pattern):  # one list that goes on says nothing of those that ran out
            self.allowance = self.patience(pattern)

    def samples(self, pattern: str, parked: int) -> int:
        """How many of its parked rows to fetch, once the run has no others."""
        more = math.isqrt(4 * parked)
        if is_variants(pattern):  # among which one kind may be real, as a tab among currencies is
            more = 2 * parked.bit_length() + min(3 * self.new, 4 * PATIENCE)
        unspent = max(0, self.patience(pattern) - self.streak)
        return unspent + max(0, max(LEAST_SAMPLES, more) - self.sampled)

    def as_dead_end(self, origin: str, pattern: str, parked: int) -> DeadEnd:
        exclude = regex_of(pattern, self.names)
        return DeadEnd(origin, pattern, self.streak, self.useful, parked, self.example, exclude)

    def _is_useful(self, pattern: str, worth: Worth, page: int) -> bool | None:
        if worth == "numbered":  # a chain of short pages, unless it is a list that has run out
            is_a_list = is_variants(pattern) or self.new >= FIRST_EXAMINED - 2
            return not is_a_list and self.numbered < MOST_NUMBERED
        if worth == "copy":  # one version of a manual repeats most of another, but not all
            return False if is_variants(pattern) or page in self.last_pages else None
        if worth == "presumed":
            return None if self.streak else True
        return worth and worth == "new"


def worth_by_answer(result: Result, step: Step) -> Worth:
    """`presumed` leaves it to what the page says."""
    parsed = result.parsed
    job = result.run.job
    if step.action == "follow":
        return "copy"  # where the redirect is to a page that the run has
    if step.status in (404, 410) or (step.wall == "login" and not job.fetch.login):
        return "useless"
    if not step.was_read or not parsed or result.media_type in _EXPORTS:
        return None
    is_unlisted = parsed.left_out or (parsed.noindex and job.changes.noindex == "obey")
    is_of_no_use = (
        {"changes", "sqlite"}.issuperset(job.outputs) and is_unlisted and not parsed.noindex_until
    )
    return "useless" if is_of_no_use or parsed.warning == "not_found" else "presumed"


def page_hash(result: Result) -> int:
    """Equal for a page's copies. Negative, unlike the hash of a line."""
    parsed = result.parsed
    if not parsed or not isinstance(result.answer, Response):
        return 0
    body = (result.revalidated or result.answer).digest
    has_text = (parsed.length or len(parsed.content)) > MOST_FOR_A_LABEL
    content = (has_text and (parsed.exact_hash or parsed.fingerprint)) or body
    digest = hashlib.blake2b(msgspec.json.encode((content, parsed.title, parsed.fields)))
    for items in parsed.items.values():
        digest.update(items.without_url(result.task.url))
    return -1 - int.from_bytes(digest.digest()[:7])


def trust_in_links(job: Job, pattern: str | None, is_useless: bool) -> Trust:
    """An archive or a link check wants all that a real page links to. A folder has an end."""
    if job.folder:
        return Trust.NEVER_PARKED
    if is_useless:
        return Trust.BY_A_USELESS_PAGE
    is_real = not is_variants(pattern or "")
    return Trust.NEVER_PARKED if job.wants_everything and is_real else Trust.USUAL


def trusted_patterns(patterns: list[str], own: str | None) -> set[str]:
    """Of the patterns of a useful page's links, those whose URLs are never parked.

    They are of its own kind, its next pages, what it lists, or plain paths. That leaves its
    variants, and the tools that a template adds to each page, by a query or a namespace.
    """
    counts = Counter(each for each in patterns if not is_variants(each))
    return {
        pattern
        for pattern, count in counts.items()
        if count >= LEAST_FOR_A_LIST or pattern == own or is_a_listing(pattern) or is_plain(pattern)
    }
