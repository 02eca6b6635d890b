"""Makes a table's rows from its lines of text, since a cell may run over several."""

from collections.abc import Iterable

from crawld.parse.documents.pdf.spans import Span, is_number, joined, lines_of, reads_leftwards
from crawld.runtime.regex import regex

Cells = dict[int, list[Span]]  # of a line or a row, by column

_OPEN_END = regex(r"(?:\w[,/-]| (?:&|and|by|for|from|in|of|on|or|the|to|with))\Z")


def table_of(rows: list[Cells]) -> Span:
    """Without the columns that are empty. A cell's text has a line for each of its own."""
    spans = [span for row in rows for span in spans_in(row)]
    columns = sorted({column for row in rows for column in row}, reverse=reads_leftwards(spans))
    return Span(
        "",
        min(span.left for span in spans),
        max(span.right for span in spans),
        min(span.top for span in spans),
        max(span.base for span in spans),
        spans[0].size,
        min(span.order for span in spans),
        rows=[[text_of(row.get(column, ())) for column in columns] for row in rows],
    )


def spans_in(cells: Cells) -> list[Span]:
    return [span for cell in cells.values() for span in cell]


def text_of(cell: Iterable[Span]) -> str:
    return "\n".join(joined(line).text for line in lines_of(cell))


def figures_in(cells: Cells) -> set[int]:
    """The columns but the first that end in a number."""
    return {column for column, cell in cells.items() if column and is_number(cell[-1].text)}


def runs_on(cell: list[Span]) -> bool:
    """Whether it reads as the rest of something."""
    return cell[0].text[0].islower() or cell[0].text[0] == "("


def merged(lines: Iterable[Cells]) -> Cells:
    row: Cells = {}
    for line in lines:
        for column, cell in line.items():
            row.setdefault(column, []).extend(cell)
    return row


def continues(row: Cells, line: Cells) -> bool:
    """Whether the line is more of the row above, by its words alone."""
    if figures_in(row) & line.keys():
        return False
    if 0 not in line:
        return not figures_in(line) or not figures_in(row)
    if row.keys() == {0} and _OPEN_END.search(row[0][-1].text):
        return True
    is_partial = len(line) < len(row) or row.keys() == {0}
    return 0 in row and runs_on(line[0]) and is_partial and not _is_lower_case(row[0], line)


def _is_lower_case(label: list[Span], line: Cells) -> bool:
    """In a column of such labels, a small letter says nothing."""
    return label[0].text[0].islower() and len(line) > 1
