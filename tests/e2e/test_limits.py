"""Input past each limit of docs/limits.md, with the kernel capping memory and CPU time."""

import gzip
import itertools

import pytest

from tests.support.program import COMMAND, job
from tests.support.site import Raw, Reply, page

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.fixture(autouse=True)
def capped(crawld):
    """Each process, parser children too, gets 500 MB and 30 s of CPU."""
    crawld.command = ["prlimit", "--data=500000000", "--cpu=30", *COMMAND]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LAUGHS, "more than 1,000,000 values"),
        ("seeds: " + "[" * 500, "nested more than 20 levels"),
        ("{name: a, seeds: a.test}\n---\n" * 1001, "more than 1,000 jobs"),
        ("seeds: a.test/" + "x" * 9000, "longer than 8,000 characters"),
        ("seeds: a.test\nscope: {include: ['((a{999}){999}){999}']}", "not an RE2 pattern"),
    ],
    ids=["aliases", "nesting", "jobs", "url", "pattern"],
)
def test_a_job_file_past_a_limit_is_refused(crawld, text, cause):
    (crawld.root / "big.yaml").write_text(text)

    assert cause in crawld("check", "big.yaml", status=2).stderr


def test_an_endless_job_file_is_refused(crawld):
    assert "larger than 32 MB" in crawld("check", "/dev/zero", status=2).stderr


def test_responses_past_their_limits_are_cut_or_refused(crawld, site):
    def endless(head, piece):
        return lambda _: Raw(itertools.chain([head], itertools.repeat(piece * 5000)))

    ok = b"HTTP/1.1 200 OK\r\n"
    gigabyte = gzip.compress(b"a" * 10_000_000) * 100
    routes = {
        "/headers": endless(ok, b"X: y\r\n"),
        "/interim": endless(b"", b"HTTP/1.1 103 Early Hints\r\n\r\n"),
        "/chunk": endless(ok + b"Transfer-Encoding: chunked\r\n\r\n1;", b"x"),
        "/codings": Reply(body=gigabyte, headers={"Content-Encoding": "gzip," * 9}),
        "/bomb": Reply(body=gigabyte, headers={"Content-Encoding": "gzip"}),
        "/links": "".join(f"<a href=x:{n}></a>" for n in range(200_050)),
    }
    site["/robots.txt"] = endless(ok + b"\r\nUser-agent: *\nDisallow: /secret\n", b"# padding\n")
    site["/"] = page(*routes, "/secret")
    site["/bomb.xml.gz"] = gzip.compress(b"<urlset><url><loc>/listed</loc></url>") + gigabyte
    for n in range(9):
        site[f"/{n}.xml"] = f"<sitemapindex><sitemap><loc>/{n + 1}.xml</loc></sitemap>"
    for path, answer in routes.items():
        site[path] = answer

    sitemaps = [site.url("/bomb.xml.gz"), site.url("/0.xml")]
    output = crawld.crawl(job(site.url(), sitemaps=sitemaps, fetch={"retries": 0}, content="none"))

    pages, skipped = output.pages, output.manifest["counts"]["skipped"]
    assert {path: record["error"] for path, record in pages.items() if record["error"]} == {
        "/secret": "robots",
        **dict.fromkeys(["/headers", "/interim", "/chunk", "/codings"], "protocol"),
    }
    assert (pages["/bomb"]["size"], pages["/bomb"]["truncated"]) == (50_000_000, True)
    assert "/listed" in pages
    assert (skipped["too_many_links"], skipped["too_many_sitemaps"]) == (50, 1)
