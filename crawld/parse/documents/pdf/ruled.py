"""Finds the tables whose cells are parted by rules."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator

from crawld.parse.documents.pdf.rows import (
    Cells,
    continues,
    figures_in,
    merged,
    runs_on,
    spans_in,
    table_of,
)
from crawld.parse.documents.pdf.spans import (
    Page,
    Rule,
    Span,
    bands_of,
    columns_of,
    drawn_together,
    is_number,
    share,
)

MAX_RULES = 1000  # each way; a page with more is a drawing

_NEAR = 3  # points


def with_ruled_tables(page: Page) -> list[Span]:
    """The page's spans, with each such table as one."""
    spans = page.spans
    if max(len(page.across), len(page.down)) > MAX_RULES:
        return spans
    for across, down in sorted(_lattices(page), key=lambda each: each[0][-1].at - each[0][0].at):
        xs, ys = _edges(down, across), _edges(across, down)
        inside = [
            span
            for span in spans
            if ys[0] < span.middle < ys[-1] and xs[0] < (span.left + span.right) / 2 < xs[-1]
        ]
        if len(xs) < 3 or len(inside) < 4 or any(span.rows for span in inside):
            continue
        rows = _rows(inside, xs, ys, across, down)
        if rows:
            taken = set(map(id, inside))
            spans = [span for span in spans if id(span) not in taken] + [table_of(rows)]
    return spans


def _lattices(page: Page) -> Iterator[tuple[list[Rule], list[Rule]]]:
    """Each set of rules that touch one another."""
    touching = defaultdict[Rule, set[Rule]](set)
    for rule in page.down:
        first, last = (bisect(page.across, (y,)) for y in (rule.start - _NEAR, rule.end + _NEAR))
        for other in page.across[first:last]:
            if other.start - _NEAR <= rule.at <= other.end + _NEAR:
                touching[rule].add(other)
    sets: list[tuple[set[Rule], list[Rule]]] = []
    for rule, across in touching.items():
        down = [rule]
        for met in [each for each in sets if not each[0].isdisjoint(across)]:
            sets.remove(met)
            across |= met[0]
            down += met[1]
        sets.append((across, down))
    return ((sorted(across), sorted(down)) for across, down in sets)


def _edges(rules: list[Rule], crossing: list[Rule]) -> list[float]:
    """A table may be open at its sides."""
    edges = sorted({rule.at for rule in rules})
    start, end = min(rule.start for rule in crossing), max(rule.end for rule in crossing)
    return [start] * (start < edges[0] - _NEAR) + edges + [end] * (end > edges[-1] + _NEAR)


def _covers(rules: list[Rule], at: float, place: float) -> bool:
    level = rules[bisect(rules, (at,)) : bisect(rules, (at + 0.01,))]
    return any(rule.start <= place <= rule.end for rule in level)


def _rows(
    spans: list[Span], xs: list[float], ys: list[float], across: list[Rule], down: list[Rule]
) -> list[Cells]:
    """None for a chart or a frame, or if the rules part only some of the columns."""
    grid: list[Cells] = [{} for _ in ys[1:]]
    for span in sorted(spans, key=lambda span: span.left):
        row = grid[bisect(ys, span.middle) - 1]
        column = bisect(xs, (span.left + span.right) / 2) - 1
        start = column
        while start and not _covers(down, xs[start], span.middle):
            start -= 1
        is_apart = start in row and bisect(xs, row[start][0].right) - 1 < column
        is_apart = is_apart and any(abs(each.base - span.base) < 2 for each in row[start])
        row.setdefault(column if is_apart else start, []).append(span)
    cells = [cell for row in grid for cell in row.values()]
    if sum(len(cell) for cell in cells if _has_columns(cell)) > len(spans) * 0.3:
        return []
    for number in range(len(grid) - 1, 0, -1):
        for column, cell in list(grid[number].items()):
            if not _covers(across, ys[number], (cell[0].left + cell[0].right) / 2):
                above = grid[number - 1].get(column)
                if not above or not (is_number(cell[0].text) or _is_label(cell, grid[number])):
                    grid[number - 1].setdefault(column, []).extend(grid[number].pop(column))
    grid = [row for row in grid if row]
    rows = [each for row in grid for each in _records(row, len(grid))]
    full = [row for row in rows if len(row) > 1]
    width = len({column for row in rows for column in row})
    is_sparse = sum(map(len, rows)) < len(rows) * width * 0.25 or len(rows) * 3 < len(ys) - 1
    is_page = len(full) < 3 and max(map(len, cells)) > 20
    return [] if len(full) < 2 or is_sparse or is_page else rows


def _is_label(cell: list[Span], row: Cells) -> bool:
    return not runs_on(cell) and bool(figures_in(row))


def _has_columns(cell: list[Span]) -> bool:
    """Whether it holds what should be cells of their own."""
    if len(cell) < 2:
        return False
    lines = [line for line in bands_of(cell) if len(columns_of(line)) > 1]
    return share(is_number(max(line, key=lambda span: span.left).text) for line in lines) > 0.5


def _records(row: Cells, rows: int) -> list[Cells]:
    """Rules may part only groups of rows. Lines that each have their own figures are rows."""
    first = min(row)
    column_of = {id(span): column - first for column, cell in row.items() for span in cell}
    runs = [
        [merged({column_of[id(span)]: [span]} for span in band) for band in run]
        for run in drawn_together(bands_of(spans_in(row)))
    ]
    lines = [line for run in runs for line in run]
    whole = [line for line in lines if 0 in line and not runs_on(line[0]) and figures_in(line)]
    if rows < 4 and len(runs) > 2:  # it has no rules between its rows, but is drawn by them
        lines = list(map(merged, runs))
    elif len(whole) < 2:
        return [row]
    records = lines[:1]
    for line in lines[1:]:
        records.append(merged([records.pop(), line]) if continues(records[-1], line) else line)
    return [{column + first: cell for column, cell in each.items()} for each in records]
