import json

import pytest

from crawld.model.parsing import Document, Options, has_content
from crawld.parse.document import MAX_PAGE, parse
from tests.support.documents import OCTETS, pdf

SITE = "http://site.test"


def read(body, path="/", content_type="text/html", **options):
    data = body.encode() if isinstance(body, str) else body
    return parse(Document("page", SITE + path, content_type, data, None, Options(**options)))


def text(body, **keys):
    return json.loads(read(body, **keys).content)


@pytest.mark.parametrize(
    ("path", "body", "links"),
    [
        ("/", '<a href="http://[oops"></a><a href="/ok">', ["/ok"]),
        ("/", '<a href="../x">', ["/x"]),
        (
            "/",
            '<a href="/%7Eu"><a href="/a%2fb"><a href="/?a[]=1">',
            ["/%7Eu", "/a%2fb", "/?a[]=1"],
        ),
        ("/a/b/c", '<base href="/z/"><a href="x">', ["/z/x"]),
        (
            "/a/b/c",
            '<a href="x"></a><base target=_top><base href="/z/"><base href="/y/">',
            ["/z/x"],
        ),
        ("/a/", '<base href="http://[oops"><a href="x">', ["/a/x"]),
        ("/a/b?q", '<a href=" \n/x\ty "><a href="?r#f"><a href="#f">', ["/xy", "/a/b?r", "/a/b?q"]),
        (
            "/",
            '<a href="/x #f"><a href="\\y\\z"><a href="/é?é">',
            ["/x%20", "/y/z", "/%C3%A9?%C3%A9"],
        ),
        ("/", '<a href="/x?a=1&amp;b=2&copy=3">', ["/x?a=1&b=2&copy=3"]),
        ("/", '<a href="//user:pw@SITE.test:80/x">', ["/x"]),
        ("/", "<map><area href=/a></map><iframe src=/i></iframe>", ["/a", "/i"]),
        ("/", "<frameset><frame src=/f></frameset>", ["/f"]),
        ("/", "<meta http-equiv=Refresh content=\"0; URL='/r'\">", ["/r"]),
        ("/", '<meta http-equiv=refresh content="30">', []),
        ("/", '<!-- <a href=/c> --><script>"<a href=/s>"</script><link href=/l><img src=/i>', []),
    ],
)
def test_links_are_those_a_browser_would_follow(path, body, links):
    assert read(body, path).links == [SITE + link for link in links]


def test_a_query_is_sent_in_the_pages_encoding():
    body = '<meta charset=windows-1251><a href="/я?я">'.encode("cp1251")

    assert read(body).links == [SITE + "/%D1%8F?%FF"]


def test_links_that_are_left_out_are_counted_by_rule():
    hrefs = ["http://[", "mailto:x", "/" + "x" * 8000, "/?" + "x=1&" * 20, "/d" * 20]

    parsed = read("".join(f'<a href="{href}"></a>' for href in hrefs))

    assert parsed.links == []
    rules = ("invalid", "scheme", "url_length", "url_params", "url_segments")
    assert parsed.skipped == dict.fromkeys(rules, 1)


@pytest.mark.parametrize(
    ("content_type", "body", "expected"),
    [
        ("text/html", "<meta charset=utf-8>é".encode(), "é"),
        ("text/html", "é and no declaration".encode(), "é and no declaration"),
        ("text/html", b"caf\xe9 \x80", "café €"),
        ("text/html; charset=ISO-8859-1", b"<meta charset=utf-8>\x93a\x94", "“a”"),
        ("text/html; charset=nonsense", "<meta charset=koi8-r>Да".encode("koi8-r"), "Да"),
        ("text/html; charset=latin1", "\ufeffé".encode(), "é"),
        ("text/html", "\ufeff<p>é".encode("utf-16-le"), "é"),
        ("text/html", "<meta charset=Shift_JIS>日本語①".encode("cp932"), "日本語①"),
        ('text/html; charset="windows-1251"', "Привет".encode("cp1251"), "Привет"),
        ("text/html; charset=gb2312", "中文镕".encode("gbk"), "中文镕"),
        ("text/html; charset=euc-kr", "한글똠".encode("cp949"), "한글똠"),
        ("application/xhtml+xml", b'<?xml version="1.0" encoding="ISO-8859-2"?><p>\xb1', "ą"),
        ("text/plain; charset=utf-8", "<b>é</b>\n".encode(), "<b>é</b>\n"),
        ("", b"<!DOCTYPE html><p>sniffed", "sniffed"),
        ("text/html", b"ends in <meta", "ends in"),
        ("text/html", b"\x89PNG\r\n\x1a\n\x00\x00", None),
    ],
)
def test_text_is_decoded_as_a_browser_would(content_type, body, expected):
    assert text(body, content_type=content_type) == expected


def test_text_has_a_line_for_each_block_and_nothing_unseen():
    body = """<title>T</title><style>p{}</style><h1>A  <em>b</em>c</h1>one<br>two
        <script>x</script><p hidden>no</p><ul><li>i<li>j</ul>
        <table><tr><td>1<td>2<tr><th>3</table><pre>if x:\n    <b>y</b></pre>end"""

    assert text(body) == "A bc\none\ntwo\ni\nj\n1 2\n3\nif x:\n    y\nend"


def test_metadata_comes_from_the_page_and_not_from_its_drawings():
    parsed = read(
        b"<html lang=fr><meta name=description content=' Une  page '><link rel=canonical href=/c>"
        b"<body><svg><title>icon</title></svg><title> A\x00B\n C </title>"
    )

    assert (parsed.title, parsed.description) == ("A\ufffdB C", "Une page")
    assert (parsed.language, parsed.canonical) == ("fr", SITE + "/c")


def test_a_page_past_the_parsers_limit_is_read_up_to_it_and_marked():
    parsed = read("<a href=/early></a>" + " " * MAX_PAGE + "<a href=/late></a>", content="none")

    assert (parsed.links, parsed.partial) == ([SITE + "/early"], True)


def test_style_sheets_lead_to_what_they_use():
    css = r"""@import "a.css"; @import url(b.css) print; @namespace url(http://ns.test/);
        x { content: "url(no)"; background: URL( 'c d.png' ), url(\65 .png), url(data:x), url(#f) }
        y { background: image-set("g.png" 1x type("image/png"), "h.png" 2x) }"""

    found = read(css, content_type="text/css", assets=True).assets

    names = ["a.css", "b.css", "c%20d.png", "e.png", "g.png", "h.png"]
    assert found == [f"{SITE}/{name}" for name in names]


def test_a_reference_is_not_remembered_where_it_means_something_else():
    html = b"".join(b'<a href="%b">' % href for href in (b"x", b"/x", b"?q", b"", b"http:?r"))
    for url in ("http://a.test/d/1", "http://a.test/d/2", "http://a.test/e/1", "http://b.test/d/1"):
        links = parse(Document("page", url, "text/html", html, None, Options())).links

        assert links == [url[:-1] + "x", url[:-3] + "x", url + "?q", url, url + "?r"]


@pytest.mark.parametrize("content_type", [OCTETS, "", "text/html", "image/png"])
@pytest.mark.parametrize("before", [b"", b"\r\n"])
def test_a_pdf_is_known_by_its_bytes(content_type, before):
    assert text(before + pdf("Words"), content_type=content_type) == "Words"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Words on %PDF-1.4, é\n".encode(), "Words on %PDF-1.4, é\n"),
        ("\ufeffWords".encode("utf-16-le"), "Words"),
        (b"\x00\x00\x00\x18ftypmp42", None),
        (b"GIF89a", None),
        (b"", None),
    ],
)
def test_a_body_without_a_type_is_text_unless_it_is_binary(body, expected):
    assert text(body, content_type="") == expected


def test_only_a_binary_body_that_may_be_a_document_is_worth_a_parser():
    assert has_content(OCTETS, b"%PDF-1.7")
    assert has_content("application/zip", b"PK\x03\x04")
    assert not has_content(OCTETS, b"\x00\x00\x00\x18ftypmp42")
    assert not has_content("image/png", b"\x89PNG")
