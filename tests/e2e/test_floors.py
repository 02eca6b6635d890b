"""A short daemon crawl that leans on the dependencies.

`scripts/floors` sets CRAWLD_TEST_PYTHON to an environment with their lowest declared versions.
"""

import gzip
import json
import os
import ssl
import sys

import brotli
import pytest
import trustme

from tests.support import generated, warc
from tests.support.program import job, wait_until
from tests.support.proxy import Proxy
from tests.support.site import Reply, page

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CODINGS = {"gzip": gzip.compress, "br": brotli.compress, "zstd": zstd.compress}


@pytest.fixture
def tls(crawld):
    authority = trustme.CA()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(crawld.root / "ca.pem")
    crawld.configure(network={"allow": ["127.0.0.0/8"], "ca_file": "ca.pem"})
    return context


@pytest.fixture
def proxy(tls):
    made = Proxy(tls=tls)
    yield made
    made.stop()


def test_a_daemon_crawls_https_through_a_proxy_into_every_output(
    crawld, database, sites, tls, proxy
):
    crawld.command = [os.environ.get("CRAWLD_TEST_PYTHON", sys.executable), "-m", "crawld"]
    crawld.configure(database=database)
    site = sites(tls=tls)
    receiver = sites(tls=tls)
    receiver["/hook"] = Reply(204)
    site["/robots.txt"] = "User-agent: *\nDisallow: /private"
    site["/sitemap.xml"] = f"<urlset><url><loc>{site.url('/listed')}</loc></url></urlset>"
    site["/"] = page(
        *CODINGS,
        "/gone",
        "/private",
        "/left-out",
        text="<b>Bold</b>",
        headers={"Set-Cookie": "k=v"},
    )
    site["/listed"] = page()
    for coding, compress in CODINGS.items():
        body = compress(f"<title>{coding}</title>".encode())
        site[f"/{coding}"] = Reply(body=body, headers={"Content-Encoding": coding})
    keys = {
        "sitemaps": True,
        "scope": {"exclude": ["left-.ut"]},
        "fetch": {"proxy": proxy.url("")},
        "outputs": ["jsonl", "warc", "changes", "links"],
        "content": "markdown",
        "notify": receiver.url("/hook"),
    }

    crawld.serve().drop(job(site.url(), **keys))
    output = crawld.wait_for()
    notice = wait_until(lambda: receiver.hits("/hook"))[0]

    pages = output.pages
    assert pages.keys() == {"/", "/gzip", "/br", "/zstd", "/listed", "/gone", "/private"}
    assert "**Bold**" in pages["/"]["markdown"]
    assert [pages[f"/{coding}"]["title"] for coding in CODINGS] == list(CODINGS)
    assert pages["/private"]["outcome"] == "blocked"
    assert site.hits("/gzip")[0].headers["cookie"] == "k=v"
    assert {hit.method for hit in proxy.log} == {"CONNECT"}
    warc.check(output.warcs)
    assert len(output.lines("changes*.jsonl")) == 5
    assert site.url("/gone") in {line["url"] for line in output.lines("links*.jsonl")}
    assert json.loads(notice.body) == output.manifest
    assert [crawld.get(path)[0] for path in ("/", "/healthz", "/metrics")] == [200] * 3
    assert "job" in crawld("status").stdout
    assert crawld.stop() == 0


def test_a_crawl_reads_documents(crawld, site):
    crawld.command = [os.environ.get("CRAWLD_TEST_PYTHON", sys.executable), "-m", "crawld"]
    files = {f"/{kind}": report() for kind, report in generated.REPORTS.items()}
    site["/"] = page(*files, "/scan")
    for path, body in {**files, "/scan": generated.scan("PDF")}.items():
        site[path] = Reply(body=body, headers={"Content-Type": "application/octet-stream"})

    pages = crawld.crawl(job(site.url(), content="markdown")).pages

    assert all("| North | 1250 |" in pages[path]["markdown"] for path in files)
    assert pages["/scan"]["warning"] == "empty"
