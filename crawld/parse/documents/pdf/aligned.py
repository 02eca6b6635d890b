"""Finds the tables whose columns are parted only by white space."""

from bisect import bisect
from itertools import pairwise
from statistics import mode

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
    CAPTION,
    LOWERED,
    RAISED,
    Band,
    Interval,
    Rule,
    Span,
    columns_of,
    drawn_together,
    gap_between,
    is_number,
    marker_of,
    share,
)
from crawld.runtime.regex import regex

_TICK = regex(r"-?[0-9][0-9.,]{0,12}(?=%?\Z)")
_PROSE = regex(r"[a-z].{20,}\.")  # the end of a sentence, after which a space may be wide
_FORMULA = regex(f"[={RAISED}{LOWERED}\u2200-\u22ff]")


def with_aligned_tables(bands: list[Band], across: list[Rule], tries: int = 4) -> list[Band]:
    """The bands, with each such table as a band of one span."""
    done: list[Band] = []
    start = 0
    while start < len(bands):
        end = _end_of_run(bands, start)
        run = bands[start:end]
        if len(run) > 1 and (rows := _rows(run, across)):
            if (above := _header_above(done, run, across)) and (more := _rows(above + run, across)):
                rows = more
                del done[-len(above) :]
            done.append([table_of(rows)])
        elif len(run) > 3 and tries:  # it may be two tables, or one and something else
            cut = max(range(1, len(run)), key=lambda at: gap_between(run[at - 1], run[at]))
            for part in (run[:cut], run[cut:]):
                done += with_aligned_tables(part, across, tries - 1)
        else:
            done += run
        start = end
    return done


def _header_above(bands: list[Band], run: list[Band], across: list[Rule]) -> list[Band]:
    """The top line of one tall cell, or cells so close that they look like a justified line."""
    columns = _columns(run)
    header = run[:1]
    for band in bands[:-4:-1]:
        parts = [part for span in band for part in span.parts or [span]]
        under = [at for part in parts for at in _under(part, columns)]
        if len(parts) > 1:
            fits = 1 < len(under) == len(set(under)) <= len(parts) and not marker_of(parts[0].text)
        else:
            fits = len(under) == 1 and under[0] in _cells(header[0], columns).keys() - {0}
            fits = fits and not _has_rule_between(band, header[0], across)
        is_alike = abs(band[0].size / header[0][0].size - 1) < 0.1 and not _is_no_row(band)
        is_near = gap_between(band, header[0]) < (2.5 if len(parts) > 1 else 0.8)
        if not (fits and is_alike and is_near and parts[0].text[0].isalnum()):
            break
        header.insert(0, parts)
    return header[:-1]


def _end_of_run(bands: list[Band], start: int) -> int:
    """Bands with gaps in them, and the labels and the rests of cells that stand among those."""
    end = start + 1
    widest = columns_of(bands[start])
    if len(widest) < 2 or _is_no_row(bands[start]) or _PROSE.fullmatch(bands[start][0].text):
        return end
    left, pitch = widest[0][0], 1.0
    for at in range(end, len(bands)):
        band, gap = bands[at], gap_between(bands[at - 1], bands[at])
        columns = columns_of(band)
        if _is_no_row(band) or gap > max(pitch * 1.5, 3 if at > start + 1 else 4):
            break
        if len(columns) > 1:
            is_unlike = len(columns_of(band, widest)) < min(len(columns), len(widest)) * 0.7
            if is_unlike and at > start + 2:
                break
            widest = columns if len(columns) >= len(widest) else widest
            left, pitch, end = min(left, columns[0][0]), gap, at + 1
        elif columns[0][0] < widest[0][1] and columns[0][1] > sum(widest[1]) / 2:
            if not _heads_rows(band, bands[at + 1 : at + 2], widest):
                break
        elif at == end and gap < min(pitch + 0.05, 0.7) and _is_a_rest(band, left):
            end += 1
        elif at > end + 2:
            break
    return end


def _heads_rows(band: Band, below: list[Band], columns: list[Interval]) -> bool:
    """A long label runs over the columns, which go on under it."""
    counts = {len(columns_of(each, known)) for each in below for known in ([], columns)}
    is_label = band[0].text[0].isupper() and not band[-1].text.endswith(".")
    return is_label and len(columns) > 2 and counts == {len(columns)}


def _is_no_row(band: Band) -> bool:
    first = min(band, key=lambda span: span.left).text
    is_about_one = CAPTION.match(first) or first.lower().startswith(("source:", "note:", "notes:"))
    return any(span.rows for span in band) or (bool(is_about_one) and len(band) < 3)


def _is_a_rest(band: Band, left: float) -> bool:
    return band[0].text[0].islower() or band[0].left > left + band[0].size * 3


def _rows(bands: list[Band], across: list[Rule]) -> list[Cells]:
    """None unless they make a table."""
    columns = _columns(bands)
    lines = [_cells(band, columns) for band in bands]
    for column in range(len(columns) - 1, 0, -1):  # a heading may stand beside its figures
        if not any(column in line and column - 1 in line for line in lines):
            columns[column - 1 : column + 1] = [(columns[column - 1][0], columns[column][1])]
            lines = [_cells(band, columns) for band in bands]
    runs = drawn_together(bands)  # cell by cell, each is a row
    is_ruled = [_has_rule_between(upper, lower, across) for upper, lower in pairwise(bands)]
    is_by_columns = max(map(len, runs)) > max(5, len(bands) * 0.6)
    if not _is_table(lines, columns, is_by_columns, any(is_ruled)):
        return []
    gaps = [gap_between(*pair) for pair in pairwise(bands)]
    # Where rows are set apart, lines that are close are one row.
    unruled = sorted(gap for gap, rule in zip(gaps, is_ruled, strict=True) if not rule) or [0.0]
    wide = unruled[(len(unruled) - 1) * 3 // 4]
    has_rules = sum(is_ruled) > max(3, len(gaps) / 4)
    header = next((at for at, line in enumerate(lines[:5]) if 0 in line), 0)
    header = 0 if figures_in(lines[header]) or gaps[0] > 1 else header
    header = is_ruled.index(True) if True in is_ruled[: min(4, len(gaps) // 2)] else header
    rests = {id(band) for run in runs for band in run[1:] if len(run) <= len(bands) * 0.6}
    rows = lines[:1]
    for at, line in enumerate(lines[1:]):
        row = rows[-1]
        is_woven = id(bands[at + 1]) in rests
        is_partial = len(line) < len(columns) or any(map(runs_on, line.values()))
        is_close = is_woven or at < header or (is_partial and (has_rules or gaps[at] < wide - 0.25))
        may_be_record = (0 in line and 0 in row) or not (is_woven or has_rules)
        is_record = may_be_record and bool(figures_in(row) & figures_in(line))
        is_part = is_close and not is_record and not _is_a_heading(row, line, is_woven)
        is_part = is_part or (continues(row, line) and gaps[at] < min(wide + 0.1, 1))
        is_above = _spans_columns(row, columns) or (len(rows) == 1 and _heads_groups(row, line))
        if is_part and not is_ruled[at] and not is_above:
            rows[-1] = merged([row, line])
        else:
            rows.append(line)
    return rows if len(rows) > 1 else []


def _is_a_heading(row: Cells, line: Cells, is_woven: bool) -> bool:
    """A label that heads a group of rows has no figures of its own."""
    is_label = {0} in (row.keys(), line.keys()) and bool(figures_in(row) or figures_in(line))
    return is_label and not is_woven and 0 in line and not continues(row, line)


def _heads_groups(row: Cells, line: Cells) -> bool:
    """Whether it stands over only some of the years, or of the words that recur, in the line."""
    texts = [cell[0].text for cell in line.values()]
    alike = figures_in(line) | {at for at, cell in line.items() if texts.count(cell[0].text) > 1}
    return bool(alike & row.keys() and alike - row.keys())


def _has_rule_between(upper: Band, lower: Band, across: list[Rule]) -> bool:
    top, left, right = max(span.base for span in upper), *columns_of(lower)[-1]
    between = across[bisect(across, (top,)) : bisect(across, (lower[0].top,))]
    over = (rule for rule in between if rule.start < left + 1 and rule.end > right - 1)
    return any(rule.end - rule.start > right - left + 2 for rule in over)  # or it underlines


def _columns(bands: list[Band]) -> list[Interval]:
    """The commonest lines set them, and a span that would join two is a heading of both."""
    counts = [len(columns_of(band)) for band in bands]
    votes = {count: counts.count(count) * (count - 1) for count in set(counts)}
    columns: list[Interval] = []
    for at in sorted(range(len(bands)), key=lambda at: (-votes[counts[at]], -at)):
        for span in sorted(bands[at], key=lambda span: span.right - span.left):
            if len(wider := columns_of([span], columns)) >= len(columns):
                columns = wider
    return columns


def _under(span: Span, columns: list[Interval]) -> list[int]:
    return [at for at, (start, end) in enumerate(columns) if span.left < end and span.right > start]


def _cells(band: Band, columns: list[Interval]) -> Cells:
    cells: Cells = {}
    for span in band:
        parts = [span]
        if len(_under(span, columns)) > 1 and all(len(_under(p, columns)) == 1 for p in span.parts):
            parts = list(span.parts) or parts
        for part in parts:
            part.order = span.order
            cells.setdefault(min(_under(part, columns), default=0), []).append(part)
    return cells


def _spans_columns(cells: Cells, columns: list[Interval]) -> bool:
    return any(len(_under(span, columns)) > 1 for span in spans_in(cells))


def _is_table(
    lines: list[Cells], columns: list[Interval], is_by_columns: bool, has_rule: bool
) -> bool:
    """Not a list, a formula, program code, or the scattered labels of a picture."""
    full = [line for line in lines if len(line) > 1]
    spans = [span for line in full for span in spans_in(line)]
    figures = share(is_number(span.text) for span in spans)
    if len(full) < (2 if len(columns) > 2 and figures > 0.3 else 3):
        return False
    labels = [line[0][0].text for line in lines if 0 in line]
    is_prose = share(line.keys() == {0} and len(line[0][0].text) > 20 for line in lines) > 0.25
    if ((is_by_columns or is_prose) and figures < 0.3) or _is_an_axis(labels):
        return False
    if len(columns) == 2 and share(bool(marker_of(label)) for label in labels) > 0.5:
        return False
    is_code = share(span.is_mono for span in spans if not is_number(span.text)) > 0.9
    if is_code and not has_rule and (figures < 0.5 or len(columns) < 3):
        return False
    if figures < 0.4 and share(bool(_FORMULA.search(span.text)) for span in spans) > 0.4:
        return False
    is_framed = len(lines[0]) == len(columns) and len(labels) == len(full) == len(lines)
    is_dense = is_framed or sum(map(len, full)) > len(full) * len(columns) * 0.55
    is_regular = share(_spans_columns(line, columns) for line in full) < 0.4
    return is_dense and is_regular and len(spans) < sum(map(len, full)) * (1.25 if figures else 2)


def _is_an_axis(labels: list[str]) -> bool:
    """A chart's scale falls by equal steps."""
    numbers = filter(None, map(_TICK.match, labels))
    ticks = [int(number[0].replace(",", "").replace(".", "")) for number in numbers]
    steps = [above - below for above, below in pairwise(ticks)]
    step = mode(steps or [0])
    return steps.count(step) >= max(2, len(labels) / 2) and step > 1 and min(ticks) < 1900
