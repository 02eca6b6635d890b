"""WARC 1.1 records, one gzip member each, and their lines of the CDXJ index."""

import base64
import hashlib
import itertools
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath

import msgspec
from isal import isal_zlib

from crawld import __version__
from crawld.model.http import Response
from crawld.model.job import HARMLESS_HEADERS, HIDDEN
from crawld.model.memory import Capture
from crawld.model.units import format_time
from crawld.model.work import Run
from crawld.output.cdxj import surt
from crawld.output.segment import Appender

_CHUNKED = re.compile(rb"^([ \t]*)(transfer-encoding)(?=[ \t]*:)", re.I | re.M)
_LENGTH = re.compile(rb"^([ \t]*)(content-length)(?=[ \t]*:)", re.I | re.M)
_LOOKS_EMPTY = re.compile(rb"^(?!\r\n)[ \t\r\v\f\x1c-\x1f\x85\xa0]+\n", re.M)
_SHOWN = {name.encode() for name in HARMLESS_HEADERS}

Fields = dict[str, str | None]


class WarcWriter:
    def __init__(self, file: Appender, run: Run, beat: Callable[[], None]) -> None:
        self._file = file
        self._name = PurePath(file.segment.path).name
        self._run = run.number
        self._beat = beat
        if not file.length:
            self._warcinfo(run)

    def capture(
        self, url: str, response: Response, original: Capture | None = None
    ) -> tuple[str, Capture]:
        """Write a response and its request. With an `original`, the response is a revisit of it.

        Returns the response's line of the index, and the record that has the payload.
        """
        head = _stored_head(response.head)
        block, payload = hashlib.sha1(head), hashlib.sha1()
        for chunk in self._chunks(response):
            block.update(chunk)
            payload.update(chunk)
        record_id, digest, offset = _new_id(), _label(payload.digest()), self._file.length
        common: Fields = {
            "WARC-Date": format_time(response.fetched_at),
            "WARC-Target-URI": url,
            "WARC-IP-Address": response.address,
        }
        fields: Fields = {
            "WARC-Type": "response",
            "WARC-Record-ID": record_id,
            **common,
            "WARC-Block-Digest": _label(block.digest()),
            "WARC-Payload-Digest": digest,
            "WARC-Truncated": "length" if response.payload_cut else None,
            "Content-Type": "application/http; msgtype=response",
        }
        if original:
            digest = original.digest
            fields |= {
                "WARC-Type": "revisit",
                "WARC-Payload-Digest": digest,
                "WARC-Profile": "http://netpreserve.org/warc/1.1/revisits/server-not-modified",
                "WARC-Refers-To": original.id,
                "WARC-Refers-To-Target-URI": url,
                "WARC-Refers-To-Date": original.date,
            }
        size = len(head) + response.payload.size
        self._member(fields, size, itertools.chain([head], self._chunks(response)))
        entry = {
            "url": url,
            "mime": "warc/revisit" if original else response.media_type or "unk",
            "status": str(response.status),
            "digest": digest,
            "length": str(self._file.length - offset),
            "offset": str(offset),
            "filename": self._name,
        }
        request: Fields = {
            **common,
            "WARC-Concurrent-To": record_id,
            "Content-Type": "application/http; msgtype=request",
        }
        self._small("request", request, _without_credentials(response.request_head))
        stamp = time.strftime("%Y%m%d%H%M%S", time.gmtime(round(response.fetched_at, 3)))
        line = f"{surt(url)} {stamp} {msgspec.json.encode(entry).decode()}"
        date, path = format_time(response.fetched_at), self._file.segment.path
        return line, original or Capture(path, self._run, record_id, date, digest)

    def _warcinfo(self, run: Run) -> None:
        about = {
            "software": f"crawld/{__version__}",
            "format": "WARC File Format 1.1",
            "isPartOf": f"{run.job.name}/{run.number:06}",
            "robots": "obey" if run.job.politeness.robots else "ignore",
            "http-header-user-agent": run.job.fetch.user_agent,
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


def _stored_head(received: bytes) -> bytes:
    """As received, but for what would make a reader misread the payload."""
    # The payload is stored without its chunking, so the header must no longer announce it.
    head, chunked = _CHUNKED.subn(rb"\1X-Crawld-\2", received)
    if chunked:
        head = _LENGTH.sub(rb"\1X-Crawld-\2", head)
    head = _LOOKS_EMPTY.sub(b"", head)  # warcio takes a line of blanks for the end of the head
    return head.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")  # FastWARC knows no bare LF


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
