"""An update run sees few pages, and the feed's guards hold all the same."""

import threading
from dataclasses import replace

import pytest

from tests.support.feeds import feed, held
from tests.support.journal import XML, Journal, readers_copy
from tests.support.site import Reply, page, redirect

NOTICE = "We are away for maintenance, and will be back as soon as all of the work has been done."
BAD_DAYS = {
    "404": Reply(404),
    "a long notice": page(text=NOTICE),
    "a short one": page(text="Away"),
    "noindex": page(text=NOTICE, head="<meta name=robots content=noindex>"),
    "a redirect": redirect("/", 301),
}


@pytest.mark.parametrize("budget", [1, 20])
@pytest.mark.parametrize("answer", BAD_DAYS.values(), ids=BAD_DAYS)
def test_a_bad_day_does_not_slip_in_a_few_pages_at_a_time(crawld, site, answer, budget):
    journal = Journal(site, count=150)
    job = journal.job(budget, politeness={"per_host": 4})
    crawld.crawl(job)

    site.default = answer
    bad = [crawld.crawl(job) for _ in range(2)]
    site.default = journal.answer
    good = crawld.crawl(job)

    assert all(held(output) and not feed(output) for output in bad)
    assert not held(good) and not feed(good)


@pytest.mark.parametrize("answer", [Reply(404), page(text=NOTICE)], ids=["404", "a notice"])
def test_a_section_that_is_down_stays_held(crawld, site, answer):
    journal = Journal(site, count=300)
    job = journal.job(budget=20, politeness={"per_host": 4})
    crawld.crawl(job)
    for path in journal.paths[::2]:
        site[path] = answer

    outputs = [crawld.crawl(job) for _ in range(5)]

    first = next(place for place, output in enumerate(outputs) if held(output) > 10)
    assert not any(feed(output) for output in outputs[first:])


def test_one_deletion_is_published_and_many_once_they_are_approved(crawld, site, database):
    crawld.configure(database=database)
    journal = Journal(site, count=150)
    job = journal.job(budget=5, politeness={"per_host": 4})
    crawld.crawl(job)
    journal.delete("/p0")
    journal.tell("/p0")
    assert feed(crawld.crawl(job)) == {"/p0": "removed"}

    journal.delete(*journal.paths[1:])
    assert held(crawld.crawl(job))
    for _ in range(2):  # the first has a whole run find the rest
        crawld("approve", "job")
        output = crawld.crawl(job)

    assert not held(output) and list(readers_copy(crawld)) == ["/"]


def test_a_page_that_is_made_private_leaves_with_the_second_run(crawld, site):
    journal = Journal(site)
    crawld.crawl(journal.job())
    site["/p5"] = Reply(403)
    journal.tell("/p5")

    assert [feed(crawld.crawl(journal.job())) for _ in range(2)] == [{}, {"/p5": "removed"}]


def test_a_detour_of_the_seed_brings_no_page_into_the_feed_later(crawld, site):
    journal = Journal(site, count=5)
    home = page(*journal.paths, text="Harbours")
    site["/"] = [home, redirect("/away"), home]
    site["/away"] = page(text=NOTICE)
    job = journal.job(budget=20)
    crawld.crawl(job)

    assert [feed(crawld.crawl(job)) for _ in range(3)] == [{}, {}, {}]
    assert len(site.hits("/away")) == 1


def test_a_duplicate_takes_the_place_of_a_page_that_changes_or_goes(crawld, site, database):
    crawld.configure(database=database)
    journal = Journal(site, count=30)
    same = page(text="The one text that three of the pages have")
    site["/p1"] = site["/p10"] = site["/p11"] = same
    job = journal.job(changes={"dedupe": "content"})
    crawld.crawl(job)

    site["/p1"] = page(text="Now it has a text that is all its own")
    journal.tell("/p1")
    assert feed(crawld.crawl(job)) == {"/p1": "changed", "/p10": "added"}
    site["/p10"] = Reply(404)
    journal.tell("/p10")
    assert feed(crawld.crawl(job)) == {"/p10": "removed", "/p11": "added"}
    site["/p2"] = same
    journal.tell("/p2")
    assert feed(crawld.crawl(job)) == {"/p2": "changed", "/p11": "removed"}


def test_a_new_destination_gets_every_page_though_their_runs_are_deleted(crawld, sites):
    journal, hook = Journal(sites(), count=20), sites()
    hook.default = Reply(200)
    crawld.configure(destinations={"hook": {"kind": "http", "url": hook.url("/in")}})
    job = journal.job(budget=2, keep_runs=1)
    for _ in range(3):
        crawld.crawl(job)

    outputs = [crawld.crawl(job | {"deliver": ["hook"]}).manifest for _ in range(2)]

    sent = b"".join(hit.body for hit in hook.log).decode()
    assert all(f'{path}"' in sent for path in journal.paths)
    assert [each["partial"] for each in outputs] == [False, True]


@pytest.mark.parametrize("late", ["/p1", "/feed"])
def test_an_edit_while_its_page_was_on_the_way_is_read_by_the_next_run(crawld, site, late):
    journal = Journal(site, count=3)
    job = journal.job(politeness={"per_host": 4})
    is_edited = threading.Event()

    def before_the_edit(hit):
        answer = journal.answer(hit)
        journal.edit("/p1")
        del site["/p1"]
        is_edited.set()
        return replace(answer, delay=1.5 * (late == "/p1"))

    def after_the_edit(_):
        is_edited.wait(30)
        site["/feed"] = answer = Reply(body=journal.feed(), headers=XML)
        return replace(answer, delay=1.5 * (late == "/feed"))

    site["/p1"], site["/feed"] = before_the_edit, after_the_edit
    crawld.crawl(job)

    assert feed(crawld.crawl(job)) == {"/p1": "changed"}
