"""What no bucket of the tests' own can show. tests/e2e/test_search_index.py has a real one."""

import base64
import hashlib
from contextlib import closing

from crawld.deliver import s3
from crawld.model.fetch_keys import Auth
from tests.support.delivering import Delivering
from tests.support.site import Reply


def error(status, code):
    return Reply(status, f"<Error><Code>{code}</Code></Error>")


def test_a_locked_bucket_that_may_only_be_written_to(tmp_path, site, monkeypatch):
    objects = {"/vault/job/000001/small": b"of an earlier run"}
    parts = []

    def bucket(hit):
        key, _, query = hit.path.partition("?")
        if hit.method in ("GET", "HEAD"):
            return error(403, "AccessDenied")
        if query == "uploads":
            return "<Result><UploadId>1</UploadId></Result>"
        md5 = base64.b64encode(hashlib.md5(hit.body).digest()).decode()
        if hit.method == "PUT" and hit.headers.get("content-md5") != md5:
            return error(400, "InvalidRequest")
        if key in objects and hit.headers.get("if-none-match") == "*":
            return error(412, "PreconditionFailed")
        if "partNumber" in query:
            parts.append(hit.body)
        else:
            objects[key] = b"".join(parts) if query else hit.body
        return Reply(body="<Result/>", headers={"ETag": '"1"'})

    site.default = bucket
    monkeypatch.setenv("AWS_REGION", "eu-north-1")
    monkeypatch.setattr(s3, "PART_SIZE", 1000)
    files = {"small": b"new", "large": b"0123456789" * 150}
    with closing(Delivering(tmp_path)) as delivering:
        keys = {"endpoint": site.url(), "auth": Auth(user="a", password="b")}
        delivering.configure("s3", url="s3://vault", **keys)
        delivering.run(files=files)
        assert str(delivering.deliver()) == "d: up to date"
        assert all("/eu-north-1/s3/" in hit.headers["authorization"] for hit in site.log)

        site.default = error(404, "NoSuchBucket")
        delivering.configure("s3", url="s3://other", region="sa-east-1", **keys)
        assert "NoSuchBucket" in delivering.deliver().problem
        assert "/sa-east-1/s3/" in site.log[-1].headers["authorization"]

    assert objects.pop("/vault/job/000001/small") == b"of an earlier run"
    [folder] = {key.rpartition("/")[0] for key in objects}
    assert folder.startswith("/vault/job/000001-2")
    assert {name: objects[f"{folder}/{name}"] for name in files} == files
