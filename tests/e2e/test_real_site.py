"""Debian's Python manual, served on loopback. Its outward links are out of scope."""

import html
import re
from urllib.parse import unquote, urldefrag, urljoin

from tests.support import outside, warc
from tests.support.program import job
from tests.support.site import folder


def reachable(root):
    """The HTML files that links lead to, found without any of crawld's code."""
    seen, queue = {"/index.html"}, ["/index.html"]
    while queue:
        path = queue.pop()
        for href in set(re.findall(r'<a\s[^>]*?href="([^"#]+)', (root / path[1:]).read_text())):
            target = unquote(urldefrag(urljoin(path, html.unescape(href))).url)
            local = target.startswith("/") and target.endswith(".html")
            if local and target not in seen and (root / target[1:]).is_file():
                seen.add(target)
                queue.append(target)
    return seen


def test_every_page_of_the_python_manual_has_one_record_from_the_daemon_and_from_run(crawld, site):
    root = outside.folder("/usr/share/doc/python3.11/html", "python3.11-doc")
    site.default = folder(root)
    manual = job(site.url("/index.html"), politeness={"per_host": 4}, outputs=["jsonl", "warc"])

    crawld.serve().drop(manual)
    output = crawld.wait_for(timeout=150)

    pages = {p: r for p, r in output.pages.items() if r["status"] == 200 and p.endswith(".html")}
    assert pages.keys() == reachable(root)
    assert len(pages) > 500
    for path, record in pages.items():
        title = re.search(r"<title>(.*?)</title>", (root / path[1:]).read_text(), re.S)[1]
        assert record["title"] == " ".join(html.unescape(title).split())
        assert "Python Software Foundation" in record["text"]
    assert "\n>>> import json\n" in pages["/library/json.html"]["text"]
    assert sorted(site.paths()) == sorted(output.pages)
    warc.check(output.warcs)
    archived = sorted(url for url, _ in warc.responses(output.warcs))
    assert archived == sorted([*output.records, site.url("/robots.txt")])
    assert (output.path.parent / "latest").resolve() == output.path

    assert crawld.stop() == 0
    again = crawld.crawl({**manual, "outputs": ["jsonl"], "scope": {"assets": "site"}})
    assert again.path.name == "000002"
    assert texts(again) == texts(output)


def texts(output):
    return {url: (record["title"], record["text"]) for url, record in output.records.items()}
