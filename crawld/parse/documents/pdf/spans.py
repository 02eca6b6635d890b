"""Text with its place on a page, in points from the top left, and how pieces of it line up."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import msgspec

from crawld.runtime.regex import regex

# Control characters, which are taken out of what a PDF says. These open and close a script.
RAISED, LOWERED, LEVEL = "\x0e", "\x0f", "\x10"
SCRIPT = regex(f"([{RAISED}{LOWERED}])([^{LEVEL}]*){LEVEL}")

Interval = tuple[float, float]

_NUMBER = regex(r"\W{0,3}\d[\d\W]*+\w?\W?|[-\u2010-\u2015\u2212.*†‡#]{1,3}|\(?[nN][./]?[aA]\.?\)?")
CAPTION = regex(r"(?i)(?:tab|fig|chart|exhibit|graph|abb)\w*\.? ?[A-Z]{0,2}[-.]?\d")
_MARKER = regex(
    r"(?P<bullet>[-*·•‣\u2043\u2013\u2014\u2212∙■-◿➢➤✓✔❖\ue000-\uf8ff])"
    r"|(?P<number>\d{1,3})\.|\(?(?:\d{1,3}|[a-zA-Z]|[ivx]{1,5})\)|(?:[a-z]|[ivx]{1,5})\.|\[\d+]"
)


class Span(msgspec.Struct, gc=False):
    """A word, words side by side, or a whole table."""

    text: str
    left: float
    right: float
    top: float  # of its capitals
    base: float
    size: float
    order: int = 0  # in which the page draws it
    is_bold: bool = False
    is_mono: bool = False
    is_turned: bool = False  # it runs another way than most of the page
    is_spaced: bool = True  # the page has a space before it
    parts: Sequence["Span"] = ()  # where the gaps in it are wider than a space
    rows: Sequence[list[str]] = ()

    @property
    def middle(self) -> float:
        return (self.top + self.base) / 2


Band = list[Span]  # side by side


class Rule(NamedTuple):
    """A straight line, across a page or down it."""

    at: float
    start: float
    end: float


class Page(NamedTuple):
    """All that is drawn on a page and bears on its text."""

    spans: list[Span]
    across: list[Rule]
    down: list[Rule]
    height: float


def joined(spans: Sequence[Span]) -> Span:
    """Those of one line, in the style of most of it."""
    if len(spans) == 1:
        return spans[0]
    main = max(spans, key=lambda span: len(span.text) * span.size**4)
    small = main.size * 0.9
    text = [spans[0].text]
    for before, span in pairwise(spans):
        is_spaced = span.is_spaced and span.text[0] not in (RAISED, LOWERED)
        if is_spaced or max(span.left - before.right, before.left - span.right) > main.size * 0.15:
            text.append(" ")
        text.append(span.text)
    return msgspec.structs.replace(
        main,
        text="".join(text),
        left=min([span.left for span in spans]),
        right=max([span.right for span in spans]),
        order=spans[0].order,
        is_bold=main.is_bold and all(span.is_bold or span.size < small for span in spans),
        is_mono=main.is_mono and all(span.is_mono or span.size < small for span in spans),
        is_spaced=spans[0].is_spaced,
        parts=spans,
    )


def on_one_line(before: Span, after: Span) -> bool:
    return abs(before.base - after.base) < max(before.size, after.size) * 0.55


def lines_of(spans: Iterable[Span]) -> list[list[Span]]:
    """As they are drawn."""
    lines: list[list[Span]] = []
    for span in sorted(spans, key=lambda span: span.order):
        if lines and on_one_line(lines[-1][-1], span):
            lines[-1].append(span)
        else:
            lines.append([span])
    return lines


def bands_of(spans: Iterable[Span]) -> list[Band]:
    """From the top, parted wherever a ruler could be laid across without touching any."""
    bands: list[Band] = []
    base = float("-inf")
    for span in sorted(spans, key=lambda span: span.top):
        if span.top >= base:
            bands.append([])
        bands[-1].append(span)
        base = max(base, span.base)
    return bands


def drawn_together(bands: list[Band]) -> list[list[Band]]:
    """Runs of bands, parted where all that is above is drawn before all that is below."""
    firsts = [min(span.order for span in band) for band in reversed(bands)]
    runs: list[list[Band]] = []
    last = -1
    for band, first in zip(bands, reversed([*accumulate(firsts, min)]), strict=True):
        if first > last:
            runs.append([])
        runs[-1].append(band)
        last = max(last, *(span.order for span in band))
    return runs


def gap_between(upper: Band, lower: Band) -> float:
    """In ems."""
    return (lower[0].top - max(span.base for span in upper)) / min(upper[0].size, lower[0].size)


def columns_of(spans: Iterable[Span], known: Iterable[Interval] = ()) -> list[Interval]:
    """The stretches that they cover, from the left."""
    columns: list[Interval] = []
    for left, right in sorted([*known, *((span.left, span.right) for span in spans)]):
        if columns and left < columns[-1][1] + 2:
            columns[-1] = (columns[-1][0], max(right, columns[-1][1]))
        else:
            columns.append((left, right))
    return columns


def reads_leftwards(spans: Iterable[Span]) -> bool:
    return share("\u0590" <= s.text[0] <= "\u08ff" for s in spans if s.text[:1].isalpha()) > 0.5


def is_number(text: str) -> bool:
    """Or what a table has in place of one."""
    return _NUMBER.fullmatch(SCRIPT.sub("", text)) is not None


def marker_of(text: str) -> str | None:
    """`bullet`, `number` or `label`, if it starts as the item of a list does."""
    marker = _MARKER.fullmatch(text.partition(" ")[0])
    return (marker.lastgroup or "label") if marker else None


def share(answers: Iterable[bool]) -> float:
    every = list(answers)
    return sum(every) / max(len(every), 1)
