import json

import pytest

from crawld.model.parsing import Document, Options
from crawld.parse.document import parse
from tests.support import outside

CHROME = "<header>Site</header><nav>Menu</nav>{}<aside>Ads</aside><footer>2024</footer>"


def read(body, content="markdown", content_type="text/html", **options):
    data = body.encode() if isinstance(body, str) else body
    url = "http://site.test/d/p"
    return parse(Document("page", url, content_type, data, None, Options(content, **options)))


def content(body, kind="markdown", **options):
    return json.loads(read(body, kind, **options).content)


def test_markdown_keeps_structure_and_makes_links_absolute():
    body = """<main><h2>Title<a class=headerlink href=#t>¶</a></h2><p>One
        line, <a href="../x#f" title=t>a link</a> <img src=i.png alt=Pic></p><script>no</script>
        <ul><li>a<ol><li>b</ol></ul><pre><code class=language-py>if x:\n    y</code></pre>
        <table><tr><th>k<th>v<tr><td>1<td>2</table></main>"""

    assert content(CHROME.format(body)).split("\n\n") == [
        "## Title",
        "One line, [a link](http://site.test/x#f) ![Pic](http://site.test/d/i.png)",
        "- a\n  1. b",
        "```py\nif x:\n    y\n```",
        "| k | v |\n| --- | --- |\n| 1 | 2 |",
    ]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<p>Text</p>", "Text"),
        ("<p>Teaser</p><div role=main>Text<nav>Next</nav></div>", "Text"),
        ("<p>Teaser</p><article><header>Head</header><p>Text</p></article>", "Head\n\nText"),
        ("<article>One</article><article>Two</article>", "One\n\nTwo"),
        ("<p>Text</p><aside><article>Teaser</article></aside>", "Text"),
        ("<div hidden><article>Cookies</article></div><p>Text</p>", "Text"),
        ("<h3><button>Why?</button></h3><button>Copy</button>", "### Why?"),
        ("<p>&lt;b&gt; [a](b) 1 + 2 = 3.</p>", "\\<b> \\[a\\](b) 1 + 2 = 3."),
        ("<div>" * 3000 + "Deep", "Deep"),
        ("<main></main><p>Text</p>", "Text"),
    ],
)
def test_the_main_content_is_found_by_default(body, expected):
    assert content(CHROME.format(body)) == expected


def test_main_and_drop_override_it_for_each_kind_of_content():
    body = "<main>Wrong</main><p class=x>One<b>Ad</b></p><div class=x><i class=x>Two</i></div>"
    chosen = {"main": ".x", "drop": ("b",)}

    assert content(body, **chosen) == "One\n\n*Two*"
    assert content(body, "text", **chosen) == "One\nTwo"
    assert content(body, "html", **chosen).startswith('<p class="x">One</p>\n<div')
    assert content(body, main=".missing") == "Wrong"


def test_fields_come_from_the_whole_page():
    body = "<meta name=author content=Ann><nav><a href=n>Next <b>one</b></a></nav><main>x</main>"
    fields = {"by": "meta[name=author]@content", "to": "nav a@href", "say": "nav", "no": "h1"}

    assert read(body, fields=fields).fields == {
        "by": "Ann",
        "to": "http://site.test/d/n",
        "say": "Next one",
        "no": None,
    }


@pytest.mark.parametrize("kind", ["text", "markdown", "html", "none"])
def test_for_a_feed_only_the_main_content_makes_a_change(kind):
    bodies = [CHROME.format("<p>A</p>"), CHROME.format("<p>A</p>").replace("2024", "2025")]
    same, new_footer, edited = (
        read(b, kind, fingerprint=True) for b in [*bodies, CHROME.format("B")]
    )

    assert same.fingerprint == new_footer.fingerprint != edited.fingerprint


def test_the_apache_manual_reads_well_as_markdown():
    root = outside.folder("/usr/share/doc/apache2-doc/manual", "apache2-doc")

    markdown = content((root / "en/mod/mod_alias.html").read_bytes())

    assert markdown.startswith("# Apache Module mod_alias\n\n| [Description:](http://site.test/")
    assert '\n```config\nAlias "/foo/bar" "/baz"\n' in markdown
    assert not any(chrome in markdown for chrome in ("Available Languages", "Copyright", "data:"))


def test_a_pdf_gives_its_title_and_text():
    pdf = b"""%PDF-1.4
        1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
        2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
        3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Contents 4 0 R/Resources
            <</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
        4 0 obj <</Length 51>>
        stream\nBT /F 12 Tf 20 99 Td (One) Tj 0 -20 Td (Two) Tj ET\n
        endstream endobj
        5 0 obj <</Title(Report)>> endobj
        trailer <</Root 1 0 R/Info 5 0 R>>"""

    parsed = read(pdf, "text", "application/pdf")

    assert (parsed.title, json.loads(parsed.content)) == ("Report", "One\nTwo")
    assert read(pdf[:60], "text", "application/pdf").error
