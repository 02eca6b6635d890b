"""Sites without an end are left soon, and sites that only look like them lose no page."""

import itertools
import re
import signal

import pytest

from crawld.model.dates import MONTHS
from tests.support.feeds import feed, feeding, held
from tests.support.program import job, wait_until
from tests.support.shops import Chain, Figures, Parts, Shop
from tests.support.site import Reply, page, redirect


def calendar(hit):
    """Months without end, and without events."""
    if not (found := re.fullmatch(r"/events\?month=(\d+)-(\d+)", hit.path)):
        return page("/events?month=2031-03", text="Welcome") if hit.path == "/" else Reply(404)
    month = int(found[1]) * 12 + int(found[2]) - 1
    links = [f"/events?month={each // 12}-{each % 12 + 1:02}" for each in (month - 1, month + 1)]
    return page(*links, title=f"{found[1]}-{found[2]}", text="Nothing is planned.")


def test_a_shop_ends_by_itself_with_every_product_and_its_feed_does_not_grow(
    crawld, site, database
):
    crawld.configure(database=database)
    site.default = shop = Shop()
    spec = feeding(site, changes={"remove_after": 1})

    first = crawld.crawl(spec)

    assert {*shop.products, *shop.events} <= feed(first).keys()
    assert len(site.log) <= 2 * shop.perfect and len(feed(first)) < 1.1 * shop.perfect
    counts = first.manifest["counts"]
    assert (first.manifest["reason"], counts["outcomes"]["expired"]) == (None, 0)
    [status] = crawld.json("status", "job")
    assert status["pending"] == 0 and len(first.records) == sum(counts["outcomes"].values())
    dead_ends = {each["pattern"]: each["parked"] for each in status["dead_ends"]}
    assert {"/category/*?*", "/category/*?page", "/calendar/{n}/{n}", "/help/**"} <= set(dead_ends)
    assert sum(dead_ends.values()) == counts["skipped"]["dead_end"]

    site.log.clear()
    second = crawld.crawl(spec)

    assert len(site.log) <= 2 * shop.perfect and held(second) == 0
    assert "removed" not in feed(second).values() and len(feed(second)) < 15


@pytest.mark.parametrize("generated", [Parts(1000), Figures(100), Chain(150)], ids=type)
def test_pages_that_differ_only_a_little_are_all_read(crawld, site, generated):
    site.default = generated

    output = crawld.crawl(feeding(site))

    assert set(generated.paths) <= feed(output).keys()
    assert "dead_end" not in output.manifest["counts"]["skipped"]


@pytest.mark.parametrize("path", ["/part/{}", "/page/{}", "/view?nr={}", "/?page={}"])
def test_a_chain_of_pages_that_say_only_their_own_number_is_read_to_its_end(crawld, site, path):
    paths = [path.format(number) for number in range(1, 121)]
    site["/"] = page(paths[0])
    for number, each in enumerate(paths, 1):
        site[each] = page(*paths[number : number + 1], text=f"Number {number}")

    assert set(paths) <= feed(crawld.crawl(feeding(site))).keys()


def test_one_long_list_among_many_that_have_run_out_is_read_to_its_end(crawld, site):
    def listing(hit):
        name, number = re.fullmatch(r"/c/(\w+)(?:\?page=(\d+))?", hit.path).groups("1")
        has_more = name == "long" and int(number) <= 8
        text = f"Item {name}{number}x" if has_more or number == "1" else "That is all."
        return page(f"?page={int(number) + 1}", text=text)

    site["/"] = page("/c/long", *(f"/c/short{number}" for number in range(60)))
    site["/robots.txt"] = ""
    site.default = listing

    crawld.crawl(job(site.url()))

    assert "/c/long?page=8" in site.paths() and len(site.paths()) < 200


@pytest.mark.parametrize("way", ["/file/{}", "/go/{}"])
def test_pages_that_say_nothing_new_but_lead_to_some_that_do_are_read(crawld, site, way):
    for number in range(100):
        site[f"/list?page={number}"] = page(way.format(number), f"?page={min(number + 1, 99)}")
        site[f"/go/{number}"] = redirect(f"/file/{number}")
        site[f"/file/{number}"] = page(text=f"Report {number}")

    output = crawld.crawl(job(site.url("/list?page=0")))

    assert sum(path.startswith("/file/") for path in output.pages) == 100


def test_a_later_version_of_a_manual_keeps_its_one_page_that_differs(crawld, site):
    site["/"] = page("/docs/one/0", text="Versions")
    for version, then in (("one", "/docs/two/0"), ("two", "/")):
        for number in range(80):
            text = f"Chapter {number}" if number < 79 else f"New in version {version}"
            site[f"/docs/{version}/{number}"] = page(
                f"{number + 1}" if number < 79 else then, text=text
            )

    assert "/docs/two/79" in crawld.crawl(job(site.url())).pages


def posts(body, url="/?post={}"):
    """An index and 80 pages, all with one title."""
    paths = [url.format(number) for number in range(80)]
    pages = {
        path: Reply(body="<title>Diary</title>" + body.format(n=n, next=paths[(n + 1) % 80]))
        for n, path in enumerate(paths)
    }
    return {"/": page(*paths[: 1 if "{next}" in body else None]), **pages}


@pytest.mark.parametrize(
    "pages",
    [
        posts("<article><h2><a href='/?post={n}'>Entry</a></h2>Story s{n}x</article>"),
        posts("<div><a href='{next}'><img src=a.png></a>Story s{n}x</div>", "/?album=1&photo={}"),
        posts(
            "<li><h4><a href=/ada>Ada</a></h4>Post p{n}x</li><a href='{next}'>Next</a>"
            "<a href='?order=up'>Up</a><a href='?view=flat'>Flat</a>",
            "/?lang=en&page={}",
        ),
        posts("Bolt 8 x {n}", "/?width=8&length={}"),
        posts("<table><tr><td>Sunrise<td>07:{n:02}:00</table><a href='{next}'>Next</a>", "/d/{}"),
        posts("<img src='/img?id={n}'><a href='{next}'>Next</a>", "/view/{}"),
    ],
    ids=["posts", "photos", "a thread", "sizes", "times", "scans"],
)
def test_pages_that_look_like_views_of_one_another_are_all_read(crawld, site, pages):
    for path, reply in pages.items():
        site[path] = reply

    assert pages.keys() <= feed(crawld.crawl(feeding(site))).keys()


def test_the_few_real_pages_among_empty_or_dead_ones_are_found(crawld, site):
    says = "<meta name=robots content=noindex>"
    site["/"] = page("/archive", *(f"/product/{n}" for n in range(100)))
    site["/archive"] = page(*(f"/story/{n}" for n in range(400)), head=says)
    for n in range(100):
        site[f"/product/{n}"] = page(f"/reviews/{n}", text=f"Product p{n}x")
        site[f"/reviews/{n}"] = page(text="Lovely" if n == 90 else "No reviews yet")
        site[f"/story/{300 + n}"] = page(text=f"Story s{n}x")

    found = feed(crawld.crawl(feeding(site)))

    assert {"/reviews/90", *(f"/story/{300 + n}" for n in range(100))} <= found.keys()


@pytest.mark.parametrize("url", ["/events/{0}{1:02}", "/t?monat={1}&jahr={0}", "/c?offset={2}"])
def test_a_calendar_ends_whatever_its_urls_and_its_extras(crawld, site, url):
    months = {url.format(n // 12, n % 12 + 1, n - 24300): n for n in range(24100, 24500)}
    paths = list(months)
    site["/"] = page(paths[200])
    for place, (path, n) in enumerate(months.items()):
        links = [*paths[max(0, place - 1) : place + 2], f"/export/{n}.ics"]
        name = f"{MONTHS[n % 12]} {n // 12}"
        site[path] = page(*links, title=name, text=f"You are visitor {n * 7}.<p>")
        site[links[-1]] = Reply(body=f"X-NAME:{n}", headers={"Content-Type": "text/calendar"})

    crawld.crawl(job(site.url()))

    assert len(site.log) < 130


@pytest.mark.parametrize(
    ("links", "outputs"),
    [
        ("<a href=/go/{}>Next</a>", ["changes"]),
        ("<a href=/month/{}>Next</a>", ["changes"]),
        ("<a href=/month/{0}/>Next</a><a href=/go/{0}>On</a>", ["changes"]),
        ("<iframe src=/go/{}></iframe>", ["changes", "warc"]),
    ],
)
def test_a_calendar_ends_though_each_step_redirects(crawld, site, database, links, outputs):
    crawld.configure(database=database)
    site["/"] = page("/month/0/", text="Welcome")
    for n in range(400):
        site[f"/go/{n}"] = site[f"/month/{n}"] = redirect(f"/month/{n}/")
        site[f"/month/{n}/"] = page(text=f"Nothing is planned. {links.format(n + 1)}")

    output = crawld.crawl(job(site.url(), outputs=outputs))

    assert len(site.log) < 200 and len(feed(output)) < 6
    assert output.manifest["counts"]["outcomes"]["expired"] == 0


@pytest.mark.parametrize(("name", "requests", "entries"), [("{}", 100, 6), ("{}.html", 200, 70)])
def test_a_calendar_ends_though_it_links_to_its_former_origin(
    crawld, site, sites, database, name, requests, entries
):
    crawld.configure(database=database)
    former = sites("127.0.0.2")
    months = [f"/month/{name.format(n)}" for n in range(400)]
    site["/"] = page(months[0], text="Welcome")
    for month, later in itertools.pairwise(months):
        former[month] = redirect(site.url(month))
        site[month] = page(former.url(later), text="Nothing is planned.")

    output = crawld.crawl(job(site.url(), outputs=["changes"], scope={"mode": "any"}))

    assert len(site.log) < requests and len(feed(output)) < entries
    assert output.manifest["counts"]["changes"]["useless"] > 30


def test_useful_pages_behind_another_origins_redirects_are_all_read(crawld, site, sites):
    counter = sites("127.0.0.2")
    site["/"] = page(*(f"/post/{n}" for n in range(60)), "/list/0", text="Welcome")
    for n in range(200):
        counter[f"/go?id={n}"] = redirect(site.url(f"/post/{n}"))
        site[f"/post/{n}"] = page(text=f"Story s{n}x")
    for n in range(100):
        links = [counter.url(f"/go?id={2 * n + each}") for each in (0, 1)]
        site[f"/list/{n}"] = page(*links, f"/list/{min(n + 1, 99)}", text=f"Digest d{n}x")

    output = crawld.crawl(job(site.url(), outputs=["changes"], scope={"mode": "any"}))

    assert sum("/post/" in url for url in feed(output)) == 200


@pytest.mark.parametrize("others", [0, 1])
def test_a_calendar_of_files_ends_whichever_rows_its_months_get(crawld, site, others):
    site["/"] = page(*["/about"] * others, "/month/0.html", text="Welcome")
    for n in range(400):
        site[f"/month/{n}.html"] = page(f"{n + 1}.html", f"/{n}.ics", text="Nothing is planned.")
    site.default = Reply(body="BEGIN:VCALENDAR", headers={"Content-Type": "text/calendar"})

    crawld.crawl(job(site.url()))

    assert sum("month" in path for path in site.paths()) < 200


def test_each_view_names_a_dead_end_and_its_lines_of_yaml_pin_and_lift_it(crawld, site):
    site.default = calendar
    crawld.serve().drop(job(site.url()))
    crawld.wait_for()
    months = sorted(path for path in site.paths() if "month" in path)
    assert len(months) < 50

    [dead_end] = crawld.status()["dead_ends"]
    year, month = map(int, months[-1].partition("=")[2].split("-"))
    parked = site.url(f"/events?month={year + month // 12}-{month % 12 + 1:02}")
    for command in (["status", "job"], ["explain", "job"], ["explain", "job", parked]):
        said = crawld(*command).stdout
        assert re.search(r"/events\?month: \d+ pages in a row said nothing new", said)
        assert f"exclude: ['{dead_end['exclude']}']" in said and "dead_ends: follow" in said
    assert "said nothing new" in crawld("explain", "job", site.url(months[-1])).stdout
    assert "job: dead ends: /events?month" in crawld("status").stdout

    pinned = job(site.url(), name="pinned", scope={"exclude": [dead_end["exclude"]]})
    lifted = job(site.url(), name="lifted", scope={"dead_ends": "follow"}, limits={"max_pages": 90})
    crawld.drop(pinned, lifted)
    assert list(crawld.wait_for("pinned").pages) == ["/"]
    assert len(crawld.wait_for("lifted").pages) == 90


def test_what_a_sitemap_lists_or_the_feed_has_is_never_parked(crawld, site):
    site.default = calendar
    known = feed(
        crawld.crawl(feeding(site, scope={"dead_ends": "follow"}, limits={"max_pages": 70}))
    )
    listed = [f"/events?month={year}-01" for year in range(2040, 2100)]
    site["/map.txt"] = Reply(body="\n".join(map(site.url, listed)))

    spec = feeding(site, sitemaps=[site.url("/map.txt")], changes={"remove_after": 1})
    output = crawld.crawl(spec)

    assert {*known, *listed} <= output.pages.keys()
    assert feed(output).items() >= dict.fromkeys(listed, "added").items() and held(output) == 0
    assert len(feed(output)) <= len(listed) + 2  # the neighbours of the first month that is read


def test_a_dead_end_outlasts_kills(crawld, site, database):
    crawld.configure(database=database)
    site.default = calendar
    spec = crawld.job_file(job(site.url(), politeness={"delay": "20ms"}))
    for requests in (15, 30):
        running = crawld.start("run", spec)
        wait_until(lambda: len(site.log) >= requests)  # noqa: B023
        running.send_signal(signal.SIGKILL)
        running.wait()

    crawld("run", spec)

    assert len(crawld.output().records) < 50


def test_a_link_check_ends_too_and_says_what_it_did_not_check(crawld, site):
    site.default = calendar

    done = crawld("links", site.url(), "--delay", "0")

    assert "URLs in dead ends" in done.stdout + done.stderr and len(site.log) < 60
