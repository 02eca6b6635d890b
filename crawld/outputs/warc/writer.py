"""WARC 1.1 records, one gzip member each, and their lines of the CDXJ index."""

import base64
import hashlib
import itertools
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator

import msgspec
from isal import isal_zlib

from crawld import __version__
from crawld.fetch.decoding import known_codings
from crawld.files.segment import Appender
from crawld.model.http import Response
from crawld.model.job import HARMLESS_HEADERS, HIDDEN
from crawld.model.past import Capture
from crawld.model.rendering import PageRequest
from crawld.model.units import format_time
from crawld.model.work import Run
from crawld.outputs.warc.cdxj import surt
from crawld.outputs.warc.posts import with_method

NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"

_CHUNKED = re.compile(rb"^([ \t]*)(transfer-encoding)(?=[ \t]*:)", re.I | re.M)
_LENGTH = re.compile(rb"^([ \t]*)(content-length)(?=[ \t]*:)", re.I | re.M)
_LOOKS_EMPTY = re.compile(rb"^(?!\r\n)[ \t\r\v\f\x1c-\x1f\x85\xa0]+\n", re.M)
_SHOWN = {name.encode() for name in (*HARMLESS_HEADERS, "content-length", "content-type")}

Fields = dict[str, str | None]


class WarcWriter:
    """Appends records to one segment, which it begins with a `warcinfo`."""

    def __init__(self, file: Appender, run: Run, beat: Callable[[], None]) -> None:
        self._file = file
        self._path = file.segment.path
        self._name = file.segment.name
        self._run = run.number
        self._beat = beat
        if not file.length:
            self._warcinfo(run)

    def response(
        self, url: str, response: Response, asked: PageRequest | None = None
    ) -> tuple[str, Capture]:
        """Write a response and its request. Returns its line of the index, and where it is.

        `asked` is the request, if a page made it.
        """
        head = _stored_head(response)
        block = hashlib.sha1(head)
        payload = hashlib.sha1()
        for chunk in self._chunks(response):
            block.update(chunk)
            payload.update(chunk)
        date = format_time(response.fetched_at)
        capture = Capture(self._path, self._run, _new_id(), date, _label(payload.digest()))
        fields: Fields = {
            "WARC-Type": "response",
            "WARC-Record-ID": capture.id,
            **_about(url, response),
            "WARC-Block-Digest": _label(block.digest()),
            "WARC-Payload-Digest": capture.digest,
            "WARC-Truncated": _why_truncated(response),
            "Content-Type": "application/http; msgtype=response",
        }
        offset = self._file.length
        size = len(head) + response.payload.size
        self._member(fields, size, itertools.chain([head], self._chunks(response)))
        mime = response.media_type or "unk"
        entry = self._index_entry(url, mime, response.status, capture.digest, offset)
        self._request(url, response, capture.id, asked.body if asked else b"")
        return _index_line(with_method(asked) if asked else url, response, entry), capture

    def revisit(self, url: str, response: Response, original: Capture, status: int) -> str:
        """Write a 304 as a revisit of `original`, which had `status`. Returns its index line.

        Its block is empty. Replay tools serve whatever head a revisit has, and a browser that
        is given the 304's shows nothing.
        """
        record_id = _new_id()
        fields: Fields = {
            "WARC-Type": "revisit",
            "WARC-Record-ID": record_id,
            **_about(url, response),
            "WARC-Payload-Digest": original.digest,
            "WARC-Profile": NOT_MODIFIED,
            "WARC-Refers-To": original.id,
            "WARC-Refers-To-Target-URI": url,
            "WARC-Refers-To-Date": original.date,
        }
        offset = self._file.length
        self._member(fields, 0, [])
        entry = self._index_entry(url, "warc/revisit", status, original.digest, offset)
        self._request(url, response, record_id)
        return _index_line(url, response, entry)

    def _index_entry(
        self, url: str, mime: str, status: int, digest: str, offset: int
    ) -> dict[str, str]:
        """For the record that has just been written, from `offset` on."""
        return {
            "url": url,
            "mime": mime,
            "status": str(status),
            "digest": digest,
            "length": str(self._file.length - offset),
            "offset": str(offset),
            "filename": self._name,
        }

    def _request(self, url: str, response: Response, answered_by: str, body: bytes = b"") -> None:
        fields: Fields = {
            **_about(url, response),
            "WARC-Concurrent-To": answered_by,
            "Content-Type": "application/http; msgtype=request",
        }
        self._small("request", fields, _without_credentials(response.request_head) + body)

    def _warcinfo(self, run: Run) -> None:
        job = run.job
        about = {
            "software": f"crawld/{__version__}",
            "format": "WARC File Format 1.1",
            "isPartOf": f"{job.name}/{run.number:06}",
            "robots": "obey" if job.politeness.robots else "ignore",
            "http-header-user-agent": job.fetch.user_agent,
        }
        fields: Fields = {
            "WARC-Date": format_time(time.time()),
            "WARC-Filename": self._name,
            "Content-Type": "application/warc-fields",
        }
        self._small("warcinfo", fields, _lines(about))

    def _small(self, kind: str, fields: Fields, block: bytes) -> None:
        digest = _label(hashlib.sha1(block).digest())
        fields = {"WARC-Type": kind, "WARC-Record-ID": _new_id(), **fields}
        self._member(fields | {"WARC-Block-Digest": digest}, len(block), [block])

    def _member(self, fields: Fields, size: int, block: Iterable[bytes]) -> None:
        header = b"WARC/1.1\r\n%bContent-Length: %d\r\n\r\n" % (_lines(fields), size)
        stream = isal_zlib.compressobj(1, wbits=31)
        for chunk in itertools.chain([header], block, [b"\r\n\r\n"]):
            self._file.write(stream.compress(chunk))
        self._file.write(stream.flush())
        self._file.records += 1

    def _chunks(self, response: Response) -> Iterator[bytes]:
        for chunk in response.payload.chunks():
            self._beat()
            yield chunk


def _about(url: str, response: Response) -> Fields:
    return {
        "WARC-Date": format_time(response.fetched_at),
        "WARC-Target-URI": url,
        "WARC-IP-Address": response.address,
    }


def _index_line(url: str, response: Response, entry: dict[str, str]) -> str:
    stamp = time.strftime("%Y%m%d%H%M%S", time.gmtime(round(response.fetched_at, 3)))
    return f"{surt(url)} {stamp} {msgspec.json.encode(entry).decode()}\n"


def _why_truncated(response: Response) -> str | None:
    if response.payload_cut:
        return "length"
    return "unspecified" if response.partial else None


def _stored_head(response: Response) -> bytes:
    """As received, but for what would make a reader misread the payload."""
    # The payload is stored without its chunking, so the header must no longer announce it.
    head, chunked = _CHUNKED.subn(rb"\1X-Crawld-\2", response.head)
    if chunked:
        head = _LENGTH.sub(rb"\1X-Crawld-\2", head)
    head = _LOOKS_EMPTY.sub(b"", head)  # warcio takes a line of blanks for the end of the head
    head = head.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")  # FastWARC knows no bare LF
    # Other transfer codings are still on the payload, and readers undo only content codings.
    codings = ", ".join(known_codings(response.tokens("transfer-encoding")))
    if codings:
        head = head.removesuffix(b"\r\n") + _lines({"Content-Encoding": codings}) + b"\r\n"
    return head


def _without_credentials(head: bytes) -> bytes:
    first, *lines = head.split(b"\r\n")
    for place, line in enumerate(lines):
        name, colon, _ = line.partition(b":")
        if colon and name.lower() not in _SHOWN:
            lines[place] = b"%b: %b" % (name, HIDDEN.encode())
    return b"\r\n".join([first, *lines])


def _lines(fields: Fields | dict[str, str]) -> bytes:
    return "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value).encode()


def _label(sha1: bytes) -> str:
    return f"sha1:{base64.b32encode(sha1).decode()}"


def _new_id() -> str:
    return f"<urn:uuid:{uuid.uuid4()}>"
