"""Each target takes any bytes, and raises only if its parser is wrong."""

import gzip
import re
import zlib
from contextlib import suppress

import msgspec
import turbohtml

from crawld.config.seed_file import read_seeds
from crawld.fetch import jar
from crawld.fetch.decoding import decode, known_codings
from crawld.fetch.wire import Reader, lacks_a_part
from crawld.frontier.rules import Rules
from crawld.model import url as urls
from crawld.model import values
from crawld.model.actions import action_in_url, without_tokens
from crawld.model.errors import Invalid
from crawld.model.http import FetchError
from crawld.model.patterns import any_of
from crawld.model.robots import Robots, directives, plain
from crawld.model.selectors import select
from crawld.model.url_patterns import pattern_of, regex_of
from crawld.parse.links import Links
from crawld.parse.robots import parse_robots
from crawld.parse.selecting.source import Source

SITE = "https://www.site.test/"
TARGETS = {}


def target(*inputs):
    """With the inputs to start from."""

    def enter(function):
        as_bytes = [each.encode() if isinstance(each, str) else each for each in inputs]
        TARGETS[function.__name__] = (function, as_bytes)
        return function

    return enter


def on_site(reference):
    try:
        url = urls.resolve(reference, SITE)
    except ValueError:
        return None
    return urls.without_userinfo(url) if url.startswith(urls.WEB) else None


def response_in(data, packet):
    """What is read of these bytes when they arrive so many at a time, or that they are refused."""
    position = 0

    def recv(most):
        nonlocal position
        piece = data[position : position + min(most, packet)]
        position += len(piece)
        return piece

    reader = Reader(recv)
    try:
        head = reader.head()
        codings = known_codings(head.tokens("content-encoding") + head.tokens("transfer-encoding"))
        payload = list(reader.payload(head, "GET"))
        if len(codings) > 1:  # whether damage past the inner end is met depends on the pieces
            payload = [b"".join(payload)]
        return head, lacks_a_part(head), b"".join(decode(iter(payload), codings, cut=False))
    except FetchError:
        return "refused"


@target(
    "HTTP/1.1 200 OK\r\nContent-Length: 5\r\nConnection: close\r\nX: a\r\n b\r\n\r\nhello",
    "HTTP/1.1 103 Hints\n\nHTTP/1.0 206 x\nContent-Range: bytes 0-1/2\n\nab",
    "HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n3;x=y\r\nabc\r\n0\r\nA: b\r\n\r\n",
    b"HTTP/1.1 200\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(b"one ", mtime=0) * 2,
    b"HTTP/1.1 200\r\nContent-Encoding: deflate\r\n\r\n" + zlib.compress(b"two " * 9),
    b"HTTP/1.1 200\r\nContent-Encoding: br\r\n\r\n\x0b\x01\x80abc\x03",
    b"HTTP/1.1 200\r\nContent-Encoding: zstd\r\n\r\n(\xb5/\xfd \x03\x19\x00\x00abc",
)
def framing(data):
    """A response is the same however the network has divided it."""
    assert response_in(data, 1 << 20) == response_in(data, 1) == response_in(data, 7)


@target(
    "/a/b.pdf?x\nUser-agent: *\nDisallow: /a\nAllow: /*.pdf$\nCrawl-delay: 2\nSitemap: /s.xml",
    "/%C3%A9/%2f\nuser-agent: crawld/1\nUser-agent: other\ndisallow: /é/*%2F # note\r\nallow:",
    "/x\nmax-snippet: 3, crawld: noindex; nofollow",
)
def robots(data):
    """The first line is a URL. The rule that decides is the one that plain regexes pick."""
    first, _, text = data.partition(b"\n")
    found = parse_robots(text, f"{SITE}robots.txt", "crawld")
    assert msgspec.json.decode(msgspec.json.encode(found), type=Robots) == found
    directives([text.decode("latin-1")], "crawld")
    url = on_site(first.decode("latin-1"))
    if not url or (path := plain(urls.target_of(url))) == "/robots.txt":
        return
    matching = []
    for rule in filter(None, found.patterns.split("\n")):
        pieces = [re.escape(plain(each)) for each in rule[1:].removesuffix("$").split("*")]
        if len(pieces) > 4:  # `re` would backtrack for too long
            return
        if re.match(".*".join(pieces) + r"\Z" * rule.endswith("$"), path, re.S):
            matching.append((len(rule), rule[0] == "+"))
    assert bool(Rules(found).verdict(url)) == (bool(matching) and not max(matching)[1])


@target(
    "/a/b?lang=fi\nid=1; Path=/a; Domain=.site.test; Secure; HttpOnly\nlang=en\nlang=fi",
    "/\ns.0=abc; Expires=Wed, 21 Oct 2099 07:28:00 GMT\ns.0=; Max-Age=-1\nt=1; Domain=test",
)
def cookies(data):
    """The first line is a URL. What is kept can be stored and sent, and only to its own site."""
    first, *headers = data.decode("latin-1").split("\n")
    url = on_site(first)
    if not url or not all(urls.host_of(url).split(".")):  # no such host can answer
        return
    domain = urls.domain_of(urls.host_of(url))
    kept = jar.CappedJar(domain)
    for place, header in enumerate(headers):
        kept.learn(url, [header], ("login", "renewals", "all")[place % 3])
    sent = kept.header(url) or ""
    assert not re.search(r"[^\x20-\x7e\x80-\xff]", sent)
    assert len(sent) <= jar.MAX_WITH_SESSION
    again = jar.CappedJar(domain, 0, kept.saved).header(url) or ""
    assert again == sent or re.search("(?i)max-age|expires", "".join(headers))  # time has passed
    assert domain == "other.test" or not kept.header("https://other.test/")


@target(
    "# pages\nhttps://a.test/x?a=1,2\nb.test/#/route # note\n",
    'Name;URL\n"A; b";https://a.test/\nB;"http://bücher.test/ä"\n',
    "1\thttp://a.test/\n2\thttp://[::1]:80/\n",
    "url,note\nhttp://a.test/,x\n".encode("utf-16"),
)
def seeds(data):
    """A file gives seeds that are seeds again, or a message. A BOM and CRLF make no difference."""

    def read(data, name):
        with suppress(Invalid):
            return read_seeds(data, name)
        return ()

    for name in ("urls.txt", "urls.csv"):
        found = read(data, name)
        assert all(seed.isascii() and seed.startswith(urls.WEB) for seed in found)
        assert all(urls.host_of(seed) for seed in found)
        if data.isascii() and b"\r" not in data:
            assert read(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"), name) == found


PAGE = """<title>T</title><script type=application/ld+json>{"a": [1, {"b": "x"}], "c": null}
</script><main id=m lang=en><h1 class="a b">Hi, <b>you</b></h1><a href=/x title="a,b">go</a><p> </p>
<table><tr><th>W<td>2</table><ul><li>1<li><img src=i.png></ul><svg><a>s</a></svg></main>"""


@target(
    "main > h1.a, a[title='a,b']",
    "a:not([href^='#'], .x)@href",
    'h1:lexbor-contains("hi" i) b, p:blank, :current(li):nth-child(2n+1)',
    "xpath://th[.='W']/following-sibling::td/text() | //a/@href",
    "xpath:count(//li) + string-length(substring(//h1, 2))",
    "json:$..a[?@.b == 'x' && length(@) > 0]",
    "json:$[*].a[0:2][?match(@, '.*')]",
)
def selectors(data):
    """One that a job may have works on a page, leaves it as it was, and means what CSS says."""
    try:
        selector = values.Field.__metadata__[0].parse(data.decode())
    except ValueError:
        return
    tree = turbohtml.parse(PAGE)
    before = tree.html
    source = Source(tree, Links(SITE, ()))
    for within in (None, tree.select_one("main")):
        for match in source.matches(selector, within):
            source.text_of(match)
    assert tree.html == before
    with suppress(turbohtml.SelectorSyntaxError):
        assert tree.select(selector) == select(tree, selector)


@target(
    "/en/shop/cups/12.html?page=2&colour=red\n/en/shop/cups/12.html?page=2\n^https.*\\d+\n(?i)CUPS",
    "/w/index.php?title=Special:Search&action=delete&token=abc123\n/\n(?P<a>x)|y\n(?P<a>w)",
    "/wiki/Talk%3AA/b;jsessionid=1?utm_source=x#/r\n/wiki/\n\\Qwiki\n[a-z]$",
)
def patterns(data):
    """A URL, its referrer, and a job's patterns. A hint's `exclude` matches the URL."""
    reference, referrer, *typed = f"{data.decode(errors='replace')}\n".split("\n")
    url = on_site(reference)
    if not url:
        return
    clean = urls.cleaner(("utm_*", "jsessionid"))
    assert clean(clean(url)) == clean(url)
    assert urls.resolve(urls.readable(url))
    urls.trap_in(url)
    action_in_url(url, is_wary=True)
    without_tokens(url)
    exclude = values.compile_pattern(regex_of(pattern_of(url, on_site(referrer)), []))
    assert exclude.search(url)
    with suppress(ValueError):
        each = tuple(values.Pattern.__metadata__[0].parse(text) for text in filter(None, typed))
        expected = any(values.compile_pattern(text).search(url) for text in each)
        assert bool(any_of(each)(url)) == expected
