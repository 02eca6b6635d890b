import pytest

from tests.support.reading import read

OWN = '"datePublished": "2024-01-02T01:00:00\\u002B01:00"'
OTHER = '"datePublished": "2025-05-05"'
COMMENT = """<div itemscope itemtype=https://schema.org/Comment>
    <meta itemprop=datePublished content=2025-05-05></div>"""


def json_ld(text):
    return f'<script type="application/ld+json">{text}</script>'


@pytest.mark.parametrize(
    "markup",
    [
        json_ld(f'{{"comment": [{{{OTHER}}}], {OWN}}}'),
        json_ld(f'{{"@graph": [{{"@type": "Comment", {OTHER}}}, {{{OWN}}}]}}'),
        json_ld(f'[{{"@type": "QAPage", "mainEntity": {{"text": "Two\nlines", {OWN}}}}}]'),
        f"{COMMENT}<span itemprop=datePublished content=2024-01-02>Tuesday</span>",
        f"{COMMENT}<meta itemprop=datePublished content=2024-01-02>",
        "<time pubdate datetime=2024-01-02></time><meta itemprop=datePublished content=2011-05-05>",
    ],
)
def test_the_date_is_the_pages_own(markup):
    assert read(f"<p>Text</p>{markup}").published_at == "2024-01-02T00:00:00.000Z"


@pytest.mark.parametrize(
    "text",
    [
        f'{{"@type": "Product", "review": {{{OTHER}}}}}',
        '{"datePublished": 2024}',
        '{"datePublished": ',
        "[" * 100_000 + '"date"',
    ],
    ids=["a review's", "a number", "broken", "too deep"],
)
def test_json_ld_without_a_date_for_the_page_gives_none(text):
    parsed = read(f"<p>Text</p>{json_ld(text)}", "text")
    assert (parsed.published_at, parsed.content) == (None, b'"Text"')
