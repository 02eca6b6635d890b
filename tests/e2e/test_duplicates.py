"""`changes.dedupe`: one entry for each text, and no text lost."""

import hashlib

import pytest

from tests.support.consumer import TOKEN, drain
from tests.support.feeds import feed, feeding, held, path_of
from tests.support.living import conditional
from tests.support.site import Reply, page
from tests.support.walls import MAINTENANCE


def naming(canonical, text):
    link = f'<link rel=canonical href="{canonical}">' if canonical else ""
    return Reply(body=f'{link}<h1 id=top>Title</h1><p>{text} <a href="#top">Up</a></p>')


def serve(site, pages, order=sorted):
    site["/"] = lambda hit: page(*order(pages), text="Home")
    site.default = conditional(lambda hit: pages.get(hit.path, Reply(404)))


def duplicates(output):
    found = {path: record["duplicate_of"] for path, record in output.pages.items()}
    return {path: path_of(url) for path, url in found.items() if url}


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("mode", ["canonical", "content"])
def test_the_same_page_stands_for_its_duplicates_in_any_order(crawld, site, mode, backwards):
    pages = {
        "/p": naming("/p/index.html", "One"),
        "/p?ref=x": naming("/p/index.html", "One"),
        "/p/index.html": naming("/p/index.html", "One"),
        "/copy": naming(None, "Two"),
        "/long-copy": naming(None, "Two"),
        "/outside": naming("https://elsewhere.invalid/", "Three"),
        "/broken": naming("/missing", "Four"),
        "/circle-a": naming("/circle-b", "Five"),
        "/circle-b": naming("/circle-a", "Six"),
        "/lazy-a": naming("/", "Seven"),
        "/lazy-b": naming("/", "Eight"),
    }
    serve(site, pages, lambda paths: sorted(paths, reverse=backwards))

    output = crawld.crawl(feeding(site, content="markdown", changes={"dedupe": mode}))

    expected = {"/p": "/p/index.html", "/p?ref=x": "/p/index.html"}
    if mode == "content":
        expected["/long-copy"] = "/copy"
    assert duplicates(output) == expected
    assert feed(output).keys() == {"/", *pages} - expected.keys()
    assert output.manifest["counts"]["changes"]["duplicates"] == len(expected)
    assert output.pages["/p"]["change"] is None
    for file in output.manifest["files"]:
        assert (
            hashlib.sha256((output.path / file["name"]).read_bytes()).hexdigest() == file["sha256"]
        )
    assert not list(output.path.glob(".*"))


@pytest.mark.parametrize("outputs", [["jsonl", "changes"], ["changes"]])
def test_a_duplicate_takes_over_only_when_its_original_is_gone(crawld, site, outputs, database):
    crawld.configure(database=database)
    pages = {path: naming(None, "Same") for path in ("/a", "/bb", "/ccc")}
    serve(site, pages)
    plain = feeding(site, outputs=outputs, chunks={})
    spec = plain | {"changes": {"dedupe": "content"}}
    crawld.crawl(plain)

    assert feed(crawld.crawl(spec)) == {"/bb": "removed", "/ccc": "removed"}
    pages["/a"] = Reply(500)
    assert feed(crawld.crawl(spec)) == {}
    pages["/a"] = Reply(404)
    site.log.clear()
    output = crawld.crawl(spec)
    assert feed(output) == {"/a": "removed", "/bb": "added"}
    assert output.lines("changes.jsonl")[0]["chunks"][0]["text"] == "Title\nSame Up"
    if "jsonl" in outputs:  # each answered 304, and was found in the records where it had moved to
        assert site.paths() == ["/", "/a", "/bb", "/ccc"]
        assert all("if-none-match" in hit.headers for hit in site.hits("/bb") + site.hits("/ccc"))
    pages["/ccc"] = naming(None, "Other")
    assert feed(crawld.crawl(spec)) == {"/ccc": "added"}


def test_a_maintenance_page_makes_no_duplicates_of_known_pages(crawld, site):
    pages = {f"/{n}": naming(None, f"Page {n}") for n in range(20)}
    serve(site, pages)
    spec = feeding(site, changes={"dedupe": "content"})
    crawld.crawl(spec)

    pages.update(dict.fromkeys(pages, MAINTENANCE))
    output = crawld.crawl(spec)

    assert (feed(output), held(output)) == ({}, 20)


def test_consumers_get_each_record_once_with_its_original(crawld, site, database):
    (crawld.root / "token").write_text(TOKEN)
    crawld.configure(database=database, api={"token_file": "token"})
    serve(site, {"/a": naming(None, "Same"), "/bb": naming(None, "Same")})
    crawld.serve().drop(feeding(site, changes={"dedupe": "content"}))
    output = crawld.wait_for()

    assert drain(crawld) == output.lines("pages-*.jsonl")
    assert drain(crawld, "feed", source="changes") == output.lines("changes.jsonl")
