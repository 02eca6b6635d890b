"""Writes what a run was answered as WARC records, and makes their lines of the index."""

import hashlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator

from crawld.fetch.decoding import known_codings
from crawld.files.segment import Appender
from crawld.model.hiding import HIDDEN
from crawld.model.http import Response
from crawld.model.job import HARMLESS_HEADERS
from crawld.model.past import Capture
from crawld.model.rendering import PageRequest
from crawld.model.units import format_time
from crawld.model.work import Run
from crawld.outputs.warc import posts, records
from crawld.outputs.warc.cdxj import surt
from crawld.outputs.warc.index import REVISIT, Entry, Line, stamp_of
from crawld.outputs.warc.records import Fields

_CHUNKED = re.compile(rb"^([ \t]*)(transfer-encoding)(?=[ \t]*:)", re.I | re.M)
_LENGTH = re.compile(rb"^([ \t]*)(content-length)(?=[ \t]*:)", re.I | re.M)
_LOOKS_EMPTY = re.compile(rb"^(?!\r\n)[ \t\r\v\f\x1c-\x1f\x85\xa0]+\n", re.M)
_SHOWN = {name.encode() for name in (*HARMLESS_HEADERS, "content-length", "content-type")}


class WarcWriter:
    """Appends records to one segment, which it begins with a `warcinfo`."""

    def __init__(self, file: Appender, run: Run, beat: Callable[[], None]) -> None:
        self.index: list[Line] = []  # of what it has written
        self._file = file
        self._path = file.segment.path
        self._name = file.segment.name
        self._run = run.number
        self._beat = beat
        if not file.length:
            self._append(records.warcinfo(self._name, _about_run(run)))

    def response(
        self,
        url: str,
        response: Response,
        asked: PageRequest | None = None,
        last: Capture | None = None,
    ) -> Capture:
        """Write a response and its request, and say where the payload is.

        `asked` is the request, if a page made it. A payload that `last` has is not stored again.
        """
        head = _stored_head(response)
        block = hashlib.sha1(head)
        payload = hashlib.sha1()
        for chunk in self._chunks(response):
            block.update(chunk)
            payload.update(chunk)
        digest = records.label(payload.digest())
        truncated = _why_truncated(response)
        reading = _reading_of(response)
        is_worth_sparing = response.payload.size > 0 and not truncated
        if last and is_worth_sparing and (last.digest, last.reading) == (digest, reading):
            self._same_payload(url, response, head, last)
            return last
        record_id = records.new_id()
        fields: Fields = {
            "WARC-Type": "response",
            "WARC-Record-ID": record_id,
            **_about(url, response),
            "WARC-Block-Digest": records.label(block.digest()),
            "WARC-Payload-Digest": digest,
            "WARC-Truncated": truncated,
            "Content-Type": records.RESPONSE_TYPE,
        }
        size = len(head) + response.payload.size
        record = records.member(fields, size, itertools.chain([head], self._chunks(response)))
        mime = response.media_type or "unk"
        line = self._append_indexed(record, url, response, mime, response.status, digest)
        self.index.append(_with_method(line, asked) if asked else line)
        self._request(url, response, record_id, asked.body if asked else b"")
        date = format_time(response.fetched_at)
        return Capture(self._path, self._run, record_id, date, digest, reading)

    def not_modified(self, url: str, response: Response, original: Capture, status: int) -> None:
        """Write a 304 as a revisit of `original`, which had `status`.

        Its block is empty. Replay tools serve whatever head a revisit has, and a browser that
        is given the 304's shows nothing.
        """
        self._revisit(url, response, original, status, {"WARC-Profile": records.NOT_MODIFIED}, b"")

    def _same_payload(self, url: str, response: Response, head: bytes, original: Capture) -> None:
        fields: Fields = {
            "WARC-Profile": records.SAME_PAYLOAD,
            "WARC-Block-Digest": records.label(hashlib.sha1(head).digest()),
            "WARC-Truncated": "length",
            "Content-Type": records.RESPONSE_TYPE,
        }
        self._revisit(url, response, original, response.status, fields, head)

    def _revisit(
        self,
        url: str,
        response: Response,
        original: Capture,
        status: int,
        of_profile: Fields,
        block: bytes,
    ) -> None:
        record_id = records.new_id()
        fields: Fields = {
            "WARC-Type": "revisit",
            "WARC-Record-ID": record_id,
            **_about(url, response),
            "WARC-Payload-Digest": original.digest,
            "WARC-Refers-To": original.id,
            "WARC-Refers-To-Target-URI": url,
            "WARC-Refers-To-Date": original.date,
            **of_profile,
        }
        record = records.member(fields, len(block), [block])
        line = self._append_indexed(record, url, response, REVISIT, status, original.digest)
        self.index.append(line)
        if response.asked:
            self._request(url, response, record_id)

    def _append_indexed(
        self,
        record: Iterable[bytes],
        url: str,
        response: Response,
        mime: str,
        status: int,
        digest: str,
    ) -> Line:
        offset = self._file.length
        self._append(record)
        length = self._file.length - offset
        entry = Entry(url, mime, str(status), digest, str(length), str(offset), self._name)
        return Line(surt(url), stamp_of(format_time(response.fetched_at)), entry)

    def _request(self, url: str, response: Response, answered_by: str, body: bytes = b"") -> None:
        fields: Fields = {
            **_about(url, response),
            "WARC-Concurrent-To": answered_by,
            "Content-Type": "application/http; msgtype=request",
        }
        block = _without_credentials(response.request_head) + body
        self._append(records.small_member("request", fields, block))

    def _append(self, record: Iterable[bytes]) -> None:
        for chunk in record:
            self._file.write(chunk)
        self._file.records += 1

    def _chunks(self, response: Response) -> Iterator[bytes]:
        for chunk in response.payload.chunks():
            self._beat()
            yield chunk


def _about_run(run: Run) -> Fields:
    job = run.job
    return {
        "isPartOf": f"{job.name}/{run.number:06}",
        "robots": "obey" if job.politeness.robots else "ignore",
        "robots-for-assets": None if job.politeness.robots_for_assets else "ignore",
        "http-header-user-agent": job.fetch.user_agent,
    }


def _about(url: str, response: Response) -> Fields:
    return {
        "WARC-Date": format_time(response.fetched_at),
        "WARC-Target-URI": url,
        "WARC-IP-Address": response.address,
    }


def _with_method(line: Line, asked: PageRequest) -> Line:
    """pywb looks a POST up by its key, and ReplayWeb.page by its entry."""
    body = posts.body_of(asked)
    line = line.changed(method=asked.method, request_body=body)
    return line._replace(key=surt(posts.with_method(asked.url, asked.method, body)))


def _reading_of(response: Response) -> str:
    """A later 304 replays with the original's head, so a revisit must agree with that on this."""
    return f"{response.content_type[:200]} {response.header('content-encoding') or ''}"[:300]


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
        head = (
            head.removesuffix(b"\r\n") + records.lines_of({"Content-Encoding": codings}) + b"\r\n"
        )
    return head


def _without_credentials(head: bytes) -> bytes:
    first, *lines = head.split(b"\r\n")
    for place, line in enumerate(lines):
        name, colon, _ = line.partition(b":")
        if colon and name.lower() not in _SHOWN:
            lines[place] = b"%b: %b" % (name, HIDDEN.encode())
    return b"\r\n".join([first, *lines])
