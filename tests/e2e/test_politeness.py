import threading

from tests.support.program import job, wait_until
from tests.support.site import Reply, page


def fill(site, folder, count, **reply):
    """A folder whose index links to `count` pages."""
    site[folder] = page(*map(str, range(count)), **reply)
    for number in range(count):
        site[f"{folder}{number}"] = page(**reply)
    return site.url(folder)


def test_two_jobs_on_one_host_share_its_permits(crawld, site):
    jobs = [
        job(fill(site, f"/{name}/", 15, delay=0.1), name=name, politeness={"per_host": 3})
        for name in "ab"
    ]
    crawld.serve().drop(*jobs)

    assert [len(crawld.wait_for(name).records) for name in "ab"] == [16, 16]
    assert site.most_at_once() == 3


def test_two_jobs_on_one_host_keep_its_delay_between_them(crawld, site):
    polite = {"delay": "150ms"}
    crawld.serve().drop(*(job(fill(site, f"/{n}/", 5), name=n, politeness=polite) for n in "ab"))

    assert [len(crawld.wait_for(name).records) for name in "ab"] == [6, 6]
    assert site.most_at_once() == 1
    assert min(site.idle_gaps()) >= 0.15


def test_the_strictest_job_sets_the_pace_until_it_is_done(crawld, site):
    strict = job(fill(site, "/strict/", 3), name="strict", politeness={"delay": "200ms"})
    eager = job(fill(site, "/eager/", 60, delay=0.05), name="eager", politeness={"per_host": 8})

    crawld.crawl(strict, eager)

    last = max(place for place, hit in enumerate(site.log) if hit.path.startswith("/strict"))
    assert min(site.idle_gaps()[:last]) >= 0.2
    assert 1 < site.most_at_once() <= 8


def test_the_settings_bound_every_job_and_ports_are_one_host(crawld, sites):
    crawld.configure(politeness={"min_delay": "100ms", "max_per_host": 1})
    one, other = sites(), sites()
    other.log = one.log

    crawld.crawl(job(fill(one, "/", 4), fill(other, "/", 4), politeness={"per_host": 9}))

    assert len(one.paths()) == 10
    assert min(one.idle_gaps()) >= 0.1


def test_a_slow_host_with_a_long_queue_does_not_hold_up_a_fast_one(crawld, sites):
    crawld.configure(pools={"fetcher": {"size": 4}})
    slow, fast, never = sites("127.0.0.2"), sites("127.0.0.3"), threading.Event()
    slow["/"] = page(*map(str, range(1000)))
    slow["/robots.txt"] = Reply(404)
    slow.default = page(wait_for=never)
    crawld.serve().drop(job(slow.url(), name="slow", politeness={"per_host": 3}))
    wait_until(lambda: len(slow.paths()) == 4)

    crawld.drop(job(fill(fast, "/", 50), name="fast"))

    assert len(crawld.wait_for("fast").records) == 51
    assert len(slow.paths()) == 4  # not one of the slow host's answers has come yet
    assert crawld.status("slow")["pending"] == 1000
    busy = [worker for worker in crawld.json("workers") if worker["state"] == "run"]
    assert sorted(worker["item"] for worker in busy) == [slow.url(f"/{n}") for n in range(3)]
    assert all(0 < worker["time_left"] <= 30 for worker in busy)
    crawld.stop(9)


def test_jobs_share_scarce_fetchers_by_priority(crawld, sites):
    crawld.configure(pools={"fetcher": {"size": 1}})
    high, low = sites("127.0.0.2"), sites("127.0.0.3")
    low.log = high.log
    jobs = [
        job(fill(site, f"/{name}/", 80, delay=0.02), name=name, priority=priority)
        for site, name, priority in ((high, "high", 3), (low, "low", 1))
    ]

    crawld.crawl(*jobs)

    paths = high.paths()
    both_busy = max(paths.index("/high/0"), paths.index("/low/0"))
    share = sum(path.startswith("/high") for path in paths[both_busy:][:60]) / 60
    assert 0.6 <= share <= 0.85


def test_retry_after_holds_the_whole_host(crawld, site):
    site["/"] = page("/busy", "/next")
    site["/busy"] = [Reply(429, headers={"Retry-After": "2"}), page()]
    site["/next"] = page()

    pages = crawld.crawl(job(site.url())).pages

    assert {record["status"] for record in pages.values()} == {200}
    assert site.hits("/next")[0].start - site.hits("/busy")[0].end >= 2


def test_a_host_that_asks_for_too_long_a_wait_is_blocked_in_this_run_and_the_next(crawld, site):
    site["/"] = page("/busy", "/next")
    site["/busy"] = Reply(503, headers={"Retry-After": "7200"})

    pages = crawld.crawl(job(site.url())).pages
    asked = len(site.log)
    again = crawld.crawl(job(site.url()), status=1).pages

    assert pages["/busy"]["status"] == 503
    assert (pages["/next"]["outcome"], pages["/next"]["error"]) == ("blocked", "delay")
    assert (again["/"]["outcome"], again["/"]["error"]) == ("blocked", "delay")
    assert site.paths() == ["/", "/busy"]
    assert len(site.log) == asked


def test_retries_back_off_and_the_last_answer_is_the_record(crawld, site):
    site["/"] = page("/flaky", "/broken", "/gone")
    site["/flaky"] = [Reply(500), Reply(408), page(title="At last")]
    site["/broken"] = Reply(500, "<title>Oops</title>")

    pages = crawld.crawl(job(site.url(), fetch={"retries": 2})).pages

    assert (pages["/flaky"]["status"], pages["/flaky"]["title"]) == (200, "At last")
    assert (pages["/broken"]["outcome"], pages["/broken"]["status"]) == ("fetched", 500)
    first, second, third = site.hits("/broken")
    assert second.start - first.end >= 1
    assert third.start - second.end >= 2
    assert len(site.hits("/gone")) == 1


def test_names_that_share_an_address_are_crawled_a_few_at_a_time(crawld, site):
    go_on = threading.Event()
    site.default = page(wait_for=go_on)
    seeds = [f"http://n{n}.localhost:{site.port}/" for n in range(30)]
    crawld.configure(politeness={"hosts_per_address": 3})
    crawld.serve().drop(job(*seeds, politeness={"robots": False}))

    wait_until(lambda: len(site.log) == 3)
    wait_until(lambda: "politeness.hosts_per_address" in crawld("explain", "job").stdout)
    assert crawld.metric("crawld_workers", pool="fetcher", state="run") == 3
    go_on.set()

    assert len(crawld.wait_for().records) == 30
    assert site.most_at_once() == 3
    wait_until(lambda: site.connections() <= 3)


def test_behind_a_proxy_the_address_of_a_name_is_not_asked_for(crawld, site):
    go_on = threading.Event()
    site.default = page(wait_for=go_on)
    seeds = [f"http://n{n}.localhost/" for n in range(5)]
    crawld.configure(politeness={"hosts_per_address": 1})
    through_site = job(*seeds, fetch={"proxy": site.url("")}, politeness={"robots": False})
    crawld.serve().drop(through_site)

    wait_until(lambda: len(site.log) == 5)
    go_on.set()
    assert len(crawld.wait_for().records) == 5
