import gzip
import json
from functools import partial

import pytest
from warcio.archiveiterator import ArchiveIterator

from crawld.fetch.client import Client
from crawld.fetch.guard import Guard
from crawld.fetch.tls import Trust
from crawld.files.segment import append
from crawld.model.files import Segment
from crawld.model.http import Request
from crawld.model.job import Job
from crawld.model.settlement import settlement_of
from crawld.model.work import Kind, Result, Run, Task
from crawld.outputs.warc.output import Archive
from crawld.runtime.scratch import Scratch
from tests.support import warc
from tests.support.site import Raw

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n"
GZIP = gzip.compress(b"page")
LIMIT = 700_000
ANSWERS = {
    "/plain": (OK + b"X-Name:caf\xe9 \xc3\xa9\r\nContent-Length: 4\r\n\r\npage", b"page"),
    "/chunked": (CHUNKED + b"1\r\np\r\n3\r\nage\r\n0\r\n\r\n", b"page"),
    "/indented": (OK + b" Transfer-Encoding: chunked\r\n\r\n4\r\npage\r\n0\r\n\r\n", b"page"),
    "/bare-lf": (b"HTTP/1.0 200\nA: b\n\npage\r\n\r\nmore", b"page\r\n\r\nmore"),
    "/mixed": (OK + b"A: b\n\r\npage", b"page"),
    "/blank-fold": (OK + b"A: b\r\n \r\nC: d\r\n\r\npage", b"page"),
    "/no-headers": (OK + b"\r\npage", b"page"),
    "/early": (b"HTTP/1.1 103 Early\r\n\r\n" + OK + b"A: b\r\n\r\npage", b"page"),
    "/empty": (b"HTTP/1.1 204 None\r\nA: b\r\n\r\n", b""),
    "/gzip": (OK + b"Content-Encoding: gzip\r\n\r\n" + GZIP, b"page"),
    "/transfer-gzip": (
        OK + b"Transfer-Encoding: gzip\r\nContent-Length: 4\r\n\r\n" + GZIP,
        b"page",
    ),
    "/gzip-chunked": (
        OK + b"Transfer-Encoding: gzip, chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(GZIP), GZIP),
        b"page",
    ),
    "/part": (b"HTTP/1.1 206 Part\r\nContent-Range: bytes 0-3/9\r\n\r\npage", b"page"),
    "/cut": (OK + b"Content-Length: 800000\r\n\r\n" + b"x" * 800_000, b"x" * LIMIT),
}


@pytest.fixture
def archive(site, tmp_path):
    """Writes a batch for each path, and returns the file and the index's entries."""

    def write(*paths):
        client = Client(Guard(["127.0.0.1/32"]), Trust(), Scratch(tmp_path))
        segment, entries = Segment(1, 1, "warc", "a.warc.gz", "node", 0, 0), []
        headers = (("Host", "a"), ("Authorization", "hush"), ("Cookie", "hush"), ("X-K", "hush"))
        for path in paths:
            site[path] = Raw(ANSWERS[path][0])
            capture = site.url(path), client.fetch(Request(site.url(path), headers, 30, LIMIT))
            run = Run(1, 1, Job(name="job"), 0)
            result = Result(Task(1, 1, 1, "", 1, 0, capture[0], Kind.PAGE, 0), run, capture[1])
            batch = [settlement_of(result, 0)]
            write = partial(Archive().append, settlements=batch)
            _, segment, line = append(tmp_path, segment, write)
            entries.append(json.loads(line.split(b" ", 2)[2]))
        client.close()
        return tmp_path / "a.warc.gz.open", entries

    return write


def test_other_readers_verify_every_kind_of_response(archive):
    path, _ = archive(*ANSWERS)
    warc.check([path])
    kinds = [record.kind for record in warc.records([path])]
    assert kinds == ["warcinfo", *["response", "request"] * len(ANSWERS)]
    assert b"hush" not in gzip.decompress(path.read_bytes())


def test_the_index_locates_each_record_and_its_page_replays(archive):
    path, entries = archive(*ANSWERS)
    for entry, (_, body) in zip(entries, ANSWERS.values(), strict=True):
        with open(path, "rb") as file:
            file.seek(int(entry["offset"]))
            assert gzip.decompress(file.read(int(entry["length"]))).count(b"WARC/1.1\r\n") == 1
            file.seek(int(entry["offset"]))
            record = next(ArchiveIterator(file))
            assert record.rec_headers["WARC-Target-URI"] == entry["url"]
            assert record.http_headers["Transfer-Encoding"] is None
            assert record.content_stream().read() == body, entry["url"]


def test_bytes_are_stored_as_received_but_for_chunking_and_the_limit(archive):
    path, _ = archive("/plain", "/chunked", "/cut")
    plain, chunked, cut = (r for r in warc.records([path]) if r.kind == "response")
    assert plain.block == ANSWERS["/plain"][0]
    assert plain.fields["WARC-Payload-Digest"] == chunked.fields["WARC-Payload-Digest"]
    assert b"\nContent-Length" not in chunked.block
    assert (plain.fields.get("WARC-Truncated"), cut.fields["WARC-Truncated"]) == (None, "length")


def test_a_part_that_was_not_asked_for_is_marked_as_truncated(archive):
    path, _ = archive("/part")
    (part,) = (record for record in warc.records([path]) if record.kind == "response")
    assert part.fields["WARC-Truncated"] == "unspecified"
