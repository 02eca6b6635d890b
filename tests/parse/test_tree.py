import pytest

from tests.support.reading import content, read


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
