"""Public test suites, run through crawld's own code. docs/standards.md has the results."""

import base64
import itertools
import json
import lzma
import re

import pytest
import webencodings
from selectolax.lexbor import LexborHTMLParser

from crawld.frontier.rules import Rules
from crawld.model import url as urls
from crawld.model.parsing import Context, Document, Options
from crawld.model.robots import product_token
from crawld.parse.document import parse
from crawld.parse.html_urls import links_in
from crawld.parse.links import Links
from crawld.parse.robots import parse_robots
from crawld.parse.sitemap import parse_sitemap
from crawld.parse.tree import build_tree
from tests.support.conformance import suite


def test_every_url_case_resolves_as_the_standard_says():
    cases = json.loads((suite("wpt-url") / "urltestdata.json").read_text())
    web = 0
    for case in (case for case in cases if isinstance(case, dict)):
        href = None if case.get("failure") else case["href"].partition("#")[0]
        links = Links(case["base"] and urls.resolve(case["base"]), ())
        assert links.absolute(case["input"]) == href, case
        if href is None:
            assert links.resolve([case["input"]]) == [], case
            web += case["input"].strip().lower().startswith(("http:", "https:"))
        elif href.startswith(urls.WEB):
            [link] = links.resolve([case["input"]])
            assert urls.authority_of(link) == case["host"], case
            assert urls.target_of(link).removesuffix("?") == (
                case["pathname"] + case["search"]
            ).removesuffix("?"), case
            web += 1
    assert web == 442


def allowed(robots_txt, agent, url):
    url = urls.resolve(url)
    return Rules(parse_robots(robots_txt, url, product_token(agent))).verdict(url) is None


def test_robots_cases_differ_only_where_rfc_9309_does():
    cases = json.loads((suite("robotstxt-spec-test") / "standard.json").read_text())
    differences = [
        (case["user_agent"], case["url"].split("/", 3)[3])
        for case in cases
        if allowed(base64.b64decode(case["robots_txt_base64"]), case["user_agent"], case["url"])
        != case["allowed"]
    ]

    assert len(cases) == 378
    assert sorted(differences) == sorted(
        # 2.2.2: /robots.txt is always allowed.
        [(agent, "robots.txt") for agent in ("asdfbot", "BarBot", "AB", "XYZ")]
        # 2.2.2: paths are compared after their percent-encoding is made uniform.
        + [("FooBot", "foo/bar/ツ")] * 2
        + [("FooBot", "foo/bar/baz")]
        # 2.2.1: a token has no digits. We cut our own name where we cut the file's, and obey.
        + [("AB42bot", ""), ("AB42bot", "foo/bar")]
    )


@pytest.mark.parametrize(
    ("name", "agent", "yes", "no"),
    [
        ("rfc9309-example-simple-robots", "foobot", "/example/allowed.gif", "/publications/"),
        ("rfc9309-example-simple-robots", "crawld", "/publications/", "/a.gif"),
        ("rfc9309-example-longest-match-robots", "foobot", "/", "/example/page/disallowed.gif"),
        ("crawl-delay-group-merging", "mybot", "/other", "/private/"),
        ("extensions-group-merging", "mybot", "/other", "/login/"),
        ("merge-rules", "wget", "/foo/bar", "/tmp/bar"),
        ("format-errors-robots", "bot", "/whitespace-before-colon", "/no-colon/"),
        ("malformed-path", "crawld", "/wiki/", "/wiki/Wikipedia_talk%3Mediation_Committee/"),
        ("wildcards", "crawld", "/wishlist/universal/x", "/x/gcrnsts"),
        ("robots-with-utf8-bom", "crawld", "/", "/profile"),
    ],
)
def test_real_robots_files(name, agent, yes, no):
    data = (suite("crawler-commons") / "robots" / f"{name}.txt").read_bytes()

    assert [allowed(data, agent, f"http://site.test{path}") for path in (yes, no)] == [True, False]


def test_robots_files_in_utf_16_read_like_their_utf_8_form():
    for path in suite("crawler-commons").glob("robots/*utf16*"):
        plain = path.read_text("utf-16").encode()
        found = parse_robots(path.read_bytes(), "http://site.test/", "crawld")
        assert found.patterns
        assert found == parse_robots(plain, "http://site.test/", "crawld")


def test_every_encoding_case_is_sniffed_right():
    cases = [
        case
        for path in suite("html5lib-encoding").glob("*.dat")
        for case in re.findall(rb"#data\n(.*?)\n#encoding\n([^\n]+)", path.read_bytes(), re.S)
    ]

    assert len(cases) == 82
    for data, label in cases:
        assert build_tree(data, "").encoding.lower() == webencodings.lookup(label.decode()).name, (
            data
        )


def test_every_sitemap_and_feed_gives_its_urls():
    folder = suite("crawler-commons")
    found = {
        path.name: parse_sitemap(path.read_bytes(), "http://site.test/", Options())
        for path in [*folder.glob("sitemaps/*"), *folder.glob("rss/*")]
    }
    entries = {name: parsed.links + parsed.sitemaps for name, parsed in found.items()}

    assert {name: (len(each), urls.target_of(each[-1])) for name, each in entries.items()} == {
        "atom.xml": (2, "/2003/12/13/atom03.html"),
        "feed.rss": (3, "/foo?q=a&l=fr"),
        "sitemap-with-bom.txt": (2, "/page2.html"),
        "sitemap.badns.xml": (2, "/2"),
        "sitemap.index.xml": (15, "/sitemap.jss?portalCode=10570&lang=en"),
        "sitemap.ns.xml": (2, "/2"),
        "sitemap.txt": (2, "/page2.html"),
        "sitemap.txt.gz": (5, "/catalog?item=83&desc=vacation_usa"),
        "xmlRss_pubDate.xml": (7, "/article_7"),
        "xmlSitemap.gz": (5, "/catalog?item=83&desc=vacation_usa"),
    }
    assert [name for name, parsed in found.items() if parsed.sitemaps] == ["sitemap.index.xml"]


def real_pages():
    with lzma.open(suite("wcxb") / "dev.jsonl.xz", "rt") as lines:
        yield from map(json.loads, lines)


@pytest.mark.slow
def test_the_links_that_lexbor_finds_on_real_pages_are_all_found():
    compared = 0
    for page in itertools.islice(real_pages(), 300):
        anchors = LexborHTMLParser(page["html"]).css("a[href]")
        expected = {anchor.attributes["href"] or "" for anchor in anchors}
        tree = build_tree(page["html"].encode(), "text/html; charset=utf-8")
        assert expected - {link for _, link in links_in(tree)} == set(), page["id"]
        compared += len(expected)
    assert compared > 10_000


@pytest.mark.slow
def test_no_public_page_is_taken_for_a_sign_in_form():
    options, context = Options("none"), Context(succeeded=True)
    mistaken = []
    for page in real_pages():
        url, data = "https://site.test/page", page["html"].encode()
        document = Document("page", url, "text/html", data, None, options, context=context)
        if parse(document).warning == "login":
            mistaken.append(page["id"])
    assert mistaken == []
