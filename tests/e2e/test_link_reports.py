import csv
import html
import ssl
import threading

import pytest
import trustme

from tests.support import browser
from tests.support.program import job, wait_until
from tests.support.site import Raw, Reply, page, redirect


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
        {"url": site.url("/d/"), "text": "link", "line": 1},
        {"url": site.url("/d/a"), "text": "Read on", "line": 1},
    ]
    assert problems["/no.png"]["referrers"][0]["text"] == "Logo"
    assert problems["/bg.png"]["referrers"][0]["url"] == site.url("/s.css")
    assert problems["/d/to-gone"]["redirects"] == [site.url("/hop"), site.url("/end")]
    assert problems["/d/to-gone"]["cause"] == "status 404"
    assert output.manifest["counts"]["links"] == {"broken": 7, "unverified": 1, "fixed": 0}
    assert other.log == site.hits("/blog/deeper") == []


def test_outside_links_are_tried_once_and_politely(crawld, sites):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority = trustme.CA()
    authority.issue_cert("another.example").configure_cert(context)
    authority.cert_pem.write_to_path(crawld.root / "ca.pem")
    crawld.configure(network={"allow": ["127.0.0.0/8"], "ca_file": "ca.pem"})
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


def test_a_report_and_its_history_stay_whole_with_many_referrers(crawld, site, database):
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


def states(output, site):
    return {url.removeprefix(site.url("")): p["state"] for url, p in report(output).items()}


def test_a_link_that_can_lead_nowhere_is_broken_and_one_for_another_program_is_not(crawld, site):
    faulty = ["http://exa mple/", "http://127.0.0.1:99999/", "htp://x/", "file:///home/a.md"]
    faulty += ["htttps://x/", "C:\\docs\\a.doc", "localhost:8000/a", "http://", "mailt:a@b.example"]
    others = ["mailto:a@b.example", "tel:112", "javascript:go()", "ssh://x", "vscode://file/a"]
    others += ["ftp://x/", "tftp://x/", "data:,", "sms:1", "com.example.app:/open"]
    head = "<link rel=alternate href=android-app://a><link rel=canonical href=file:///a>"
    site["/"] = page(*faulty, *others, head=head, text="\n<img src='file:///a.png'>\n")

    output = crawld.crawl(checking(site), status=3)

    problems = report(output)
    assert states(output, site) == dict.fromkeys([*faulty, "file:///a.png"], "broken")
    assert problems["htp://x/"]["referrers"] == [{"url": site.url(), "text": "link", "line": 3}]
    assert problems["http://exa mple/"]["cause"] == "it is not a valid URL"
    site["/"] = page()
    assert set(states(crawld.crawl(checking(site)), site).values()) == {"fixed"}


def test_what_a_page_only_mentions_is_checked_but_not_crawled(crawld, site):
    names = ["canonical", "alternate", "next", "author", "pingback", "preconnect"]
    head = "".join(f"<link rel={name} href=/{name}>\n" for name in names)
    text = "<svg><use href=/icons.svg#a /></svg><q cite=/source></q><q cite='A. Name'></q>"
    site["/"] = page("/a", head=f"{head}<link rel=help href=/help>", text=text)
    site["/a"] = page(head="<link rel=canonical href=/a>", headers={"Link": "</t>; rel=license"})
    site["/help"] = page("/deeper")

    output = crawld.crawl(checking(site), status=3)

    broken = ["/canonical", "/alternate", "/next", "/author", "/icons.svg", "/source", "/t"]
    assert states(output, site) == dict.fromkeys(broken, "broken")
    assert report(output)[site.url("/next")]["referrers"][0]["line"] == 3
    assert len(site.hits("/a")) == 1


def test_a_fragment_is_judged_as_a_browser_would(crawld, site):
    site["/new"] = "<p id=setup><p id=user-content-usage><p id=é>"
    site["/old"], site["/twice"] = redirect("/new#setup", 301), redirect("/old#first")
    site["/plain"], site["/wrong"] = redirect("/new"), redirect("/new#gone")
    site["/escaped"] = redirect("/new#%C3%A9")
    site["/meta"] = "<meta http-equiv=refresh content='0; url=/new#setup'>"
    fine = ["/old#intro", "/twice#x", "/meta#x", "/escaped#x", "/plain#setup", "/new#usage"]
    site["/"] = page(*fine, "/plain#intro", "/wrong#setup", "/astray")
    site["/astray"] = redirect("/new#lost")

    output = crawld.crawl(checking(site), status=3)

    assert states(output, site) == dict.fromkeys(
        ["/plain#intro", "/wrong#setup", "/astray"], "broken"
    )
    assert "redirects to #gone" in report(output)[site.url("/wrong#setup")]["cause"]


def test_only_get_can_show_that_a_link_is_broken(crawld, sites):
    site, other = sites(), sites("127.0.0.2")
    to_head = {
        "/moved": redirect("/error"),
        "/loop": redirect("/loop"),
        "/unchanged": Reply(304),
        "/garbled": Raw(b"nonsense\r\n\r\n"),
        **{f"/bad-gateway-{number}": Reply(502) for number in range(12)},
        **{f"/dropped-{number}": Raw(b"") for number in range(12)},
    }
    other.default = lambda hit: (
        to_head.get(hit.path, Reply(404)) if hit.method == "HEAD" else page()
    )
    other["/error"], other["/nowhere"] = Reply(404), Reply(302)
    site["/"] = page(*map(other.url, [*to_head, "/nowhere"]))
    impatient = {"fetch": {"retries": 0, "max_outage": 0}}

    output = crawld.crawl(checking(site, external=True) | impatient, status=3)

    assert states(output, other) == {"/nowhere": "broken"}


def test_a_server_that_omits_its_intermediate_certificate_is_unverified(crawld, sites):
    authority = trustme.CA()
    issued = authority.create_child_ca().issue_cert("127.0.0.2")
    (crawld.root / "leaf.pem").write_bytes(
        issued.private_key_pem.bytes() + issued.cert_chain_pems[0].bytes()
    )
    authority.cert_pem.write_to_path(crawld.root / "ca.pem")
    crawld.configure(network={"allow": ["127.0.0.0/8"], "ca_file": "ca.pem"})
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(crawld.root / "leaf.pem")
    site, other = sites(), sites("127.0.0.2", tls=context)
    site["/"] = page(other.url())

    [problem] = report(crawld.crawl(checking(site, external=True))).values()

    assert problem["state"] == "unverified"
    assert "omits its intermediate certificate" in problem["cause"]


def test_a_link_that_a_run_does_not_look_at_is_not_fixed(crawld, sites):
    site, other = sites(), sites("127.0.0.2")
    site["/"] = page("/#gone", "/dead", "/hub", other.url())
    site["/hub"], site["/deep"] = page("/deep"), page("/deep-dead")
    everything = checking(site, external=True)
    assert len(report(crawld.crawl(everything, status=3))) == 4

    less = checking(site, fragments=False) | {"scope": {"exclude": ["/dead", "/hub"]}}
    assert report(crawld.crawl(less)) == {}
    shallow = checking(site, fragments=False) | {"limits": {"max_depth": 0}}
    assert report(crawld.crawl(shallow)) == {}
    assert report(crawld.crawl(checking(site, "/hub") | {"scope": {"include": ["hub"]}})) == {}
    assert [
        each["failures"] for each in report(crawld.crawl(everything, status=3)).values()
    ] == 4 * [2]


@pytest.mark.parametrize(
    ("head", "limits", "warning"),
    [
        ("<meta name=robots content=noindex,nofollow>", {}, "little was checked; links on pages"),
        ("", {"max_pages": 1}, "limits.max_pages ended the run early"),
        (" " * 10_000_000, {}, "pages that were too large"),
    ],
    ids=["nofollow", "max_pages", "size"],
)
def test_a_run_that_checked_little_says_so(crawld, site, head, limits, warning):
    site["/"] = page("/a", "/b", head=head)

    done = crawld("run", crawld.job_file(checking(site) | {"limits": limits}), status=1)

    html = (crawld.output().path / "links.html").read_text()
    assert warning in done.stderr and warning in html
    assert "No broken links" not in html + done.stdout


@pytest.mark.parametrize(("limits", "left"), [({"max_depth": 0}, 30), ({"max_pages": 2}, 29)])
def test_a_check_that_is_small_on_purpose_passes(crawld, site, limits, left):
    site["/"] = page(*(f"/{number}" for number in range(30)))
    site["/0"] = page()

    done = crawld("run", crawld.job_file(checking(site) | {"limits": limits}))

    assert "No broken links among those checked" in done.stdout
    assert f"{left} URLs that the pages link to were not checked" in done.stderr
    assert f"limits.{next(iter(limits))}" in done.stderr


def test_the_metric_has_the_newest_finished_runs_count_while_the_next_is_under_way(
    crawld, site, database
):
    crawld.configure(database=database)
    go_on = threading.Event()
    site["/"] = [page("/a", "/b"), page("/a", wait_for=go_on)]
    crawld.serve().drop(checking(site), job(site.url("/a"), name="other"))
    wait_until(lambda: crawld.metric("crawld_links_broken") == 2)

    crawld("trigger", "job")
    wait_until(lambda: crawld.metric("crawld_job_running", job_name="job"))

    assert crawld.metric("crawld_links_broken", job_name="job") == 2
    assert crawld.metric("crawld_links_broken", job_name="other") is None
    go_on.set()
    wait_until(lambda: crawld.metric("crawld_links_broken") == 1)
