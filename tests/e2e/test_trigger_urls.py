"""`crawld trigger JOB URL...` and its route ask for just the pages that they name."""

import threading

import pytest

from tests.support.feeds import feed, feeding
from tests.support.journal import Journal
from tests.support.program import wait_until
from tests.support.site import Reply, page, redirect


def serve(crawld, job):
    crawld.admit().serve().put(job)
    crawld.wait_for()


@pytest.mark.parametrize("recrawl", [{"budget": 5}, {}], ids=["a budget", "none"])
def test_the_run_is_of_those_pages_and_the_new_ones_that_they_link_to(
    crawld, site, recrawl, database
):
    crawld.configure(database=database)
    journal = Journal(site)
    serve(crawld, feeding(site, recrawl=recrawl))
    site.log.clear()
    journal.links["/p1"] = ["/", "/p2", "/p70"]
    journal.edit("/p1", "/p2", "/p70", "/p71", tell=False)

    crawld("trigger", "job", site.url("/p1?utm_source=hook#top"), site.url("/p71"))
    assert feed(crawld.wait_for(run=2)) == {"/p1": "changed", "/p70": "added", "/p71": "added"}
    journal.delete("/p3")
    crawld.api("POST /jobs/job/trigger", json={"urls": [site.url("/p3")]})
    third = crawld.wait_for(run=3)

    assert feed(third) == {"/p3": "removed"} and third.manifest["partial"]
    assert sorted(site.paths()) == ["/", "/p1", "/p3", "/p70", "/p71"]  # the seed is checked
    assert crawld.json("trigger", "job")["run"] == 4
    assert crawld.wait_for(run=4).manifest["partial"] == bool(recrawl)


def test_urls_that_are_named_during_a_run_wait_for_the_next(crawld, site):
    journal = Journal(site)
    serve(crawld, journal.job(budget=5))
    go_on = threading.Event()
    site["/p1"] = page(text="Slow to answer, but as long as any of the others", wait_for=go_on)
    journal.asked()

    crawld("trigger", "job", site.url("/p1"))
    wait_until(lambda: site.hits("/p1"))
    said = [crawld("trigger", "job", site.url(path)).stdout for path in ("/p2", "/p3")]
    go_on.set()

    assert all("run 3 starts when" in each for each in said)
    assert sorted(crawld.wait_for(run=3).pages) == ["/p2", "/p3"]


def test_the_scope_is_where_the_seed_has_led_and_a_refusal_names_the_rule(crawld, site):
    site["/"] = redirect("/docs/", 301)
    site["/docs/"] = site["/docs/a"] = page(text="Words")
    serve(crawld, feeding(site, scope={"exclude": ["draft"]}))

    for path, rule in {"/blog": "scope.mode is prefix", "/docs/draft": "'draft' of scope."}.items():
        urls = [site.url("/docs/a"), site.url(path)]
        assert rule in crawld("trigger", "job", *urls, status=2).stderr
        assert rule in crawld.api("POST /jobs/job/trigger", 400, json={"urls": urls}).text
    for body in ({"urls": []}, {"urls": ["docs"]}, {"urls": "a"}, {"url": "a"}, []):
        crawld.api("POST /jobs/job/trigger", 400, json=body)
    assert "every page" in crawld("trigger", "job", urls[0], "--full", status=2).stderr
    for run in (2, 3):
        crawld("trigger", "job", urls[0])
        assert list(crawld.wait_for(run=run).pages) == ["/docs/a"]


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize(
    "answer", [Reply(404), page(text="Back soon. " * 9)], ids=["404", "notice"]
)
def test_a_hook_that_fires_on_a_bad_day_publishes_nothing(crawld, site, answer, count):
    journal = Journal(site, count=150)
    serve(crawld, feeding(site))
    site.default = site["/"] = answer

    crawld("trigger", "job", *map(site.url, journal.paths[:count]))

    assert not feed(crawld.wait_for(run=2)) and crawld.status()["removals_held"] >= count


def test_a_failed_run_leaves_no_freshness(crawld, site):
    journal = Journal(site, count=10)
    serve(crawld, journal.job(budget=5) | {"fetch": {"retries": 0, "max_outage": 0}})
    wait_until(lambda: crawld.metric("crawld_job_freshness_ratio") == 1)
    site.stop()

    crawld("trigger", "job")

    assert crawld.wait_for(run=2).manifest["freshness"] is crawld.status()["freshness"] is None
    assert "were current" not in crawld.get("/jobs/job")[1]
    wait_until(lambda: "crawld_job_freshness_ratio{" not in crawld.get("/metrics")[1])


def test_freshness_is_in_the_status_the_page_and_the_metrics(crawld, site):
    journal = Journal(site, count=100)
    serve(crawld, journal.job(budget=50))
    journal.edit(*journal.paths, tell=False)

    crawld("trigger", "job")
    freshness = crawld.wait_for(run=2).manifest["freshness"]

    assert 0 < freshness < 1 and crawld.status()["freshness"] == freshness
    assert f"{freshness:.1%}" in crawld("status").stdout
    assert f"About {freshness:.1%} of the pages" in crawld.get("/jobs/job")[1]
    wait_until(lambda: crawld.metric("crawld_job_freshness_ratio", job_name="job") == freshness)
    unasked = set(journal.paths) - crawld.output(run=2).pages.keys()
    assert "was last read in run 1" in crawld("explain", "job", site.url(min(unasked))).stdout
