import json

import pytest

from crawld.model.parsing import Document, Options
from crawld.parse.document import parse


def read(text, name="a.txt", content_type="text/plain", content="markdown"):
    options = Options(content=content, chunk_chars=200)
    parsed = parse(Document("page", f"http://h/{name}", content_type, text.encode(), None, options))
    return json.loads(parsed.content), [chunk["text"] for chunk in json.loads(parsed.chunks)]


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("a\n# comment\n > b", "a\n\\# comment\n \\> b"),
        ("Title\n=====\n---", "Title\n\\=====\n\\---"),
        ("- # item\n1. plain", "- \\# item\n1. plain"),
        ("*a* _b_ snake_case `c`", "\\*a\\* \\_b\\_ snake_case \\`c\\`"),
        ("<b> [a](b) &amp; a < b & c", "\\<b> \\[a](b) \\&amp; a < b & c"),
        ("a | b\n--|--", "a | b\n\\--|--"),
    ],
)
def test_plain_text_is_escaped_in_markdown_alone(text, escaped):
    assert read(text) == (escaped, [escaped])
    assert read(text, content="text") == (text, [text])


@pytest.mark.parametrize(
    ("name", "content_type"),
    [("a", "text/markdown"), ("README.md?raw=1", "text/plain"), ("llms.txt", "text/plain")],
)
def test_a_markdown_file_stays_as_it_is(name, content_type):
    assert read("# Title\n\n*Words*", name, content_type)[0] == "# Title\n\n*Words*"
