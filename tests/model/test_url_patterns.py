import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawld.model.url import resolve
from crawld.model.url_patterns import pattern_of, regex_of
from crawld.model.values import compile_pattern

SITE = "http://site.test"


@pytest.mark.parametrize(
    ("target", "referrer", "pattern"),
    [
        ("/about", "/", "/*"),
        ("/calendar/2031/03/", "/", "/calendar/{n}/{n}"),
        ("/en/docs/a/b/c.html", "/", "/en/docs/**.html"),
        ("/wiki/Special:WhatLinksHere/Kestrel", "/wiki/Kestrel", "/wiki/Special:**"),
        ("/index.php?title=Special:Search", "/index.php?title=A", "/index.php?title=Special:*"),
        ("/index.php?title=B", "/index.php?title=A", "/index.php?title"),
        ("/index.php?title=A&action=info", "/index.php?title=A", "/index.php?*"),
        ("/?p=5", "/", "/?p"),
        ("/shop/hats?page=2", "/shop/hats", "/shop/*?page"),
        ("/shop/hats?colour=red", "/shop/hats", "/shop/*?*"),
        ("/shop/hats?brand_id=1&size_id=2", "/shop/hats?brand_id=1", "/shop/*?*"),
        ("/forum.php?board=3&topic=77", "/forum.php?board=3", "/forum.php?board&topic"),
    ],
)
def test_a_url_has_the_pattern_of_its_kind(target, referrer, pattern):
    assert pattern_of(SITE + target, SITE + referrer) == pattern


def test_the_line_that_pins_a_pages_variants_leaves_its_paging():
    search = compile_pattern(regex_of("/shop/*?*", ["colour", "size"])).search

    assert search(f"{SITE}/shop/hats?page=2&size=m") and not search(f"{SITE}/shop/hats?page=2")


WORDS = st.sampled_from(
    ["a", "en", "page", "12", "2031-03", "x.php", "A:b", "é", "(*)", "{n}", "a+b"]
)


@given(st.lists(WORDS, max_size=8), st.dictionaries(WORDS, WORDS, max_size=6), st.booleans())
def test_the_line_that_pins_a_pattern_matches_its_urls(segments, parameters, has_slash):
    query = "&".join(map("=".join, parameters.items()))
    url = resolve(f"{SITE}/{'/'.join(segments)}{'/' * (has_slash and bool(segments))}?{query}")
    url = url.removesuffix("?")

    assert compile_pattern(regex_of(pattern_of(url), [])).search(url), pattern_of(url)


@pytest.mark.parametrize(
    "target",
    ["/a//b", "/a?", "/a?=1", "/a?b=1&b=2", "/a?b=1;c=2&", "/Talk:", "/*a:b", f"/a?{'n' * 50}=1"],
)
def test_that_line_matches_an_untidy_url_too(target):
    assert compile_pattern(regex_of(pattern_of(SITE + target), [])).search(SITE + target)
