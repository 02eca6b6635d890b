import threading

from tests.support.program import job, wait_until
from tests.support.site import page


def grow(site, count):
    """A tree of pages with links across it."""
    for n in range(count):
        links = [f"/{k}" for k in (3 * n + 1, 3 * n + 2, 3 * n + 3, n * 7 % count) if k < count]
        site[f"/{n}"] = page(*links, title=f"Page {n}")
    return site.url("/0")


def test_three_jobs_dropped_together_cost_the_site_about_one(crawld, site):
    seed = grow(site, 300)
    contents = {"a": "text", "b": "html", "c": "none"}
    polite = {"per_host": 4}
    crawld.serve().drop(
        *(job(seed, name=n, content=c, politeness=polite) for n, c in contents.items())
    )

    for name, content in contents.items():
        pages = crawld.wait_for(name).pages
        assert {p: r["title"] for p, r in pages.items()} == {
            f"/{n}": f"Page {n}" for n in range(300)
        }
        assert {"text", "html"} & pages["/0"].keys() == {content} - {"none"}
    assert len(site.log) / 300 < 1.15
    assert crawld.metric("crawld_requests_coalesced_total") == 3 * 301 - len(site.log)


def test_jobs_with_different_credentials_never_share_a_response(crawld, site):
    def personal(hit):
        who = hit.headers.get("authorization", hit.headers.get("x-key", "nobody"))
        return page("/a", "/b", title=who, delay=0.05)

    site["/"] = site["/a"] = site["/b"] = personal
    expected = {
        "Bearer one": {"auth": {"bearer": "one"}},
        "Bearer two": {"auth": {"bearer": "two"}},
        "three": {"headers": {"X-Key": "three"}},
        "nobody": {},
    }
    crawld.crawl(*(job(site.url(), name=who, fetch=fetch) for who, fetch in expected.items()))

    for who in expected:
        assert [record["title"] for record in crawld.output(who).records.values()] == [who] * 3
    assert len(site.paths()) == 12


def test_jobs_with_different_cookies_never_share_a_response(crawld, site):
    for name in "ab":
        site[f"/{name}"] = page("/me", headers={"Set-Cookie": f"user={name}"})
    site["/me"] = lambda hit: page(title=hit.headers["cookie"], delay=0.1)

    crawld.crawl(*(job(site.url(f"/{name}"), name=name) for name in "ab"))

    assert [crawld.output(name).pages["/me"]["title"] for name in "ab"] == ["user=a", "user=b"]


def test_a_newcomer_joins_a_flight_whose_waiters_have_all_expired(crawld, site):
    answer = threading.Event()
    site["/"] = page(title="Shared", wait_for=answer)
    unruled = {"robots": False}
    crawld.serve().drop(job(site.url(), name="hasty", limits={"max_time": 1}, politeness=unruled))
    hasty = crawld.wait_for("hasty")

    crawld.drop(job(site.url(), name="patient", politeness=unruled))
    wait_until(lambda: crawld.metric("crawld_requests_coalesced_total"))
    answer.set()

    assert (hasty.manifest["reason"], hasty.pages["/"]["outcome"]) == ("max_time", "expired")
    assert crawld.wait_for("patient").pages["/"]["title"] == "Shared"
    assert len(site.log) == 1


def test_a_run_never_takes_a_response_from_before_it_began(crawld, site):
    never = threading.Event()
    site["/"] = [page(title="Old"), page(title="New")]
    site["/hold/"] = page(wait_for=never)
    wide = {"per_host": 4}
    crawld.serve().drop(job(site.url("/hold/"), name="holder", politeness=wide))
    wait_until(lambda: site.hits("/hold/"))

    titles = []
    for run in (1, 2):
        crawld.drop(job(site.url(), politeness=wide))
        titles.append(crawld.wait_for(run=run).pages["/"]["title"])

    assert titles == ["Old", "New"]
    never.set()
