"""What a rendered page gives, and what the site sees of it."""

import json

import pytest

from tests.support import apps
from tests.support.feeds import feed
from tests.support.program import job
from tests.support.rendering import PNG, SHOW_DATA, rendering, script, shell, showing
from tests.support.site import Reply, page, redirect

FEEDING = {"outputs": ["jsonl", "changes"]}


def test_docsify_gives_every_route_with_its_text_and_keeps_the_delay(crawld, site, tmp_path):
    site.default = apps.docsify(tmp_path, chapters=4)

    spec = rendering(site.url(), politeness={"delay": "100ms"}, outputs=["jsonl", "links"])
    output = crawld.crawl(spec)

    pages = output.pages
    assert set(pages) == {"/", *(f"/#/chapter-{n}" for n in range(4))}
    for n in range(4):
        assert f"The words of chapter {n}." in pages[f"/#/chapter-{n}"]["text"]
    assert all(record["rendered"] for record in pages.values())
    assert min(site.idle_gaps()) >= 0.1
    assert [hit.method for hit in site.hits("/docsify.min.js")].count("GET") == 1
    assert output.lines("links.jsonl") == []


def test_a_react_app_gives_every_page_with_its_text_and_keeps_the_delay(crawld, site, tmp_path):
    site.default = apps.react_app(tmp_path, teas=4)

    pages = crawld.crawl(rendering(site.url(), politeness={"delay": "100ms"})).pages

    assert set(pages) == {"/", "/about", *(f"/tea/{n}" for n in range(4))}
    assert pages["/about"]["text"] == "We sell tea."
    for n in range(4):
        assert pages[f"/tea/{n}"]["title"] == f"Tea {n}"
        assert f"Leaves of {n}." in pages[f"/tea/{n}"]["text"]
    assert min(site.idle_gaps()) >= 0.1
    scripts = [path for path in site.paths() if path.endswith(".js")]
    assert len(scripts) == len(set(scripts)) == 2


def test_a_shell_with_a_hidden_form_for_password_managers_is_rendered(crawld, site):
    form = '<form style="display: none"><input name=username><input type=password></form>'
    site["/"] = shell("app.innerHTML = '<p>The first post</p>'", body=form)

    record = crawld.crawl(rendering(site.url())).pages["/"]

    assert (record["rendered"], record["warning"]) == (True, None)
    assert record["text"] == "The first post"


@pytest.mark.parametrize("when", ["needed", "always"])
def test_needed_renders_only_shells(crawld, site, when):
    site["/"] = page(
        "/shell", "/short", "/file.txt", text="word " * 50, head="<script src=a.js>1</script>"
    )
    site["/a.js"] = script("")
    site["/shell"] = showing("Made by a script")
    site["/short"] = page(text="Short", head='<script type="application/ld+json">{}</script>')
    site["/file.txt"] = Reply(body="<script>", headers={"Content-Type": "text/plain"})

    pages = crawld.crawl(rendering(site.url(), when=when)).pages

    rendered = {path for path, record in pages.items() if record["rendered"]}
    assert rendered == ({"/shell"} if when == "needed" else {"/", "/shell", "/short"})
    assert pages["/shell"]["text"] == "Made by a script"


def test_fields_links_and_anchors_come_from_the_dom_with_its_shadow_roots(crawld, site):
    inner = '<b class=price>9 €</b><a href="/next#there">on</a><a href="/next#gone">off</a>'
    site["/"] = shell(f"app.attachShadow({{mode: 'open'}}).innerHTML = `{inner}`")
    site["/next"] = showing("<h2 id=there>There</h2>")

    keys = {"extract": {"fields": {"price": ".price"}}, "outputs": ["jsonl", "links"]}
    output = crawld.crawl(rendering(site.url(), **keys), status=3)

    assert output.pages["/"]["fields"] == {"price": "9 €"}
    assert [line["url"] for line in output.lines("links.jsonl")] == [site.url("/next#gone")]


def test_a_page_is_waited_for_in_whatever_way_it_is_late(crawld, site):
    ways = {
        "/timer": "setTimeout(show, 3000)",
        "/frame": "requestAnimationFrame(() => requestAnimationFrame(show))",
        "/idle": "requestIdleCallback(show)",
        "/slow": "fetch('/data').then(show)",
        "/polling": "setInterval(() => fetch('/often'), 100); show()",
        "/database": "indexedDB.open('x').onsuccess = () => fetch('/poll').then(show)",
        "/worker": "new Worker(URL.createObjectURL(new Blob(['postMessage(1)']))).onmessage = show",
        "/reload": "document.cookie ? show() : location.reload(document.cookie = 'a=1')",
        "/dialog": "alert(1); confirm(2); prompt(3); show()",
    }
    site["/data"] = Reply(delay=1)
    for path, way in ways.items():
        site[path] = shell(f"function show() {{ app.textContent = 'Here' }} {way}")

    pages = crawld.crawl(rendering(*map(site.url, ways))).pages

    assert {path: record["text"] for path, record in pages.items()} == dict.fromkeys(ways, "Here")
    assert len(site.hits("/often")) == 5


def test_a_page_that_asks_what_is_in_view_is_told(crawld, site):
    site["/"] = shell("new IntersectionObserver(() => app.textContent = 'Seen').observe(app)")

    assert crawld.crawl(rendering(site.url())).pages["/"]["text"] == "Seen"


def test_a_page_leaves_nothing_to_the_next_in_its_tab(crawld, site):
    code = """app.append(`${localStorage.length} ${sessionStorage.length} ${document.cookie}café`);
        localStorage.a = sessionStorage.a = document.cookie = 'a=1';
        onpagehide = () => fetch('/bye', {method: 'POST', keepalive: true})"""
    site.default = shell(code, headers={"Content-Type": "text/html"})
    crawld.configure(pools={"renderer": {"size": 1}})

    pages = crawld.crawl(rendering(*(site.url(f"/{n}") for n in range(3)))).pages

    assert {record["text"] for record in pages.values()} == {"0 0 café"}
    assert site.hits("/bye") == []


def test_a_late_navigation_is_a_link_unless_the_page_is_only_a_notice(crawld, site):
    later = "setTimeout(() => location = '/file', 3000)"
    site["/"] = shell(f"app.append('word '.repeat(80)); {later}")
    site["/notice"] = shell(f"app.append('We have moved'); {later.replace('file', 'new')}")

    pages = crawld.crawl(rendering(site.url(), site.url("/notice"))).pages

    assert pages["/"]["text"].startswith("word")
    assert pages["/file"]["referrer"] == site.url()
    assert (pages["/notice"]["redirect"], pages["/notice"]["warning"]) == (site.url("/new"), None)


def test_another_sites_script_that_hangs_costs_no_page(crawld, sites):
    site, other = sites(), sites("127.0.0.2")
    other["/ad.js"] = Reply(delay=120)
    site.default = shell("app.append('Here')", f"<script async src={other.url('/ad.js')}></script>")
    crawld.configure(pools={"renderer": {"size": 1}})

    spec = rendering(site.url("/1"), site.url("/2"), render={"timeout": "15s"})

    assert {record["text"] for record in crawld.crawl(spec).pages.values()} == {"Here"}
    assert other.paths() == ["/ad.js"]


def test_wait_for_waits_longer_and_says_when_nothing_matches(crawld, site):
    site["/"] = shell("setTimeout(() => app.innerHTML = '<h1><a href=/no>Late</a></h1>', 7000)")
    site["/no"] = showing("No heading")

    spec = rendering(site.url(), render={"wait_for": "h1", "timeout": "8s"})
    done = crawld("run", crawld.job_file(spec))

    pages = crawld.output().pages
    assert (pages["/"]["text"], pages["/no"]["error"]) == ("Late", "render")
    assert "within render.timeout, 8s; it was waiting for render.wait_for" in done.stdout


def test_a_scripts_navigation_is_a_redirect_and_no_evidence_that_a_page_is_gone(crawld, site):
    site["/"] = page("/old", "/app#/old")
    site["/old"] = showing("Old")
    site["/app"] = shell("location.hash = '#/new'; app.textContent = 'Routed'")
    site["/new"] = page(text="New")
    spec = rendering(site.url(), **FEEDING)
    assert crawld.crawl(spec).pages["/app#/old"]["redirect"] == site.url("/app#/new")

    site["/old"] = shell("location.replace('/new')")
    output = crawld.crawl(spec)

    assert output.pages["/old"]["redirect"] == site.url("/new")
    assert feed(output) == {"/new": "added"}
    assert len(site.hits("/new")) == 1


def test_a_seed_keeps_its_route_only_in_a_job_that_renders(crawld, site):
    site["/"] = shell("app.textContent = location.hash")
    rendering()

    crawld("run", site.url("/#/guide"), "--delay", 0, "--name", "job", "--render", "needed")
    plain = crawld("run", site.url("/#/guide"), "--delay", 0, "--name", "plain")

    assert crawld.output().pages["/#/guide"]["text"] == "#/guide"
    assert list(crawld.output("plain").pages) == ["/"]
    assert "--render needed" in plain.stdout


@pytest.mark.parametrize("content", ["text", "html"])
def test_a_recrawl_sees_changed_data_behind_an_unchanged_shell(crawld, site, content):
    whole = shell(SHOW_DATA, headers={"ETag": '"1"'})
    site["/"] = lambda hit: Reply(304) if "if-none-match" in hit.headers else whole
    site["/data"] = ["One", "One", "Two"]

    records = [crawld.crawl(rendering(site.url(), content=content)).pages["/"] for _ in range(3)]

    assert [record["change"] for record in records] == ["added", "unchanged", "changed"]
    assert "Two" in records[-1][content]


def test_a_pages_requests_obey_robots_the_job_and_the_credentials_bounds(crawld, sites):
    site, other = sites(), sites("127.0.0.2")
    site["/robots.txt"] = "User-agent: *\nDisallow: /private"
    other["/robots.txt"] = "User-agent: *\nDisallow: /no\nCrawl-delay: 0.2"
    asked = ["/private.js", "/ads.js", "/app.js", *map(other.url, ("/no.js", "/1.js", "/2.js"))]
    tags = "".join(f'<script src="{url}"></script>' for url in asked)
    site["/"] = shell(body=f"{tags}<img src=a.png><video src=a.mp4 autoplay></video>")
    site["/app.js"] = script("fetch('/api', {method: 'POST', body: 'q'}); app.append('Here')")

    fetch = {"auth": {"bearer": "s3cret"}, "user_agent": "tester"}
    output = crawld.crawl(rendering(site.url(), fetch=fetch, render={"block": ["/ads"]}))

    assert output.pages["/"]["text"] == "Here"
    assert site.paths() == ["/", "/app.js", "/api"]
    assert site.hits("/api")[0].body == b"q"
    assert sorted(other.paths()) == ["/1.js", "/2.js"]
    assert other.idle_gaps()[-1] >= 0.2
    assert all(hit.headers["authorization"] == "Bearer s3cret" for hit in site.log)
    assert not any("authorization" in hit.headers for hit in other.log)
    assert {hit.headers["user-agent"] for hit in site.log + other.log} == {"tester"}


def test_a_page_that_robots_txt_keeps_from_its_script_says_so(crawld, site):
    site["/robots.txt"] = "User-agent: *\nDisallow: /static"
    site["/"] = shell(body="<script src=/static/app.js></script>")

    done = crawld("run", crawld.job_file(rendering(site.url())), status=1)

    assert f"it stays empty without {site.url('/static/app.js')}: robots.txt" in done.stdout


def test_a_page_is_tried_again_when_its_site_fails_to_give_it_its_data(crawld, site):
    site["/"] = shell(SHOW_DATA)
    site["/data"] = [Reply(500, "Oops"), "Here"]

    assert crawld.crawl(rendering(site.url())).pages["/"]["text"] == "Here"


def test_waiting_for_permits_does_not_count_against_the_timeout(crawld, site):
    site["/"] = shell(
        "Promise.all([1, 2, 3, 4, 5].map(n => fetch(n))).then(() => app.append('Here'))"
    )

    spec = rendering(
        site.url(), render={"timeout": "8s"}, politeness={"delay": "2s", "robots": False}
    )

    assert crawld.crawl(spec).pages["/"]["text"] == "Here"


def test_cookies_pass_both_ways_but_not_between_jobs(crawld, site):
    cookies = [("Set-Cookie", "open=1"), ("Set-Cookie", "closed=2; HttpOnly")]
    code = "app.append(`${document.cookie}|${localStorage.mark}`); localStorage.mark = 'x';"
    site["/a"] = shell(f"{code} document.cookie = 'own=3'; fetch('/data')", headers=cookies)
    site["/b"] = shell(code)
    crawld.configure(pools={"renderer": {"size": 1}})
    crawld.serve()

    crawld.drop(rendering(site.url("/a"), name="a"))
    assert crawld.wait_for("a").pages["/a"]["text"] == "open=1|undefined"
    crawld.drop(rendering(site.url("/b"), name="b"))
    assert crawld.wait_for("b").pages["/b"]["text"] == "|undefined"

    assert sorted(site.hits("/data")[0].headers["cookie"].split("; ")) == [
        "closed=2",
        "open=1",
        "own=3",
    ]
    assert crawld.metric("crawld_pages_rendered_total", job_name="a") == 1


def test_a_redirected_script_is_asked_for_through_crawld(crawld, site):
    site["/"] = shell(body="<script src=/latest.js></script><img src=a.png>")
    site["/latest.js"] = redirect("/v2.js")
    site["/v2.js"] = script("app.append('Here')")
    site["/a.png"] = PNG

    pages = crawld.crawl(rendering(site.url(), scope={"assets": True})).pages

    assert pages["/"]["text"] == "Here"
    assert sorted(site.paths()) == ["/", "/a.png", "/latest.js", "/v2.js"]
    assert pages["/v2.js"]["status"] == 200


def test_a_page_that_scrolls_without_end_keeps_its_document(crawld, site):
    code = """app.append('Here');
        onscroll = () => { for (let n = 0; n < 5; n++) fetch(Math.random()) }"""
    site["/"] = shell(code, "<div style='height: 90000px'></div>")

    spec = rendering(site.url(), outputs=["jsonl", "warc"], render={"max_requests": 10})

    assert crawld.crawl(spec).pages["/"]["text"] == "Here"
    assert len(site.paths()) <= 11


def test_preview_renders(crawld, site):
    site["/"] = shell(SHOW_DATA)
    site["/data"] = '<a href="#/guide?utm_source=a#part">Guide</a>'
    rendering()

    shown = crawld(
        "preview", crawld.job_file(job(site.url())), site.url(), "--render", "needed", "--json"
    )

    answer = json.loads(shown.stdout)
    assert (answer["record"]["text"], answer["record"]["rendered"]) == ("Guide", True)
    assert answer["links"] == [{"url": site.url("/#/guide"), "skipped": None}]


def test_without_a_browser_a_job_is_refused_with_the_command_that_installs_one(crawld, site):
    crawld.configure(browser={"path": "/nowhere/chromium"})
    file = crawld.job_file(job(site.url(), render={"when": "needed"}))

    for command in (["check", file], ["run", site.url(), "--render", "always"]):
        assert "sudo apt install " in crawld(*command, status=2).stderr
    assert site.log == []
