"""Text and Markdown say what a reader of the page sees."""

import pytest

from tests.support.reading import content, read

KATEX = """<span class=katex><span class=katex-mathml><math><semantics><msup><mi>r</mi><mn>2</mn>
    </msup><annotation encoding="application/x-tex">r^2</annotation></semantics></math></span>
    <span class=katex-html aria-hidden=true><span>r</span><span>2</span></span></span>"""


@pytest.mark.parametrize("kind", ["text", "markdown"])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            '<main><!--$?--><template id="B:0"></template>Loading<!--/$--></main>'
            '<div hidden id="S:0">Words</div>',
            "Words",
        ),
        ("<div id=app></div><noscript><article>Words</article></noscript>", "Words"),
        (f"<p>{'Words ' * 30}</p><noscript>Turn it on</noscript>", " ".join(["Words"] * 30)),
        ('<p style="display: none">Notice</p><p>Words</p>', "Words"),
        ("<div role=dialog>We use cookies</div><p>Words</p>", "Words"),
        (
            "<x-a><template shadowrootmode=open>Some <slot></slot></template>words</x-a>",
            "Some words",
        ),
        (
            "<p>10<sup>6</sup> m and H<sub>2</sub>O on the 1<sup>st</sup>",
            "10^6 m and H2O on the 1st",
        ),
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
        "<details><summary>One</summary>Two</details>",
        "<blockquote>One<footer>Two</footer></blockquote>",
    ],
)
def test_what_a_click_reveals_is_kept_with_its_label(body, kind):
    text = content(f"<main>{body}</main>", kind)
    assert "One" in text and "Two" in text


@pytest.mark.parametrize(
    "formula",
    [
        KATEX,
        '<script type="math/tex">r^2</script>',
        r"<span class=arithmatex>\(r^2\)</span>",
        "<math><msup><mi>r</mi><mn>2</mn></msup></math>",
    ],
)
def test_a_formula_is_there_once(formula):
    body = f"<p>Area {formula} here</p>"
    assert (content(body, "text"), content(body)) == ("Area r^2 here", "Area $r^2$ here")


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


def test_an_element_of_xhtml_may_close_itself():
    body = '<html><head><script src="a.js"/></head><body><a href="x">Words</a></body></html>'
    parsed = read(body, "text", "application/xhtml+xml")
    assert (parsed.content, parsed.links) == (b'"Words"', ["http://site.test/d/x"])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("これは日本語で書かれた文章です。東京は日本の首都です。", "shift_jis"),
        ("Это страница на русском языке, и кодировка в ней не указана.", "windows-1251"),
    ],
)
def test_a_page_that_declares_no_encoding_is_readable(text, encoding):
    assert content(f"<p>{text}</p>".encode(encoding), "text") == text


def test_euc_jp_has_the_extensions_that_browsers_know():
    assert content(b"<meta charset=euc-jp><p>\xad\xa1", "text") == "①"
