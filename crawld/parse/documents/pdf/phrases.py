"""Joins a page's words into phrases, each of which lies within one column or cell."""

from bisect import bisect, insort
from collections.abc import Iterator
from itertools import groupby, pairwise

import msgspec

from crawld.parse.documents.pdf.spans import (
    LEVEL,
    LOWERED,
    RAISED,
    Page,
    Rule,
    Span,
    is_number,
    joined,
    lines_of,
    marker_of,
    share,
)
from crawld.runtime.regex import regex

_DOTS = "._…·"
_LEADER = regex(f"[{_DOTS}]{{5,}}")  # dots that lead the eye, or a blank to write in
_TYPED_RULE = regex(r"[-=\u2500]{20,}")


def phrases_of(page: Page) -> list[Span]:
    """A line of dashes is added to the page's rules instead, unless it is in code."""
    for order, word in enumerate(page.spans):
        word.order = order
    phrases = [word for word in page.spans if word.is_turned]
    is_typed = share(word.is_mono for word in page.spans) > 0.8
    for line in lines_of(word for word in page.spans if not word.is_turned):
        text = "".join([word.text for word in line])
        if _TYPED_RULE.fullmatch(text) and (not line[0].is_mono or is_typed):
            insort(page.across, Rule(line[0].middle, line[0].left, line[-1].right))
            continue
        if _LEADER.search(text):
            line = list(_without_leaders(line))
        if len({word.base for word in line}) > 1:
            _mark_scripts(line)
        runs = [[word] for word in line[:1]]
        for before, word in pairwise(line):
            is_near = -word.size < word.left - before.right < word.size * 0.3
            if not is_near and (
                _gap(before, word) > 0.45 or _is_ruled_off(before, word, page.down)
            ):
                runs.append([])
            runs[-1].append(word)
        parts = [msgspec.structs.replace(joined(run), parts=()) for run in runs]
        phrases += _phrases(parts, len(line), page.down)
    return phrases


def _without_leaders(line: list[Span]) -> Iterator[Span]:
    for word, after in pairwise(line):
        if after.text == "." != word.text:  # the first of spaced dots touches its word
            word.text = word.text.removesuffix(".")
    for is_dots, group in groupby(line, lambda word: not word.text.strip(_DOTS)):
        words = list(group)
        if is_dots and sum(len(word.text) for word in words) > 4:
            continue
        for word in words:
            first, *rest = _LEADER.split(word.text)
            width = word.size * 0.55  # of a letter, at a guess
            if not rest:
                yield word
            elif first:
                end = min(word.right, word.left + len(first) * width)
                yield msgspec.structs.replace(word, text=first, right=end)
            if last := " ".join(rest).strip():
                start = max(word.left, word.right - len(last) * width)
                yield msgspec.structs.replace(word, text=last, left=start)


def _mark_scripts(line: list[Span]) -> None:
    for at, word in enumerate(line):
        for other in line[max(at - 1, 0) : at + 2]:
            rise = (other.base - word.base) / other.size
            is_script = abs(rise) > 0.1 and word.size < other.size * 0.9
            if is_script and min(_gap(other, word), _gap(word, other)) < 1:
                word.text = f"{RAISED if rise > 0 else LOWERED}{word.text}{LEVEL}"
                break


def _phrases(parts: list[Span], words: int, down: list[Rule]) -> list[Span]:
    """A justified line has wide gaps too, but all of its gaps are wide."""
    gaps = [_gap(before, part) for before, part in pairwise(parts)]
    space = min(gaps) if len(parts) >= max(words * 0.8, 3) else 0
    is_even = max(gaps, default=0) < space * 1.6
    runs = [[part] for part in parts[:1]]
    for (before, part), gap in zip(pairwise(parts), gaps, strict=True):
        if len(runs[-1]) == 1 and " " not in before.text and marker_of(before.text) == "bullet":
            widest = 0.0 if is_number(before.text) and is_number(part.text) else 3.0
        elif is_number(before.text.rpartition(" ")[2]) and is_number(part.text.partition(" ")[0]):
            widest = 0.0
        elif not is_even and (is_number(before.text) or is_number(part.text)):
            widest = 0.55
        else:
            widest = max(0.8, min(space * 1.2, 1.5))
        if gap > widest or _is_ruled_off(before, part, down):
            runs.append([])
        runs[-1].append(part)
    return [joined(run) for run in runs]


def _gap(before: Span, after: Span) -> float:
    """In ems, whichever way the script runs. A typewriter's space counts as any other."""
    gap = max(after.left - before.right, before.left - after.right) / max(before.size, after.size)
    return gap - 0.3 if before.is_mono and after.is_mono else gap


def _is_ruled_off(before: Span, after: Span, down: list[Rule]) -> bool:
    if not down:
        return False
    between = down[bisect(down, (before.right - 2,)) : bisect(down, (after.left + 1,))]
    return any(rule.start < after.top + 1 and rule.end > after.base - 1 for rule in between)
