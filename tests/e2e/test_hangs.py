import itertools

from tests.support.documents import slow_pdf
from tests.support.program import job, wait_until
from tests.support.site import Raw, page, trickle


def test_a_trickling_server_costs_one_worker_and_one_url(crawld, site):
    crawld.configure(pools={"fetcher": {"size": 3, "timeout": "2s"}})
    site["/"] = page("/endless", "/a", "/b")
    site["/endless"] = trickle
    site["/a"] = site["/b"] = page()
    crawld.serve()
    before = {worker["name"] for worker in crawld.json("workers")}
    assert crawld.metric("crawld_worker_kills_total", pool="fetcher") == 0

    crawld.drop(job(site.url(), fetch={"retries": 0}))
    output = crawld.wait_for()

    outcomes = {path: (r["outcome"], r["error"]) for path, r in output.pages.items()}
    assert outcomes == {
        "/endless": ("failed", "timeout"),
        **dict.fromkeys(["/", "/a", "/b"], ("fetched", None)),
    }
    assert output.manifest["state"] == "finished"
    assert crawld.metric("crawld_worker_kills_total") == 1
    assert crawld.metric("crawld_worker_respawns_total", pool="fetcher") == 1
    assert crawld.metric("crawld_workers", pool="fetcher", state="idle") == 3
    # The others have been idle for longer than the pool's timeout by now.
    after = {worker["name"] for worker in crawld.json("workers")}
    assert (len(before - after), after - before) == (1, {"fetcher-4"})


def test_the_deadline_holds_for_slow_headers_and_for_a_fast_endless_body(crawld, sites):
    slow, fast, good = (sites(f"127.0.0.{n}") for n in (1, 2, 3))
    endless_header = itertools.chain([b"HTTP/1.1 200 OK\r\nX: "], itertools.repeat(b"x"))
    slow["/"] = Raw(endless_header, gap=0.2)
    chunks = itertools.repeat(b"1\r\nx\r\n" * 5000)
    fast["/"] = Raw(
        itertools.chain([b"HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n"], chunks)
    )
    good["/"] = page()

    fetch = {"timeout": "2s", "retries": 0}
    records = crawld.crawl(job(slow.url(), fast.url(), good.url(), fetch=fetch)).records

    assert [records[each.url()]["error"] for each in (slow, fast, good)] == [
        "timeout",
        "timeout",
        None,
    ]


def test_a_page_that_hangs_the_parser_is_given_up_while_others_flow(crawld, site):
    crawld.configure(pools={"parser": {"size": 2, "timeout": "6s"}})
    site["/"] = page("/slow", "/a")
    site["/slow"] = slow_pdf()
    site["/a"], site["/b"] = page("/b"), page(title="B")
    crawld.serve().drop(job(site.url()))

    wait_until(lambda: site.hits("/b"))
    assert crawld.metric("crawld_worker_kills_total") == 0
    pages = crawld.wait_for().pages

    assert (pages["/slow"]["outcome"], pages["/slow"]["error"]) == ("fetched", "parse")
    assert pages["/b"]["title"] == "B"
    assert crawld.metric("crawld_worker_kills_total", pool="parser") == 2
    wait_until(lambda: crawld.metric("crawld_worker_respawns_total", pool="parser") == 2)
