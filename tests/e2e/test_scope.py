import gzip

from tests.support.program import job
from tests.support.site import Reply, page, redirect


def test_the_scope_is_the_seeds_folder_less_what_is_excluded(crawld, sites):
    site, other = sites(), sites("127.0.0.2")
    inside = ["a?utm_source=x&id=1#top", "a?id=1&gclid=2", "sub/b", "private/c"]
    outside = ["/docs2/", "../", other.url("/docs/"), "mailto:a@example.org", "http://[oops"]
    site["/docs/index"] = page(*outside, *inside)

    output = crawld.crawl(job(site.url("/docs/index"), scope={"exclude": ["/private/"]}))

    assert site.paths() == ["/docs/index", "/docs/a?id=1", "/docs/sub/b"]
    assert other.log == []
    skipped = output.manifest["counts"]["skipped"]
    assert skipped == {"scope": 3, "exclude": 1, "scheme": 1, "invalid": 1}
    record = output.pages["/docs/sub/b"]
    assert (record["depth"], record["referrer"]) == (1, site.url("/docs/index"))


def test_a_seeds_redirect_moves_the_scope_but_not_the_credentials(crawld, sites):
    old, new = sites(), sites("127.0.0.2")
    old["/docs"] = redirect(new.url("/manual"), 301)
    new["/manual"] = redirect("/manual/", 301)
    new["/manual/"] = page("a", "/blog", old.url("/b"))

    output = crawld.crawl(job(old.url("/docs"), fetch={"auth": {"bearer": "t"}}))

    assert (old.paths(), new.paths()) == (["/docs"], ["/manual", "/manual/", "/manual/a"])
    assert "authorization" in old.hits("/docs")[0].headers
    assert not any("authorization" in hit.headers for hit in new.log)
    assert output.records[old.url("/docs")]["redirect"] == new.url("/manual")
    assert output.records[new.url("/manual/")]["depth"] == 0


def test_assets_are_fetched_from_any_host_but_not_crawled(crawld, sites):
    site, cdn = sites(), sites("127.0.0.2")
    site["/p/"] = page(
        head=f'<link rel=stylesheet href="{cdn.url("/s.css")}"><script src=/j.js></script>',
        text='<img src=a.png srcset="b.png 2x, /c,d.png 3x"><i style="background:url(e.png)">',
    )
    site["/j.js"] = page("/p/linked-from-an-asset")
    css = "@import 'more.css'; a{background:url(/i.png)} /* url(no.png) */"
    cdn["/s.css"] = Reply(body=css, headers={"Content-Type": "text/css"})

    crawld.crawl(job(site.url("/p/"), scope={"assets": True}, limits={"max_depth": 0}))

    assert set(site.paths()) == {"/p/", "/j.js", "/p/a.png", "/p/b.png", "/c,d.png", "/p/e.png"}
    assert set(cdn.paths()) == {"/s.css", "/more.css", "/i.png"}


def test_max_pages_is_exact_and_a_redirect_takes_no_place(crawld, site):
    site["/"] = page("/moved", *(f"/{n}" for n in range(50)))
    site["/moved"] = redirect("/target")

    output = crawld.crawl(job(site.url(), limits={"max_pages": 5}, politeness={"per_host": 4}))

    assert sorted(output.pages) == ["/", "/0", "/1", "/2", "/moved", "/target"]
    assert (output.manifest["state"], output.manifest["reason"]) == ("finished", "max_pages")
    assert output.manifest["counts"]["skipped"] == {"max_pages": 47}


def test_max_depth_does_not_depend_on_which_way_arrives_first(crawld, site, database):
    crawld.configure(database=database)
    site["/"] = page("/slow", "/fast")
    site["/fast"], site["/faster"] = page("/faster"), page("/meet")
    site["/meet"], site["/beyond"] = page("/beyond"), page("/too-far")

    def after_the_long_way(_):
        while not site.hits("/meet"):
            site.sleep(0.02)
        return page("/meet", delay=0.5)

    site["/slow"] = after_the_long_way

    output = crawld.crawl(job(site.url(), limits={"max_depth": 3}, politeness={"per_host": 2}))

    assert sorted(output.pages) == ["/", "/beyond", "/fast", "/faster", "/meet", "/slow"]
    assert output.manifest["counts"]["skipped"] == {"max_depth": 1}


def test_max_bytes_ends_the_run_and_what_waits_expires(crawld, site):
    site["/"] = page(*map(str, range(2000)))
    site.default = page(text="x" * 50_000, delay=0.01)

    output = crawld.crawl(job(site.url(), limits={"max_bytes": "300KB"}))

    outcomes = output.manifest["counts"]["outcomes"]
    assert (output.manifest["state"], output.manifest["reason"]) == ("finished", "max_bytes")
    assert len(output.records) == outcomes["fetched"] + outcomes["expired"] == 2001
    assert outcomes["expired"] > 1500


def test_sitemaps_lead_to_pages_and_have_no_records(crawld, sites):
    listed, default, named = (sites(f"127.0.0.{n}") for n in (1, 2, 3))

    def sitemap(root, entry, *urls):
        entries = "".join(f"<{entry}><loc>{url}</loc></{entry}>" for url in urls)
        return f"<{root}>{entries}</{root}>".encode()

    listed["/robots.txt"] = f"Sitemap: {listed.url('/index.xml')}"
    listed["/index.xml"] = sitemap(
        "sitemapindex", "sitemap", "/index.xml", "/1.gz", "/2.gz", "/3.gz"
    )
    one, two, three = (sitemap("urlset", "url", listed.url(f"/p{n}")) for n in (1, 2, 3))
    listed["/1.gz"], listed["/2.gz"] = one, gzip.compress(two)
    twice = gzip.compress(gzip.compress(three))
    listed["/3.gz"] = Reply(body=twice, headers={"Content-Encoding": "gzip"})
    default["/sitemap.xml"] = sitemap("urlset", "url", default.url("/p"), named.url("/elsewhere"))
    named["/list.txt"] = f"{named.url('/p')}\n"
    for each in (listed, default, named):
        each["/"] = page()

    crawld.crawl(
        job(listed.url(), name="listed", sitemaps=True),
        job(default.url(), name="default", sitemaps=True, politeness={"robots": False}),
        job(named.url(), name="named", sitemaps=[named.url("/list.txt")]),
    )

    assert sorted(crawld.output("listed").pages) == ["/", "/p1", "/p2", "/p3"]
    assert (
        sorted(crawld.output("default").pages)
        == sorted(crawld.output("named").pages)
        == ["/", "/p"]
    )
    assert len(listed.hits("/index.xml")) == 1
