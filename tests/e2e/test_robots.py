import pytest

from tests.support.program import job
from tests.support.rendering import rendering, shell
from tests.support.site import Raw, Reply, page, redirect
from tests.support.walls import CHALLENGES


def test_what_each_kind_of_robots_txt_means_for_its_site(crawld, sites):
    disallow_all = "User-agent: *\nDisallow: /"
    elsewhere = sites("127.0.0.99")
    elsewhere["/rules"] = disallow_all
    fetched, blocked = ("fetched", None), ("blocked", "robots")
    cases = [
        (Reply(503), ("failed", "robots")),
        (Reply(429), ("failed", "robots")),
        (Raw(b""), ("failed", "incomplete")),
        ([Reply(500), Reply(body="")], fetched),
        (Reply(403, disallow_all), fetched),
        (Reply(body="\ufeff" + disallow_all), blocked),
        (Reply(body="User-agent: crawl\nAllow: /\n\n" + disallow_all), blocked),
        (Reply(body="User-agent: CrawlD/2\nAllow: /\n\n" + disallow_all), fetched),
        (Reply(body="User-agent: *\nCrawl-delay: 86400"), ("blocked", "delay")),
        (redirect(elsewhere.url("/rules")), blocked),
        (redirect("/robots.txt"), fetched),
        (CHALLENGES["anubis"], ("failed", "robots")),
        (Reply(202, "One moment"), ("failed", "robots")),
    ]
    hosts = [sites(f"127.0.0.{n + 1}") for n in range(len(cases))]
    for site, (answer, _) in zip(hosts, cases, strict=True):
        site["/robots.txt"], site["/"] = answer, page()

    records = crawld.crawl(job(*(site.url() for site in hosts), fetch={"retries": 1})).records

    assert [(records[s.url()]["outcome"], records[s.url()]["error"]) for s in hosts] == [
        expected for _, expected in cases
    ]
    assert [site.paths() for site in hosts] == [["/"] * (e == fetched) for _, e in cases]
    assert [len(site.hits("/robots.txt")) for site in hosts[:5]] == [2, 2, 2, 2, 1]
    assert len(records) == len(cases)


def test_crawl_delay_means_one_connection_and_the_longer_delay(crawld, sites):
    asks_more, asks_less = sites(), sites("127.0.0.2")
    for site, delay in ((asks_more, 0.4), (asks_less, 0.01)):
        site["/robots.txt"] = f"User-agent: *\nCrawl-delay: {delay}"
        site["/"] = page("/a", "/b", "/c")
        site.default = page(delay=0.3)

    polite = {"delay": "200ms", "per_host": 4}
    crawld.crawl(job(asks_more.url(), asks_less.url(), politeness=polite))

    assert min(asks_more.idle_gaps()) >= 0.4
    assert min(asks_less.idle_gaps()) >= 0.2


def test_nofollow_holds_while_robots_is_on(crawld, site):
    site["/robots.txt"] = "User-agent: *\nDisallow: /secret"
    site["/"] = page("/meta", "/header", "/other-bot", "/secret")
    site["/meta"] = page("/1", head='<meta name="ROBOTS" content="noindex, NoFollow">')
    site["/header"] = page("/2", headers={"X-Robots-Tag": "nofollow"})
    site["/other-bot"] = page("/3", headers={"X-Robots-Tag": "otherbot: nofollow"})

    obedient = crawld.crawl(job(site.url()))
    asked = len(site.log)
    unruly = crawld.crawl(job(site.url(), politeness={"robots": False}))

    assert {"/1", "/2", "/3"} & obedient.pages.keys() == {"/3"}
    assert obedient.pages["/meta"]["noindex"] is True
    assert obedient.manifest["counts"]["skipped"] == {"nofollow": 2}
    assert {r["outcome"] for r in unruly.records.values()} == {"fetched"}
    assert sorted(hit.path for hit in site.log[asked:]) == sorted(unruly.pages)
    assert {"/1", "/2", "/3", "/secret"} <= unruly.pages.keys()


def test_a_robots_txt_with_thousands_of_wildcards_is_applied(crawld, site):
    rules = "".join(f"Disallow: /*/p{n}/*.x$\n" for n in range(18_000))
    site["/robots.txt"] = f"User-agent: *\n{rules}"
    site["/"] = page(*(f"/a/p{n * 50}/b.x" for n in range(300)), "/a/p7/b.xy")

    output = crawld.crawl(job(site.url()))

    assert site.paths() == ["/", "/a/p7/b.xy"]
    assert output.manifest["counts"]["outcomes"]["blocked"] == 300


def test_a_robots_txt_near_the_size_limit_is_obeyed_like_a_small_one(crawld, site, database):
    crawld.configure(database=database)
    rules = "".join(f"Disallow: /*/secret{n}/*.pdf$\n" for n in range(15_000))
    site["/robots.txt"] = f"User-agent: *\nCrawl-delay: 0.2\nAllow: /open/secret7/*.pdf$\n{rules}"
    site["/"] = page("/a/secret14999/x.pdf", "/a/secret7/x.pdf?v", "/open/secret7/x.pdf")
    site.default = page()

    pages = crawld.crawl(job(site.url(), politeness={"per_host": 4})).pages

    assert [path for path in pages if pages[path]["error"] == "robots"] == ["/a/secret14999/x.pdf"]
    assert sorted(site.paths()) == ["/", "/a/secret7/x.pdf?v", "/open/secret7/x.pdf"]
    assert min(site.idle_gaps()) >= 0.2


@pytest.mark.parametrize("obeys", [True, False])
def test_assets_may_be_exempt_from_robots_txt_but_pages_are_not(crawld, sites, obeys):
    site, other = sites(), sites("127.0.0.2")
    site["/robots.txt"] = "User-agent: *\nDisallow: /static/"
    other["/robots.txt"] = "User-agent: *\nDisallow: /"
    head = "<link rel=stylesheet href=/static/a.css>"
    site["/"] = page("/static/page", head=head, text=f"<img src={other.url('/b.png')}>")
    site["/static/a.css"] = Reply(body="a{b:url(c.png)}", headers={"Content-Type": "text/css"})
    politeness = {"robots_for_assets": obeys}

    output = crawld.crawl(job(site.url(), scope={"assets": True}, politeness=politeness))

    assets = {"/static/a.css", "/static/c.png", "/b.png"}
    assert {*site.paths(), *other.paths()} == {"/", *(() if obeys else assets)}
    assert output.pages["/static/page"]["outcome"] == "blocked"


def test_a_forbidden_frame_is_archived_but_is_no_page(crawld, site):
    site["/"] = page(text="Home <iframe src=/frame></iframe>")
    site["/frame"], site["/child"] = page("/child", text="Framed"), page(text="Below")
    keys = {"outputs": ["changes", "warc"], "politeness": {"robots_for_assets": False}}
    crawld.crawl(job(site.url(), **keys))
    site["/robots.txt"] = "User-agent: *\nDisallow: /frame"

    again = crawld.crawl(job(site.url(), **keys))
    fresh = crawld.crawl(job(site.url(), name="fresh", **keys))

    removed = [(line["url"], line["reason"]) for line in again.lines("changes.jsonl")]
    assert removed == [(site.url("/frame"), "robots")]
    assert [line["url"] for line in fresh.lines("changes.jsonl")] == [site.url()]
    assert len(site.hits("/frame")) == 3


def test_a_rendered_pages_own_requests_are_assets_too(crawld, site):
    site["/robots.txt"] = "User-agent: *\nDisallow: /api"
    site["/"] = shell("fetch('/api').then(r => r.text()).then(t => document.body.append(t))")
    site["/api"] = "The words"

    output = crawld.crawl(rendering(site.url(), politeness={"robots_for_assets": False}))

    assert "The words" in output.pages["/"]["text"]
