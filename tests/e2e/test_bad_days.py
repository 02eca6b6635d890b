"""What the feed's readers have must outlast expired sessions, walls and maintenance."""

import itertools
import uuid

import pytest

from tests.support.feeds import QUICK, feed, feeding, held
from tests.support.living import Living
from tests.support.program import job, wait_until
from tests.support.site import Reply, page, redirect
from tests.support.walls import CHALLENGES, MAINTENANCE, NOINDEX, SHELL, SIGN_IN, UNKNOWN_WALLS

PATHS = [f"/{n}" for n in range(30)]


@pytest.fixture
def living(site):
    living = Living(site)
    for path in PATHS:
        living.put(path)
    living.put("/", *PATHS)
    return living


@pytest.mark.parametrize("status", [302, 301])
def test_an_expired_session_leaves_the_readers_copy_untouched(crawld, site, living, status):
    spec = feeding(site, changes={"max_removed": "100%"})
    crawld.crawl(spec)

    for path in ["/", *PATHS]:
        living.faults[path] = redirect(f"/door?next={path}", 302 if path == "/" else status)
        living.faults[f"/door?next={path}"] = SIGN_IN
    living.faults["/forgot"] = page(text="Type your address")
    expired = crawld.crawl(spec)

    assert (feed(expired), held(expired)) == ({}, 0)
    assert expired.manifest["counts"]["warnings"] == {"login": 31}
    assert expired.pages["/door?next=/1"]["text"] is None
    living.faults = {}
    assert feed(crawld.crawl(spec)) == {}


def test_a_seeds_detour_brings_no_new_pages_however_long_it_lasts(crawld, site, living, database):
    crawld.configure(database=database)
    living.put("/home", *PATHS)
    usual = {"/": redirect("/home")}
    living.faults = usual
    assert len(feed(crawld.crawl(feeding(site)))) == 31

    living.put("/maintenance", "/status")
    living.put("/status")
    living.faults = {"/": redirect("/maintenance"), "/3": redirect("/status?from=3")}
    living.faults["/status?from=3"] = MAINTENANCE
    assert feed(crawld.crawl(feeding(site))) == {}
    again = crawld("run", crawld.job_file(feeding(site)))
    assert feed(crawld.output(run=3)) == {}
    assert f"the feed goes without {site.url('/maintenance')} and 2 more" in again.stdout

    living.faults = usual
    living.put("/new")
    living.put("/1", "/new")
    assert feed(crawld.crawl(feeding(site))) == {"/1": "changed", "/new": "added"}

    living.faults = {"/": redirect("/maintenance")}
    crawld("run", crawld.job_file(feeding(site)), "--full")
    assert feed(crawld.output(run=5))["/maintenance"] == "added"


def test_a_new_seed_that_always_redirects_is_on_no_detour(crawld, site, sites, living):
    other = sites()
    other["/"] = redirect("/en/")
    other["/en/"] = page(text="Welcome")
    crawld.crawl(feeding(site))

    assert feed(crawld.crawl(feeding(site) | {"seeds": [site.url(), other.url()]})) == {
        "/en/": "added"
    }


@pytest.mark.parametrize(
    ("answer", "released"), [(SIGN_IN, "removed"), (SHELL, "changed"), (MAINTENANCE, "changed")]
)
def test_pages_that_all_turn_into_something_else_are_held_until_approved(
    crawld, site, living, answer, released, database
):
    crawld.configure(database=database)
    crawld.crawl(feeding(site))

    living.faults = dict.fromkeys(PATHS, answer)
    bad = crawld.crawl(feeding(site))
    assert (feed(bad), held(bad)) == ({}, 30)

    living.faults = {}
    healed = crawld.crawl(feeding(site))
    assert (feed(healed), held(healed)) == ({}, 0)

    living.faults = dict.fromkeys(PATHS, answer)
    crawld.crawl(feeding(site))
    crawld("approve", "job")
    approved = crawld.crawl(feeding(site))
    assert (feed(approved), held(approved)) == (dict.fromkeys(PATHS, released), 0)


def test_doubtful_changes_count_with_the_removals_and_a_few_pass(crawld, site, living):
    for path in PATHS[:12]:
        living.pages[path] = (f"A long page about {path}. " * 20, ())
    crawld.crawl(feeding(site))

    for path in PATHS[:6]:
        living.put(path)
    living.faults = dict.fromkeys(PATHS[20:26], Reply(404))
    living.put("/29")
    both = crawld.crawl(feeding(site))
    assert (feed(both), held(both)) == ({"/29": "changed"}, 12)

    living.faults = {"/28": SIGN_IN}
    few = crawld.crawl(feeding(site, limits={"max_pages": 20}))
    assert (feed(few), held(few)) == (dict.fromkeys(PATHS[:6], "changed"), 6)


def test_an_approval_is_for_the_text_that_was_held(crawld, site, living):
    crawld.crawl(feeding(site))
    living.faults = dict.fromkeys(PATHS, SHELL)
    crawld.crawl(feeding(site))
    crawld("approve", "job")

    living.faults = dict.fromkeys(PATHS, MAINTENANCE)
    output = crawld.crawl(feeding(site))

    assert (feed(output), held(output)) == ({}, 30)


def test_a_small_site_survives_a_notice_with_a_late_date_and_a_request_id(crawld, site):
    def answer(hit):
        if is_down:
            text = f"We are working on the site. Request {uuid.uuid4()}"
            return page(text=text, headers={"Last-Modified": "Fri, 02 Jan 2026 00:00:00 GMT"})
        if "if-modified-since" in hit.headers:
            return Reply(304)
        headers = {"Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        return page(*PATHS[:4], text=f"Words of {hit.path}", headers=headers)

    site.default = answer
    site["/robots.txt"] = Reply(404)
    results = []
    for is_down in (False, True, False):  # noqa: B007 - `answer` reads it
        output = crawld.crawl(feeding(site))
        results.append((len(feed(output)), held(output)))

    assert results == [(5, 0), (0, 5), (0, 0)]


@pytest.mark.parametrize("target", ["/notice", "/notice?from={}"])
def test_a_notice_that_known_pages_redirect_to_is_not_added(crawld, site, living, target):
    crawld.crawl(feeding(site))

    for path in PATHS[1:]:
        living.faults[path] = redirect(target.format(path))
        living.faults[target.format(path)] = MAINTENANCE
    living.put("/moved")
    living.faults["/0"] = redirect("/moved")

    assert feed(crawld.crawl(feeding(site))) == {"/moved": "added"}


def test_a_new_version_takes_the_place_of_one_that_is_gone(crawld, site):
    living = Living(site)
    for version in ("/v1/", "/v2/"):
        living.pages.clear()
        living.put(version, f"{version}a")
        living.put(f"{version}a")
        living.faults = {"/": redirect(version)}
        output = crawld.crawl(feeding(site))

    assert feed(output) == {
        "/v1/": "removed",
        "/v1/a": "removed",
        "/v2/": "added",
        "/v2/a": "added",
    }


def test_a_new_page_gets_in_if_an_ordinary_page_links_to_it_too(crawld, site, living):
    crawld.crawl(feeding(site))

    living.faults["/0"] = Reply(body=SIGN_IN.body + '<nav><a href="/new">New</a></nav>')
    living.put("/new")
    living.put("/forgot")
    living.put("/29", "/new")

    assert feed(crawld.crawl(feeding(site))) == {"/29": "changed", "/new": "added"}


def test_the_pages_behind_a_challenge_do_not_count_as_unlinked(crawld, site, living):
    living.put("/0", "/child")
    living.put("/child")
    spec = feeding(site, changes={"remove_after": 1})
    crawld.crawl(spec)

    living.faults["/0"] = CHALLENGES["cloudflare"]

    assert feed(crawld.crawl(spec)) == {"/0": "removed"}


def test_a_challenge_is_reported_slows_the_crawl_and_changes_nothing(crawld, site):
    living = Living(site)
    paths = [f"/{name}" for name in CHALLENGES]
    for path in paths:
        living.put(path)
    living.put("/", *paths)
    spec = job(site.url(), outputs=["jsonl", "changes", "links"])
    crawld.crawl(spec)

    living.faults = dict(zip(paths, CHALLENGES.values(), strict=True))
    site.log.clear()
    walled = crawld.crawl(spec, status=1)  # its link report has checked next to nothing

    assert feed(walled) == {}
    assert walled.manifest["counts"]["warnings"] == {"challenge": len(paths)}
    for path in paths:
        record = walled.pages[path]
        assert (record["warning"], record["change"], record["text"]) == ("challenge", None, None)
    problems = walled.lines("links.jsonl")
    assert [problem["state"] for problem in problems] == ["unverified"] * len(paths)
    assert "a bot challenge by Anubis" in [problem["cause"] for problem in problems]
    assert site.paths() == ["/", *paths]
    assert min(site.idle_gaps()[2:]) >= 0.5


def test_a_page_that_turns_empty_and_noindex_at_once_is_no_evidence(crawld, site, living):
    living.faults = {"/29": SHELL}
    crawld.crawl(feeding(site))

    living.faults = dict(zip(PATHS, UNKNOWN_WALLS.values(), strict=False))
    living.faults["/28"] = page(text="A draft", head=NOINDEX)
    living.faults["/29"] = Reply(body=NOINDEX + SHELL.body)  # it was empty before
    walled = crawld.crawl(feeding(site))

    assert (feed(walled), held(walled)) == ({"/28": "removed", "/29": "removed"}, 0)


@pytest.mark.parametrize(("size", "lost"), [(10, 10), (10, 6), (1, 1)])
def test_most_of_a_small_site_is_not_removed_until_approved(crawld, site, size, lost):
    paths = ["/", *PATHS][:size]
    for path in paths:
        site[path] = page(*paths, text=f"Words of {path}")
    crawld.crawl(feeding(site))

    for path in paths[-lost:]:
        site[path] = page(*paths, text=f"Words of {path}", head=NOINDEX)
    output = crawld.crawl(feeding(site))
    assert (feed(output), held(output)) == ({}, lost)

    crawld("approve", "job")
    assert feed(crawld.crawl(feeding(site))) == dict.fromkeys(paths[-lost:], "removed")


def recrawls(crawld, spec):
    """Each `next` makes a run in one daemon, and gives its feed and the number held."""
    crawld.admit().serve()
    for run in itertools.count(1):
        crawld.put(spec)
        wait_until(lambda run=run: crawld.output(run=run).ended)
        yield feed(crawld.output(run=run)), held(crawld.output(run=run))


def test_a_page_that_is_made_private_is_removed_by_the_second_run(crawld, site, living, database):
    crawld.configure(database=database)
    runs = recrawls(crawld, feeding(site))
    next(runs)
    site["/door"] = SIGN_IN
    site["/denied"] = Reply(403)
    doors = ["/door", "/denied", "/login", "/authorize?response_type=code"]
    answers = [Reply(401), Reply(403), Reply(451), SIGN_IN, redirect("/door", 301)]
    private = dict(zip(PATHS, [*answers, *map(redirect, doors)], strict=False))
    site["/robots.txt"] = "User-agent: *\nDisallow: /login\nDisallow: /authorize"
    others = {"/28": CHALLENGES["datadome"], "/29": Reply(403)}

    living.faults = private | others
    assert next(runs) == ({}, 0)
    living.faults = private | {"/28": others["/28"]}
    assert next(runs) == (dict.fromkeys(private, "removed"), 0)
    living.faults = {"/0": Reply(401), "/29": Reply(403)}  # it has been read in between
    assert next(runs) == (dict.fromkeys(list(private)[1:], "added"), 0)


def test_a_rate_limiter_that_answers_403_removes_nothing(crawld, site, living):
    runs = recrawls(crawld, feeding(site, outputs=["jsonl", "changes", "links"]))
    next(runs)
    whole, allowed = site.default, len(site.log) - 3
    site.default = lambda hit: whole(hit) if len(site.log) <= allowed else Reply(403)

    for run in (2, 3):
        site.log.clear()
        assert next(runs) == ({}, 0)
        output = crawld.output(run=run)
        refused = {url for url, record in output.records.items() if record["status"] == 403}
        assert len(refused) == 3
        assert {line["url"] for line in output.lines("links.jsonl")} <= refused


@pytest.mark.parametrize("answer", [Reply(403), redirect("/login"), redirect("/login", 301)])
def test_many_private_pages_are_held_until_approved(crawld, site, living, answer):
    runs = recrawls(crawld, feeding(site))
    next(runs)

    living.faults = dict.fromkeys(PATHS[:12], answer) | {"/login": SIGN_IN}
    assert next(runs) == next(runs) == ({}, 12)
    crawld("approve", "job")
    assert next(runs) == (dict.fromkeys(PATHS[:12], "removed"), 0)


def test_a_site_that_refuses_everything_loses_nothing_however_long(crawld, site, living):
    runs = recrawls(crawld, feeding(site, changes={"max_removed": "100%"}))
    next(runs)

    living.faults = dict.fromkeys(["/", *PATHS], Reply(401))
    assert next(runs) == next(runs) == ({}, 0)
    living.faults = dict.fromkeys(PATHS, Reply(403))  # the home page is public
    assert next(runs) == next(runs) == ({}, 30)
    living.faults = {"/0": Reply(403)}  # those runs have not counted against it
    assert next(runs) == ({}, 1)
    living.faults = {}
    assert next(runs) == ({}, 0)


def test_a_page_that_is_now_an_action_leaves_the_feed_unasked(crawld, site, living):
    by_url = ["/a?action=delete", "/unlinked?action=delete", "/logout"]
    actions = [*by_url, "/marked", "/goodbye"]
    for path in actions:
        living.put(path)
    living.put("/0", *actions)
    fetch = {**QUICK, "headers": {"Cookie": "session=1"}}
    crawld.crawl(feeding(site, fetch=fetch, scope={"allow_actions": ["."]}))

    living.faults["/0"] = Reply(
        body=f"<title>/0</title><p>{living.pages['/0'][0]}</p><nav>"
        '<a href="/a?action=delete">go</a><a href="/logout">go</a><a href="/goodbye">Log out</a>'
        '<a href="/marked" data-confirm="Sure?">go</a><a href="/1" data-confirm="Sure?">go</a>'
    )
    site.log.clear()
    output = crawld.crawl(feeding(site, fetch=fetch))

    assert feed(output) == dict.fromkeys(actions, "removed")
    assert not set(site.paths()) & set(actions)


def test_a_new_version_comes_in_beside_one_that_stays_up(crawld, site):
    living = Living(site)
    for version in ("/v1/", "/v2/"):
        paths = [version + name for name in ("", "a", "b", "c")]
        for path in paths:
            living.put(path, *paths)
        living.faults = {"/": redirect(version)}
        output = crawld.crawl(feeding(site))

    assert feed(output) == dict.fromkeys(paths, "added")


def test_a_run_whose_seed_is_a_wall_fails_and_says_why(crawld, site):
    site["/"] = CHALLENGES["anubis"]

    done = crawld("run", site.url(), status=1)

    assert "status 200, a bot challenge by Anubis" in done.stderr


def test_seeds_that_are_taken_off_a_list_leave_the_feed(crawld, site, living):
    def listing(paths):
        return feeding(site, limits={"max_depth": 0}) | {"seeds": [site.url(p) for p in paths]}

    crawld.crawl(listing(PATHS[:20]))
    living.faults = {"/0": Reply(500)}

    assert feed(crawld.crawl(listing(PATHS[:17]))) == dict.fromkeys(PATHS[17:20], "removed")


@pytest.mark.parametrize("content", ["markdown", "html"])
def test_session_ids_and_masked_addresses_are_no_change(crawld, site, content):
    def answer(hit):
        token = uuid.uuid4().hex
        masked = f'<span data-cfemail="{token}">[email protected]</span>'
        return (
            f'<link rel=canonical href="/;jsessionid={token}"><main>Text '
            f'<a href="/a;jsessionid={token}?x=1">A</a> <a href="/b?PHPSESSID={token}">B</a> '
            f'<a href="/cdn-cgi/l/email-protection#{token}">{masked}</a></main>'
        )

    for path in ("/", "/a?x=1", "/b"):
        site[path] = answer
    spec = feeding(site, content=content, outputs=["changes", "links"])

    assert feed(crawld.crawl(spec)).keys() == {"/", "/a?x=1", "/b"}
    second = crawld.crawl(spec)
    assert (feed(second), second.lines("links.jsonl")) == ({}, [])


def test_a_page_that_redirects_to_a_404_is_removed(crawld, site):
    living = Living(site)
    paths = ["/docs/a", "/docs/b", "/docs/c", "/docs/d", "/docs/e"]
    for path in paths:
        living.put(path)
    living.put("/docs/", *paths)
    spec = feeding(site) | {"seeds": [site.url("/docs/")]}
    crawld.crawl(spec)

    living.put("/elsewhere")
    targets = ["/docs/404", "/docs/404", "/404.html", "/elsewhere", "/docs/500"]
    living.faults = {path: redirect(target) for path, target in zip(paths, targets, strict=True)}
    living.faults["/docs/500"] = Reply(500)

    assert feed(crawld.crawl(spec)) == dict.fromkeys(paths[:3], "removed")


def test_remove_after_counts_complete_runs_in_a_row(crawld, site, living, database):
    crawld.configure(database=database)
    spec = feeding(site, changes={"remove_after": 2})
    crawld.crawl(spec)

    living.pages["/"] = (living.pages["/"][0], PATHS[1:])
    living.faults = {"/1": Reply(500), "/2": Reply(500)}
    assert feed(crawld.crawl(spec)) == {}
    assert feed(crawld.crawl(spec | {"limits": {"max_pages": 5}})) == {}
    del living.faults["/2"]
    assert feed(crawld.crawl(spec)) == {"/0": "removed", "/1": "removed"}
    living.faults["/2"] = Reply(500)
    assert feed(crawld.crawl(spec)) == {}


@pytest.mark.parametrize("outputs", [["jsonl", "changes", "warc"], ["changes"]])
def test_a_page_whose_lastmod_is_as_it_was_is_not_asked_for(crawld, site, outputs, database):
    crawld.configure(database=database)
    dates = {"/a": "2026-01-01", "/b": "2026-01-01"}

    def sitemap(hit):
        urls = (
            f"<url><lastmod>{d}</lastmod><loc>{site.url(p)}</loc></url>" for p, d in dates.items()
        )
        return Reply(body=f"<urlset>{''.join(urls)}</urlset>", delay=0.2)

    site["/sitemap.xml"] = sitemap
    site["/"] = page("/a", "/b", text="Home")
    site["/a"] = page("/undated", text="A")
    site["/b"] = [page(text="B"), page(text="New B")]
    site["/undated"] = page(text="U")
    spec = job(site.url(), outputs=outputs, sitemaps=True, fetch=QUICK, politeness={"per_host": 4})
    spec["recrawl"] = {"trust_lastmod": True}
    crawld.crawl(spec)

    dates["/b"] = "2026-02-02"
    site.log.clear()
    second = crawld.crawl(spec)
    assert sorted(site.paths()) == ["/", "/b", "/sitemap.xml", "/undated"]
    assert feed(second) == {"/b": "changed"}

    site.log.clear()
    third = crawld.crawl(spec)
    assert sorted(site.paths()) == ["/", "/sitemap.xml", "/undated"]
    if "jsonl" in outputs:
        record = third.pages["/a"]
        assert (record["text"], record["change"], record["fetched_at"]) == (
            "A\nlink",
            "unchanged",
            None,
        )
