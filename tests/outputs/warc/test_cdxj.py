import pytest

from crawld.outputs.warc import cdxj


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
    ],
)
def test_the_key_is_the_one_that_replay_tools_look_up(url, key):
    assert cdxj.surt(url) == key
