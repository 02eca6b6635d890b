"""The pages of an export: HTML that a reader can open, and no error, redirect or wall."""

import email.parser
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from crawld.fetch.decoding import decode, known_codings
from crawld.model.http import FetchError, tokens_of
from crawld.model.parsing import HTML_TYPES, WALLS, Context, Document, Options
from crawld.model.url import target_of
from crawld.model.walls import challenge_in
from crawld.outputs.warc.export.catalog import Captured, Located
from crawld.outputs.warc.index import date_of
from crawld.outputs.warc.records import read_record
from crawld.parse.document import parse

ENOUGH = 1_000_000  # bytes of a page, to tell what it is

_OPTIONS = Options(content="none")


class Page(msgspec.Struct, frozen=True, omit_defaults=True):
    """A line of `pages.jsonl`."""

    url: str
    ts: str
    title: str | None = None


class _PageRecord(msgspec.Struct):
    url: str
    status: int | None
    error: str | None
    redirect: str | None
    content_type: str | None
    fetched_at: str | None
    title: str | None
    warning: str | None = None


def from_records(files: Iterable[Path], run_ended_at: str) -> Iterator[Page]:
    """Page records also know the titles and the routes that scripts have made."""
    read = msgspec.json.Decoder(_PageRecord).decode
    for path in files:
        with open(path, "rb") as file:
            for record in map(read, file):
                is_other = record.error or record.redirect or record.warning in WALLS
                if _is_served_html(record.status, record.content_type) and not is_other:
                    yield Page(record.url, record.fetched_at or run_ended_at, record.title)


def from_responses(captured: Iterable[Captured]) -> Iterator[Page]:
    for own, response, _ in captured:
        entry = response.line.entry
        is_other = entry.method != "GET" or target_of(entry.url) == "/robots.txt"
        if _is_served_html(int(entry.status), entry.mime) and not is_other:
            page = _read(response, date_of(own.line.stamp))
            if page:
                yield page


def _is_served_html(status: int | None, media_type: str | None) -> bool:
    return status is not None and 200 <= status < 300 and media_type in HTML_TYPES


def _read(response: Located, date: str) -> Page | None:
    entry = response.line.entry
    block = read_record(response.path, response.offset, ENOUGH).block
    head, _, payload = block.partition(b"\r\n\r\n")
    headers = _headers_in(head)
    try:
        body = _body_of(payload, tokens_of(headers.get("content-encoding", [])))
    except FetchError:
        return None
    if challenge_in(int(entry.status), headers, body):
        return None
    context = Context(refresh=headers.get("refresh", [""])[0], succeeded=True)
    content_type = headers.get("content-type", [entry.mime])[-1]
    parsed = parse(Document("page", entry.url, content_type, body, None, _OPTIONS, context=context))
    if parsed.redirect or parsed.warning in WALLS:
        return None
    return Page(entry.url, date, parsed.title)


def _headers_in(head: bytes) -> dict[str, list[str]]:
    lines = head.decode("latin-1").partition("\r\n")[2]
    headers: dict[str, list[str]] = {}
    for name, value in email.parser.HeaderParser().parsestr(lines).items():
        headers.setdefault(name.lower(), []).append(value)
    return headers


def _body_of(payload: bytes, codings: list[str]) -> bytes:
    body = bytearray()
    for piece in decode(iter([payload]), known_codings(codings), cut=True):
        body += piece
        if len(body) >= ENOUGH:
            break
    return bytes(body)
