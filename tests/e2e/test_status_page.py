import http.client
import os
import re
import threading

from tests.support import browser
from tests.support.program import PATIENCE, job
from tests.support.site import Raw, Reply, page

MARKUP = "<img src=x onerror=alert(1)>"


def shows(tab, selector, text):
    tab.locator(selector).filter(has_text=text).first.wait_for(timeout=PATIENCE * 1000)


def test_the_page_follows_a_crawl_by_itself_and_says_when_the_daemon_is_gone(crawld, site):
    release = threading.Event()
    site["/"] = page("/garbled", "/held")
    site["/garbled"] = Raw(f"{MARKUP}\x1b[31m\r\n\r\n".encode())
    site["/held"] = Reply(body="late", wait_for=release)
    crawld.serve()

    with browser.visit(crawld.url) as tab:
        complaints = []
        tab.on("console", lambda message: complaints.append(message.text))
        shows(tab, "#jobs", "No jobs yet")
        shows(tab, "#workers", "All are idle")
        assert tab.locator("#silent").is_hidden()
        assert tab.evaluate("getComputedStyle(document.querySelector('dl')).display") == "flex"

        crawld.drop(job(site.url(), name="docs", fetch={"retries": 0, "timeout": "5m"}))
        (crawld.spool / os.fsdecode(MARKUP.encode() + b"\xff\x1b.yaml")).write_text("seeds: 1")
        shows(tab, "#jobs tbody tr", re.compile(r"docs\s*1\s*running"))
        shows(tab, "#workers tbody tr", re.compile(r"run.*/held\s*\d+m", re.DOTALL))
        release.set()
        shows(tab, "#jobs tbody tr", re.compile(r"finished\s*3 of 3\s*1"))
        shows(tab, "#failures tbody tr", re.compile("/garbled.*protocol"))
        shows(tab, "#rejections tbody tr", MARKUP + r"\udcff\x1b.yaml")
        shows(tab, "#busiest tbody tr", "127.0.0.1")
        shows(tab, "#slowest tbody tr", "127.0.0.1")
        shows(tab, "#throughput", "URLs a second")
        assert tab.locator("img").count() == 0
        assert complaints == []

        for method in ("POST", "PUT", "PATCH", "DELETE", "HEAD"):
            connection = http.client.HTTPConnection(crawld.url.removeprefix("http://"))
            connection.request(method, "/")
            response = connection.getresponse()
            connection.close()
            assert response.status == (200 if method == "HEAD" else 405)
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
        assert "unsafe" not in response.headers["Content-Security-Policy"]

        crawld.stop()
        shows(tab, "#silent", "not answering")
        shows(tab, "#jobs", "finished")
        assert set(tab.requested) == {crawld.url + "/"}
