import pytest
import turbohtml

from crawld.model.selectors import select

PAGE = '<p class="a,b" title="x,(">1</p><div><b>2</b><p title="]">3</p></div><i>4</i>'


@pytest.mark.parametrize(
    "selector",
    [
        "i, p",
        "u, div b",
        "u, s",
        r"u, .a\,b",
        """u, [title="x,("], s""",
        "[title=']'], u",
        ":is(u, b), :not(*, u)",
        "div:has(u, b) p, u",
    ],
)
def test_a_list_finds_what_one_walk_does_in_the_same_order(selector):
    tree = turbohtml.parse(PAGE)

    assert select(tree, selector) == tree.select(selector)


def test_a_comma_in_a_comment_that_is_never_closed_parts_nothing():
    assert len(select(turbohtml.parse("<p><b>"), "p /* b,")) == 1


def test_a_stray_bracket_that_css_forgives_parts_nothing():
    assert len(select(turbohtml.parse("<p>"), ":is(a], p)")) == 1
