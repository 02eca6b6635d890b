import itertools
import textwrap

import pytest

from tests.support.drawn import content, lines, prose, table, text

STORY = (
    "The council met in the spring to settle how the water of the valley should be shared among "
    "the farms and the town, and after three long days of talk it was agreed that each of them "
    "would give up a tenth of what it had drawn in the dry year, so that the river could reach "
    "the sea again and the fish could come back to the pools below the old mill at the bridge."
)
BOX = "A box at the side says how the flow is measured, and by whom, and how often that is done."
LINES = textwrap.wrap(STORY, 36)
TITLE = text(50, 70, "How the valley came to share all of its water", 20)


def woven(*columns):
    return [line for row in itertools.zip_longest(*columns) for line in row if line]


@pytest.mark.parametrize("kind", ["text", "markdown"])
@pytest.mark.parametrize("order", ["by columns", "backwards", "by lines"])
def test_two_columns_and_a_side_box_are_read_in_order(order, kind):
    left, right = lines(50, 100, LINES[:6]), lines(240, 100, LINES[6:])
    box = prose(440, 100, BOX, width=24, size=9)
    page = {
        "by columns": [TITLE, *left, *right, *box],
        "backwards": [*box, *right, *left, TITLE],
        "by lines": [TITLE, *woven(left, right, box)],
    }

    paragraphs = content(page[order], kind=kind).replace("\n\n", "\n").split("\n")

    assert paragraphs[1:] == [STORY, BOX]


def test_three_columns_of_prose_are_no_table():
    short = textwrap.wrap(STORY, 30)
    columns = [lines(50 + at * 170, 100, short[at * 5 : at * 5 + 5]) for at in range(3)]

    assert content(woven(*columns)) == content(itertools.chain(*columns)) == STORY


def test_a_sentence_goes_on_past_a_box_at_the_foot_of_its_column():
    box = prose(50, 190, BOX, width=40, size=8)

    page = [*lines(50, 100, LINES[:6]), *box, *lines(240, 100, LINES[6:])]

    assert content(page) == f"{STORY}\n\n{BOX}"


def test_a_paragraph_flows_around_a_box():
    words = STORY.split()
    above, beside, below = (" ".join(each) for each in (words[:18], words[18:52], words[52:]))
    narrow = prose(50, 112, beside, width=44)
    story = [text(50, 100, above), *narrow, *prose(50, 112 + len(narrow) * 12, below)]

    assert content([*story, *prose(300, 116, BOX, width=30, size=8)]) == f"{STORY}\n\n{BOX}"


def test_a_table_below_columns_is_not_cut_at_their_gutter():
    rows = [["Farm", "Share"], ["Mill", "12"], ["Ford", "30"]]
    below = table(190, rows, across=False, down=False, width=190)

    markdown = content([*lines(50, 100, LINES[:6]), *lines(240, 100, LINES[6:]), *below])

    assert markdown == f"{STORY}\n\n| Farm | Share |\n| --- | --- |\n| Mill | 12 |\n| Ford | 30 |"


def test_numbers_in_the_margin_stay_out_of_the_lines():
    numbers = [text(20, 100 + at * 12, str(at + 1), 7) for at in range(len(LINES))]

    assert content([*numbers, *lines(50, 100, LINES)]).endswith(f"\n\n{STORY}")
