"""An archive has its site's own assets by default, and says what it lacks."""

import pytest

from tests.support import warc
from tests.support.program import job, wait_until
from tests.support.rendering import PNG, rendering
from tests.support.site import Reply, page, redirect

OWN = {"/a.css", "/b.css", "/b.png", "/moved.png", "/docs/app.js", "/util.js", "/deep.js"}


def file(kind, body):
    return Reply(body=body, headers={"Content-Type": kind, "ETag": '"1"'})


@pytest.fixture
def cdn(site, sites):
    """Another host, to which the site refers in five ways."""
    cdn = sites("127.0.0.2")
    cdn.default = PNG
    parts = f"""<link rel=stylesheet href=/a.css><img src=/moved.png><img src={cdn.url("/1")}>
        <script type=module src=app.js></script><iframe src={cdn.url("/2")}></iframe>"""
    site["/docs/"] = page("more", text=f"Home {parts}")
    site["/docs/more"] = page(text=f"More {parts}")
    site["/a.css"] = file("text/css", f"@import 'b.css'; @import '{cdn.url('/3')}';")
    site["/b.css"] = file("text/css", "p {background: url(b.png)}")
    site["/b.png"] = PNG
    site["/moved.png"] = redirect(cdn.url("/4"))
    site["/docs/app.js"] = file("text/javascript", "import '../util.js'")
    site["/util.js"] = file(
        "application/javascript", f"import('./deep.js'); import('{cdn.url('/5')}')"
    )
    site["/deep.js"] = file("text/javascript", "")
    return cdn


def test_the_sites_own_assets_are_archived_and_the_others_counted(crawld, site, cdn):
    flags = ["--name", "job", "--delay", "0", "--outputs", "warc,changes"]
    summary = crawld("run", site.url("/docs/"), *flags).stdout
    exported = crawld("export", "job", "out.wacz", "--json")

    output = crawld.output()
    archived = {url.removeprefix(site.url("")) for url, _ in warc.responses(output.warcs)}
    assert archived == OWN | {"/robots.txt", "/docs/", "/docs/more"}
    assert cdn.log == []
    for said in (summary, exported.stderr):
        assert "lacks 5 assets on other sites; `scope.assets: true`" in said
    assert '"assets_elsewhere": 5' in exported.stdout
    feed = {line["url"] for line in output.lines("changes.jsonl")}
    assert feed == {site.url("/docs/"), site.url("/docs/more")}


@pytest.mark.parametrize(("assets", "own", "others"), [(True, OWN, 5), (False, set(), 0)])
def test_a_jobs_own_word_stands_whatever_the_outputs(crawld, site, cdn, assets, own, others):
    file = crawld.job_file(job(site.url("/docs/"), scope={"assets": assets}))

    assert "lacks" not in crawld("run", file, "--outputs", "warc").stdout

    assert set(site.paths()) == own | {"/docs/", "/docs/more"}
    assert len(cdn.paths()) == others


def test_a_link_report_still_checks_the_assets_that_are_not_fetched(crawld, site, cdn):
    crawld.crawl(job(site.url("/docs/"), outputs=["warc", "links"], links={"external": True}))

    assert {(hit.method, hit.path) for hit in cdn.log if hit.path != "/robots.txt"} == {
        ("HEAD", f"/{n}") for n in range(1, 6)
    }


def test_what_a_browser_has_loaded_is_not_lacking(crawld, site, sites):
    cdn = sites("127.0.0.2")
    cdn.default = PNG
    site["/"] = page(text=f"Home <img src={cdn.url('/a.png')}><script>import(location)</script>")

    output = crawld.crawl(rendering(site.url(), when="always", outputs=["warc"]))

    assert (cdn.url("/a.png"), 200) in warc.responses(output.warcs)
    assert output.manifest["counts"]["skipped"] == {}


def test_check_shows_the_default_and_names_the_values(crawld):
    def check(status=0, **keys):
        file = crawld.job_file(job("http://127.0.0.1/", **keys))
        return crawld("check", file, "--json", status=status)

    assert '"assets": false' in check().stdout
    assert '"assets": "site"' in check(outputs=["warc"]).stdout
    assert "is not one of true, false, site" in check(2, scope={"assets": "all"}).stderr


def test_an_empty_page_is_told_of_however_many_assets_it_has(crawld, site):
    site["/"] = "<script src=0.js></script>" + "".join(f"<img src={n}.png>" for n in range(9))
    site.default = PNG

    summary = crawld("run", crawld.job_file(job(site.url(), outputs=["warc"]))).stdout

    assert "no text was found in 1 page" in summary
    assert crawld.output().manifest["counts"]["assets"] == 10


def test_the_assets_of_a_sign_in_page_do_not_make_a_run_succeed(crawld, site):
    form = "<form method=post><input name=user><input type=password name=password></form>"
    site["/"] = page(title="Sign in", text=f"<img src=logo.png>{form}")
    site["/logo.png"] = PNG

    output = crawld.crawl(job(site.url(), outputs=["warc"]), status=1)

    assert site.hits("/logo.png") and output.manifest["reason"] == "no_usable_seed"


def test_an_archive_changes_no_feed_in_whatever_order_a_url_is_met(crawld, site):
    names = ("both.json", "late.json", "late.html", "moved.js", "never.json", "never.html")
    parts = "".join(f"<link rel=preload as=fetch href={name}>" for name in names)
    site["/"] = page("both.json", "1", text=f"Home {parts}")
    site["/1"] = page("2", text="One")
    site["/2"] = page("late.json", "late.html", "moved.js", text="Two")
    site["/moved.js"] = redirect("/new.js")
    for name in ("late", "never"):
        site[f"/{name}.html"] = page(f"{name}-child", text=name)
        site[f"/{name}-child"] = page(text=f"Below {name}")
    files = {f"/{name}.json": "application/json" for name in ("both", "late", "never")}

    def feed(name, outputs, run):
        crawld("run", site.url(), "--name", name, "--delay", "0", "--outputs", outputs)
        latest = crawld.output(name, run)
        return {(line["change"], line["url"]) for line in latest.lines("changes.jsonl")}

    for version in (1, 2):
        for path, kind in (files | {"/new.js": "text/javascript"}).items():
            site[path] = Reply(body=f'["{path}", {version}]', headers={"Content-Type": kind})
        plain = feed("plain", "changes", version)
        assert feed("archived", "changes,warc", version) == plain
    assert plain == {("changed", site.url(p)) for p in ("/both.json", "/late.json", "/new.js")}


def illustrated(site, text):
    site["/"] = page("0", "1", "2", "big.png", text="Home <img src=logo.png>")
    for n in range(3):
        site[f"/{n}"] = page(text=f"{text} {n} <img src=big.png><img src={n}.png><img src=x{n}>")
    site.default = PNG


def test_max_pages_counts_pages_and_each_gets_its_assets(crawld, site):
    illustrated(site, "Page")
    site["/x0"] = page(text="There is no such image")

    crawld.crawl(job(site.url(), outputs=["warc"], limits={"max_pages": 2}))

    assert sorted(site.paths()) == ["/", "/0", "/0.png", "/big.png", "/logo.png", "/x0"]
    assert "with 2 pages" in crawld("export", "job", "out.wacz").stdout


def test_a_budget_goes_to_pages(crawld, site):
    updated = job(site.url(), outputs=["warc", "changes"], recrawl={"budget": 4})
    illustrated(site, "Page")
    site["/x0"] = file("application/json", "[1]")
    crawld.crawl(updated)
    illustrated(site, "Edited, with <a href=x0>data</a>")

    output = crawld.crawl(updated)

    feed = {line["url"]: line["change"] for line in output.lines("changes.jsonl")}
    assert feed == {site.url(f"/{n}"): "changed" for n in range(3)} | {site.url("/x0"): "added"}


def test_update_runs_keep_to_the_depths_that_links_give(crawld, site):
    keys = {"recrawl": {"budget": 20}, "limits": {"max_depth": 2}}
    updated = job(site.url(), outputs=["warc", "changes"], **keys)
    parts = "<iframe src=frame></iframe><link rel=preload as=fetch href=late>"
    site["/"] = page(text=f"Home {parts}")
    for name, target in {"frame": "a", "a": "too-deep", "late": "b", "b": "too-deep"}.items():
        site[f"/{name}"] = page(target, text=f"Page {name}")
    site["/new"], site["/too-deep"] = page(text="New"), page(text="Deep")

    def added():
        lines = crawld.crawl(updated).lines("changes.jsonl")
        return {line["url"].removeprefix(site.url()) for line in lines if line["change"] == "added"}

    assert added() == {"", "frame", "a"}
    site["/"] = page("late", text=f"Home {parts}")
    site["/frame"] = page("a", "new", text="Page frame")
    assert added() == {"late", "b", "new"}
    assert added() == set()


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, "2 assets that robots.txt forbids; `politeness.robots_for_assets: false`"),
        ({"scope": {"exclude": ["static"]}}, "1 asset that the site refused"),
        (
            {"scope": {"assets": True}, "limits": {"max_pages": 1}},
            "6 assets that `limits.max_pages`",
        ),
    ],
)
def test_an_archive_says_which_of_the_sites_assets_it_lacks(crawld, site, keys, said):
    images = ("static/1", "static/2", "private", "gone", "item/1/delete", "item/2/delete")
    site["/robots.txt"] = Reply(body="User-agent: *\nDisallow: /static/")
    site["/"] = page(text="Home" + "".join(f"<img src={name}>" for name in images))
    site["/private"] = Reply(403)

    summary = crawld("run", crawld.job_file(job(site.url(), outputs=["warc"], **keys))).stdout

    assert said in summary and "were blocked" not in summary
    assert said in crawld("export", "job", "out.wacz").stderr


def test_an_export_says_why_a_login_failed(crawld, site):
    login = {"url": site.url("/in"), "fields": {"user": "a", "password": "b"}}
    crawld.crawl(job(site.url(), outputs=["warc"], fetch={"login": login}), status=1)

    said = crawld("export", "job", "out.wacz", status=2).stderr

    assert f"could not log in: {site.url('/in')} answered 404" in said


def endless(site, text_of):
    """Each of `/1`, `/2` and so on has the text for its number."""
    for n in range(300):
        site[f"/{n}"] = text_of(n)
    site["/"] = text_of(0)


def archived(site, **keys):
    return job(site.url(), outputs=["warc", "changes"], **keys)


@pytest.mark.parametrize("assets", ["site", True])
@pytest.mark.parametrize("part", ["<iframe src={}></iframe>", "<link rel=preload href={}>"])
def test_pages_that_embed_each_other_without_end_are_not_followed_far(crawld, site, part, assets):
    endless(site, lambda n: page(text=f"Page {n} {part.format(n + 1)}"))

    output = crawld.crawl(archived(site, scope={"assets": assets}, limits={"max_depth": 0}))

    assert site.paths() == ["/", "/1", "/2", "/3"]
    assert output.manifest["counts"]["skipped"]["nested_asset"] == 1


def test_nor_are_style_sheets_that_import_each_other(crawld, site):
    endless(site, lambda n: file("text/css", f"@import '{n + 1}';"))
    site["/"] = page(text="Home <link rel=stylesheet href=1>")

    summary = crawld("run", crawld.job_file(archived(site))).stdout

    assert site.paths() == ["/", *(f"/{n}" for n in range(1, 51))]
    assert "may lack 1 asset nested too deep" in summary


def test_a_link_frees_the_assets_of_a_page_that_was_nested_too_deep(crawld, site, database):
    crawld.configure(database=database)
    endless(site, lambda n: page(text=f"Page {n} <link rel=preload href={n + 1}>"))
    site["/"] = page("a", text="Home <link rel=preload href=1>")
    for name, target in zip("abcde", [*"bcde", "3"], strict=True):
        site[f"/{name}"] = page(target, text=f"Page {name}")

    crawld.crawl(archived(site))

    assert sorted(int(path[1:]) for path in site.paths() if path[1:].isdigit()) == [*range(1, 7)]


@pytest.mark.parametrize("assets", ["site", True])
@pytest.mark.parametrize(("linked", "embedded"), [(1, 1), (1, 2), (5, 1)])
def test_a_dead_end_ends_though_its_pages_embed_each_other(crawld, site, linked, embedded, assets):
    def month(n):
        later = [str(n + step + 1) for step in range(linked)]
        return page(*later, text=f"There are no events <link rel=preload href={n + embedded}>")

    endless(site, month)

    output = crawld.crawl(archived(site, scope={"assets": assets}))

    assert len(site.paths()) < 70 and output.manifest["counts"]["skipped"]["dead_end"]
    assert output.manifest["counts"]["outcomes"]["expired"] == 0
    assert len(output.lines("changes.jsonl")) < 8


MONTHS = {
    "frames": lambda n: f"<iframe src=/{'' if n % 2 else 'week/'}{n + 1}></iframe>",
    "weeks": lambda n: (
        f"<a href=/{'' if n % 2 else 'week/'}{n + 1}>On</a>"
        f"<link rel=preload href=/{'week/' if n % 2 else ''}{n + 2}>"
    ),
    "a year ahead": lambda n: f"<a href={n + 1}>On</a><link rel=preload href={n + 12}>",
    "a video": lambda n: f"<a href={n + 1}>On</a><video src=/{n + 1000}></video>",
    "a redirect": lambda n: f"<a href={n + 1}>On</a><link rel=preload href=/go/{n + 1}>",
}


@pytest.mark.parametrize("assets", ["site", True])
@pytest.mark.parametrize("kind", MONTHS)
def test_a_dead_end_ends_whatever_its_pages_embed(crawld, site, kind, assets):
    for n in range(400):
        site[f"/{n}"] = site[f"/week/{n}"] = page(text=f"There are no events {MONTHS[kind](n)}")
        site[f"/go/{n}"] = redirect(f"/{n}")
    site["/"], site.default = page("0", text="Home"), PNG

    output = crawld.crawl(archived(site, scope={"assets": assets}))

    assert len(site.paths()) < 170 and output.manifest["counts"]["skipped"]["dead_end"]
    assert output.manifest["counts"]["outcomes"]["expired"] == 0
    plain = crawld.crawl(job(site.url(), name="plain", outputs=["changes"]))
    assert len(output.lines("changes.jsonl")) <= len(plain.lines("changes.jsonl")) + 6


def test_a_link_to_itself_does_not_keep_a_chain_of_embedded_pages_going(crawld, site):
    endless(site, lambda n: page(str(n), text=f"No events <link rel=preload href={n + 1}>"))

    crawld.crawl(archived(site, scope={"assets": True}))

    assert len(site.paths()) < 10


def test_pages_that_say_nothing_new_get_their_files_last(crawld, site, database):
    crawld.configure(database=database)
    site["/"] = page(*(f"/item/{n}" for n in range(100)), text="Home")
    for n in range(100):
        site[f"/item/{n}"] = page(text=f"No caption <video src=/item/{n + 1000}>")
    site.default = PNG

    output = crawld.crawl(archived(site))

    assert len(warc.responses(output.warcs)) == 202
    assert max(map(len, site.paths()[:90])) == len("/item/99")
    assert "dead_end" not in output.manifest["counts"]["skipped"]


def test_an_asset_that_waits_is_explained_and_is_lacking_if_the_run_is_stopped(crawld, site):
    endless(site, lambda n: page(str(n + 1), text=f"There are no events <video src={n}.mp4>"))
    crawld.serve().drop(archived(site, politeness={"delay": "200ms"}))
    wait_until(lambda: site.hits("/5"))

    said = crawld("explain", "job", site.url("/3.mp4")).stdout
    crawld("cancel", "job")

    assert "waiting until all pages are fetched" in said
    assert crawld.wait_for().manifest["counts"]["missing_assets"]["expired"] >= 4


@pytest.mark.parametrize("has_text", [False, True])
def test_no_dead_end_keeps_out_a_pages_frames(crawld, site, database, has_text):
    crawld.configure(database=database)
    site["/"] = page(*(f"post/{n}" for n in range(200)), text="Home")
    for n in range(200):
        text = f"Of {'x' * n * has_text}"
        site[f"/post/{n}"] = page(text=f"{text} <iframe src=/player/{n}></iframe>")
        site[f"/player/{n}"] = page(text=f"Press play <video src=/film/{n}></video>")
    site.default = PNG

    crawld.crawl(archived(site))

    assert len(site.paths()) == len(set(site.paths())) == 601


@pytest.mark.parametrize("assets", ["site", True])
def test_what_is_embedded_is_archived_though_a_link_to_it_is_parked(crawld, site, database, assets):
    crawld.configure(database=database)
    months = [f"/{n}" for n in range(100, 300)]
    parts = "".join(f"<link rel=preload href={month}>" for month in months)
    endless(site, lambda n: page(str(n + 1), text="There are no events"))
    site["/5"] = page("6", *months, text="There are no events")
    site["/6"] = page("7", text=f"There are no events {parts}")

    output = crawld.crawl(archived(site, scope={"assets": assets}))

    assert set(months).issubset(site.paths()) and "/99" not in site.paths()
    assert len(output.lines("changes.jsonl")) < 6


def test_parked_frames_that_max_pages_has_no_place_for_are_lacking(crawld, site):
    endless(site, lambda n: page(text=f"There are no events <iframe src={n + 1}></iframe>"))
    site["/5"] = page(text="".join(f"<iframe src={n}></iframe>" for n in (6, *range(100, 300))))

    output = crawld.crawl(archived(site, scope={"assets": True}, limits={"max_pages": 150}))

    assert len(site.paths()) == 150 and output.manifest["reason"] == "max_pages"
    assert output.manifest["counts"]["missing_assets"]["max_pages"] > 50


def test_the_files_of_a_useful_pages_frame_on_another_site_do_not_wait(crawld, site, sites):
    player = sites("127.0.0.2")
    player["/"], player["/film"] = page(text="<video src=film></video>"), PNG
    site["/"] = page("last", text=f"Home <iframe src={player.url()}></iframe>")

    def last(hit):
        wait_until(lambda: player.hits("/film"))
        return page(text="The end")

    site["/last"] = last

    output = crawld.crawl(job(site.url(), scope={"assets": True}))

    assert output.records[site.url("/last")]["status"] == 200


def test_a_parked_page_that_is_fetched_as_an_asset_removes_nothing_behind_it(crawld, site):
    keys = {"changes": {"remove_after": 1}}
    endless(site, lambda n: page(str(n + 1), text="There are no events"))
    site["/2"] = page("3", text="There are no events <link rel=preload href=100>")
    site["/100"], site["/event"] = page("event", text="There are no events"), page(text="A fair")
    site["/"] = page("1", "old", text="Home")
    site["/old"] = page("100", text="There are no events")
    assert "event" in feed_of(crawld.crawl(archived(site, **keys)), site)
    site["/old"] = page(text="There are no events")

    output = crawld.crawl(archived(site, **keys))

    assert site.hits("/100") and "event" not in feed_of(output, site)


def test_the_files_that_a_browser_has_loaded_do_not_wait(crawld, site):
    endless(
        site, lambda n: page(str(min(n + 1, 6)), text=f"No events <script src={n}.js></script>")
    )
    site.default = file("text/javascript", "")

    output = crawld.crawl(rendering(site.url(), when="always", outputs=["warc", "jsonl"]))

    order = list(output.pages)
    assert order.index("/3.js") < order.index("/6") and len(site.hits("/3.js")) == 1


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"changes": {"remove_after": 1}}, "unlinked"),
        ({"scope": {"include": ["/$"]}}, "out_of_scope"),
        ({"limits": {"max_depth": 0}}, "out_of_scope"),
    ],
)
def test_being_embedded_keeps_no_page_in_the_feed(crawld, site, keys, reason, is_edited):
    part = "<link rel=preload href=part>"
    site["/"], site["/part"] = page("part", text=f"Home {part}"), page(text="A part")
    crawld.crawl(archived(site))
    if reason == "unlinked":
        site["/"] = page(text=f"Home {part}")
    if is_edited:
        site["/part"] = page(text="A part, edited")

    lines = crawld.crawl(archived(site, **keys)).lines("changes.jsonl")

    about_it = [(each["change"], each["reason"]) for each in lines if "part" in each["url"]]
    assert about_it == [("removed", reason)]
    assert crawld.crawl(archived(site, **keys)).lines("changes.jsonl") == []


def test_a_page_that_is_only_embedded_now_lingers_as_an_unlinked_one_does(crawld, site, database):
    crawld.configure(database=database)
    part = "<link rel=preload href=part>"
    site["/"], site["/part"] = page("part", text=f"Home {part}"), page(text="A part")
    crawld.crawl(archived(site))
    site["/"] = page(text=f"Home {part}")
    site["/part"], site["/new"] = page("new", text="A part, edited"), page(text="New")

    feed = feed_of(crawld.crawl(archived(site)), site)

    assert feed.items() >= {"part": "changed", "new": "added"}.items()


def feed_of(output, site):
    lines = output.lines("changes.jsonl")
    return {each["url"].removeprefix(site.url()): each["change"] for each in lines}


def test_the_redirect_of_a_page_that_is_only_embedded_now_is_followed(crawld, site, database):
    crawld.configure(database=database)
    part = "<link rel=preload href=part>"
    site["/"], site["/part"] = page("part", text=f"Home {part}"), page(text="A part")
    crawld.crawl(archived(site))
    site["/"], site["/part"] = page(text=f"Home {part}"), redirect("/moved", 301)
    site["/moved"], site["/new"] = page("new", text="A part, moved"), page(text="New")

    feed = feed_of(crawld.crawl(archived(site)), site)

    assert feed.items() >= {"part": "removed", "moved": "added", "new": "added"}.items()


def test_a_page_lingers_at_the_depth_of_its_last_link(crawld, site, database):
    crawld.configure(database=database)
    part = "<link rel=preload href=part>"
    site["/"], site["/a"] = page("a", text=f"Home {part}"), page("part", text="A")
    site["/part"], site["/new"] = page(text="A part"), page(text="New")
    keys = archived(site, limits={"max_depth": 2})
    crawld.crawl(keys)
    site["/a"], site["/b"] = page("b", text="A"), page("part", text="B")
    site["/part"] = page("new", text="A part")

    feed = feed_of(crawld.crawl(keys), site)

    assert feed["b"] == "added" and feed.get("part") != "removed" and "new" not in feed
