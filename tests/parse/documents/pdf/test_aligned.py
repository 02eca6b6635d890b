import pytest

from tests.support.drawn import content, lines, rule, table, text

ROWS = [
    ["Region", "Staff", "Sales"],
    ["North", "12", "1,250"],
    ["South", "", "980"],
    ["East", "7", "(3.5)"],
]


def rows_in(page):
    found = [line[2:-2].split(" | ") for line in content(page).splitlines() if line[:1] == "|"]
    return found[:1] + found[2:]


@pytest.mark.parametrize("across", [True, False])
def test_white_space_alone_parts_columns(across):
    assert rows_in(table(100, ROWS, across, down=False)) == ROWS


def test_a_table_may_be_drawn_column_by_column():
    cells = table(100, ROWS, across=False, down=False)

    assert rows_in(cells[0::3] + cells[1::3] + cells[2::3]) == ROWS


def test_a_label_may_have_two_lines():
    rows = [*ROWS, ["Islands and\nOther places", "3", "40"], ["West", "9", "700"]]

    found = rows_in(table(100, rows, across=False, down=False, height=26))

    assert found[4:] == [["Islands and Other places", "3", "40"], rows[-1]]


@pytest.mark.parametrize("dots", ["." * 24, " ." * 13, ". " * 13])
def test_dots_that_lead_to_a_figure_are_left_out(dots):
    rows = [[label + dots, *rest] for label, *rest in ROWS]

    assert rows_in(table(100, rows, across=False, down=False)) == ROWS


def test_the_caption_and_the_source_are_no_rows():
    caption = [text(54, 94, "Table 1:"), text(120, 94, "Staff")]
    source = [text(54, 184, "Source:"), text(120, 184, "Our books")]

    markdown = content([*caption, *table(100, ROWS, across=False, down=False), *source])

    assert markdown.startswith("Table 1: Staff\n\n| Region")
    assert markdown.endswith("(3.5) |\n\nSource: Our books")


@pytest.mark.parametrize(
    "rows",
    [
        [["(a)", "The first"], ["(b)", "The second"], ["(c)", "The third"]],
        [[str(tick), str(tick)] for tick in range(250, -1, -50)],
        [["SIZE", "[Constant]"], ["The size of one block.", ""]] * 4,
    ],
    ids=["list", "axes", "definitions"],
)
def test_what_only_lines_up_is_no_table(rows):
    assert rows_in(table(100, rows, across=False, down=False)) == []


def test_code_keeps_its_lines_and_spaces():
    code = ["if ready:      # first", "    go()       # then", "stop()         # last"]
    page = [text(50, 80, "Type this:"), *lines(50, 100, code, font="M")]

    assert content(page) == "Type this:\n\n```\n" + "\n".join(code) + "\n```"


def test_a_header_whose_cells_stand_close_is_no_sentence():
    rows = [["Mean", "Mode", "Base"], ["Oak", "1.2", "3.4"], ["Elm", "5.6", "7.8"]]

    assert rows_in(table(100, rows, across=False, down=False, width=35)) == rows


def test_the_top_line_of_a_tall_header_is_part_of_it():
    page = [text(174, 100, "Full-time"), *table(100, ROWS, across=False, down=False, height=12)]

    assert rows_in(page) == [["Region", "Full-time Staff", "Sales"], *ROWS[1:]]


@pytest.mark.parametrize("below", [["Kind", "2030", "2031"], ["Kind", "Men", "Men"]])
def test_a_heading_of_several_columns_has_a_row_of_its_own(below):
    rows = [["", "All", "", "Some", ""], below + below[1:], *(row + row[1:] for row in ROWS[1:])]
    page = [*table(100, rows, across=False, down=False, width=90), rule(50, 136, 500, 136)]

    assert rows_in(page) == rows


def test_a_typed_table_has_dashes_for_rules():
    typed = [f"{label:12}{staff:>8}{sales:>8}" for label, staff, sales in ROWS]
    page = lines(50, 100, ["=" * 28, typed[0], "-" * 28, *typed[1:], "-" * 28], font="M")

    assert rows_in(page) == ROWS
    assert content(page).startswith("| Region")


def test_most_cells_may_be_empty_under_a_full_header():
    names = ["Tax", "Mint", "Labor", "Energy", "Army", "Art"]
    marks = [[name, *("X" * (at == len(name) - 3) for at in range(4))] for name in names]
    rows = [["Agency", "Plan", "Audit", "Review", "Report"], *marks]

    assert rows_in(table(100, rows, across=False, down=False, width=90)) == rows


def test_the_label_of_a_group_of_rows_may_run_over_the_columns():
    rows = [ROWS[0], ["Offices that were opened in the last ten years", "", ""], *ROWS[1:]]

    assert rows_in(table(100, rows, across=False, down=False)) == rows


@pytest.mark.parametrize("top", ["Department of", "Energy,"])
def test_a_label_that_is_left_open_goes_on_in_the_next_line(top):
    rows = [*ROWS, [top, "", ""], ["Mines", "3", "40"]]

    found = rows_in(table(100, rows, across=False, down=False, height=12))

    assert found[4:] == [[f"{top} Mines", "3", "40"]]


def test_a_wide_space_after_a_sentence_starts_no_table():
    above = [text(54, 88, "sales are in all of the shops."), text(195, 88, "The staff are in")]
    page = [*above, text(54, 100, "the second column."), *table(104, ROWS, False, False, 14, 160)]

    assert rows_in(page) == ROWS
