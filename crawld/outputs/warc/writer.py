"""Writes what a run was answered as WARC records, and makes their lines of the index."""

import hashlib
import itertools
import re
from collections.abc import Iterable

from msgspec.structs import replace

from crawld.fetch.decoding import known_codings
from crawld.files.segment import Appender
from crawld.model.http import Response
from crawld.model.parsing import HTML_TYPES
from crawld.model.past import Capture
from crawld.model.rendering import Loaded, PageRequest
from crawld.model.units import format_time
from crawld.model.url import target_of
from crawld.model.work import Run
from crawld.outputs.warc import posts, records, redaction
from crawld.outputs.warc.cdxj import surt
from crawld.outputs.warc.index import REVISIT, Entry, Line, stamp_of
from crawld.outputs.warc.records import Fields
from crawld.outputs.warc.redaction import Exchange, Redactor
from crawld.runtime.body import Body
from crawld.runtime.heartbeat import beating
from crawld.runtime.regex import regex

_CHUNKED = regex(rb"^([ \t]*)(transfer-encoding)(?=[ \t]*:)", re.I | re.M)
_LENGTH = regex(rb"^([ \t]*)(content-length)(?=[ \t]*:)", re.I | re.M)
_LOOKS_EMPTY = regex(rb"^(?!\r\n)[ \t\r\v\f\x1c-\x1f\x85\xa0]+\n", re.M)


class WarcWriter:
    """Appends records to one segment, which it begins with a `warcinfo`."""

    def __init__(self, file: Appender, run: Run) -> None:
        self.index: list[Line] = []  # of what it has written
        self._file = file
        self._path = file.segment.path
        self._name = file.segment.name
        self._run = run.number
        self._has_credentials = run.job.fetch.has_credentials
        self._redactor: Redactor | None = None
        self._role = ""
        self.named_tokens: set[bytes] = set()  # by the page under way, or the one that embeds it
        if not file.length:
            self._append(records.warcinfo(self._name, _about_run(run)))

    def begin_page(
        self, url: str, response: Response, loaded: Iterable[Loaded], is_asset: bool
    ) -> None:
        """If the job has credentials, the tokens of any of these are hidden in all of them."""
        self._role = "asset" if is_asset else ""
        if self._has_credentials:
            others = (_exchange(each.request.url, each.response, each.request) for each in loaded)
            self._redactor = Redactor(url, [_exchange(url, response, None), *others])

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
        reading = _reading_of(response)
        if self._redactor:  # so that no revisit refers to a response that hides nothing
            reading += " hidden"
        as_asked = url
        url, response, posted = self._as_stored(url, response, asked)
        other_url = "" if url == as_asked else url
        head = response.head
        block = hashlib.sha1(head)
        payload = hashlib.sha1()
        for chunk in beating(response.payload.chunks()):
            block.update(chunk)
            payload.update(chunk)
        digest = records.label(payload.digest())
        truncated = _why_truncated(response)
        is_worth_sparing = response.payload.size > 0 and not truncated
        is_same = last and (last.digest, last.reading, last.url) == (digest, reading, other_url)
        if last and is_worth_sparing and is_same:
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
        record = records.member(
            fields, size, itertools.chain([head], beating(response.payload.chunks()))
        )
        mime = response.media_type or "unk"
        line = self._append_indexed(record, url, response, mime, response.status, digest)
        if asked:
            line = _with_method(line, asked._replace(url=url, body=posted))
        if asked and mime not in HTML_TYPES:
            line = line.changed(role="asset")
        self.index.append(line)
        self._request(url, response, record_id, posted)
        date = format_time(response.fetched_at)
        return Capture(self._path, self._run, record_id, date, digest, reading, other_url)

    def not_modified(self, url: str, response: Response, original: Capture, status: int) -> None:
        """Write a 304 as a revisit of `original`, which had `status`.

        Its block is empty. Replay tools serve whatever head a revisit has, and a browser that
        is given the 304's shows nothing.
        """
        url = original.url or url
        if original.url:  # no page is read now, which might show what in the URL is a token
            target = b"GET %b HTTP/1.1\r\n" % target_of(url).encode()
            rest = response.request_head.partition(b"\r\n")[2]
            response = replace(response, request_head=target + rest)
        _, response, _ = self._as_stored(url, response, None)
        self._revisit(url, response, original, status, {"WARC-Profile": records.NOT_MODIFIED}, b"")

    def _as_stored(
        self, url: str, response: Response, asked: PageRequest | None
    ) -> tuple[str, Response, bytes]:
        """The URL, the response and the request's body, as the archive has them."""
        exchange = _exchange(url, response, asked)
        head = _stored_head(response)
        if not self._redactor:
            sent = redaction.without_credentials(response.request_head)
            return url, replace(response, head=head, request_head=sent), exchange.request_body
        redactor = self._redactor.also(exchange)
        sent, posted = redactor.request(exchange)
        head, body = redactor.response(head, beating(response.body.chunks()), self.named_tokens)
        payload = response.payload if body is None else Body(body)
        stored = replace(response, head=head, request_head=sent, payload=payload)
        return redactor.url(url), stored, posted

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
        line = Line(surt(url), stamp_of(format_time(response.fetched_at)), entry)
        return line.changed(role=self._role)

    def _request(self, url: str, response: Response, answered_by: str, body: bytes = b"") -> None:
        fields: Fields = {
            **_about(url, response),
            "WARC-Concurrent-To": answered_by,
            "Content-Type": "application/http; msgtype=request",
        }
        self._append(records.small_member("request", fields, response.request_head + body))

    def _append(self, record: Iterable[bytes]) -> None:
        for chunk in record:
            self._file.write(chunk)
        self._file.records += 1


def _about_run(run: Run) -> Fields:
    job = run.job
    return {
        "isPartOf": f"{job.name}/{run.number:06}",
        "robots": "obey" if job.politeness.robots else "ignore",
        "robots-for-assets": None if job.politeness.robots_for_assets else "ignore",
        "http-header-user-agent": job.fetch.user_agent,
        **records.About(job.scope.drop_params, job.fetch.has_credentials).fields(),
    }


def _exchange(url: str, response: Response, asked: PageRequest | None) -> Exchange:
    return Exchange(url, response.request_head, asked.body if asked else b"", response.head)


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
