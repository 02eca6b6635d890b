"""`crawld export`, and what real replay tools make of its file."""

import gzip
import io
import json
import shutil
import subprocess
import time
import zipfile
from urllib.parse import unquote, urlencode

import pytest
from PIL import Image

from crawld.files import manifest
from crawld.outputs.warc.export import indexes, run
from crawld.outputs.warc.export.run import export
from tests.support import outside, releases, warc
from tests.support.applications import articles
from tests.support.browser import visit
from tests.support.living import Living
from tests.support.program import job
from tests.support.rendering import PNG, rendering, shell
from tests.support.replay import pywb, replay_web_page, replayed, search, validate
from tests.support.site import Reply, folder_without_outside, page, redirect


def exported(crawld, *flags, name="job"):
    crawld("export", name, "out.wacz", *flags)
    return crawld.root / "out.wacz"


def pages_in(wacz):
    with zipfile.ZipFile(wacz) as file:
        _, *pages = map(json.loads, file.read("pages/pages.jsonl").splitlines())
    return {"/" + each["url"].split("/", 3)[3]: each.get("title") for each in pages}


def warcs_in(wacz):
    with zipfile.ZipFile(wacz) as file:
        file.extractall(wacz.with_suffix(""))
    return sorted(wacz.with_suffix("").glob("archive/*"))


def test_a_later_run_replays_by_itself_in_each_tool(crawld, sites, tmp_path):
    site = sites("127.0.0.2")
    living = Living(site)
    living.put("/", "/news", "/same")
    living.put("/news")
    site["/same"] = page(title="Ever the same", text="No validator <img src=a.png>")
    png = io.BytesIO()
    Image.new("1", (7, 7)).save(png, "PNG")
    site["/a.png"] = Reply(body=png.getvalue(), headers=PNG.headers)
    keys = {"outputs": ["warc"], "scope": {"assets": True}, "warc": {"revisits": "digest"}}
    archive = job(site.url(), name="My Site", **keys)
    crawld.crawl(archive)
    time.sleep(1)
    living.put("/news")
    second = crawld.crawl(archive)
    site.stop()

    wacz = exported(crawld, name="My Site")

    validate(wacz)
    own, earlier = sorted(warcs_in(wacz), key=lambda path: "earlier" in path.name)
    warc.check([own, earlier])
    assert own.read_bytes() == second.warcs[0].read_bytes()
    assert {url for url, _ in warc.responses([earlier])} == set(
        map(site.url, ["/", "/same", "/a.png"])
    )
    with pywb(tmp_path / "pywb", [wacz], own_index=True) as get:
        for path, words in [("/", b"Version 0"), ("/news", b"Version 2"), ("/a.png", PNG.body)]:
            response, body = get("2", site.url(path))
            assert response.status == 200 and words in body
    with replay_web_page(sites(), wacz) as tab:
        tab.get_by_role("link", name="Ever the same").click()
        replayed(tab).get_by_text("No validator").wait_for()
        image = replayed(tab).locator("img")
        assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") == 7
        tab.evaluate("url => location.hash = `view=pages&url=${url}`", site.url())
        replayed(tab).get_by_text("Version 0").wait_for()
        replayed(tab).get_by_role("link").first.click()
        replayed(tab).get_by_text("Version 2").wait_for()


def test_the_first_releases_revisits_replay(crawld, sites, tmp_path):
    site = sites("127.0.0.2")
    living = Living(site)
    living.put("/", "/a", "/b")
    living.put("/a")
    living.put("/b")
    today = crawld.env
    crawld.env = {**today, "PYTHONPATH": str(releases.unpack(releases.FORMATS[1], tmp_path / "v1"))}
    archive = job(site.url(), outputs=["warc", "jsonl"])
    crawld.crawl(archive)
    time.sleep(1)
    living.put("/a")
    second = crawld.crawl(archive)
    site.stop()
    revisits = [record for record in warc.records(second.warcs) if record.kind == "revisit"]
    assert [record.block.split()[1] for record in revisits] == [b"304", b"304"]
    crawld.env = today

    wacz = exported(crawld)

    validate(wacz)
    warc.check(warcs_in(wacz))
    assert pages_in(wacz).keys() == {"/", "/a", "/b"}
    with pywb(tmp_path / "pywb", [wacz], own_index=True) as get:
        for path, words in [("/", b"Version 0"), ("/a", b"Version 3"), ("/b", b"Version 2")]:
            response, body = get("2", site.url(path))
            assert response.status == 200 and words in body
    with replay_web_page(sites(), wacz) as tab:
        tab.get_by_role("link", name=site.url("/b")).click()
        replayed(tab).get_by_text("Version 2").wait_for()


def test_what_a_page_posts_replays_in_the_browser(crawld, sites):
    site = sites("127.0.0.2")
    code = """document.title = 'Made by a script';
        const ask = body => fetch('/api', {method: 'POST', body: JSON.stringify(body),
            headers: {'Content-Type': 'application/json'}}).then(answer => answer.text());
        Promise.all([ask({q: 'One A'}), ask({q: 'Two B'})])
            .then(both => document.body.append(both.join(' and ')))"""
    site["/"] = shell(code)
    site["/api"] = lambda hit: json.loads(hit.body)["q"]
    crawld.crawl(rendering(site.url(), outputs=["warc", "jsonl"]))
    site.stop()

    with replay_web_page(sites(), exported(crawld)) as tab:
        tab.get_by_role("link", name="Made by a script").click()
        replayed(tab).get_by_text("One A and Two B").wait_for()
        tab.go_back()
        search(tab, "two", "Made by a script")


def test_a_default_archive_is_searched_and_its_modules_and_links_work(crawld, sites, tmp_path):
    site = sites("127.0.0.2")
    links = {
        "/promo.html?utm_source=nav": "Promo",
        "/list/?gclid=1&page=2#top": "Second",
        f"/list/?PHPSESSID={'0f' * 16}": "First",
        "/moved": "Promo",
        "/refresh": "First",
    }
    module = "<script type=module src=app.js></script>"
    site["/"] = page(*links, title="Home", text="Where", head=module)
    script = {"Content-Type": "text/javascript"}
    site["/app.js"] = Reply(
        body="import {n} from './util.js'; document.body.append(n)", headers=script
    )
    site["/util.js"] = Reply(body="export const n = 'Imported'", headers=script)
    site["/promo.html"] = page(title="Offer", text="Promo for a zebrafish")
    site["/list/"] = page(title="List", text="First")
    site["/list/?page=2"] = page(title="More", text="Second")
    site["/moved"] = redirect("/promo.html?fbclid=2")
    site["/refresh"] = "<meta http-equiv=refresh content='0; url=/list/?utm_id=3'>"
    crawld("run", site.url(), "--name", "job", "--delay", "0", "--outputs", "warc")
    site.stop()

    wacz = exported(crawld)

    def click_each(frame, go_home):
        for place, words in enumerate(links.values()):
            go_home()
            frame.get_by_text("Imported").wait_for()
            frame.get_by_role("link").nth(place).click()
            frame.get_by_text(words).wait_for()

    validate(wacz)
    warc.check(warcs_in(wacz))
    assert pages_in(wacz).keys() == {"/", "/promo.html", "/list/", "/list/?page=2"}
    with replay_web_page(sites(), wacz) as tab:
        search(tab, "zebrafish", "Offer")
        home = f"location.hash = 'url={site.url()}'"
        click_each(replayed(tab), lambda: tab.evaluate(home))
    with pywb(tmp_path / "pywb", [wacz], True, config="client_side_replay: true") as get:
        home = f"{get.collection}/{site.url()}"
        with visit(home) as tab:
            click_each(tab.frame_locator("iframe"), lambda: tab.goto(home))


def test_documents_and_scripts_without_spaces_are_searched(crawld, site, sites):
    texts = {"图书馆": "我们的图书馆今天开放", "ห้องสมุด": "วันนี้ห้องสมุดเปิด", "hyphen": "hy\xadphen"}
    site["/"] = page("/0", "/1", "/2", "/a.txt", "/a.pdf")
    for number, text in enumerate(texts.values()):
        site[f"/{number}"] = page(title=f"Text{number}", text=text, head="<meta charset=utf-8>")
    site["/a.txt"] = Reply(body="zebrafish", headers={"Content-Type": "text/plain"})
    pdf = articles.files()["survey-report.pdf"]
    site["/a.pdf"] = Reply(body=pdf, headers={"Content-Type": "application/pdf"})
    crawld.crawl(job(site.url(), outputs=["warc"]))

    with replay_web_page(sites(), exported(crawld)) as tab:
        for number, word in enumerate(texts):
            search(tab, word, f"Text{number}")
        search(tab, "zebrafish", "a.txt")
        search(tab, "survey", "a.pdf")


def test_only_the_parameters_that_the_job_dropped_are_redirected(crawld, site):
    site["/"] = page("/a?ref=nav", "/a?utm_id=1", "/a?page=2", "/out?ref=nav")
    site["/a"] = page(text="A")
    scope = {"drop_params": ["ref"], "exclude": ["utm_|page=|out"]}
    crawld.crawl(job(site.url(), outputs=["warc", "jsonl"], scope=scope))

    _, links = warcs_in(exported(crawld))

    assert warc.responses([links]) == [(site.url("/a?ref=nav"), 302)]


def test_the_pages_share_the_text_that_a_browser_can_hold(crawld, site, tmp_path, monkeypatch):
    site["/"] = page("/repeats", "/long", text="Short")
    site["/repeats"] = page(text="tea " * 100 + "zebrafish")
    site["/long"] = page(text=" ".join(map(str, range(1000))))
    output = crawld.crawl(job(site.url(), outputs=["warc"]))
    monkeypatch.setattr(run, "MOST_TEXT", 100)

    assert export(output.path, manifest.read(output.path), tmp_path / "a.wacz").shortened == 1

    with zipfile.ZipFile(tmp_path / "a.wacz") as file:
        _, *pages = map(json.loads, file.read("pages/pages.jsonl").splitlines())
    home, repeats, long = (each["text"] for each in pages)
    assert (home, repeats) == ("Short\nlink link", "tea zebrafish")
    assert long.startswith("0 1 2") and len(home + repeats + long) == 100


def test_a_run_that_robots_txt_kept_out_is_not_offered(crawld, site):
    site["/robots.txt"] = Reply(body="User-agent: *\nDisallow: /")
    crawld.crawl(job(site.url(), outputs=["warc"]), status=1)

    said = crawld("export", "job", "out.wacz", status=2).stderr

    assert "robots.txt" in said and "--run" not in said


def test_a_run_that_failed_is_refused_or_passed_over_with_its_cause(crawld, site):
    archive = job(site.url(), outputs=["warc"], fetch={"retries": 0})
    site.stop()
    crawld.crawl(archive, status=1)
    for flags in ([], ["--run", "1"]):
        said = crawld("export", "job", "out.wacz", *flags, status=2).stderr
        assert said.endswith("run 1 failed, as it could not connect to the site\n")
    site.start()
    site["/"] = [page(text="Home"), Reply(403)]
    crawld.crawl(archive)
    crawld.crawl(archive, status=1)

    said = crawld("export", "job", "out.wacz").stderr

    assert "run 3 failed, as it got no page, but the status 403, so this is run 2" in said


@pytest.mark.parametrize("outputs", [["warc"], ["warc", "jsonl"]], ids="+".join)
def test_only_real_pages_are_listed_and_with_their_titles(crawld, site, outputs):
    zipped = {"Content-Encoding": "gzip", "Content-Type": "text/html; charset=koi8-r"}
    site["/zipped"] = Reply(
        body=gzip.compress("<title>Да</title>.".encode("koi8-r")), headers=zipped
    )
    site["/untitled"] = "<p>Words"
    site["/moved"] = redirect("/")
    site["/refresh"] = "<title>Moved</title><meta http-equiv=refresh content='0; url=/'>"
    site["/wall"] = page(title="Just a moment", headers={"cf-mitigated": "challenge"})
    site["/robots.txt"] = page(title="Not found")
    site["/a.png"] = PNG
    links = ["/zipped", "/untitled", "/moved", "/refresh", "/wall", "/gone", "/a.png"]
    site["/"] = page(*links, title="Home &amp; garden")
    crawld.crawl(job(site.url(), outputs=outputs))

    wacz = exported(crawld)

    assert pages_in(wacz) == {"/": "Home & garden", "/zipped": "Да", "/untitled": None}
    with zipfile.ZipFile(wacz) as file:
        assert json.loads(file.read("datapackage.json"))["mainPageUrl"] == site.url()
        stored = [each for each in file.infolist() if each.filename.startswith("archive/")]
        assert [each.compress_type for each in stored] == [zipfile.ZIP_STORED]


def test_a_file_that_would_not_replay_is_refused_and_the_old_one_stays(crawld, site):
    Living(site).put("/")
    first, second = (crawld.crawl(job(site.url(), outputs=["warc"])) for _ in range(2))
    crawld.crawl(job(site.url(), name="plain"))
    wacz = exported(crawld, "--run", "1")
    before = wacz.read_bytes()
    files = set(crawld.root.iterdir())

    def refusal(*args, status):
        return crawld("export", *args, status=status).stderr

    assert "--run can be 2, 1" in refusal("job", wacz, "--run", "3", status=2)
    assert 'no run of job "other"' in refusal("other", wacz, status=2)
    assert "not safe as a folder name" in refusal("../out/job", wacz, status=2)
    assert 'add "warc" to the job' in refusal("plain", wacz, status=2)
    assert "ends in .wacz" in refusal("job", "crawld.yaml", status=2)
    assert "there is no folder" in refusal("job", "nowhere/a.wacz", status=2)
    first.warcs[0].write_bytes(bytes(first.warcs[0].stat().st_size))
    assert "is not as its manifest says" in refusal("job", wacz, "--run", "1", status=1)
    assert f"is damaged where it has {site.url()}" in refusal("job", wacz, status=1)
    (first.path / "index.cdxj").write_text("cut")
    assert "index.cdxj is damaged" in refusal("job", wacz, status=1)
    shutil.rmtree(first.path)
    assert f"earlier response of {site.url()} is gone" in refusal("job", wacz, status=1)
    (second.path / "manifest.json").write_text("{")
    assert "manifest.json is damaged" in refusal("job", wacz, status=1)
    assert wacz.read_bytes() == before
    assert set(crawld.root.iterdir()) == files


def test_a_large_file_opens_and_each_url_is_found_in_its_block(
    crawld, sites, tmp_path, monkeypatch
):
    site = sites("127.0.0.2")
    paths = ["/a/", "/a-b", "/a.b", "/%7Ea", "/Z", "/b?z=1&a=2", f"/b?sid={'0f' * 16}&x=1", "/b?t"]
    site["/"] = page(*paths, title="Large", text="Beyond the limit")
    site.default = lambda hit: page(text=f"This is {hit.path}.")
    output = crawld.crawl(job(site.url(), outputs=["warc"]))
    wacz = tmp_path / "large.wacz"
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 500)  # in place of 2 GiB
        patch.setattr(indexes, "BLOCK_LINES", 1)
        export(output.path, manifest.read(output.path), wacz)

    assert b"PK\x06\x06" in wacz.read_bytes()
    with replay_web_page(sites(), wacz) as tab:
        tab.get_by_role("link", name="Large").click()
        replayed(tab).get_by_text("Beyond the limit").wait_for()
        for path in paths:
            tab.evaluate("hash => location.hash = hash", urlencode({"url": site.url(path)}))
            replayed(tab).get_by_text(f"This is {path}.").wait_for()


@pytest.mark.parametrize(
    ("package", "root", "start"),
    [
        ("python3.11-doc", "/usr/share/doc/python3.11/html", "/index.html"),
        ("apache2-doc", "/usr/share/doc/apache2-doc/manual", "/en/index.html"),
    ],
    ids=["python", "apache"],
)
def test_whatever_wget_gets_of_a_manual_is_in_the_archive(
    crawld, site, tmp_path, package, root, start
):
    site.default = folder_without_outside(outside.folder(root, package))
    wget = [outside.program("wget"), "-q", "-r", "-p", "-np", "-l", "inf", "-X", "/outside"]
    subprocess.run([*wget, "--no-proxy", "--delete-after", site.url(start)], cwd=tmp_path)
    by_wget = set(map(unquote, site.paths()))
    scope = {"assets": True, "exclude": ["/outside/"]}
    crawld.crawl(job(site.url(start), outputs=["warc"], scope=scope, politeness={"per_host": 4}))

    with zipfile.ZipFile(exported(crawld)) as file:
        lines = gzip.decompress(file.read("indexes/index.cdx.gz")).splitlines()

    archived = {unquote(json.loads(line.split(b" ", 2)[2])["url"]) for line in lines}
    assert len(by_wget) > 200
    assert {site.url(path) for path in by_wget} - archived == set()
