"""Archives open in a real replay tool, with the site gone."""

import email.utils
import json
import time

import pytest

from tests.support import apps, warc
from tests.support.browser import visit
from tests.support.living import Living
from tests.support.program import job
from tests.support.rendering import PNG, rendering, shell
from tests.support.replay import pywb
from tests.support.site import Reply, page


def timestamp_of(output, url):
    for line in (output.path / "index.cdxj").read_text().splitlines():
        _, timestamp, entry = line.split(" ", 2)
        if json.loads(entry)["url"] == url:
            return timestamp
    raise LookupError(url)


@pytest.mark.parametrize("own_index", [True, False], ids=["crawld's index", "pywb's index"])
def test_each_run_of_a_recurring_archive_replays_its_own_pages(crawld, site, tmp_path, own_index):
    living = Living(site)
    living.put("/", "/news", "/plain")
    archive = job(site.url(), outputs=["warc"], warc={"revisits": "digest"})
    runs = []
    for words in ("Old", "New", "New"):
        living.put("/news")
        site["/plain"] = page(text=words)  # it has no validator
        runs.append(crawld.crawl(archive))
        time.sleep(1)  # replay tools tell captures apart by the second
    site.stop()

    warc.check(runs[2].warcs)
    revisits = [record for record in warc.records(runs[2].warcs) if record.kind == "revisit"]
    assert {record.url: record.fields["WARC-Profile"] for record in revisits} == {
        site.url(): "http://netpreserve.org/warc/1.1/revisit/server-not-modified",
        site.url("/plain"): "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest",
    }
    versions = {
        "/": ["Version 0"] * 3,
        "/news": ["Version 1", "Version 2", "Version 3"],
        "/plain": ["Old", "New", "New"],
    }
    with pywb(tmp_path / "pywb", runs, own_index) as get:
        for path, each_runs in versions.items():
            for output, words in zip(runs, each_runs, strict=True):
                timestamp = timestamp_of(output, site.url(path))
                response, body = get(timestamp, site.url(path))
                date = email.utils.parsedate_to_datetime(response.headers["Memento-Datetime"])
                assert response.status == 200
                assert words in body.decode()
                assert response.headers["Content-Type"] == "text/html; charset=utf-8"
                assert f"{date:%Y%m%d%H%M%S}" == timestamp


def test_assets_and_urls_with_session_ids_replay_as_the_page_asks_for_them(crawld, site, tmp_path):
    image = "/x.png?utm_source=a&w=1"
    sessions = [f"/a?PHPSESSID={'0f' * 16}&x=1", f"/b?x=1&sid={'0f' * 16}", "/c?CFID=1&CFTOKEN=2"]
    site["/"] = page(*sessions, text=f'<img src="{image}">')
    site.default = lambda hit: Reply(body=hit.path, headers={"Content-Type": "image/png"})
    scope = {"assets": True, "drop_params": ["utm_*"]}
    output = crawld.crawl(job(site.url(), outputs=["warc"], scope=scope))
    site.stop()

    with pywb(tmp_path / "pywb", [output], own_index=True) as get:
        for path in [image, *sessions]:
            response, body = get(timestamp_of(output, site.url(path)), site.url(path))
            assert (response.status, body.decode()) == (200, path)


def test_a_vitepress_site_asks_for_rendering_and_then_its_sidebar_works(crawld, site, tmp_path):
    (tmp_path / "site").mkdir()
    site.default = apps.vitepress(tmp_path / "site", chapters=3)
    summary = crawld("run", site.url(), "--name", "plain", "--delay", "0", "--outputs", "warc")
    for said in (summary.stdout, crawld("export", "plain", "plain.wacz").stderr):
        assert "may lack modules" in said and "`render: {when: always}`" in said
    output = crawld.crawl(rendering(site.url(), when="always", outputs=["warc"]))
    site.stop()

    config = "client_side_replay: true"  # its other mode breaks JavaScript modules
    with (
        pywb(tmp_path / "pywb", [output], own_index=True, config=config) as get,
        visit(f"{get.collection}/{site.url()}") as tab,
    ):
        tab.frame_locator("iframe").locator(".VPSidebar").wait_for()
        frame = tab.frames[1]
        frame.wait_for_function("window.stays = document.querySelector('#app').__vue_app__ && 1")
        for n in range(3):
            frame.locator(".VPSidebar").get_by_text(f"Chapter {n}").click()
            frame.get_by_text(f"The words of chapter {n}.").wait_for()
        tab.screenshot(path=tmp_path / "replay.png")
        assert frame.evaluate("window.stays") == 1, "the site's router did not handle the clicks"

    archived = [url for url, _ in warc.responses(output.warcs)]
    assert len(archived) == len(set(archived))


def test_what_a_page_posts_and_loads_lazily_replays(crawld, site, tmp_path):
    bodies = {
        "application/json": '{"query": "a b&c", "page": [1, 2.0], "all": true}',
        "application/x-www-form-urlencoded": "q=a+b&page=%C3%A9",
        "application/octet-stream": "bytes",
    }
    code = f"""for (const [kind, body] of Object.entries({json.dumps(bodies)}))
        fetch('/api', {{method: 'POST', body, headers: {{'Content-Type': kind}}}})"""
    site["/"] = shell(code, body="<p style='height: 9000px'>Far</p><img loading=lazy src=far.png>")
    site["/api"] = lambda hit: hit.body
    site["/far.png"] = PNG
    output = crawld.crawl(rendering(site.url(), outputs=["warc"]))
    site.stop()

    with pywb(tmp_path / "pywb", [output], own_index=True) as get:
        assert get("2", site.url("/far.png"))[1] == PNG.body
        for kind, body in bodies.items():
            assert get("2", site.url("/api"), (kind, body))[1].decode() == body
