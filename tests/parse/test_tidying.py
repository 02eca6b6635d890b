import pytest

from tests.support.reading import content


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<p>2<em>π</em> and <b><i>x</i></b>", "2*π* and ***x***"),
        ("<p><b>Note:</b>now and <b>then&nbsp;</b>on", "Note:now and **then**\xa0on"),
        ("<p>2<em>π</em> <code>&lt;em>a&lt;/em></code>", "2*π* `<em>a</em>`"),
        ("<p>2<em>π</em> &lt;em>a&lt;/em>", "2*π* \\<em>a\\</em>"),
        ("<p>a&nbsp;</p><p>&nbsp;</p><p>&amp;#160;</p>", "a\n\n\\&#160;"),
        ("<p>a</p>\n<a name=x></a>\n<h2>b</h2>", "a\n\n## b"),
        ("<pre>a\\_b `\n\n\n\nc</pre><p>a_b", "```\na\\_b `\n\n\n\nc\n```\n\na_b"),
        ("<p>` a_b \\<code>a\\_b</code>", "\\` a_b \\\\`a\\_b`"),
    ],
)
def test_prose_is_plain_markdown_and_code_is_untouched(body, expected):
    assert content(body) == expected
