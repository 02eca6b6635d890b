import base64
import gzip
import hashlib
import json
import random
import ssl

import pytest
import trustme

from tests.support import warc
from tests.support.program import job, wait_until
from tests.support.proxy import Proxy
from tests.support.site import page, redirect


@pytest.fixture
def secure(crawld, sites):
    """An HTTPS site whose authority is in `network.ca_file`."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(crawld.root / "ca.pem")
    crawld.configure(network={"allow": ["127.0.0.0/8"], "ca_file": "ca.pem"})
    return sites(tls=context)


@pytest.fixture
def proxy():
    made = Proxy(login="user:proxy/hush")
    yield made
    made.stop()


def test_https_is_verified_against_the_ca_file_and_netrc_is_not_read(crawld, secure, sites):
    misnamed = sites("127.0.0.2", tls=secure.tls)
    secure["/"] = page(title="Safe")
    (crawld.root / ".netrc").write_text("default login user password hush\n")
    (crawld.root / ".netrc").chmod(0o600)
    crawld.env |= {"NETRC": str(crawld.root / ".netrc"), "HOME": str(crawld.root)}

    records = crawld.crawl(job(secure.url(), misnamed.url(), fetch={"retries": 0})).records

    assert records[secure.url()]["title"] == "Safe"
    assert (records[misnamed.url()]["error"], misnamed.log) == ("tls", [])
    assert not any("authorization" in hit.headers for hit in secure.log)


def test_a_proxied_job_shows_its_secrets_only_where_they_belong(crawld, secure, sites, proxy):
    other = sites()
    secure["/"] = page("/away", other.url("/linked"))
    secure["/away"] = redirect(other.url("/moved"))
    (crawld.root / "token").write_text("token-hush\n")
    crawld.env["PROXY_PASSWORD"] = "proxy/hush"
    hosts = {"hosts": ["127.0.0.1"]}
    crawld.configure(
        secrets={"token": {"file": "token", **hosts}, "proxy": {"env": "PROXY_PASSWORD", **hosts}}
    )
    fetch = {
        "auth": {"bearer": "${secret:token}"},
        "headers": {"X-Api-Key": "key-hush"},
        "proxy": f"http://user:${{secret:proxy}}@127.0.0.1:{proxy.port}",
    }

    crawld.serve().drop(
        job(secure.url(), fetch=fetch, scope={"mode": "any"}, outputs=["jsonl", "warc"])
    )
    output = crawld.wait_for()

    assert sorted(other.paths()) == ["/linked", "/moved"]
    assert {hit.method for hit in proxy.log} == {"CONNECT", "GET"}
    assert len([hit for hit in proxy.log if hit.method == "GET"]) == len(other.log)
    assert {(h.headers["authorization"], h.headers["x-api-key"]) for h in secure.log} == {
        ("Bearer token-hush", "key-hush")
    }
    assert "hush" not in repr(other.log)
    shown = [crawld.get(path)[1] for path in ("/", "/metrics", "/api/v1/jobs")]
    shown += [crawld("status", "job", "--json").stdout, crawld.log]
    for path in output.path.iterdir():
        data = path.read_bytes()
        shown.append((gzip.decompress(data) if path.suffix == ".gz" else data).decode())
    encoded = base64.b64encode(b"user:proxy/hush").decode()
    assert [text for text in shown if "hush" in text or encoded in text] == []


def test_warc_files_rotate_and_the_manifest_and_index_are_true(crawld, site):
    noise = random.Random(1)
    paths = ["/", *(f"/{number}" for number in range(1, 8))]
    for path, link in zip(paths, [*paths[1:], "/"], strict=True):  # a chain: a batch for each
        site[path] = page(link, text=noise.randbytes(8000).hex())
    crawld.configure(segment_size=15_000)

    output = crawld.crawl(job(site.url(), outputs=["jsonl", "warc"]))

    assert len(output.warcs) >= 3
    warc.check(output.warcs)
    captured = warc.responses(output.warcs)
    assert sorted(url for url, status in captured if status == 200) == sorted(map(site.url, paths))
    listed = {file["name"]: file for file in output.manifest["files"]}
    assert {path.name for path in output.path.iterdir()} == {*listed, "manifest.json"}
    for name, file in listed.items():
        data = (output.path / name).read_bytes()
        records = warc.records([output.path / name]) if name.endswith(".gz") else data.splitlines()
        digest = hashlib.sha256(data).hexdigest()
        assert file == {"name": name, "size": len(data), "sha256": digest, "records": len(records)}
    index = (output.path / "index.cdxj").read_bytes().splitlines()
    assert index == sorted(index) and len(index) == len(captured)
    for entry in (json.loads(line.split(b" ", 2)[2]) for line in index):
        member = (output.path / entry["filename"]).read_bytes()[int(entry["offset"]) :]
        record = gzip.decompress(member[: int(entry["length"])])
        assert f"WARC-Target-URI: {entry['url']}\r\n".encode() in record


def test_only_the_job_that_says_so_takes_an_unknown_certificate(crawld, secure, sites):
    misnamed = sites("127.0.0.2", tls=secure.tls)
    misnamed["/"] = page(title="Unverified")
    keys = {"politeness": {"robots": False}}
    lax = job(misnamed.url(), name="lax", fetch={"retries": 0, "verify_tls": False}, **keys)
    strict = job(misnamed.url(), name="strict", fetch={"retries": 0}, **keys)

    crawld.serve().drop({**lax, "notify": misnamed.url("/hook")}, strict)

    assert crawld.wait_for("lax").pages["/"]["title"] == "Unverified"
    assert crawld.wait_for("strict").pages["/"]["error"] == "tls"
    wait_until(lambda: "cannot notify" in crawld.log)
    assert misnamed.paths() == ["/"]
