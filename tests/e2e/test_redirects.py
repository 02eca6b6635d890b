import itertools
import signal
import threading

from tests.support import warc
from tests.support.program import job, wait_until
from tests.support.site import Raw, Reply, page, redirect


def test_odd_redirects_are_recorded_and_followed_byte_for_byte(crawld, site):
    endless = [b"HTTP/1.1 302 Found\r\nLocation: /after-endless\r\n\r\n"]
    routes = {
        "/latin": redirect("/caf\xe9"),
        "/utf8": redirect("/caf\xc3\xa9"),
        "/invalid": redirect("http://[oops"),
        "/none": Reply(302),
        "/mail": redirect("mailto:a@example.org"),
        "/fragment": redirect("/plain#part", 308),
        "/endless": Raw(itertools.chain(endless, itertools.repeat(b"x" * 10_000))),
    }
    site["/"] = page(*routes)
    for path, answer in routes.items():
        site[path] = answer

    pages = crawld.crawl(job(site.url(), fetch={"max_size": "100KB"})).pages

    targets = {"/caf%E9", "/caf%C3%A9", "/plain", "/after-endless"}
    assert sorted(site.paths()) == sorted(pages) == sorted({"/", *routes, *targets})
    assert pages["/latin"]["redirect"] == site.url("/caf%E9")
    assert pages["/mail"]["redirect"] == "mailto:a@example.org"
    for path in ("/invalid", "/none"):
        assert (pages[path]["status"], pages[path]["redirect"]) == (302, None)
    assert (pages["/endless"]["size"], pages["/endless"]["truncated"]) == (100_000, True)
    assert pages["/plain"]["depth"] == pages["/fragment"]["depth"] == 1


def test_scope_robots_and_the_guard_apply_to_each_hop(crawld, sites):
    crawld.configure(network={"allow": ["127.0.0.1"]})
    site, refused = sites(), sites("127.0.0.2")
    site["/robots.txt"] = "User-agent: *\nDisallow: /secret"
    site["/"] = page("/to-excluded", "/to-secret", "/to-refused")
    site["/to-excluded"] = redirect("/excluded")
    site["/to-secret"] = redirect("/secret")
    site["/to-refused"] = redirect(refused.url("/"))

    # Every link on this site stays on loopback.
    scope = {"mode": "any", "exclude": ["/excluded"]}
    records = crawld.crawl(job(site.url(), scope=scope)).records

    assert sorted(site.paths()) == ["/", "/to-excluded", "/to-refused", "/to-secret"]
    assert refused.log == []
    assert site.url("/excluded") not in records
    for url, error in ((site.url("/secret"), "robots"), (refused.url("/"), "address")):
        assert (records[url]["outcome"], records[url]["error"]) == ("blocked", error)


def test_a_chain_that_sets_a_cookie_may_come_back_and_a_true_loop_ends(crawld, site, database):
    crawld.configure(database=database)

    def needs(cookie, otherwise):
        return lambda hit: (
            page(title="In") if cookie in hit.headers.get("cookie", "") else otherwise
        )

    site["/"] = page("/self", "/a", "/loop", "/greedy", "/long/0")
    site["/self"] = needs("self=1", redirect("/self", Set_Cookie="self=1"))
    site["/a"] = needs("user=1", redirect("/login"))
    site["/login"] = redirect("/a", Set_Cookie="user=1")
    site["/loop"], site["/pool"] = redirect("/pool"), redirect("/loop")
    site["/greedy"] = redirect("/greedy", Set_Cookie="more=1")
    site.default = lambda hit: redirect(f"/long/{len(site.log)}")
    site["/robots.txt"] = Reply(404)

    output = crawld.crawl(job(site.url(), fetch={"max_redirects": 4}, outputs=["jsonl", "warc"]))

    pages = output.pages
    assert pages["/self"]["title"] == pages["/a"]["title"] == "In"
    assert pages["/login"]["status"] == pages["/loop"]["status"] == 302
    failed = sorted(path[:6] for path, record in pages.items() if record["error"] == "redirects")
    assert failed == ["/greed", "/long/", "/pool"]
    assert len(site.hits("/greedy")) == sum(path.startswith("/long") for path in site.paths()) == 5
    assert [s for url, s in warc.responses(output.warcs) if url == site.url("/a")] == [302, 200]
    assert sum(output.manifest["counts"]["statuses"].values()) == len(pages)


def test_cookies_with_odd_attributes_outlast_a_restart(crawld, site):
    go_on = threading.Event()
    cookies = ["a=1; Max-Age=soon", "b=2; Secure=true", "c=3; HttpOnly=1; Version=x; Expires=1"]
    site["/"] = page("/hangs", headers=[("Set-Cookie", cookie) for cookie in cookies])
    site["/hangs"] = page(wait_for=go_on)
    crawld.serve().drop(job(site.url()))
    wait_until(lambda: site.hits("/hangs"))
    crawld.stop(signal.SIGKILL)
    go_on.set()

    crawld.serve().wait_for()

    assert [hit.headers["cookie"] for hit in site.hits("/hangs")] == ["a=1; c=3"] * 2


def test_an_image_that_redirects_to_a_page_in_scope_leads_to_a_page(crawld, site):
    site["/docs/"] = page(text='<img src="/images/gone.png">')
    site["/images/gone.png"] = redirect("/docs/guide")
    site["/docs/guide"] = page("/docs/next", text="Guide")
    site["/docs/next"] = page()

    output = crawld.crawl(
        job(site.url("/docs/"), scope={"assets": True}, outputs=["jsonl", "changes"])
    )

    assert output.pages["/docs/next"]["status"] == 200
    assert site.url("/docs/guide") in [line["url"] for line in output.lines("changes.jsonl")]


def test_an_image_in_scope_that_redirects_out_of_it_is_still_fetched(crawld, sites):
    site, cdn = sites(), sites("127.0.0.2")
    site["/"] = page("/away", text='<img src="/logo.png">')
    site["/logo.png"] = redirect(cdn.url("/logo.png"))
    site["/away"] = redirect(cdn.url("/page"))
    cdn["/logo.png"] = page("/linked")

    crawld.crawl(job(site.url(), scope={"assets": True}))

    assert cdn.paths() == ["/logo.png"]
