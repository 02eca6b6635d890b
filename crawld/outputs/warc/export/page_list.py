"""The pages of an export: HTML that a reader can open, and no error, redirect or wall."""

import email.parser
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from crawld.fetch.decoding import decode, known_codings
from crawld.model import url as urls
from crawld.model.http import FetchError, tokens_of
from crawld.model.parsing import HTML_TYPES, MAX_PAGE, WALLS, Context, Document, Options, Parsed
from crawld.model.policy import REDIRECTS
from crawld.model.walls import challenge_in
from crawld.outputs.warc import tokens
from crawld.outputs.warc.export.catalog import Captured, Catalog, Located
from crawld.outputs.warc.export.link_redirects import note_links
from crawld.outputs.warc.index import date_of
from crawld.outputs.warc.records import About, read_record
from crawld.parse.document import parse
from crawld.runtime.regex import regex

_OPTIONS = Options(content="text", part="page")  # it drops no parameter from a link
_MAY_BE_TOKEN = regex(r"\w(?:[!-~]*\w)?", re.A)


class Page(msgspec.Struct, frozen=True, omit_defaults=True):
    """A line of `pages.jsonl`."""

    url: str
    ts: str
    title: str | None = None
    text: str | None = None

    def within(self, most: int) -> "Page":
        """If its text has more characters than that, it has each word once, as far as they fit."""
        if not self.text or len(self.text) <= most:
            return self
        return msgspec.structs.replace(self, text=" ".join(dict.fromkeys(self.text.split()))[:most])


class _PageRecord(msgspec.Struct):
    url: str
    error: str | None
    redirect: str | None
    fetched_at: str | None
    title: str | None
    warning: str | None = None
    rendered: bool = False
    text: str | None = None
    markdown: str | None = None
    html: str | None = None

    def rendered_text(self) -> str | None:
        if not self.rendered:
            return None
        if self.html:
            return _text_of(_parse(self.url, "text/html; charset=utf-8", self.html.encode()))
        return self.text or self.markdown


class PageList:
    """Reads each page from the archive, and notes its links for `link_redirects`."""

    def __init__(self, catalog: Catalog, about: About) -> None:
        self._catalog = catalog
        self._about = about

    def from_records(self, files: Iterable[Path]) -> Iterator[Page]:
        """Page records also know the titles, the text and the routes that scripts have made."""
        read = msgspec.json.Decoder(_PageRecord).decode
        for path in files:
            with open(path, "rb") as file:
                yield from filter(None, map(self._of_record, map(read, file)))

    def from_responses(self, captured: Iterable[Captured]) -> Iterator[Page]:
        for each in captured:
            url = each.own.line.entry.url
            page = self._read(each) if urls.target_of(url) != "/robots.txt" else None
            if page and self._catalog.is_new_page(url):  # a shell repeats
                yield page

    def _of_record(self, record: _PageRecord) -> Page | None:
        """A record has its tokens, which the archive may have hidden."""
        if record.error:
            return None
        for url in (tokens.without_named(record.url.encode()).decode(), record.url):
            if captured := self._catalog.find(urls.without_fragment(url)):
                break
        stored = captured and self._read(captured, record.rendered)
        if not stored or record.redirect or record.warning in WALLS:
            return None
        title, text = record.title, record.rendered_text()
        if self._about.hides_tokens:
            title, text = _without_tokens(title, stored), _without_tokens(text, stored)
        return Page(url, record.fetched_at or stored.ts, title, text or stored.text)

    def _read(self, captured: Captured, is_rendered: bool = False) -> Page | None:
        """What a rendered page was before its scripts ran does not tell whether it is a page."""
        parsed = _parse_response(captured.response)
        if not parsed:
            return None
        links = [parsed.redirect] if parsed.redirect else parsed.links
        note_links(links, self._about.drop_params, self._catalog)
        if (parsed.redirect or parsed.warning in WALLS) and not is_rendered:
            return None
        line = captured.own.line
        return Page(line.entry.url, date_of(line.stamp), parsed.title, _text_of(parsed))


def _without_tokens(text: str | None, stored: Page) -> str | None:
    """Without each word that may be a token, unless the stored page shows it too."""
    shown = set(_MAY_BE_TOKEN.findall(f"{stored.title} {stored.text}"))

    def unless_token(word: re.Match[str]) -> str:
        return "" if word[0] not in shown and tokens.is_distinctive(word[0].encode()) else word[0]

    return text and _MAY_BE_TOKEN.sub(unless_token, text)


def _parse_response(response: Located) -> Parsed | None:
    """None unless it is a redirect, or HTML that was served."""
    entry = response.line.entry
    status = int(entry.status)
    is_html = 200 <= status < 300 and entry.mime in HTML_TYPES
    if entry.method != "GET" or not (is_html or status in REDIRECTS):
        return None
    block = read_record(response.path, response.offset, MAX_PAGE).block
    head, _, payload = block.partition(b"\r\n\r\n")
    headers = _headers_in(head)
    with suppress(FetchError, KeyError, ValueError):
        if not is_html:
            return Parsed(
                redirect=urls.resolve(urls.from_header(headers["location"][0]), entry.url)
            )
        body = _body_of(payload, tokens_of(headers.get("content-encoding", [])))
        if not challenge_in(status, headers, body):
            content_type = headers.get("content-type", [entry.mime])[-1]
            return _parse(entry.url, content_type, body, headers.get("refresh", [""])[0])
    return None


def _parse(url: str, content_type: str, body: bytes, refresh: str = "") -> Parsed:
    context = Context(refresh=refresh, succeeded=True)
    try:
        return parse(Document("page", url, content_type, body, None, _OPTIONS, context=context))
    except Exception:  # it replays all the same, and is only listed without its text
        return Parsed()


def _text_of(parsed: Parsed) -> str | None:
    return msgspec.json.decode(parsed.content) or None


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
        if len(body) >= MAX_PAGE:
            break
    return bytes(body)
