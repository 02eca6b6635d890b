import pytest

from crawld.model.files import Counts
from crawld.model.hints import Signs, hints_of
from crawld.model.job import ScopeRules
from crawld.model.scope import Scope


@pytest.mark.parametrize(
    ("seed", "url", "is_variant"),
    [
        ("https://a.example/", "https://www.a.example/x", True),
        ("https://www.a.example/", "http://a.example/x", True),
        ("https://a.example/", "https://shop.a.example/x", False),
        ("https://a.example/docs/", "https://www.a.example/blog/", False),
    ],
)
def test_a_www_variant_is_out_of_scope_only_by_its_www(seed, url, is_variant):
    assert Scope(ScopeRules(), [seed]).covers_www_variant(url) == is_variant


def test_a_few_links_to_the_www_variant_give_no_hint():
    signs = Signs(links=100, www_links=10, www_host="www.a.example")

    assert hints_of(signs, Counts(skipped={"scope": 30}), 10) == []


def test_many_empty_sitemaps_give_one_hint():
    signs = Signs()
    for name in "abc":
        signs.add_empty_sitemap(f"https://a.example/{name}")

    assert hints_of(signs, Counts(), 10) == [
        "the sitemap or feed https://a.example/a lists no URL, like 2 more"
    ]


@pytest.mark.parametrize(
    ("outcome", "error", "advice"),
    [
        ("failed", "connect", "whether the site is up"),
        ("failed", "timeout", "`fetch.timeout`"),
        ("blocked", "address", "`network.allow`"),
    ],
)
def test_the_advice_on_lost_urls_fits_their_cause(outcome, error, advice):
    counts = Counts(outcomes={"fetched": 5, outcome: 5}, errors={error: 5})

    [hint] = hints_of(Signs(), counts, 5)

    assert advice in hint
