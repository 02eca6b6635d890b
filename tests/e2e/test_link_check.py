"""`crawld links`, and the problems that it and `crawld run` print."""

import csv
import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from tests.support import outside
from tests.support.program import job, wait_until
from tests.support.site import Reply, page, redirect, trickle


@pytest.fixture
def build(crawld):
    """Writes files into the folder `site`."""

    def write(files):
        for name, text in files.items():
            path = crawld.root / "site" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    return write


def links(*targets):
    return "\n".join(f'<a href="{target}">link</a>' for target in targets)


def problems(crawld, *flags, status=3):
    """The pages that have each, by its URL."""
    lines = json.loads(crawld("links", "site", "--json", *flags, status=status).stdout)
    lasting = [line for line in lines if line["state"] != "fixed"]
    return {line["url"]: [each["url"] for each in line["referrers"]] for line in lasting}


def test_problems_are_printed_under_the_file_to_edit(crawld, build):
    crawld.configure(network={})
    build(
        {
            "index.html": "<link rel=stylesheet href=a.css?v=1>\n\n<a href=guide/#nowhere>Go</a>",
            "guide/index.html": "<p>Words\n<img src=../logo.png alt='Our \x1b[2J logo'>",
            "a.css": "a {}\nb { background: url(руководство.png) }",
        }
    )

    done = crawld("links", "site/", status=3)

    report = crawld.out / "links-site/000001/links.html"
    assert done.stdout.splitlines() == [
        "site/a.css",
        "  line 2: broken: /руководство.png (status 404)",
        "",
        "site/guide/index.html",
        '  line 2: broken: /logo.png "Our \\x1b[2J logo" (status 404)',
        "",
        "site/index.html",
        '  line 3: broken: /guide/#nowhere "Go" (the page has no such anchor)',
        "",
        f"2 pages checked: 3 broken and 0 unverified. The report is {report}",
    ]
    assert not any("127." in file.read_text() for file in report.parent.glob("links.*"))


def test_a_folder_is_served_as_static_hosts_do(crawld, build):
    fine = ["a", "a.html?x=1#id", "a#id", "guide", "guide/", "/guide/index.html", "b%20%23c.html"]
    fine += ["v1.2", "big.zip", "robots.txt", "moved.html#x", "../a.html", ".well-known/a.txt"]
    broken = ["/A.html", "/a/", "/empty/", "/a.html/", "/a%00", f"/{'x' * 300}"]
    build(
        {
            "index.html": links(*fine, *broken),
            "a.html": "<p id=id>" + links("dead"),
            "v1.2.html": "",
            "b #c.html": "",
            "guide/index.html": links("../a"),
            "moved.html": "<meta http-equiv=refresh content='0; url=a.html#id'>",
            "big.zip": "",
            "empty/note.txt": "",
            "robots.txt": "",
            ".well-known/a.txt": "",
        }
    )

    assert problems(crawld) == {
        **{url.replace("%00", "\0"): ["/index.html"] for url in broken},
        "/dead": ["/a.html"],
    }


def test_every_page_is_checked_whatever_links_to_it_or_its_robots_rules_say(crawld, build):
    build(
        {
            "robots.txt": "User-agent: *\nDisallow: /\nCrawl-delay: 1000",
            "index.html": "<meta name=robots content=noindex,nofollow>" + links("one"),
            **{f"orphans/{number}.htm": links("/two") for number in range(200)},
            "node_modules/a/index.html": links("three"),
            ".git/a.html": links("four"),
        }
    )

    found = problems(crawld)  # with any delay it would run out of time

    assert {url: len(pages) for url, pages in found.items()} == {"/one": 1, "/two": 200}


def test_nothing_outside_the_folder_is_served(crawld, build):
    build({"index.html": links("%2e%2e/secret.html", "..%2fsecret.html", "out.html", "in.html")})
    (crawld.root / "secret.html").write_text(links("leaked"))
    (crawld.root / "site/out.html").symlink_to("../secret.html")
    (crawld.root / "site/in.html").symlink_to("index.html")

    lines = json.loads(crawld("links", "site", "--json", status=3).stdout)

    assert {line["url"]: line["state"] for line in lines} == {
        "/secret.html": "broken",
        "/../secret.html": "broken",
        "/out.html": "unverified",
    }
    assert "leads out of the folder" in lines[-1]["cause"]


def test_a_relative_link_to_a_missing_folder_is_no_sign_of_a_base(crawld, build):
    build({"index.html": links("old/a.html", "old/index.html"), "a.html": "<p>Words"})

    assert "--base" not in crawld("links", "site", status=3).stderr


def test_links_that_start_with_the_base_are_the_folders_own(crawld, build, site):
    base = site.url("/docs")
    own = [base, f"{base}/a#id", f"{base}/gone", "/docs/a.html#lost", "/docs/"]
    build(
        {
            "index.html": links(*own, "/blog/", "../shop", f"{base}-old/", "moved.html#id"),
            "a.html": f"<p id=id><img src={base}/gone.png><link rel=canonical href={base}/a>",
            "moved.html": f"<meta http-equiv=refresh content='0; url={base}/a.html'>",
        }
    )
    site["/blog/"] = page()
    inside = {"/gone": ["/index.html"], "/a.html#lost": ["/index.html"], "/gone.png": ["/a.html"]}

    assert problems(crawld, "--base", base) == inside
    assert (
        "leave --base, which only --external checks: 2"
        in crawld("links", "site", "--base", base, status=3).stderr
    )
    assert "published under /docs/" in crawld("links", "site", status=3).stderr
    assert site.log == []
    beyond = {site.url(path): ["/index.html"] for path in ("/shop", "/docs-old/")}
    assert problems(crawld, "--base", base, "--external", "--delay", "0") == inside | beyond
    assert set(site.paths()) == {"/blog/", "/shop", "/docs-old/"}
    ignored = ["--ignore", "^/gone$", "--ignore", "docs/gone.png", "--ignore", "#lost"]
    assert problems(crawld, "--base", base, *ignored, status=0) == {}


def test_outside_hosts_are_only_checked_and_keep_the_default_politeness(crawld, build, site):
    site["/robots.txt"] = "User-agent: *\nDisallow: /secret"
    site.default = page("/onward")
    moved = f"<meta http-equiv=refresh content='0; url={site.url('/new')}'>"
    build({"index.html": links(site.url("/a"), site.url("/secret")), "moved.html": moved})

    assert problems(crawld, status=0) == {}
    assert site.log == []
    assert problems(crawld, "--external", status=0) == {site.url("/secret"): ["/index.html"]}
    assert sorted(site.paths()) == ["/a", "/new"]
    assert min(site.idle_gaps()) >= 1


def test_a_url_keeps_its_robots_txt_and_needs_no_lock_on_the_data_folder(crawld, site):
    site["/robots.txt"] = "User-agent: *\nDisallow: /secret"
    site["/"] = page("/secret", "/%D0%B4%D0%B0")
    site["/%D0%B4%D0%B0"] = redirect("/gone")
    crawld.serve()

    done = crawld("links", site.url(), "--delay", "0", status=3)

    assert done.stdout.splitlines()[:3] == [
        site.url(),
        f'  line 1: broken: {site.url("/да")} "link" (status 404 at {site.url("/gone")})',
        f'  line 1: unverified: {site.url("/secret")} "link" (robots.txt disallows it)',
    ]
    assert site.hits("/secret") == []
    assert "status 404" in crawld("links", site.url("/gone"), "--delay", "0", status=1).stderr


def test_run_cuts_a_long_list_and_a_link_on_every_page_crowds_out_no_other(crawld, site):
    site["/"] = page(*(f"/p{number}" for number in range(150)), "/z")
    site.default = page("/dead")
    site["/dead"] = site["/z"] = page(status=404)

    out = crawld("run", crawld.job_file(job(site.url(), outputs=["links"])), status=3).stdout

    assert len(re.findall("line 1: broken", out)) == 100
    assert f'{site.url()}\n  line 1: broken: {site.url("/z")} "link"' in out
    assert f"51 more links in {crawld.output().path / 'links.html'}" in out


def test_the_links_that_scripts_make_are_checked_with_render(crawld, build):
    outside.program("chromium")
    code = "document.body.innerHTML = '<p id=made>Words <a href=gone>On</a><a href=#made>Up</a>'"
    script = "<script type=module src=https://published.example/docs/app.js></script>"
    build({"index.html": f"<body>{script}", "app.js": code})
    flags = ["--base", "https://published.example/docs/"]

    assert "use --render needed" in crawld("links", "site", *flags).stderr
    assert problems(crawld, *flags, "--render", "needed") == {"/gone": ["/index.html"]}


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["build/html"], "build/html: no such folder"),
        (["site/index.html"], "it is a file; give its folder"),
        (["site/empty"], "has no HTML file"),
        (["site", "--ignore", "*.png"], "write .* for any text"),
        (["site", "--base", "/docs/"], "--base: "),
        (["site", "--base", "https://a.example/index.html"], "the URL of the folder itself"),
        (["site", "--delay", "1s"], "no effect on a folder without --external"),
        (["http://127.0.0.1:1/", "--base", "https://a.example/"], "a URL needs none"),
    ],
)
def test_bad_usage_is_explained(crawld, build, args, cause):
    build({"index.html": "", "empty/a.txt": ""})
    assert cause in crawld("links", *args, status=2).stderr


def test_an_interrupted_check_leaves_no_state(crawld, site, tmp_path):
    site["/"] = trickle
    (tmp_path / "tmp").mkdir()
    crawld.env["TMPDIR"] = str(tmp_path / "tmp")
    check = crawld.start("links", site.url(), "--delay", "0")
    wait_until(lambda: site.hits("/"))

    check.send_signal(signal.SIGINT)

    assert check.wait(30) == 130
    assert os.listdir(tmp_path / "tmp") == []


def test_a_page_that_nothing_links_to_and_that_redirects_nowhere_is_the_one_to_edit(crawld, build):
    build({"index.html": "", "old.html": "<meta http-equiv=refresh content='0; url=gone'>"})
    os.mkfifo(crawld.root / "site/pipe.html")

    lines = crawld("links", "site", status=3).stdout.splitlines()

    assert lines[:3] == ["site/old.html", "  broken: /old.html (status 404 at /gone)", ""]
    assert "1 broken" in lines[3]


def test_a_check_that_cannot_start_a_parser_says_so_and_ends(crawld, build):
    build({"index.html": ""})
    code = "import sys; sys.executable = '/absent'; from crawld.__main__ import main; main()"
    crawld.command = [sys.executable, "-c", code]

    assert "cannot start a parser: /absent" in crawld("links", "site", status=1).stderr


def states(crawld, target, *flags, status=3):
    lines = json.loads(crawld("links", target, "--json", *flags, status=status).stdout)
    return {line["url"]: (line["state"], line["failures"]) for line in lines}


def test_a_folders_next_check_says_what_is_fixed_and_counts_the_runs_of_the_rest(crawld, build):
    index = links("lasting", "added", "a#new", "out.css")
    build({"index.html": index + links("unlinked"), "a.html": "", "deleted.html": links("its")})
    (crawld.root / "site/out.css").symlink_to(crawld.config)
    mended = ["/added", "/a#new", "/unlinked", "/its"]
    first = states(crawld, "site")
    build({"index.html": index, "a.html": "<p id=new>", "added.html": ""})
    (crawld.root / "site/deleted.html").unlink()

    second = states(crawld, "./site/", "--base", "https://published.example/docs/")
    third = states(crawld, crawld.root / "site")

    assert [first[url] for url in mended] == 4 * [("broken", 1)]
    assert [second[url] for url in mended] == 4 * [("fixed", 0)]
    assert second["/lasting"] == ("broken", 2)
    assert third == {"/lasting": ("broken", 3), "/out.css": ("unverified", 3)}


def test_each_url_of_a_host_has_its_own_history(crawld, site):
    site["/en/"], site["/fr/"] = page("a"), page("b")
    states(crawld, site.url("/en/"), "--delay", "0")

    assert states(crawld, site.url("/fr/"), "--delay", "0") == {site.url("/fr/b"): ("broken", 1)}
    site["/en/a"] = page()
    said = crawld("links", site.url("/en/"), "--delay", "0").stdout
    assert "0 broken, 0 unverified and 1 fixed" in said


def test_a_damaged_history_is_begun_again(crawld, build):
    build({"index.html": links("gone")})
    states(crawld, "site")
    (crawld.out / "links-site/history.jsonl").write_text("<<<<<<< HEAD\n")

    assert "history.jsonl is damaged" in crawld("links", "site", status=3).stderr
    assert states(crawld, "site") == {"/gone": ("broken", 2)}


def test_checks_at_once_each_have_a_report_that_names_its_folder(crawld, build):
    build({f"{language}/html/index.html": links(language) for language in ("en", "fr")})
    languages = ["en", "fr", "en"]

    checks = [crawld.start("links", f"site/{language}/html") for language in languages]

    reports = []
    for language, check in zip(languages, checks, strict=True):
        out, _ = check.communicate(timeout=120)
        assert re.findall(r"broken: (\S+)", out) == [f"/{language}"]
        reports.append(Path(out.partition("The report is ")[2].strip()))
        assert f"<h1>Links of {crawld.root}/site/{language}/html</h1>" in reports[-1].read_text()
    assert len(set(reports)) == 3
    assert reports[0].parent.parent == reports[2].parent.parent != reports[1].parent.parent
    assert states(crawld, "site/en/html") == {"/en": ("broken", 3)}


def test_each_line_that_has_a_broken_link_is_listed(crawld, build):
    lines = ["<a href=gone>One</a>", "<a href=gone><img src=a.css></a> <a href=/gone#x>Two</a>"]
    lines += ["<a href=gone>One</a><noscript><a href=gone>Bare</a></noscript>"]
    build({"c#.html": "\n".join(lines), "a.css": 2 * "a { background: url(no.png) }\n"})

    assert crawld("links", "site", status=3).stdout.splitlines()[:8] == [
        "site/a.css",
        "  line 1: broken: /no.png (status 404)",
        "  line 2: broken: /no.png (status 404)",
        "",
        "site/c#.html",
        '  line 1: broken: /gone "One" (status 404)',
        '  line 2: broken: /gone "Two" (status 404)',
        '  line 3: broken: /gone "One" (status 404)',
    ]
    with open(crawld.output("links-site").path / "links.csv", newline="") as file:
        assert [row["line"] for row in csv.DictReader(file)] == ["1", "2", "3", "1", "2"]


def test_a_refresh_to_a_missing_anchor_is_broken_under_its_own_page(crawld, build):
    refresh = "<title>Moved</title>\n<meta http-equiv=refresh content='0; url=/new.html#{}'>"
    build({"index.html": links("old/", "old/#x"), "new.html": "<p id=here>"})
    build({"old/index.html": refresh.format("gone"), "fine.html": refresh.format("here")})

    assert crawld("links", "site", status=3).stdout.splitlines()[:3] == [
        "site/old/index.html",
        "  line 2: broken: /new.html#gone (the page has no such anchor)",
        "",
    ]
    build({"old/index.html": refresh.format("here")})
    assert states(crawld, "site", status=0) == {"/new.html#gone": ("fixed", 0)}


def test_anchors_are_checked_on_the_sites_pages_beyond_the_seeds_folder(crawld, sites):
    site, other = sites(), sites("127.0.0.2")
    fine = ["/about#team", "/big.zip#x", "/members#x", other.url("/#x")]
    site["/docs/"] = page(*fine, "/about#gone", "/wiki/Node.js#gone", "/moved.html#gone")
    site["/about"] = page("/deeper", "#nor-here", text="<p id=team><img src=/no.png>")
    site["/wiki/Node.js"] = other["/"] = page()
    site["/moved.html"] = "<meta http-equiv=refresh content='0; url=/about'>"
    site["/big.zip"] = Reply(headers={"Content-Type": "application/zip"})
    site["/members"] = "<title>Log in</title><form><input name=u><input type=password></form>"

    found = states(crawld, site.url("/docs/"), "--delay", "0", "--external")

    assert sorted(found) == [
        site.url(f"{path}#gone") for path in ("/about", "/moved.html", "/wiki/Node.js")
    ]
    assert [hit.method for hit in site.hits("/about") + site.hits("/big.zip")] == ["GET", "HEAD"]
    assert site.hits("/deeper") == site.hits("/no.png") == []


def test_links_to_other_sites_are_counted_when_they_are_not_checked(crawld, build, site):
    outside_links = links(site.url("/a"), site.url("/a#x"), site.url("/ignored"))
    build({"index.html": outside_links, "b.html": f"{outside_links}<img src={site.url('/b.png')}>"})

    said = crawld("links", "site", "--ignore", "ignored").stdout

    html = (crawld.output("links-site").path / "links.html").read_text()
    for text in (said, html):
        assert "No broken links" in text
        assert "2 URLs on other sites were not checked" in text
    assert site.log == []


@pytest.mark.parametrize("obstacle", ["nofollow", "robots.txt"])
def test_a_check_that_read_next_to_nothing_fails(crawld, site, obstacle):
    head = "<meta name=robots content=nofollow>" if obstacle == "nofollow" else ""
    site["/"] = page(*(f"/p{number}" for number in range(12)), head=head)
    site["/robots.txt"] = "User-agent: *\nDisallow: /p"

    done = crawld("links", site.url(), "--delay", "0", status=1)

    assert "next to nothing was checked: the run could read 1 page\n" in done.stderr
    is_counted = "12 URLs that the pages link to were not checked" in done.stderr
    assert is_counted == (obstacle == "nofollow")
    assert "1 URL checked" in done.stdout
    assert "No broken links" not in done.stdout
