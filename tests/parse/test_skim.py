"""Skimming a page must give exactly what parsing it gives."""

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from crawld.model.parsing import Document, Options
from crawld.parse.document import parse
from crawld.parse.skim import skim
from tests.support import outside

ELEMENTS = (
    "a A area base html link meta title iframe script style textarea xmp noscript noframes svg "
    "path math template frameset frame plaintext select option table td head body div span b"
)
PIECES = [
    *(
        form.format(name)
        for name in ELEMENTS.split()
        for form in ("<{}>", "</{}>", "<{} ", "<{}/>")
    ),
    *(f'<a href="{href}">' for href in ("/1", "2#f", "", "#", "?a&amp;b", " 3 ", "4 #", "\0", "é")),
    *['href="/5"', "href='/6'", "HREF=/7 ", "href", ' class="c"', 'title="', "lang=fr", "src=/8 "],
    *["name=robots content=nofollow ", "rel=canonical ", "<title>One</title>", "text", "&lt;"],
    *["<!--", "-->", "--!>", "<!", "<?", "<![CDATA[", "]]>", "</", *"<>\"'=/- \n\t\v\0"],
]


def read(data, content):
    document = Document("page", "http://site.test/a/b", "text/html", data, None, Options(content))
    parsed = parse(document)
    return msgspec.structs.replace(
        parsed, content=b"", fingerprint=None, links=sorted(parsed.links)
    )


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_markup_skims_to_what_it_parses_to(html):
    data = f'{html}<a href="/last">'.encode()

    assert read(data, "none") == read(data, "text")


def test_real_pages_are_skimmed_and_give_what_they_parse_to():
    manuals = [
        outside.folder("/usr/share/doc/python3.11/html", "python3.11-doc"),
        outside.folder("/usr/share/doc/apache2-doc/manual", "apache2-doc"),
    ]
    for path in [path for manual in manuals for path in sorted(manual.rglob("*.html"))[::10]]:
        data = path.read_bytes()
        assert skim(data.decode("latin-1")), path
        assert read(data, "none") == read(data, "text"), path


def test_a_reference_is_not_remembered_where_it_means_something_else():
    html = b"".join(b'<a href="%b">' % href for href in (b"x", b"/x", b"?q", b"", b"http:?r"))
    for url in ("http://a.test/d/1", "http://a.test/d/2", "http://a.test/e/1", "http://b.test/d/1"):
        links = parse(Document("page", url, "text/html", html, None, Options())).links

        assert links == [url[:-1] + "x", url[:-3] + "x", url + "?q", url, url + "?r"]
