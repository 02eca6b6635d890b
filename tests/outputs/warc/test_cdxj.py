import random

import pytest

from crawld.model.url import resolve
from crawld.outputs.warc import cdxj
from tests.support.replay import surt_keys

SESSION = "0F" * 16


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("http://example.org/", "org,example)/"),
        ("https://www.example.org/A/?y=2&x=1", "org,example)/a?x=1&y=2"),
        ("http://www2.a.example.org:8080/a//b", "org,example,a:8080)/a/b"),
        ("http://example.org/?", "org,example)/"),
        ("http://example.org/%7Eu/a%20b/caf%C3%A9", "org,example)/~u/a%20b/caf%c3%a9"),
        ("http://example.org/%2525", "org,example)/%25"),
        ("http://127.0.0.1:81/x", "1,0,0,127:81)/x"),
        (f"http://example.org/a?PHPSESSID={SESSION}&x=1", "org,example)/a?x=1"),
    ],
)
def test_the_key_is_the_one_that_replay_tools_look_up(url, key):
    assert cdxj.surt(url) == key


def test_keys_are_those_of_the_surt_package():
    hosts = ["example.org", "www.example.org:8080", "www3.a..example.org.", "[::1]:81", "é.example"]
    hosts += ["example.org:443", "www.www.example.org", "a_b.example"]
    pieces = [*"//?&&=;aB.+%é['^", "x=1", "..", "%2e", "%2F", "%3f", "%26", "%23", "%25", "%ff"]
    pieces += [f"{name}={SESSION}" for name in ("PHPSESSID", "jsessionid", "sid")]
    pieces += [f"ASPSESSIONIDABCDEFGH={'a' * 24}", "CFID=1&CFTOKEN=2", "page.aspx"]
    pieces += [f"(S({'a' * 24}))/", f"({'a' * 24})/"]
    chance = random.Random(1)
    urls = []
    for _ in range(10_000):
        origin = chance.choice(["http://", "https://"]) + chance.choice(hosts)
        target = "".join(chance.choices(pieces, k=chance.randrange(9)))
        urls.append(resolve(f"{origin}/{target}"))

    pairs = zip(urls, map(cdxj.surt, urls), surt_keys(urls), strict=True)

    assert [(url, ours, theirs) for url, ours, theirs in pairs if ours != theirs] == []
