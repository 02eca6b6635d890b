import pytest
from msgspec.structs import replace

from crawld.fetch.cookies import Cookies
from crawld.fetch.jar import MAX_COOKIES
from crawld.model.http import Request
from tests.support.samples import response

WWW = "https://www.example.org/a/b"


def learn(cookies, url, *values):
    return cookies.learn(1, url, replace(response(), headers={"set-cookie": list(values)}))


def sent(cookies, url, run=1, headers=()):
    return dict(cookies.attach(run, Request(url, headers, 1, 1)).headers).get("Cookie")


@pytest.mark.parametrize(
    ("origin", "attributes", "url", "returned"),
    [
        (WWW, "", "http://www.example.org:81/a/c", True),
        (WWW, "", "https://www.example.org/ab", False),
        (WWW, "", "https://sub.www.example.org/a/", False),
        (WWW, "Domain=EXAMPLE.org; Path=/", "https://example.org/", True),
        (WWW, "Domain=other.example.org", "https://other.example.org/a/", False),
        (WWW, "Domain=", WWW, True),
        (WWW, "Secure", "http://www.example.org/a/b", False),
        (WWW, "Max-Age=0", WWW, False),
        (WWW, "Max-Age=" + "9" * 30, WWW, True),
        (WWW, "Expires=Thu, 01 Jan 2004 00:00:00 GMT", WWW, False),
        (WWW, "Expires=soon; Version=1; Port=1; HttpOnly; SameSite=Lax", WWW, True),
        ("https://a.co.uk/", "Domain=co.uk", "https://a.co.uk/", False),
        ("https://a.github.io/", "Domain=github.io", "https://b.github.io/", False),
        ("http://wiki/", "", "http://wiki/", True),
        ("http://wiki/", "Domain=wiki", "http://wiki/", True),
        ("http://wiki/", "", "http://wiki.local/", False),
        ("http://127.0.0.1:81/", "Domain=127.0.0.1", "http://127.0.0.1/", True),
        ("http://[::1]:81/", "", "http://[::1]/", True),
    ],
)
def test_a_cookie_returns_where_it_should_also_after_a_restart(origin, attributes, url, returned):
    cookies, restarted = Cookies(), Cookies()
    if jar := learn(cookies, origin, f"k=caf\xe9; {attributes}"):
        restarted.load(jar)
    assert sent(cookies, url) == sent(restarted, url) == ("k=caf\xe9" if returned else None)
    assert sent(cookies, url, run=2) is None


def test_a_cookie_is_replaced_and_deleted_and_saved_only_on_change():
    cookies = Cookies()
    old = learn(cookies, WWW, "k=1")
    assert learn(cookies, WWW, "k=1") is None
    assert learn(cookies, WWW, "k=2").version > old.version
    cookies.load(old)
    assert sent(cookies, WWW, headers=(("cookie", "own=1"),)) == "own=1; k=2"
    assert learn(cookies, WWW, "k=; Max-Age=0")
    assert sent(cookies, WWW) is None


@pytest.mark.parametrize("size", [1, 3000])
def test_a_full_jar_drops_its_oldest_cookies(size):
    cookies = Cookies()
    for number in range(120):
        learn(cookies, WWW, f"c{number}={'v' * size}")
    header = sent(cookies, WWW)
    assert "c119=" in header and "c0=" not in header
    assert header.count("=") <= MAX_COOKIES and len(header) < 8000
