import pytest

from crawld.model import url as urls
from crawld.model.job import ScopeRules
from crawld.model.scope import Scope

LINKS = [
    "http://www.a.co.uk/docs/x/y",
    "https://www.a.co.uk/docs-old/?to=/docs/",
    "https://blog.a.co.uk:8443/docs/",
    "https://b.co.uk/docs/",
]


@pytest.mark.parametrize(("mode", "count"), [("prefix", 1), ("host", 2), ("domain", 3), ("any", 4)])
def test_each_mode_reaches_further(mode, count):
    scope = Scope(ScopeRules(mode=mode), ["https://www.a.co.uk/docs/index.html"])
    assert [link for link in LINKS if not scope.refusal(link)] == LINKS[:count]


def test_a_refusal_names_its_rule():
    scope = Scope(ScopeRules(include=("/en/",), exclude=(r"\.pdf$",)), ["https://a.example/"])
    refusals = [scope.refusal(f"https://a.example/{p}") for p in ("en/", "en/a.pdf", "fr/")]
    assert refusals == [None, "exclude", "include"]


def test_a_redirect_replaces_its_own_seed_alone():
    scope = Scope(ScopeRules(), ["https://a.example/docs", "https://a.example/api"])
    scope.move("https://a.example/docs", "https://a.example/docs/")
    assert scope.refusal("https://a.example/blog") is None
    scope.move("https://a.example/api", "https://b.example/")
    assert scope.refusal("https://a.example/blog") == "scope"
    assert scope.describe() == ["a.example/docs/*", "b.example/*"]


@pytest.mark.parametrize(
    ("typed", "host", "port", "target"),
    [
        ("HTTP://A:80", "a", 80, "/"),
        ("https://[::1]/a/../b?c#d", "::1", 443, "/b?c"),
        ("https://bücher.example.:8443/é", "xn--bcher-kva.example", 8443, "/%C3%A9"),
    ],
)
def test_a_url_comes_apart(typed, host, port, target):
    url = urls.resolve(typed)
    assert (urls.host_of(url), urls.endpoint_of(url)[1], urls.target_of(url)) == (
        host,
        port,
        target,
    )


def test_cleaning_drops_credentials_and_named_parameters_alone():
    clean = urls.cleaner(("utm_*", "id"))
    assert clean("http://u:p@a/@b?utm_x=1&idx=2&id&q=utm_") == "http://a/@b?idx=2&q=utm_"
    assert clean("http://a/@b?id=1") == "http://a/@b"


def test_endless_spaces_are_named():
    paths = ["a/b/c?d=1&e=2", "x" * 8000, "a/b/" * 6, "?" + "a=1&" * 12]
    traps = [urls.trap_in(f"http://a/{path}") for path in paths]
    assert traps == [None, "url_length", "url_segments", "url_params"]
