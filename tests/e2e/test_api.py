"""The routes by which a program drives crawld."""

import http.client
import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import quote, urljoin

import pytest

from tests.support import outside
from tests.support.program import Crawld, job, wait_until
from tests.support.site import page

ROOT = Path(__file__).parents[2]


def raw(crawld, method, path, headers=(), body=None):
    """The status, for a request that a library would tidy up."""
    connection = http.client.HTTPConnection(crawld.url.removeprefix("http://"), timeout=60)
    connection.request(
        method, path, body, {"Authorization": f"Bearer {crawld.token}", **dict(headers)}
    )
    response = connection.getresponse()
    connection.close()
    return response.status


def test_the_commands_in_the_docs_submit_a_job_wait_for_it_and_fetch_its_feed(crawld, site):
    outside.program("curl")
    outside.program("jq")
    site["/"] = page(title="Home", text="Words")
    crawld.admit().serve()
    script = re.search(r"```sh\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.S)[1]
    env = {"CRAWLD_URL": crawld.url, "CRAWLD_TOKEN": crawld.token, "SEED": site.url()}
    env["no_proxy"] = "*"

    def run(**changes):
        options = {"env": os.environ | env | changes, "capture_output": True, "text": True}
        return subprocess.run(["sh", "-c", script], cwd=crawld.root, timeout=60, **options)

    assert "Bearer TOKEN" in run(CRAWLD_TOKEN="wrong").stdout
    assert run().stdout == "finished\n"
    line = json.loads((crawld.root / "changes.jsonl").read_text())
    assert (line["change"], line["title"]) == ("added", "Home")


def test_a_job_is_stored_commanded_and_removed(crawld, site, database):
    crawld.configure(database=database)
    go_on = threading.Event()
    site["/"] = page(wait_for=go_on)
    spec = job(site.url(), fetch={"auth": {"bearer": "s3cret"}}, schedule={"every": "1d"})
    crawld.admit().serve()

    assert crawld.api("PUT /jobs/job", 201, json=spec).json()["run"] == 1
    assert "is under way" in crawld.api("PUT /jobs/job", json=spec).json()["message"]
    shown = crawld.api("GET /jobs/job")
    assert (shown.json()["state"], shown.json()["definition"]["seeds"]) == ("running", [site.url()])
    assert "s3cret" not in shown.text
    crawld.api("POST /jobs/job/pause")
    assert "is paused" in crawld.api("GET /jobs/job/explain").json()["explanation"][0]
    crawld.api("POST /jobs/job/resume")
    crawld.api("GET /jobs/job/runs/1", 404)
    crawld.api("POST /jobs/job/cancel")
    assert crawld.wait_for().manifest["state"] == "cancelled"
    go_on.set()
    assert "waits for its schedule" in crawld.api("PUT /jobs/job", json=spec).json()["message"]
    assert crawld.api("POST /jobs/job/trigger").json()["run"] == 2
    crawld.wait_for(run=2)
    crawld.api("POST /jobs/job/trigger", 400, json={"full": True})
    crawld.api("POST /jobs/job/trigger?full=true")
    assert crawld.wait_for(run=3).pages["/"]["change"] == "added"
    explained = crawld.api("GET /jobs/job/explain", params={"url": site.url()}).json()
    assert explained == crawld.json("explain", "job", site.url())
    assert "no removals" in crawld.api("POST /jobs/job/approve").json()["message"]
    crawld.api("DELETE /jobs/job")

    for request in ("GET /jobs/job", "DELETE /jobs/job", "POST /jobs/job/pause", "GET /jobs/%00"):
        assert "there is no job" in crawld.api(request, 404).json()["error"]
    assert len(crawld.api("GET /jobs/job/runs").json()) == 3
    crawld.api("PUT /jobs/job", 201, json=spec)


def test_a_bad_job_is_refused_with_each_problem(crawld):
    crawld.configure(secrets={"key": {"env": "KEY", "hosts": ["a.example"]}})
    crawld.admit().serve()

    def problems(body, name="docs"):
        refusal = crawld.api(f"PUT /jobs/{name}", 400, data=body).json()
        return [(each["line"], each["key"]) for each in refusal["problems"]]

    seeds = "seeds: [http://127.0.0.1:1/]\n"
    assert problems("seeds: []\npoliteness: {dealy: 1}") == [(1, "seeds"), (2, "politeness.dealy")]
    assert problems(f"{seeds}name: other") == [(2, "name")]
    assert problems(f"{seeds}---\n{seeds}") == [(3, "")]
    assert problems(seeds + 'fetch: {auth: {bearer: "${secret:key}"}}') == [
        (2, "fetch.auth.bearer")
    ]
    assert problems(b"\xff{") == [(1, "")]
    assert problems("") == [(1, "seeds")]
    assert problems(seeds, name=".hidden") == [(1, "name")]
    assert problems(seeds, name="%ff") == [(1, "name")]
    assert raw(crawld, "PUT", "/api/v1/jobs/docs", {"Content-Length": "32000001"}) == 413
    crawld.api("PUT /jobs/docs", 413, data=(b"#" * 1_000_000 for _ in range(33)))
    assert crawld.api("GET /jobs").json() == []


def test_json_is_read_as_programs_write_it(crawld, site):
    spec = job(site.url(), name="Ünï 😀", extract={"fields": {"😀": "h1"}})
    crawld.admit().serve()
    path = f"/jobs/{quote(spec['name'])}"

    crawld.api(f"PUT {path}", 201, data=json.dumps(spec, indent="\t").replace("/", "\\/"))

    definition = crawld.api(f"GET {path}").json()["definition"]
    assert definition["extract"]["fields"] == {"😀": "h1"}
    crawld.api(f"PUT {path}", json=definition)
    assert crawld.api(f"GET {path}").json()["definition"] == definition


def test_a_job_that_is_sent_meets_the_address_guard(crawld, site):
    crawld.configure(network={})
    crawld.admit().serve()

    crawld.api("PUT /jobs/job", 201, json=job(site.url()))

    assert crawld.wait_for().pages["/"]["error"] == "address"
    assert site.log == []


def test_each_token_opens_only_its_own_routes(crawld):
    (crawld.root / "token").write_text("consumer's token")
    crawld.configure(api={"token_file": "token"})
    crawld.serve()
    crawld.token = "consumer's token"
    assert "api.admin_token_file" in crawld.api("GET /jobs/a", 404).json()["error"]

    crawld.admit("consumer's token")
    assert "give it its own" in crawld("reload", status=2).stderr
    crawld.admit()("reload")

    document = crawld.api("GET /openapi.json", headers={"Authorization": ""}).json()
    guarded = [
        (method.upper(), re.sub(r"{\w+}", "1", path.replace("{action}", "ack")), *security[0])
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
        if (security := operation["security"])
    ]
    assert len(guarded) == 17
    for method, path, role in guarded:
        other = "consumer's token" if role == "admin" else crawld.token
        for authorization in ("", "Bearer", "Bearer é", f"Bearer {other}"):
            assert raw(crawld, method, path, {"Authorization": authorization}) == 401, path


def test_lists_are_paged(crawld, site):
    site["/"] = page()
    crawld.admit().serve()
    for name in "cab":
        crawld.api(f"PUT /jobs/{name}", 201, json=job(site.url(), name=name))
    for run in range(1, 5):
        crawld.wait_for("a", run)
        crawld.api("POST /jobs/a/trigger")
    crawld.wait_for("a", 5)

    def pages(path, key):
        while path:
            response = crawld.api(f"GET {path}")
            yield [each[key] for each in response.json()]
            path = response.links and urljoin(path, response.links["next"]["url"])

    assert list(pages("/jobs/a/runs?limit=2", "run")) == [[5, 4], [3, 2], [1]]
    assert list(pages("/jobs?limit=2", "job")) == [["a", "b"], ["c"]]
    assert list(pages("/jobs?anything=1", "job")) == [["a", "b", "c"]]
    crawld.api("GET /jobs/a/runs?limit=101", 400)
    crawld.api("GET /jobs/mistyped/runs", 404)


def test_only_listed_files_are_served_and_as_downloads(crawld, site):
    site["/"] = page("/<script>")
    crawld.admit().serve().drop(job(site.url(), outputs=["jsonl", "links"]))
    output = crawld.wait_for()
    html = (output.path / "links.html").read_bytes()
    (output.path / "unlisted").write_text("secret")
    (output.path / "links.csv").rename(crawld.root / "elsewhere")
    (output.path / "links.csv").symlink_to(crawld.root / "elsewhere")
    files = "/jobs/job/runs/1/files"

    whole = crawld.api(f"GET {files}/links.html")

    assert whole.content == html
    assert whole.headers["Content-Type"] == "application/octet-stream"
    assert whole.headers["Content-Disposition"].startswith("attachment")
    assert whole.headers["X-Content-Type-Options"] == "nosniff"
    for wanted, part in [("5-9", html[5:10]), ("100-", html[100:]), ("-7", html[-7:])]:
        response = crawld.api(f"GET {files}/links.html", 206, {"Range": f"bytes={wanted}"})
        assert response.content == part
    assert crawld.api(f"GET {files}/links.html", 416, {"Range": "bytes=99999999-"}).json()["error"]
    for wanted in ("bytes=-99999999", "items=0-1", "bytes=0-1,5-6"):
        assert crawld.api(f"GET {files}/links.html", 200, {"Range": wanted}).content == html
    crawld.api(f"GET {files}/links.html", 412, {"If-Match": '"other"', "Range": "bytes=0-1"})
    crawld.api(f"GET {files}/links.html", 304, {"If-None-Match": whole.headers["ETag"]})
    for path in [
        *(f"{files}/{name}" for name in ("unlisted", "links.csv", "..", "%00", "..%2f..%2flatest")),
        f"{files}/../../../../state/crawld.db",
        "/jobs/../runs/1",
        "/jobs/..%2fout%2fjob/runs/1",
        "/jobs/job/runs/latest",
        f"/jobs/job/runs/{'9' * 5000}",
    ]:
        assert raw(crawld, "GET", f"/api/v1{path}") == 404, path
    descriptors = Path(f"/proc/{crawld.daemon.pid}/fd")
    wait_until(lambda: all(fd.resolve().name != "links.html" for fd in descriptors.iterdir()))


def test_any_node_of_a_cluster_answers(tmp_path, postgres, site):
    site["/"] = page(title="Home")
    url = postgres.new_database()
    nodes = [Crawld(tmp_path / name) for name in "ab"]
    try:
        for node, labels in zip(nodes, ([], ["able"]), strict=True):
            node.configure(database=url, output=str(tmp_path / "out"), node={"labels": labels})
            node.admit().serve()
        idle, able = nodes

        idle.api("PUT /jobs/job", 201, json=job(site.url(), labels=["able"]))
        able.wait_for()

        assert idle.api("GET /jobs/job").json()["state"] == "finished"
        [file] = idle.api("GET /jobs/job/runs/1").json()["files"]
        assert idle.api(f"GET /jobs/job/runs/1/files/{file['name']}").json()["title"] == "Home"
        able.api("PUT /jobs/job", 200, json=job(site.url()))
    finally:
        for node in nodes:
            node.close()


_SCHEMATHESIS = """
seed = 1
suppress-health-check = ["all"]  # they judge the generation, and its speed
hooks = "tests.support.schemathesis_hooks"
[generation]
max-examples = 12
database = "none"
[checks]
# A job is read as leniently as its file, and its values are checked beyond what a schema can say.
positive_data_acceptance.enabled = false
use_after_free.enabled = false  # a removed job's output stays
[[operations]]
include-operation-id = "put_job"
checks.negative_data_rejection.enabled = false
phases.coverage.enabled = false  # each bound of each of a job's keys would take minutes
# So that it meets a job that exists, and not only 404.
[[operations]]
include-path-regex = "runs|explain|trigger"
parameters = {job = "job", run = 1, file = "changes.jsonl"}
"""


@pytest.mark.parametrize("role", ["admin", "consumer"])
def test_the_server_keeps_to_its_openapi_document(crawld, site, role):
    site["/"] = page()
    (crawld.root / "token").write_text("consumer")
    crawld.configure(api={"token_file": "token"})
    crawld.admit("admin").serve().drop(job(site.url(), outputs=["jsonl", "changes"]))
    crawld.wait_for()
    (crawld.root / "schemathesis.toml").write_text(_SCHEMATHESIS)
    whose = "--include-path-regex" if role == "consumer" else "--exclude-path-regex"
    paths = (
        "leases|groups" if role == "consumer" else "leases|groups|fetch"
    )  # it would fetch any URL
    command = [Path(sys.executable).with_name("schemathesis"), "run", whose, paths]
    command += [f"{crawld.url}/api/v1/openapi.json", "-H", f"Authorization: Bearer {role}"]
    env = {"PYTHONPATH": str(ROOT), "SEED": site.url()}

    done = subprocess.run(command, cwd=crawld.root, env=env, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert re.search(r"Tested: [1-9]", done.stdout)
