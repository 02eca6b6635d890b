"""Text and Markdown say what a reader of the page sees."""

import pytest

from tests.support.reading import content, read


@pytest.mark.parametrize("kind", ["text", "markdown"])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            '<main><!--$?--><template id="B:0"></template>Loading<!--/$--></main>'
            '<div hidden id="S:0">Words</div>',
            "Words",
        ),
        ('<main>Loading</main><div hidden id="S:0">Words</div>', "Words"),
        ('<main><div hidden id="S:0">Words</div></main>', "Words"),
        ('<div hidden id="S:0"><main>Words</main></div>', "Words"),
        ("<div id=app></div><noscript><article>Words</article></noscript>", "Words"),
        (f"<p>{'Words ' * 30}</p><noscript>Turn it on</noscript>", " ".join(["Words"] * 30)),
        ('<p style="display: none">Notice</p><p>Words</p>', "Words"),
        ('<p class=faq-notice style="display: none">No results</p><p>Words</p>', "Words"),
        ("<video src=a.mp4>No video</video><audio><p>No audio</p></audio>Words", "Words"),
        ("<div></div><noscript><article>On JavaScript</article></noscript>", "On JavaScript"),
        ('<iframe srcdoc="<title>No</title><style>a{}</style>Words">No frames</iframe>', "Words"),
        (
            """<iframe srcdoc="<iframe srcdoc='<p hidden>No</p>Words'></iframe>"></iframe>""",
            "Words",
        ),
        ("<iframe hidden srcdoc=No></iframe><iframe width=0 srcdoc=No></iframe>Words", "Words"),
        ("<div role=dialog>We use cookies</div><p>Words</p>", "Words"),
        (
            "<x-a><template shadowrootmode=open>Some <slot></slot></template>words</x-a>",
            "Some words",
        ),
        (
            "<p>10<sup>6</sup> m and H<sub>2</sub>O on the 1<sup>st</sup>",
            "10^6 m and H2O on the 1st",
        ),
        ("<p>log<sub>2</sub>8 and SO<sub>4</sub><sup>2-</sup>", "log_2 8 and SO4^(2-)"),
        ("<p>1<sup>1</sup>/<sub>2</sub> cups, m<sup>2</sup>/s", "1 1/2 cups, m^2/s"),
        ("<p><del>20</del><ins>15</ins></p>", "~~20~~ 15"),
        ("<ruby>東<rt>とう</rt></ruby><ruby>京<rt>きょう</rt></ruby>", "東京"),
    ],
)
def test_text_and_markdown_agree_on_what_is_seen(body, expected, kind):
    assert content(body, kind) == expected


@pytest.mark.parametrize("kind", ["text", "markdown"])
@pytest.mark.parametrize(
    "body",
    [
        "<button role=tab>One</button><div role=tabpanel></div><div role=tabpanel hidden>Two</div>",
        "<button aria-expanded=false aria-controls=a>One</button><div id=a hidden>Two</div>",
        '<button class=accordion>One</button><div style="display: none">Two</div>',
        "<button>One?</button><div hidden>Two</div>",
        'One<div class=tabcontent style="display:none">Two</div>',
        "One<div class=tabPanel hidden>Two</div>",
        '<button @click="open=!open">One</button><div style="display:none">Two</div>',
        '<button onclick="show()">One</button><div style="display:none">Two</div>',
        '<a href=#two>One</a><p>Text</p><div id=two style="display:none">Two</div>',
        '<p>One<span class=read-more style="display:none"> Two</span></p>',
        "<nav><button role=tab>One</button></nav><div role=tabpanel hidden>Two</div>",
        "<details><summary>One</summary>Two</details>",
        "<blockquote>One<footer>Two</footer></blockquote>",
    ],
)
def test_what_a_click_reveals_is_kept_with_its_label(body, kind):
    text = content(f"<main>{body}</main>", kind)
    assert "One" in text and "Two" in text


def test_a_notice_after_a_button_that_opens_nothing_stays_hidden():
    assert content('<button>Send</button><p style="display: none">Sent</p>', "text") == "Send"


def test_a_task_list_says_what_is_done():
    body = (
        "<ul><li><input type=checkbox disabled checked> A<li><input type=checkbox disabled>B</ul>"
    )
    assert content(body) == "- ☑ A\n- ☐ B"


@pytest.mark.parametrize("kind", ["text", "markdown"])
def test_a_shell_with_a_footer_is_still_read_from_its_noscript(kind):
    body = f"<div id=app></div><noscript>Words</noscript><footer>{'Copyright ' * 30}</footer>"
    assert content(body, kind).startswith("Words")


def test_a_srcdoc_adds_its_words_and_says_nothing_of_the_page_around_it():
    head = """<title>No</title><base href=/no/><meta name=robots content=noindex>
        <link rel=canonical href=/no><meta http-equiv=refresh content='0;url=next'>"""
    body = f'<h1>One</h1><iframe srcdoc="{head}<main>Two<p hidden>No</main>"></iframe>'

    parsed = read(body, explain=True)

    assert (parsed.title, parsed.canonical, parsed.noindex) == (None, None, False)
    assert parsed.links == ["http://site.test/d/next"]
    assert content(body) == "# One\n\nTwo"
    assert content(body, drop=("iframe",)) == "# One"
    assert content(body, main="iframe") == "Two"
    assert content("<p>One<iframe srcdoc=Two></iframe><iframe>No</iframe>", "text") == "One\nTwo"


@pytest.mark.parametrize("kind", ["text", "markdown"])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            '<span style="display:block">2031</span><span style="display: flex">14 March</span>',
            "2031 14 March",
        ),
        ('<span style="display:inline-block">Ki</span>ln', "Kiln"),
        ("Delivery<span class=material-symbols-outlined>local_shipping</span>", "Delivery"),
        ("Delivery<i class=my-icon aria-hidden=true>truck</i>", "Delivery"),
        ("<span class=icon-list aria-hidden=true>Free delivery</span>", "Free delivery"),
        ("<span aria-hidden=true>truck</span>", "truck"),
    ],
)
def test_styles_part_words_and_turn_them_into_icons(body, expected, kind):
    assert content(body, kind) == expected


@pytest.mark.parametrize(
    "icon",
    [
        "<svg role=img aria-label=Included><path/></svg>",
        "<svg><title>Included</title></svg>",
        "<i class=material-icons aria-label=Included>check</i>",
    ],
)
def test_an_icon_that_is_alone_in_its_cell_gives_its_label(icon):
    table = f"<table><tr><th>Plan<th>Backups<tr><td>Small {icon}<td>{icon}</table>"

    assert content(table, "text") == "Plan Backups\nSmall Included"
    assert content(table, "markdown").endswith("| Small | Included |")


@pytest.mark.parametrize(
    ("icons", "value"),
    [
        ("<b hidden><svg aria-label=Yes></svg></b><svg aria-label=No></svg>", "No"),
        ("<svg aria-label=Linux></svg><svg><title>Windows</title></svg>", "Linux, Windows"),
        ("<span role=img aria-label=Yes><svg><title>tick</title></svg></span>", "Yes"),
    ],
)
def test_a_cell_has_the_labels_of_all_the_icons_that_it_shows(icons, value):
    assert content(f"<table><tr><td>Plan<td>{icons}</table>", "text") == f"Plan {value}"


def test_a_cell_that_spans_others_stands_in_each_place():
    table = """<table><tr><th>Day<th>Shop<th>Café<th>Yard
        <tr><td>Saturday<td rowspan=2>Closed<td>9<td rowspan=2>Open<tr><td>Sunday<td>10
        <tr><td>Monday<td colspan=2>All day<td>8<tr><td colspan=4>Holidays</table>"""

    assert content(table, "text").split("\n")[1:] == [
        "Saturday Closed 9 Open",
        "Sunday Closed 10 Open",
        "Monday All day 8",
        "Holidays",
    ]
    assert content(table, "markdown").split("\n")[3:] == [
        "| Sunday | Closed | 10 | Open |",
        "| Monday | All day | All day | 8 |",
        "| Holidays |  |  |  |",
    ]


@pytest.mark.parametrize(
    ("body", "stays"),
    [
        ("<h1>Kiln</h1><p {}>Words</p>", False),
        ("<button>Buy</button><p class=status {}>Words</p>", False),
        (f"<div class=cookie-box {{}}>{'Words ' * 30}</div>", False),
        (f"<div class=hidden {{}}>{'Words ' * 30}</div><button>Read on</button>", True),
        ("<p>Start<span id=more {}>Words</span>", True),
        ("<div class=faq-item><h3>How?</h3><div class=a {}>Words</div></div>", True),
        ("<dl><dt>Why?<dd {}>Words</dl>", True),
        ("<h3><button aria-expanded=false>Sizes</button></h3><div {}>Words</div>", True),
        ("<ul><li>First<li {}>Words</ul>", True),
    ],
)
def test_of_what_a_style_sheet_hides_only_notices_are_left_out(body, stays):
    assert ("Words" in content(body.format("crawld-display=none"), "text")) == stays


def test_an_icons_word_stays_where_it_is_a_cells_value():
    table = "<table><tr><th>Plan<th>Backups<tr><td>Small<td><i class=material-icons>close</i>"

    assert content(table, "text").endswith("Small close")


def test_a_span_ends_with_its_group_of_rows():
    rows = "<tbody><tr><td>A<td rowspan={}>1<tr><td>B<tbody><tr><td>C<td>2"

    for height in (0, 5):
        table = f"<table><tr><th>a<th>b{rows.format(height)}</table>"
        assert content(table, "text") == "a b\nA 1\nB 1\nC 2"


def test_an_empty_cells_own_label_is_not_its_value():
    table = "<table><tr><th>Plan<th>Notes<tr><td aria-label=Plan>Small<td aria-label=Notes></table>"

    assert content(table, "text") == "Plan Notes\nSmall"
