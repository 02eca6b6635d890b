import pytest

from tests.support.reading import content


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "<div class=language-py><table><tr><td class=linenos><pre>1\n2</pre>"
            "<td><pre>a\nb</pre></table></div>",
            "```py\na\nb\n```",
        ),
        (
            "<table><tr><th colspan=2>a.py<tr><td class=linenos><pre>1</pre><td><pre>a</pre>",
            "a.py\n\n```\na\n```",
        ),
        ("<pre>see <a href=x>this</a> *</pre>", "```\nsee this *\n```"),
        ("<div class=language-sh><button>Copy</button><pre>ls</pre></div>", "```sh\nls\n```"),
        ("<table><tr><td><h2>Head</h2><ul><li>a<li>b</ul></table>", "## Head\n\n- a\n- b"),
        ("<p>__init__ and a_name</p>", "\\_\\_init\\_\\_ and a_name"),
        (
            "<table><tr><th colspan=2>a<th>b<tr><td>1<td>2|3<td>4</table>",
            "| a |  | b |\n| --- | --- | --- |\n| 1 | 2\\|3 | 4 |",
        ),
    ],
)
def test_markdown_has_code_tables_and_names_as_they_are_shown(body, expected):
    assert content(body) == expected


def test_a_table_with_a_row_for_each_line_of_code_is_a_code_block():
    row = "<tr><td class=blob-num data-line-number={}></td><td class=blob-code>{}</td></tr>"
    lines = ["if a:", "\n", "    <b>go</b>()"]
    rows = "".join(row.format(number, line) for number, line in enumerate(lines, 1))
    assert content(f"<table>{rows}</table>") == "```\nif a:\n\n    go()\n```"


def test_two_emphases_that_touch_stay_apart():
    body = "<table><tr><th>A<th>B<tr><td><b>?</b><i>NNN</i><td>x</table>"
    assert content(body).endswith("| **?**_NNN_ | x |")


@pytest.mark.parametrize(
    "body",
    [
        "<picture><source data-srcset=/real.png><img src=blank.gif></picture>",
        '<img src=blank.gif srcset="/real.png 1x">',
        '<img src=/real.png srcset="/large.png 2x">',
    ],
)
def test_a_placeholder_gives_way_to_the_real_image(body):
    assert content(body) == "![](http://site.test/real.png)"
