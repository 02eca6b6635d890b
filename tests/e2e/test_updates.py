"""With `recrawl.budget`, a later run asks only for what is new, changed or most worth a request."""

import sqlite3
import time
from contextlib import closing

import pytest

from tests.support.feeds import feed, feeding
from tests.support.journal import FEED_LINK, XML, Journal, iso
from tests.support.site import Reply, page, redirect


@pytest.fixture
def journal(site):
    return Journal(site)


def begin(crawld, journal, job):
    first = crawld.crawl(job)
    journal.asked()
    return first


def hints(crawld):
    return " ".join(crawld.json("status")[0]["hints"])


def test_a_feed_brings_edits_and_new_pages_and_the_rest_costs_the_budget(crawld, journal, database):
    crawld.configure(database=database)
    job = journal.job(budget=5)
    first = begin(crawld, journal, job)
    journal.links |= {"/p7": ["/p70", "/p8"], "/p70": ["/p71"]}
    journal.edit("/p7", "/p9", "/p99")
    journal.edit("/p70", "/p71", tell=False)

    second = crawld.crawl(job)

    assert (first.manifest["partial"], first.manifest["freshness"]) == (False, 1)
    assert second.manifest["partial"] and second.manifest["freshness"] == 1
    added = dict.fromkeys(["/p70", "/p71", "/p99"], "added")
    assert feed(second) == {"/p7": "changed", "/p9": "changed", **added}
    assert second.manifest["counts"]["asked"] == {"feeds": 2, "new": 1, "budget": 5}
    assert sorted(second.pages) == ["/", *journal.asked()] and len(second.pages) == 11
    assert not feed(crawld.crawl(job)) and len(journal.asked()) == 5
    assert not hints(crawld)


def test_a_whole_run_leaves_the_first_update_no_rows_of_its_pages_to_delete(crawld, journal):
    whole = journal.job(budget=5)
    unbudgeted = feeding(journal.site) | {"name": "unbudgeted"}
    crawld.crawl(whole, unbudgeted)

    def rows(table, job):
        sql = f"SELECT COUNT(*) FROM {table} t JOIN runs ON runs.id = t.run WHERE job = ?"
        with closing(sqlite3.connect(crawld.data / "state/crawld.db")) as db:
            return db.execute(sql, [job]).fetchone()[0]

    assert rows("texts", "unbudgeted") > 60 and rows("urls", "unbudgeted") > 60
    assert rows("texts", "job") == 0 and rows("urls", "job") < 5


def test_the_budget_comes_to_every_page_and_finds_what_nothing_announces(crawld, site):
    journal = Journal(site, count=24)
    job = journal.job(budget=9)
    begin(crawld, journal, job)
    journal.edit("/p3", tell=False)
    journal.delete("/p4")
    site["/p5"] = redirect("/p50", 301)
    journal.edit("/p50", tell=False)

    lines = [each for _ in range(4) for each in feed(crawld.crawl(job)).items()]

    gone = [("/p4", "removed"), ("/p5", "removed")]
    assert sorted(lines) == [("/p3", "changed"), *gone, ("/p50", "added")]
    assert set(journal.asked()) >= set(journal.paths)


def test_no_page_goes_unasked_for_longer_than_max_age(crawld, journal):
    begin(crawld, journal, journal.job())
    crawld.crawl(journal.job())
    assert not journal.asked()
    time.sleep(1)

    output = crawld.crawl(journal.job(recrawl={"max_age": "1s"}))

    assert output.manifest["partial"] and journal.asked() == sorted(journal.paths)


def test_urls_that_are_no_pages_are_not_asked_for_again_but_one_that_failed_is(
    crawld, journal, site
):
    site["/"] = page("/p1", "/p2", "/p404", "/pmoved", "/private", text="Harbours")
    site["/pmoved"] = redirect("/p1", 301)
    site["/robots.txt"] = Reply(body="User-agent: *\nDisallow: /private")
    site["/p2"] = [Reply(500), page(text="Back again")]
    begin(crawld, journal, journal.job())

    output = crawld.crawl(journal.job())

    assert sorted(output.pages) == ["/", "/p2"] and feed(output) == {"/p2": "added"}


def test_a_sitemap_brings_the_pages_that_it_dates_later(crawld, site, database):
    crawld.configure(database=database)
    journal = Journal(site, count=600, names_feed=False)
    job = journal.job(sitemaps=True, politeness={"per_host": 4})
    begin(crawld, journal, job)
    journal.edit("/p3", "/p590", "/p700")
    journal.editions["/p4"] += 1
    journal.dates["/p4"] += 60  # later than it was, though long before the page was read

    output = crawld.crawl(job)

    changed = dict.fromkeys(["/p3", "/p4", "/p590"], "changed")
    assert feed(output) == changed | {"/p700": "added"} and len(journal.asked()) == 4
    assert not feed(crawld.crawl(job)) and not journal.asked()


def test_a_sitemap_is_not_read_again_while_its_index_or_a_304_vouches(crawld, site):
    journal = Journal(site, count=4, names_feed=False)
    parts = {"/a.xml": journal.paths[:2], "/b.xml": journal.paths[2:]}

    def index(_):
        dates = {name: iso(max(map(journal.dates.get, paths))) for name, paths in parts.items()}
        listed = [f"<loc>{site.url(n)}</loc><lastmod>{d}</lastmod>" for n, d in dates.items()]
        entries = "".join(f"<sitemap>{each}</sitemap>" for each in [*listed, "<loc>/c.xml</loc>"])
        return Reply(body=f"<sitemapindex>{entries}</sitemapindex>", headers=XML)

    site["/sitemap.xml"] = index
    for name in parts:
        site[name] = lambda hit: Reply(body=journal.sitemap(parts[hit.path]), headers=XML)
    site["/c.xml"] = [Reply(body=journal.sitemap(["/p0"]), headers={"ETag": "c"}), Reply(304)]
    job = journal.job(sitemaps=True)
    begin(crawld, journal, job)
    journal.edit("/p3")

    assert feed(crawld.crawl(job)) == {"/p3": "changed"}
    assert sorted(site.paths()) == ["/", "/b.xml", "/c.xml", "/p3", "/sitemap.xml"]
    assert site.hits("/c.xml")[0].headers["if-none-match"] == "c" and not hints(crawld)


def test_dates_that_prove_false_cost_few_requests_and_are_believed_again(crawld, site):
    journal = Journal(site, count=200, names_feed=False)
    job = journal.job(sitemaps=True)
    begin(crawld, journal, job)
    requests = []
    for _ in range(2):
        journal.tell(*journal.paths)
        crawld.crawl(job)
        requests.append(len(journal.asked()))
    assert requests == [23, 3]
    assert f"the sitemaps of {site.url('')} have proved false" in hints(crawld)

    for _ in range(3):
        journal.edit(*journal.paths)
        crawld.crawl(job)

    assert len(journal.asked()) > 150 and "proved false" not in hints(crawld)


def test_the_summary_says_why_it_leans_on_the_budget(crawld, journal, site):
    journal.feed_length = 2
    recrawl = {"feeds": [site.url("/gone.xml")]}
    job = journal.job(budget=100, sitemaps=True, recrawl=recrawl)
    begin(crawld, journal, job)
    journal.edit("/p1", "/p2", "/p4")
    journal.edit("/p3", tell=False)

    said = crawld("run", crawld.job_file(job)).stdout

    assert f"the feed {site.url('/feed')} has had more entries than it lists" in said
    assert "1 of the site's feeds could not be read" in said
    assert "1 of the pages had changed with no later date in a sitemap" in said
    assert "57 by the budget" in said and "about 100.0% of the pages" in said


def test_the_summary_says_if_max_age_cannot_be_kept(crawld, site):
    journal = Journal(site, count=20)
    job = journal.job(recrawl={"max_age": "1s"}, politeness={"delay": "120ms"})

    assert "recrawl.max_age of 1s cannot be kept" in crawld("run", crawld.job_file(job)).stdout


@pytest.mark.parametrize(
    "edit", [{"content": "markdown"}, {"scope": {"exclude": ["/p1$"]}}, {"recrawl": {}}], ids=str
)
def test_a_run_is_whole_after_an_edit_that_bears_on_any_page(crawld, journal, edit):
    begin(crawld, journal, journal.job())

    assert not crawld.crawl(journal.job() | edit).manifest["partial"]
    assert len(journal.asked()) >= 59
    assert crawld.crawl(journal.job() | edit).manifest["partial"] == ("recrawl" not in edit)


def test_a_run_is_whole_under_full_and_after_an_edit_of_a_profile(crawld, journal, tmp_path):
    (tmp_path / "profiles").mkdir()
    crawld.configure(profiles=str(tmp_path / "profiles"))
    begin(crawld, journal, journal.job())

    crawld("run", crawld.job_file(journal.job()), "--full")
    crawld.crawl(journal.job())
    (tmp_path / "profiles/own.yaml").write_text("marks: [p]")
    crawld.crawl(journal.job())

    assert [crawld.output(run=n).manifest["partial"] for n in (2, 3, 4)] == [False, True, False]
    assert len(journal.asked()) == 120


def test_a_budget_that_is_added_builds_on_a_whole_run_that_no_limit_has_cut(crawld, journal, site):
    crawld.crawl(feeding(site))

    cut = crawld.crawl(journal.job(limits={"max_pages": 10}))
    assert "recrawl.budget applies only after a whole run" in hints(crawld)
    whole = crawld.crawl(journal.job())
    journal.edit("/p1")

    assert not cut.manifest["partial"] and not whole.manifest["partial"]
    assert sorted(crawld.crawl(journal.job()).pages) == ["/", "/p1"]


def test_news_outlasts_a_run_that_is_cut_short(crawld, journal):
    begin(crawld, journal, journal.job())
    journal.edit("/p1", "/p80", "/p81", "/p82")

    cut = crawld.crawl(journal.job(limits={"max_pages": 2}))
    rest = crawld.crawl(journal.job())

    assert cut.manifest["reason"] == "max_pages"
    assert (feed(cut) | feed(rest)).keys() == {"/p1", "/p80", "/p81", "/p82"}


def test_links_for_which_max_pages_leaves_no_room_wait_for_the_next_runs(crawld, journal):
    begin(crawld, journal, journal.job())
    new = journal.links["/p1"] = [f"/p{number}" for number in range(70, 78)]
    journal.edit("/p1", *new, tell=False)
    journal.tell("/p1")

    feeds = [feed(crawld.crawl(journal.job(limits={"max_pages": 5}))) for _ in range(2)]

    assert sorted([*feeds[0], *feeds[1]]) == ["/p1", *new]


def test_a_failed_run_costs_no_entry_of_a_feed_whose_clock_is_ahead(crawld, journal, site):
    begin(crawld, journal, journal.job())
    site["/"] = [Reply(500), page(text="Harbours", head=FEED_LINK)]
    crawld.crawl(journal.job(), status=1)
    journal.edit("/p1", tell=False)
    journal.entries.append(("/p1", time.time() + 600))

    assert feed(crawld.crawl(journal.job()))["/p1"] == "changed"


def test_one_sites_false_dates_do_not_silence_anothers(crawld, sites):
    liar, honest = (Journal(sites(host), names_feed=False) for host in ("127.0.0.1", "127.0.0.2"))
    job = liar.job(sitemaps=True) | {"seeds": [liar.site.url(), honest.site.url()]}
    crawld.crawl(job)

    for path in ("/p1", "/p2", "/p3"):
        liar.tell(*liar.paths)
        honest.edit(path)
        assert feed(crawld.crawl(job)) == {path: "changed"}


def test_a_broken_link_is_tried_again_when_another_page_gains_it(crawld, journal):
    journal.links["/p1"] = ["/p70"]
    begin(crawld, journal, journal.job())
    journal.links["/p2"] = ["/p70"]
    journal.edit("/p2", "/p70", tell=False)
    journal.tell("/p2")

    assert feed(crawld.crawl(journal.job())) == {"/p2": "changed", "/p70": "added"}


def test_a_page_that_comes_nearer_brings_what_max_depth_kept_out(crawld, journal, site):
    journal.links |= {"/p1": ["/p70"], "/p70": ["/p71"]}
    journal.edit("/p70", "/p71", tell=False)
    job = journal.job(limits={"max_depth": 2})
    begin(crawld, journal, job)
    site["/"] = page(*journal.paths, "/p70", text="Harbours")

    assert feed(crawld.crawl(job))["/p71"] == "added"


def test_links_with_a_new_version_do_not_make_the_feed_grow(crawld, site):
    def build(version):
        site["/"] = page(*(f"/p{n}?v={version}" for n in range(30)), text="Harbours")

    site.default = lambda hit: page(text=f"The words of {hit.path.partition('?')[0]}, and others")
    job = feeding(site, recrawl={"budget": 2})
    build(1)
    crawld.crawl(job)
    build(2)

    changes = feed(crawld.crawl(job)) | feed(crawld.crawl(job))

    assert all(changes[f"/p{n}?v=1"] == "removed" for n in range(30))


def test_an_update_has_revisits_and_export_takes_the_last_whole_run(crawld, journal):
    job = journal.job(budget=3, outputs=["jsonl", "warc"])
    begin(crawld, journal, job)

    index = (crawld.crawl(job).path / "index.cdxj").read_text()
    whole = crawld("export", "job", "site.wacz")
    update = crawld("export", "job", "site.wacz", "--run", 2, status=2)

    assert index.count("warc/revisit") == 3
    assert "run 1 of job, with 61 pages" in whole.stdout and "1 later update run" in whole.stderr
    assert "run 2 is an update" in update.stderr


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"outputs": ["links"]}, "cannot make a link report"),
        ({"changes": {"remove_after": 2}}, "cannot tell that nothing links to a page"),
        ({"outputs": ["jsonl"], "keep_runs": 3}, "would delete the only copy"),
        ({"schedule": {"cron": "@yearly"}}, "recrawl.max_age: cannot be kept"),
        ({"recrawl": {"budget": 1, "trust_lastmod": True}}, "has no effect with a budget"),
        ({"recrawl": {"max_age": "1d"}}, "has no effect without recrawl.budget"),
        ({"recrawl": {"feeds": ["http://site.test/feed"]}}, "has no effect without recrawl.budget"),
    ],
)
def test_what_cannot_go_with_a_budget_is_refused(crawld, journal, keys, cause):
    assert cause in crawld("check", crawld.job_file(journal.job() | keys), status=2).stderr
