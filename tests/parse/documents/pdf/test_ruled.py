import json

import pytest

from tests.support.documents import respelled
from tests.support.drawn import content, pdf, prose, read, rule, table, text

ROWS = [["Region", "Staff", "Sales"], ["North", "", "1,250"], ["South", "14", "980"]]
MARKDOWN = """| Region | Staff | Sales |
| --- | --- | --- |
| North |  | 1,250 |
| South | 14 | 980 |"""


@pytest.mark.parametrize("order", [list, reversed])
def test_a_table_keeps_its_rows_its_empty_cells_and_its_place(order):
    page = [text(50, 90, "Before."), *table(100, ROWS), text(50, 190, "After.")]

    assert content(order(page)) == f"Before.\n\n{MARKDOWN}\n\nAfter."


def test_text_has_each_row_whole_though_its_cells_have_several_lines():
    rows = [["Term", "Meaning"], ["Lease", "A right to crawl\nOne host"], ["Lane", "Its rows"]]

    text = content(table(100, rows, height=30), kind="text")

    assert text == "Term Meaning\nLease A right to crawl One host\nLane Its rows"


def test_rules_may_part_only_the_columns():
    edges = [rule(50, y, 410, y) for y in (100, 118, 154)]

    assert content(table(100, ROWS, across=False) + edges) == MARKDOWN


def test_a_heading_that_spans_columns_stands_in_the_first():
    frame = [rule(50, 82, 410, 82), *(rule(x, 82, x, 100) for x in (50, 170, 410))]

    rows = content([*frame, text(300, 94, "In 2031"), *table(100, ROWS)]).splitlines()

    assert (rows[0], rows[2]) == ("|  | In 2031 |  |", "| Region | Staff | Sales |")


def test_a_table_on_a_page_that_is_turned():
    assert content(["0 1 -1 0 800 0 cm\n", *table(300, ROWS)]) == MARKDOWN


def test_a_frame_or_a_charts_grid_is_no_table():
    words = "The frame has some prose in it, which is no cell of any table at all. " * 3
    grid = [*table(300, [[""] * 3] * 6), text(60, 330, "Exports"), text(300, 390, "Imports")]

    markdown = content([*table(90, [[""]], height=60, width=500), *prose(54, 104, words), *grid])

    assert markdown == f"{words.strip()}\n\nExports\n\nImports"


def test_a_table_in_hebrew_starts_with_its_column_on_the_right():
    data = respelled(pdf(table(100, [["BB", "AA"], ["52", "CC"], ["117", "DD"]])), "אבגד")

    assert json.loads(read(data).content).endswith("| גג | 52 |\n| דד | 117 |")
