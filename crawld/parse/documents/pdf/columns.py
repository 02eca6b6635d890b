"""Puts a page in reading order: from the top, and column by column where it has columns."""

from collections.abc import Iterator
from itertools import pairwise

from crawld.parse.documents.pdf.aligned import with_aligned_tables
from crawld.parse.documents.pdf.spans import (
    Band,
    Interval,
    Rule,
    Span,
    bands_of,
    columns_of,
    drawn_together,
    gap_between,
    is_number,
    joined,
    lines_of,
    marker_of,
    reads_leftwards,
    share,
)

_TALL = 7  # lines; fewer may be one row of a table
_DEEPEST = 8  # columns within columns


def columns_in(spans: list[Span], across: list[Rule], depth: int = 0) -> Iterator[list[Span]]:
    """Each is a run of lines and tables that are read from the top down."""
    bands = bands_of(spans)
    done = start = end = 0
    while start < len(bands) and depth < _DEEPEST:
        is_top, end = start >= end, _end_of_zone(bands, start)
        found = _columns_within(bands, start, end, is_top)
        if not found:
            start += max(1, (end - start) // 4)  # a table may stand above columns
            continue
        gutter = found[2]
        start, end = _extent(bands, done, *found)
        yield _lines(bands[done:start], across)
        zone = [span for band in bands[start:end] for span in band]
        sides = [[s for s in zone if s.left < gutter], [s for s in zone if s.left >= gutter]]
        for side in reversed(sides) if reads_leftwards(zone) else sides:
            yield from columns_in(side, across, depth + 1)
        done = start = end
    yield _lines(bands[done:], across)


def _end_of_zone(bands: list[Band], start: int) -> int:
    """How far down some gap of this band stays open."""
    columns = columns_of(bands[start])
    for end in range(start + 1, len(bands)):
        if len(columns) < 2 or len(columns := columns_of(bands[end], columns)) < 2:
            return end
    return len(bands)


def _columns_within(
    bands: list[Band], start: int, end: int, is_top: bool
) -> tuple[int, int, float] | None:
    """Their first band, their end and their gutter. A gap may run on through a table below."""
    gutter = _gutter(bands[start:end])
    at = start
    for run in drawn_together(bands[start:end]):
        shortest = _TALL if gutter is None and not (is_top and at == start) else 4
        if shortest <= len(run) < end - start and (own := _gutter(run)) is not None:
            return at, at + len(run), own
        at += len(run)
    return None if gutter is None else (start, end, gutter)


def _gutter(bands: list[Band]) -> float | None:
    """A gap between columns of the page. A table is drawn row by row, and so to and fro."""
    spans = sorted((span for band in bands for span in band), key=lambda span: span.order)
    columns = columns_of(spans)
    for before, after in pairwise(columns):
        gutter = (before[1] + after[0]) / 2
        crossings = sum((a.left < gutter) != (b.left < gutter) for a, b in pairwise(spans))
        sides = [[s for s in spans if start <= s.left <= end] for start, end in (before, after)]
        lines = min(map(len, sides))
        prose = sum(map(_is_prose, sides, (before, after)))
        if any(span.rows for side in sides for span in side):
            return gutter
        if prose == 2 and not max(3, lines / 6) < crossings < lines * 1.5:
            return gutter
        if prose and crossings <= 2 < lines and not all(marker_of(s.text) for s in sides[0]):
            return gutter
        if crossings == 1 and lines > 2 and share(is_number(span.text) for span in spans) < 0.3:
            return gutter
    return None


def _is_prose(spans: list[Span], column: Interval) -> bool:
    """Whether most of it is lines that fill the column, and run on from the one before."""
    width = column[1] - column[0]
    full = [span for span in spans if span.right - span.left > max(width * 0.7, span.size * 6)]
    run_on = [span for span in full if span.text[:1].isalpha() and not span.text[0].isupper()]
    has_most = sum(len(span.text) for span in full) * 2 > sum(len(span.text) for span in spans)
    is_wordy = share(" " in span.text or not span.text.isascii() for span in full) > 0.7
    return has_most and is_wordy and len(run_on) >= max(2, len(full) * 0.3)


def _extent(bands: list[Band], top: int, start: int, end: int, gutter: float) -> tuple[int, int]:
    """One column may start higher or end lower than the other, but not across a wide gap."""

    def sides(band: Band) -> set[bool]:
        return {edge < gutter for span in band for edge in (span.left, span.right)}

    while start > top and len(sides(bands[start - 1])) == 1:
        if gap_between(bands[start - 1], bands[start]) > 2:
            break
        start -= 1
    while end < len(bands) and len(sides(bands[end])) == 1:
        if gap_between(bands[end - 1], bands[end]) > (0.8 if True in sides(bands[end]) else 2):
            break
        end += 1
    last = max((at for at in range(start, end) if len(sides(bands[at])) == 2), default=end)
    for at in range(last + 1, end):
        is_left = sides(bands[at]) == {True}
        is_later = bands[at][0].order > max(span.order for span in bands[last])
        if is_left and is_later and gap_between(bands[at - 1], bands[at]) > 1.5:
            return start, at
    return start, end


def _lines(bands: list[Band], across: list[Rule]) -> list[Span]:
    """Bands that are drawn together, such as those of a formula, keep the order of drawing."""
    groups: list[Band] = []
    for band in with_aligned_tables(bands, across):
        orders = [span.order for span in groups[-1]] if groups else [-1]
        own = [span.order for span in band]
        if min(own) < max(orders) and max(own) > min(orders) and len(orders) < 100:
            groups[-1] += band
        else:
            groups.append(list(band))
    lines: list[Span] = []
    for group in groups:
        lines += map(joined, lines_of(span for span in group if not span.rows))
        lines += [span for span in group if span.rows]
    return lines
