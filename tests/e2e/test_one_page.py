"""`crawld get`, and `POST /api/v1/fetch`."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.documents import pdf
from tests.support.program import job, wait_until
from tests.support.rendering import rendering, showing
from tests.support.site import Reply, page, redirect

TEA = Reply(body="<title>Tea</title><nav>Menu</nav><main><h1>Tea</h1><p>Steep <b>well</b>.</main>")
ROBOTS = Reply(body="User-agent: *\nDisallow: /private", headers={"Content-Type": "text/plain"})


def serve(crawld, **constants):
    """With other values for the route's limits."""
    code = f"from crawld.api import on_demand; vars(on_demand).update({constants})"
    crawld.command = [sys.executable, "-c", f"{code}; from crawld.__main__ import main; main()"]
    return crawld.admit().serve()


def fetch(crawld, url, status=200, **keys):
    return crawld.api("POST /fetch", status, json={"url": url, **keys}).json()


def test_get_prints_a_page_or_a_document_and_stores_nothing(crawld, site):
    site["/old"], site["/"] = redirect("/"), TEA
    site["/a.pdf"] = Reply(body=pdf("A leaflet"), headers={"Content-Type": "application/pdf"})
    crawld.configure(network={})

    assert crawld("get", site.url("/old")).stdout == "# Tea\n\nSteep **well**.\n"
    assert "Steep well." in crawld("get", site.url(), "--content", "text").stdout
    assert "A leaflet" in crawld("get", site.url("/a.pdf")).stdout
    assert crawld.json("get", site.url())["title"] == "Tea"
    assert crawld.json("preview", site.url())["record"]["title"] == "Tea"
    assert [path.name for path in crawld.root.iterdir()] == ["crawld.yaml"]


def test_get_says_why_there_is_nothing_to_print(crawld, site, sites):
    other = sites("127.0.0.2")
    site["/robots.txt"], site["/away"] = ROBOTS, redirect(other.url())
    site["/logo"] = Reply(body=b"\x89PNG", headers={"Content-Type": "image/png"})
    crawld.configure(network={})
    causes = {
        "/private": "robots.txt",
        "/none": "404",
        "/logo": "image/png",
        "/away": "network.allow",
    }

    for path, cause in causes.items():
        done = crawld("get", site.url(path), status=1)
        assert done.stdout == "" and cause in done.stderr

    assert not site.hits("/private") and not other.log
    assert json.loads(crawld("get", site.url("/none"), "--json", status=1).stdout)["status"] == 404


def test_both_can_render(crawld, site):
    rendering(site.url())  # which skips without a browser
    site["/"] = showing("<p>Made by a script.</p>")

    assert crawld("get", site.url(), "--render", "needed").stdout == "Made by a script.\n"
    record = fetch(crawld.admit().serve(), site.url(), render="needed")
    assert (record["rendered"], record["markdown"]) == (True, "Made by a script.")


def test_the_route_gives_a_record_under_robots_and_the_guard(crawld, site, sites):
    guarded = sites("127.0.0.2")
    site["/robots.txt"], site["/away"] = ROBOTS, redirect(guarded.url())
    site["/"] = Reply(body=TEA.body, headers={"Set-Cookie": "caller=first"})
    crawld.configure(network={"allow": ["127.0.0.1"]})
    crawld.admit().serve()
    files = set(crawld.data.rglob("*"))

    assert fetch(crawld, site.url("/#top"))["markdown"] == "# Tea\n\nSteep **well**."
    assert fetch(crawld, site.url("/private"), content="text")["error"] == "robots"
    assert fetch(crawld, site.url("/away"))["outcome"] == "blocked"
    assert fetch(crawld, guarded.url())["outcome"] == "blocked"

    assert [hit.path for hit in site.log] == ["/robots.txt", "/", "/away"] and not guarded.log
    assert "cookie" not in site.log[-1].headers and min(site.idle_gaps()) >= 1
    assert set(crawld.data.rglob("*")) == files and crawld.api("GET /jobs").json() == []
    assert "url" in fetch(crawld, "file:///etc/passwd", 400)["error"]
    assert "content" in fetch(crawld, site.url(), 400, content="pdf")["error"]
    crawld.api("POST /fetch", 401, headers={"Authorization": ""}, json={"url": site.url()})


def test_the_route_takes_its_turn_with_a_job(crawld, site):
    site["/"] = page(*(f"/{n}" for n in range(6)))
    site.default = page(text="Slow", delay=0.1)
    crawld.admit().serve().put(job(site.url(), politeness={"delay": "200ms", "robots": False}))
    wait_until(lambda: site.hits("/0"))

    with ThreadPoolExecutor() as pool:
        records = list(pool.map(lambda n: fetch(crawld, site.url(f"/asked{n}")), range(3)))

    assert len(crawld.wait_for().pages) == 7 and {each["markdown"] for each in records} == {"Slow"}
    assert site.most_at_once() == 1 and min(site.idle_gaps()) >= 0.2
    order = "".join("a" if "asked" in path else "j" for path in site.paths())
    assert "aa" not in order.rstrip("a")


def test_the_route_is_bounded_in_number_and_time(crawld, site, sites):
    busy, release = sites("127.0.0.2"), threading.Event()
    site["/hangs"] = page(wait_for=release)
    busy["/"] = Reply(429, headers={"Retry-After": "300"})
    serve(crawld, AT_ONCE=1, TIME_LIMIT=8)
    assert fetch(crawld, busy.url())["status"] == 429
    crawld.stop()
    crawld.serve()
    assert (
        int(crawld.api("POST /fetch", 429, json={"url": busy.url()}).headers["Retry-After"]) > 200
    )

    with ThreadPoolExecutor() as pool:
        slow = pool.submit(fetch, crawld, site.url("/hangs"), 504)
        wait_until(lambda: site.hits("/hangs"))
        assert "already" in fetch(crawld, site.url(), 429)["error"]
        assert "8 seconds" in slow.result()["error"]

    release.set()
    assert fetch(crawld, site.url())["status"] == 404 and len(busy.hits("/")) == 1
