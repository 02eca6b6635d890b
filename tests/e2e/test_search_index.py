"""Delivery to a real OpenSearch and a real S3 server."""

import hashlib
import json
import random
import re
import shutil
import signal
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from crawld.model.fetch_keys import Auth
from tests.support import outside
from tests.support.delivering import Delivering
from tests.support.feeds import feeding
from tests.support.living import Living, conditional
from tests.support.program import Crawld, job, wait_until
from tests.support.services import OpenSearch, SeaweedFS
from tests.support.site import Reply, folder, page

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def opensearch():
    server = OpenSearch()
    try:
        server.start()
        yield server
    finally:
        server.close()


@pytest.fixture(scope="module")
def seaweed():
    server = SeaweedFS()
    try:
        server.start("vault")
        yield server
    finally:
        server.close()


def index_at(opensearch, name):
    return {"kind": "opensearch", "url": f"{opensearch.url}/{name}"}


def test_the_recipe_keeps_an_index_of_the_python_manual_right(crawld, site, opensearch, tmp_path):
    root = tmp_path / "manual"
    original = outside.folder("/usr/share/doc/python3.11/html", "python3.11-doc")
    shutil.copytree(
        original, root, ignore=shutil.ignore_patterns("_sources"), ignore_dangling_symlinks=True
    )
    site.default = conditional(folder(root))
    recipe = (ROOT / "etc/jobs/search.yaml").read_text()
    assert recipe in (ROOT / "docs/recipes.md").read_text()
    assert len(recipe.splitlines()) < 10
    spec = job(site.url("/index.html"), politeness={"per_host": 4})
    spec = yaml.safe_load(recipe) | spec
    crawld.configure(destinations={"search": index_at(opensearch, "docs") | {"batch": 10}})

    def delivery():
        return crawld.status()["deliveries"][0]

    crawld.crawl(spec)
    query = {
        "multi_match": {
            "query": "infinite and NaN number values in JSON",
            "fields": ["text", "headings^2"],
        }
    }
    best = opensearch.search("docs", query)[0]
    assert best["url"] == site.url("/library/json.html#infinite-and-nan-number-values")
    assert best["headings"][1:] == [
        "Standard Compliance and Interoperability",
        "Infinite and NaN Number Values",
    ]

    files = sorted((root / "library").glob("*.html"))
    chosen = random.Random(1).sample([file for file in files if file.name != "index.html"], 68)
    for file in chosen[:60]:
        shortened = re.sub(r"(?s)<p>.*?</p>", "<p>Rewritten.</p>", file.read_text(), count=4)
        file.write_text(shortened.replace("</h1>", '</h1><a href="new.html">New</a>', 1))
    for file in chosen[60:]:
        file.unlink()
    (root / "library/new.html").write_text("<title>New</title><main><h1 id=n>New</h1>Words</main>")
    site.log.clear()
    crawld.serve()
    crawld("trigger", "job")
    wait_until(lambda: len(site.log) > 200)
    crawld.stop(signal.SIGKILL)
    crawld.serve()
    wait_until(lambda: opensearch.search("docs", {"term": {"run": 2}}), timeout=200)
    opensearch.stop()
    crawld.stop(signal.SIGKILL)
    crawld.serve()
    opensearch.start()
    wait_until(lambda: delivery()["run"] == 2, timeout=200)
    crawld.stop()

    fresh = crawld.crawl(spec | {"name": "fresh", "deliver": []}).lines("changes.jsonl")
    expected = {
        f"job:{chunk['id']}": (chunk["url"], chunk["text"], line["title"])
        for line in fresh
        for chunk in line["chunks"]
    }
    found = {
        name: (d["url"], d["text"], d["title"]) for name, d in opensearch.documents("docs").items()
    }
    assert len(expected) > 8000
    assert found == expected

    check_jobs_may_share_an_index(crawld, site, opensearch)
    check_refusals_are_told_from_troubles(crawld, site, opensearch)


def check_jobs_may_share_an_index(crawld, site, opensearch):
    living = Living(site)
    living.put("/", "/a")
    living.put("/a")
    crawld.configure(destinations={"search": index_at(opensearch, "shared")})
    whole = feeding(site, deliver=["search"]) | {"name": "whole-pages"}
    chunked = whole | {"name": "Chunked pages", "chunks": {}}
    crawld.crawl(whole, chunked)

    del living.pages["/a"]
    crawld.crawl(whole)

    documents = opensearch.documents("shared").values()
    assert sorted((each["job"], each["title"]) for each in documents) == [
        ("Chunked pages", "/"),
        ("Chunked pages", "/a"),
        ("whole-pages", "/"),
    ]


def check_refusals_are_told_from_troubles(crawld, site, opensearch):
    mappings = {"dynamic": False, "properties": {"title": {"type": "integer"}}}
    opensearch.ask(
        "PUT", "/numbers", {"mappings": mappings, "settings": {"index.blocks.write": True}}
    )
    crawld.configure(destinations={"numbers": index_at(opensearch, "numbers")})
    site["/"] = page("/a", "/b", title="1", text="Home")
    site["/a"] = page(title="not a number", text="A")
    site["/b"] = [page(title="2", text="B"), Reply(404)]
    crawld.serve().drop(feeding(site, deliver=["numbers"]) | {"name": "numbers"})
    crawld.wait_for("numbers")
    wait_until(lambda: "cluster_block_exception" in crawld("status", "numbers").stdout)

    broken = {"index.blocks.write": False, "index.default_pipeline": "missing"}
    opensearch.ask("PUT", "/numbers/_settings", broken)
    wait_until(lambda: "pipeline" in crawld("status", "numbers").stdout)
    opensearch.ask("PUT", "/numbers/_settings", {"index.default_pipeline": None})
    crawld("trigger", "numbers")
    wait_until(lambda: crawld.status("numbers")["deliveries"][0]["run"] == 2)

    [delivery] = crawld.status("numbers")["deliveries"]
    assert delivery["refused"] == 1
    assert delivery["last_refusal"].startswith(f"{site.url('/a')}: mapper_parsing_exception")
    assert [each["title"] for each in opensearch.search("numbers", {"match_all": {}})] == ["1"]


def test_each_node_says_that_a_refused_page_needs_attention(tmp_path, postgres, site, opensearch):
    mappings = {"dynamic": False, "properties": {"title": {"type": "integer"}}}
    opensearch.ask("PUT", "/strict", {"mappings": mappings})
    site["/"], site["/a"] = page("/a", title="1", text="Home"), page(title="Hush", text="Hush")
    shared = {"database": postgres.new_database(), "output": str(tmp_path / "out")}
    shared["destinations"] = {"search": index_at(opensearch, "strict")}
    with closing(Crawld(tmp_path / "a")) as one, closing(Crawld(tmp_path / "b")) as other:
        for node in (one, other):
            node.configure(node={"name": node.root.name}, **shared)
            node.serve()
        one.drop(feeding(site, deliver=["search"]))
        wait_until(lambda: one.metric("crawld_delivery_refused"))

        for node in (one, other):
            overview, of_job = node.get("/")[1], node.get("/jobs/job")[1]
            for text in (overview, of_job):
                assert re.search("Needs attention.*delivery to search: 1 refused", text, re.S)
            assert f"{site.url('/a')}: mapper_parsing_exception<" in of_job
            assert "mapper_parsing_exception in the field title" in node("status").stdout


@pytest.fixture
def delivering(tmp_path):
    with closing(Delivering(tmp_path)) as delivering:
        yield delivering


def texts(opensearch, index):
    return sorted(each["text"] for each in opensearch.search(index, {"match_all": {}}, 100))


def test_a_document_that_is_rejected_holds_up_no_other(delivering, opensearch):
    rejects = [
        {"fail": {"if": "ctx.text == 'secret'", "message": "pipeline with {{text}}"}},
        {"convert": {"field": "fields.n", "type": "integer", "ignore_missing": True}},
    ]
    opensearch.ask("PUT", "/_ingest/pipeline/picky", {"processors": rejects})
    opensearch.ask("PUT", "/picky", {"settings": {"index.default_pipeline": "picky"}})
    delivering.configure(**index_at(opensearch, "picky"))
    dotted = {"text": "dotted", "fields": {"og": "secret", "og.title": "secret"}}
    site = {"a": "secret", "b": dotted, "c": {"text": "c", "fields": {"n": "secret"}}}

    delivering.run(site)
    delivering.deliver()
    assert (delivering.status().run, delivering.status().refused) == (1, 3)
    assert "secret" not in str(delivering.status().refusals)

    opensearch.ask("PUT", "/picky/_settings", {"index.default_pipeline": None})
    delivering.run(site | {"d": "plain"})
    assert delivering.deliver().refused == 1
    assert texts(opensearch, "picky") == ["c", "plain", "secret"]


@pytest.mark.parametrize("is_made_again", [False, True])
def test_an_index_that_is_deleted_gets_the_site_again(delivering, opensearch, is_made_again):
    name = f"deleted-{is_made_again:d}"
    delivering.configure(**index_at(opensearch, name))
    delivering.run({"a": "a", "b": "b", "c": "c"})
    delivering.run({"a": "a", "b": "new"})
    delivering.deliver()
    opensearch.ask("DELETE", f"/{name}")
    if is_made_again:
        opensearch.ask("PUT", f"/{name}")

    delivering.run({"a": "a", "b": "new"})

    assert delivering.deliver().run == 3
    assert texts(opensearch, name) == ["a", "new"]


def test_an_alias_that_rolls_over_has_one_copy_of_a_page(delivering, opensearch):
    opensearch.ask("PUT", "/rolling-000001", {"aliases": {"rolling": {"is_write_index": True}}})
    delivering.configure(**index_at(opensearch, "rolling"))
    delivering.run({"a": "a", "b": "b", "c": "c"})
    delivering.deliver()
    opensearch.ask("POST", "/rolling/_rollover")

    delivering.run({"a": "a", "b": "new"})
    delivering.deliver()
    assert texts(opensearch, "rolling") == ["a", "new"]
    assert texts(opensearch, "rolling-000002") == ["new"]

    opensearch.ask("DELETE", "/rolling-000001")
    delivering.run({"a": "a", "b": "new"})
    delivering.deliver()
    assert texts(opensearch, "rolling") == ["a", "new"]


def test_a_huge_page_and_a_slow_bulk_are_split(delivering, opensearch, site):
    def gateway(hit):
        """With Elasticsearch's limit on ids, and too impatient for a whole bulk."""
        if any(ids.count(b",") >= 10_000 for ids in re.findall(rb'"values":\[.*?\]', hit.body)):
            return Reply(400)
        if hit.body.count(b"\n") > 3000:
            return Reply(504)
        return Reply(*opensearch.forward(hit))

    site.default = gateway
    delivering.configure("opensearch", url=site.url("/huge"))
    for count in (11_000, 2):
        chunks = [{"id": f"{n}", "text": "word"} for n in range(count)]
        delivering.run({"a": {"chunks": chunks}})
        assert str(delivering.deliver()) == "d: up to date"
        assert opensearch.ask("GET", "/huge/_count")["count"] == count


def test_a_fresh_data_folder_replaces_nothing_in_the_bucket(tmp_path, seaweed):
    seaweed.client.create_bucket(Bucket="locked", ObjectLockEnabledForBucket=True)
    keys = {"endpoint": seaweed.url, "auth": Auth(user=seaweed.KEY, password=seaweed.SECRET)}
    for name in ("first", "second"):
        with closing(Delivering(tmp_path / name)) as delivering:
            delivering.configure("s3", url="s3://locked", **keys)
            delivering.run(files={"data": name.encode()})
            delivering.step()
            for url in ("s3://locked/elsewhere", "s3://locked"):  # so that it is sent twice
                delivering.configure("s3", url=url, **keys)
                assert str(delivering.deliver()) == "d: up to date"

    objects = {key: data for key, data in seaweed.objects("locked").items() if key[:4] == "job/"}
    assert objects.pop("job/000001/data") == b"first"
    assert b'"size": 5' in objects.pop("job/000001/manifest.json")
    [data, manifest] = sorted(objects)
    assert re.fullmatch(r"job/000001-\d{8}T[\d.]+Z/data", data) and objects[data] == b"second"
    assert manifest == data.replace("data", "manifest.json")


def test_the_buckets_files_match_the_manifest(crawld, site, seaweed):
    site["/"] = page("/large", text="Home")
    site["/large"] = Reply(
        body=random.Random(1).randbytes(20_000_000), headers={"Content-Type": "image/png"}
    )
    vault = {"kind": "s3", "url": "s3://vault/some/prefix/", "endpoint": seaweed.url}
    crawld.env |= {"AWS_ACCESS_KEY_ID": seaweed.KEY, "AWS_SECRET_ACCESS_KEY": seaweed.SECRET}
    crawld.configure(destinations={"vault": vault})
    spec = job(site.url(), outputs=["jsonl", "warc", "links"], deliver=["vault"])
    crawld.crawl(spec)

    crawld.env |= {"AWS_SECRET_ACCESS_KEY": "wrong", "VAULT": seaweed.SECRET}
    crawld.serve().drop(spec)
    wait_until(lambda: "SignatureDoesNotMatch" in crawld("status").stdout)
    vault["auth"] = {"user": seaweed.KEY, "password": "${secret:vault}"}
    crawld.configure(secrets={"vault": {"env": "VAULT", "hosts": ["127.0.0.1"]}})
    crawld("reload")
    wait_until(lambda: crawld.status()["deliveries"][0]["run"] == 2)

    objects = seaweed.objects("vault")
    for run in ("000001", "000002"):
        manifest = json.loads(objects.pop(f"some/prefix/job/{run}/manifest.json"))
        assert len(manifest["files"]) == 6
        for file in manifest["files"]:
            data = objects.pop(f"some/prefix/job/{run}/{file['name']}")
            assert (len(data), hashlib.sha256(data).hexdigest()) == (file["size"], file["sha256"])
    assert objects == {}
