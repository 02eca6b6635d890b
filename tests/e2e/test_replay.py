"""Archives open in a real replay tool, with the site gone."""

import email.utils
import json
import time

import pytest

from tests.support import warc
from tests.support.living import Living
from tests.support.program import job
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
    living.put("/", "/news")
    living.put("/news")
    archive = job(site.url(), outputs=["warc"])
    first = crawld.crawl(archive)
    time.sleep(1)  # replay tools tell captures apart by the second
    living.put("/news")
    second = crawld.crawl(archive)
    site.stop()

    [revisit] = [record for record in warc.records(second.warcs) if record.kind == "revisit"]
    profile = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
    assert (revisit.url, revisit.fields["WARC-Profile"]) == (site.url(), profile)
    with pywb(tmp_path / "pywb", [first, second], own_index) as get:
        for output, path, words in [
            (first, "/", b"Version 0"),
            (second, "/", b"Version 0"),
            (first, "/news", b"Version 1"),
            (second, "/news", b"Version 2"),
        ]:
            timestamp = timestamp_of(output, site.url(path))
            response, body = get(timestamp, site.url(path))
            captured_at = email.utils.parsedate_to_datetime(response.headers["Memento-Datetime"])
            assert response.status == 200
            assert words in body
            assert response.headers["Content-Type"] == "text/html; charset=utf-8"
            assert f"{captured_at:%Y%m%d%H%M%S}" == timestamp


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
