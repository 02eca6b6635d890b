import json

import pytest
from selectolax.lexbor import LexborHTMLParser

from crawld.model.parsing import Document, Options
from crawld.parse.document import parse
from tests.support.reading import content, read

CHROME = "<header>Site</header><nav>Menu</nav>{}<aside>Ads</aside><footer>2024</footer>"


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
        pytest.param("<div>" * 3000 + "Deep" + "</div>" * 3000, "Deep", id="deep"),
        pytest.param("<math>" + "<mrow>" * 3000 + "x</math>", "$x$", id="deep formula"),
        ("<main></main><p>Text</p>", "Text"),
        ("<a href=#text>Skip to content</a><p>Text</p>", "Text"),
        ("<div><h1>Title</h1></div><main>Some text</main>", "# Title\n\nSome text"),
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
    assert content(body, main=".missing") == content(body)


def test_fields_come_from_the_whole_page():
    body = "<meta name=author content=Ann><nav><a href=n>Next <b>one</b></a></nav><main>x</main>"
    fields = {"by": "meta[name=author]@content", "to": "nav a@href", "say": "nav", "no": "h1"}

    assert read(body, fields=fields).fields == {
        "by": "Ann",
        "to": "http://site.test/d/n",
        "say": "Next one",
        "no": None,
    }


def test_lists_hold_every_match():
    body = "<a class=tag href=a>One</a><a class=tag href=b>Two</a>"
    lists = {"tags": ".tag", "to": ".tag@href", "none": "h1"}

    assert read(body, lists=lists).fields == {
        "tags": ["One", "Two"],
        "to": ["http://site.test/d/a", "http://site.test/d/b"],
        "none": [],
    }


@pytest.mark.parametrize(
    ("kind", "part", "expected"),
    [
        ("text", "main", "Text"),
        ("html", "main", "<main>Text</main>"),
        ("markdown", "page", "Menu\n\nText"),
    ],
)
def test_part_says_whether_the_content_is_of_the_whole_page(kind, part, expected):
    assert content("<nav>Menu</nav><main>Text</main>", kind, part=part) == expected


def test_markdown_can_leave_out_the_targets_of_links_and_images():
    body = "<p><a href=x>A link</a> and <img src=i.png alt='a picture'></p>"

    assert (
        content(body, markdown_links=False) == "A link and ![a picture](http://site.test/d/i.png)"
    )
    assert content(body, markdown_images=False) == "[A link](http://site.test/d/x) and a picture"


@pytest.mark.parametrize(
    "selector",
    [
        "p:lexbor-contains('two' i)",
        'p:lexbor-contains("Two")',
        "p:not(:blank)",
        "p:has(b), i:blank",
        "p:nth-child(2 of p)",
        "[data-x=A i]",
        "p:is(.a, .b) ~ p",
        "div > p:last-of-type",
    ],
)
def test_selectors_match_what_lexbor_matches(selector):
    body = "<div><p class=a id=1>One</p><p id=2 data-x=a>Two <b>b</b></p><p id=3> </p></div>"
    expected = [node.id for node in LexborHTMLParser(body).css(selector)]

    assert read(body, lists={"ids": f"{selector}@id"}).fields["ids"] == expected != []


@pytest.mark.parametrize(
    ("head", "published", "modified"),
    [
        ("", None, None),
        (
            '<meta property="article:published_time" content="2025-09-04T10:00:00+02:00">',
            "2025-09-04T08:00:00.000Z",
            None,
        ),
        (
            '<script type="application/ld+json">{"dateModified": "2024-01-02"}</script>',
            None,
            "2024-01-02T00:00:00.000Z",
        ),
        ('<meta name=date content="soon"><meta name=lastmod content="0001-01-01">', None, None),
    ],
)
def test_dates_are_what_the_page_says_and_alone_make_no_change(head, published, modified):
    parsed = read(f"{head}<p>Text</p>", "none", fingerprint=True)

    assert (parsed.published_at, parsed.modified_at) == (published, modified)
    assert parsed.fingerprint == read("<p>Text</p>", "none", fingerprint=True).fingerprint


@pytest.mark.parametrize("kind", ["text", "markdown", "html", "none"])
def test_for_a_feed_only_the_main_content_makes_a_change(kind):
    bodies = [CHROME.format("<p>A</p>"), CHROME.format("<p>A</p>").replace("2024", "2025")]
    same, new_footer, edited = (
        read(b, kind, fingerprint=True) for b in [*bodies, CHROME.format("B")]
    )

    assert same.fingerprint == new_footer.fingerprint != edited.fingerprint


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


KINDS = ["text", "markdown", "html", "none"]


def warning(html, **options):
    url = "http://site.test/"
    parsed = parse(Document("page", url, "text/html", html.encode(), None, Options(**options)))
    return parsed.warning


@pytest.mark.parametrize("fingerprint", [False, True])
@pytest.mark.parametrize("content", KINDS)
@pytest.mark.parametrize(
    "html",
    [
        "",
        "<title>App</title><div id=root> &nbsp; </div><script>start('Words')</script>",
        "<body><noscript>You need to enable JavaScript to run this app.</noscript><div></div>",
        "<body><style>p {}</style><template><p>Words</p></template><svg><title>Logo</title></svg>",
        "<a href=/next><img src=scan.png alt=scan.png></a>",
        "<frameset><frame src=a.html></frameset>",
    ],
    ids=["nothing", "app", "asks for scripts", "unseen", "picture", "frames"],
)
def test_a_page_without_text_is_empty(html, content, fingerprint):
    assert warning(html, content=content, fingerprint=fingerprint) == "empty"


@pytest.mark.parametrize("content", KINDS)
@pytest.mark.parametrize(
    "html",
    [
        "<body><script>start()</script><p>0",
        "<div id=root></div><noscript><p>The whole article</p></noscript>",
        "<body><script type='math/tex'>r^2</script>",
    ],
    ids=["one character", "noscript", "formula"],
)
def test_a_page_with_any_text_has_no_warning(html, content):
    assert warning(html, content=content) is None


def test_a_page_is_empty_if_the_job_leaves_nothing_of_it():
    html = "<div id=app></div><p>Words</p>"

    assert warning(html, main="#app") == "empty"
    assert warning(html, drop=("p",)) == "empty"
    assert warning(html, main="#app, p") is None


def test_a_part_that_the_job_takes_from_within_noscript_is_not_empty():
    parsed = read("<div id=app></div><noscript><p>Words</p></noscript>", "text", main="p")

    assert (parsed.content, parsed.warning) == (b'"Words"', None)


@pytest.mark.parametrize(
    "html",
    ["<a href='mailto:{}@site.test?subject=Tea'>Write</a>", "<p>https://site.test?to={}@site.test"],
)
def test_an_address_with_a_query_and_no_path_counts_for_the_feed(html):
    one, other = (read(html.format(name), fingerprint=True) for name in ("eva", "ian"))

    assert one.fingerprint != other.fingerprint
    assert one.source_hash != other.source_hash


MENU = f"<nav>{'<a href=/tea>Teas of the world</a> ' * 20}</nav>"


@pytest.mark.parametrize("kind", ["text", "markdown", "none"])
@pytest.mark.parametrize(
    ("body", "is_loading"),
    [
        ("Loading", True),
        ("<h1>Tea shop</h1><p>Loading, please wait<b>...</b>", True),
        ("<p>Betöltés…", True),
        (f"{MENU}<div id=app>Wird geladen</div>", True),
        (f"{MENU.replace('nav', 'div')}<main>Loading 40%</main>", True),
        ("<h1>One moment</h1><p>Checking your browser before accessing www.example.org.", True),
        ("<p>Please wait while we verify that you are not a robot", True),
        ("<h1>Checking your browser's version</h1><p>Open the Help menu.", False),
        ("<h1>Loading data</h1>", False),
        ("<p hidden>Loading</p><p>Open today", False),
        ("<p>Loading…<p>Green tea is picked in spring, and is dried at once.", False),
        ("<article><header>Tea</header><a href=/a>Read more…</a></article>" * 9, False),
    ],
)
def test_a_page_that_only_says_it_is_loading_is_an_empty_shell(body, is_loading, kind):
    parsed = read(f"<body>{body}<script src=app.js></script>", kind, renders=True)

    assert parsed.warning == ("empty" if is_loading else None)
    assert parsed.shell.is_empty or not is_loading
