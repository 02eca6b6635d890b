import pytest

from tests.support.reading import content, read


def test_an_element_of_xhtml_may_close_itself():
    body = '<html><head><script src="a.js"/></head><body><a href="x">Words</a></body></html>'
    parsed = read(body, "text", "application/xhtml+xml")
    assert (parsed.content, parsed.links) == (b'"Words"', ["http://site.test/d/x"])


def test_cdata_in_xhtml_is_text():
    body = "<html><script><![CDATA[ x ]]></script><pre><![CDATA[if a<b && <c/>]]></pre></html>"
    assert content(body, "text", content_type="application/xhtml+xml") == "if a<b && <c/>"


def test_a_streamed_part_with_no_marked_place_joins_what_main_has():
    body = '<main><h1>Title</h1></main><div hidden id="S:0">Words</div>'
    assert content(body, "text") == "Title\nWords"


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
