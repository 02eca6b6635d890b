import csv
import html
import ssl

import trustme

from tests.support import browser
from tests.support.program import job
from tests.support.site import Reply, page, redirect


def checking(site, path="/", **links):
    return job(site.url(path), outputs=["links"], fetch={"retries": 0}, links=links)


def report(output):
    return {problem["url"]: problem for problem in output.lines("links.jsonl")}


def test_links_assets_and_fragments_are_checked_on_the_site_and_not_beyond(crawld, sites):
    site, other = sites(), sites("127.0.0.2")
    fine = [
        "a#id",
        "a#name",
        "a#caf%C3%A9",
        "a#top",
        "a#",
        "a#!route",
        "moved#id",
        "/blog/",
        "x.zip#y",
    ]
    bad = ["gone", "a#nowhere", "#nor-here", "to-gone", "/blog/gone", "private", "ignored"]
    head = f'<link rel=stylesheet href=/s.css><script src="{other.url("/j.js")}"></script>'
    site["/d/"] = page(*fine, *bad, other.url(), head=head, text="<img src=/no.png alt=Logo>")
    site["/d/a"] = "<p id=id><a name=name></a><p id=café><a href=gone> Read  <b>on</b></a>"
    site["/d/moved"], site["/d/to-gone"] = redirect("a", 301), redirect("/hop")
    site["/hop"], site["/d/private"] = redirect("/end"), Reply(403)
    site["/d/x.zip"] = Reply(headers={"Content-Type": "application/zip"})
    site["/blog/"] = page("/blog/deeper")
    site["/s.css"] = Reply(body="a{background:url(bg.png)}", headers={"Content-Type": "text/css"})

    output = crawld.crawl(checking(site, "/d/", ignore=["ignored"]), status=3)

    problems = {url.removeprefix(site.url("")): p for url, p in report(output).items()}
    broken = ["/d/gone", "/d/a#nowhere", "/d/#nor-here", "/d/to-gone", "/blog/gone", "/no.png"]
    assert {path: p["state"] for path, p in problems.items()} == {
        **dict.fromkeys([*broken, "/bg.png"], "broken"),
        "/d/private": "unverified",
    }
    assert problems["/d/gone"]["referrers"] == [
        {"url": site.url("/d/"), "text": "link"},
        {"url": site.url("/d/a"), "text": "Read on"},
    ]
    assert problems["/no.png"]["referrers"][0]["text"] == "Logo"
    assert problems["/bg.png"]["referrers"][0]["url"] == site.url("/s.css")
    assert problems["/d/to-gone"]["redirects"] == [site.url("/hop"), site.url("/end")]
    assert problems["/d/to-gone"]["cause"] == "status 404"
    assert output.manifest["counts"]["links"] == {"broken": 7, "unverified": 1, "fixed": 0}
    assert other.log == site.hits("/blog/deeper") == []


def test_outside_links_are_tried_once_and_politely(crawld, sites):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.3").configure_cert(context)
    site, other = sites(), sites("127.0.0.2")
    forged, dead = sites("127.0.0.3", tls=context), sites("127.0.0.4")
    dead.stop()
    other["/robots.txt"] = "User-agent: *\nDisallow: /secret"
    other["/fine"] = page("/onward")
    other["/no-head"] = lambda hit: Reply(405 if hit.method == "HEAD" else 200)
    other["/401"], other["/429"] = Reply(401), Reply(429)
    paths = ["/fine", "/no-head", "/404", "/401", "/429", "/secret"]
    site["/"] = site["/again"] = page("/again", *map(other.url, paths), forged.url(), dead.url())
    spec = {**checking(site, external=True), "politeness": {"delay": "50ms"}}

    output = crawld.crawl({**spec, "outputs": ["links", "jsonl"]}, status=3)

    assert {url: (p["state"], p["status"] or p["error"]) for url, p in report(output).items()} == {
        other.url("/404"): ("broken", 404),
        forged.url(): ("broken", "tls"),
        dead.url(): ("broken", "connect"),
        other.url("/401"): ("unverified", 401),
        other.url("/429"): ("unverified", 429),
        other.url("/secret"): ("unverified", "robots"),
    }
    methods = {path: [hit.method for hit in other.hits(path)] for path in ("/fine", "/no-head")}
    assert methods == {"/fine": ["HEAD"], "/no-head": ["HEAD", "GET"]}
    assert other.hits("/onward") == other.hits("/secret") == []
    assert min(other.idle_gaps()) >= 0.05
    assert sorted(output.pages) == ["/", "/again"]


def test_the_report_remembers_earlier_runs(crawld, site, database):
    crawld.configure(database=database)
    site["/"], site["/hub"] = page("/mended", "/unlinked", "/hub"), page("/lasting")

    def run(status=3):
        problems = report(crawld.crawl(checking(site), status=status))
        seen.update(p["first_seen"] for url, p in problems.items() if "hub" not in url)
        return {u.rpartition("/")[2]: (p["state"], p["failures"]) for u, p in problems.items()}

    seen = set()
    assert run() == dict.fromkeys(["mended", "unlinked", "lasting"], ("broken", 1))
    site["/"], site["/mended"] = page("/mended", "/hub"), page()
    assert run() == {"lasting": ("broken", 2), "mended": ("fixed", 0), "unlinked": ("fixed", 0)}
    site["/hub"] = Reply(403)  # which hides its link, and mends nothing
    assert run(status=0) == {"hub": ("unverified", 1)}
    site["/hub"], site["/lasting"] = page("/lasting"), Reply(403)
    assert run(status=0) == {"lasting": ("unverified", 3), "hub": ("fixed", 0)}
    assert len(seen) == 1


def test_the_page_sorts_and_filters_and_text_from_the_site_stays_text(crawld, site):
    hostile = "<img src=x onerror=alert(1)></script>"
    links = {"/b": html.escape(hostile), "/a": "=cmd|' /C calc'!A0", "/c": "Members"}
    site["/"] = "".join(f'<a href="{to}">{text}</a>' for to, text in links.items())
    site["/c"] = Reply(401)

    output = crawld.crawl(checking(site), status=3)

    with open(output.path / "links.csv", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    assert texts == ["'" + links["/a"], hostile, "Members"]
    with browser.visit((output.path / "links.html").as_uri()) as tab:

        def shown():
            urls = tab.locator("tbody tr:visible td:nth-child(2)").all_inner_texts()
            return "".join(url.strip()[-1] for url in urls)

        assert hostile in tab.inner_text("tbody")
        assert shown() == "abc"
        tab.get_by_role("button", name="URL").dblclick()
        assert shown() == "cba"
        tab.uncheck("[name=unverified]")
        assert shown() == "ba"
        tab.fill("[type=search]", "CALC")
        assert shown() == "a"
        assert len(tab.requested) == 1


def test_a_report_and_its_history_stay_whole_where_the_page_is_cut(crawld, site, database):
    crawld.configure(database=database)
    paths = [f"/{number:03}" for number in range(120)]
    site["/"], site["/dead"] = page(*paths), Reply(404)
    site.default = page("/dead", *(f"/#missing-{number}" for number in range(300)))

    first = crawld.crawl(checking(site), status=3)
    site.default = page()
    second = crawld.crawl(checking(site))

    for output, state in [(first, "broken"), (second, "fixed")]:
        problems = report(output).values()
        assert [problem["state"] for problem in problems] == 301 * [state]
        for problem in problems:
            assert [each["url"] for each in problem["referrers"]] == list(map(site.url, paths))
        records = {file["name"]: file["records"] for file in output.manifest["files"]}
        assert records == {"links.jsonl": 301, "links.csv": 301 * 120, "links.html": 301}
        assert (output.path / "links.html").read_text().count("Left out here: 20.") == 301
