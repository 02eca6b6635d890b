import pytest

from tests.support.drawn import content, table, text

TREES = ["Ash", "Beech", "Cedar", "Elm", "Fir"]


def body(tree):
    return text(50, 200, f"This is about {tree}.")


@pytest.mark.parametrize("count", [2, 5])
def test_running_headers_and_page_numbers_are_left_out(count):
    pages = [
        [
            *(text(50, 40, tree), text(540, 40, str(number + 10))),
            body(tree),
            text(250, 770, f"Forest report, page {number} of {count}"),
        ]
        for number, tree in enumerate(TREES[:count], 1)
    ]

    assert content(*pages, kind="text") == "\n".join(f"This is about {t}." for t in TREES[:count])


def test_a_heading_or_a_sentence_that_has_its_pages_number_stays():
    pages = [
        [text(50, 40, f"Article {at}", font="B"), body(tree), text(50, 770, f"See rule {at}.")]
        for at, tree in enumerate(TREES, 1)
    ]

    markdown = content(*pages)

    assert (markdown.count("# Article"), markdown.count("See rule")) == (5, 5)


@pytest.mark.parametrize("is_ruled", [True, False])
def test_the_header_of_a_table_of_many_pages_stays(is_ruled):
    rows = [[["Tree", "Age", "Girth"], [tree, "80", "3"], ["Yew", "900", "7"]] for tree in TREES]

    markdown = content(*(table(30, each, is_ruled, is_ruled, height=22) for each in rows))

    assert markdown.count("| Tree | Age | Girth |") == 5


@pytest.mark.parametrize("header", [[["Tree", "Age"]], [["", "Old", "Young"], ["Tree", "A", "B"]]])
def test_so_does_one_that_is_narrow_or_set_apart(header):
    body = [[tree, "80", "3"][: len(header[0])] for tree in TREES]
    page = table(30, header + body, across=False, down=False, height=28)

    assert content(*[page] * 5).count(" | ".join(header[0])) == 5
