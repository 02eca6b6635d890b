"""The pages of an export: what a reader can open, and no asset, error, redirect or wall."""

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
from crawld.outputs.warc.export.catalog import PAGE_TYPES, Captured, Catalog, Located
from crawld.outputs.warc.export.link_redirects import note_links
from crawld.outputs.warc.index import date_of
from crawld.outputs.warc.records import About, read_record
from crawld.parse.document import parse
from crawld.runtime.regex import regex
from crawld.search.words import possible_words

MOST_BYTES = 100_000_000  # of a document, which cannot be read in part

_OPTIONS = Options(content="text", part="page")  # it drops no parameter from a link
_INVISIBLE = regex("[\xad\u2060\ufeff]")  # within a word, which a search would split there
_MAY_BE_TOKEN = regex(r"\w(?:[!-~]*\w)?", re.A)


class Page(msgspec.Struct, frozen=True, omit_defaults=True):
    """A line of `pages.jsonl`."""

    url: str
    ts: str
    title: str | None = None
    text: str | None = None


class SearchTexts:
    """Makes each page's text fit for ReplayWeb.page, within its share of what a browser holds."""

    def __init__(self, pages: int, room: int) -> None:
        self.shortened = 0
        self._pages_left = pages
        self._room = room
        self._room_for_pieces = room // 5  # few of them recur, so they cost a browser more

    def of(self, page: Page) -> Page:
        """A text that is too long has each word once, as far as they fit."""
        sharing = max(1, self._pages_left)
        self._pages_left -= 1
        share = self._room // sharing
        text = _INVISIBLE.sub("", page.text or "")
        title = page.title and _INVISIBLE.sub("", page.title)
        if len(text) > share:
            text = " ".join(dict.fromkeys(text.split()))
        most = min(share - len(text), self._room_for_pieces // sharing)
        pieces, has_all = _within(possible_words(f"{title or ''} {text}"), most)
        self.shortened += len(text) > share or not has_all
        text = text[:share] + pieces
        self._room -= len(text)
        self._room_for_pieces -= len(pieces)
        return Page(page.url, page.ts, title, text or None)


def _within(words: Iterable[str], most: int) -> tuple[str, bool]:
    """Each once after a space, as far as they fit, and whether all do."""
    kept: dict[str, None] = {}
    for word in words:
        most -= 0 if word in kept else len(word) + 1
        if most < 0:
            return " ".join(["", *kept]), False
        kept[word] = None
    return " ".join(["", *kept]), True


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
            is_wanted = not each.own.line.entry.role and urls.target_of(url) != "/robots.txt"
            page = self._read(each) if is_wanted else None
            if page and self._catalog.is_new_page(url):  # a shell repeats
                yield page

    def from_linked_assets(self) -> Iterator[Page]:
        """Once the other pages have been read."""
        pages = filter(None, map(self._read, self._catalog.linked_assets()))
        return (page for page in pages if self._catalog.is_new_page(page.url))

    def _of_record(self, record: _PageRecord) -> Page | None:
        """A record has its tokens, which the archive may have hidden."""
        if record.error:
            return None
        for url in (tokens.without_named(record.url.encode()).decode(), record.url):
            if captured := self._catalog.find(urls.without_fragment(url)):
                break
        if not captured or captured.own.line.entry.role:
            return None
        stored = self._read(captured, record.rendered)
        if not stored or record.redirect or record.warning in WALLS:
            return None
        title, text = record.title, record.rendered_text()
        if self._about.hides_tokens:
            title, text = _without_tokens(title, stored), _without_tokens(text, stored)
        self._catalog.is_new_page(url)
        return Page(url, record.fetched_at or stored.ts, title, text or stored.text)

    def _read(self, captured: Captured, is_rendered: bool = False) -> Page | None:
        """What a rendered page was before its scripts ran does not tell whether it is a page."""
        parsed = _parse_response(captured.response)
        if not parsed:
            return None
        links = [parsed.redirect] if parsed.redirect else parsed.links
        note_links(links, self._about.drop_params, self._catalog)
        self._catalog.note_links(links)
        if (parsed.redirect or parsed.warning in WALLS) and not is_rendered:
            return None
        line = captured.own.line
        text = _text_of(parsed)
        if not text and captured.response.line.entry.mime not in HTML_TYPES:
            return None
        return Page(line.entry.url, date_of(line.stamp), parsed.title, text)


def _without_tokens(text: str | None, stored: Page) -> str | None:
    """Without each word that may be a token, unless the stored page shows it too."""
    shown = set(_MAY_BE_TOKEN.findall(f"{stored.title} {stored.text}"))

    def unless_token(word: re.Match[str]) -> str:
        return "" if word[0] not in shown and tokens.is_distinctive(word[0].encode()) else word[0]

    return text and _MAY_BE_TOKEN.sub(unless_token, text)


def _parse_response(response: Located) -> Parsed | None:
    """None unless it is a redirect, or a page that was served."""
    entry = response.line.entry
    status = int(entry.status)
    is_page = 200 <= status < 300 and entry.mime in PAGE_TYPES
    if entry.method != "GET" or not (is_page or status in REDIRECTS):
        return None
    most = MAX_PAGE if entry.mime in HTML_TYPES else MOST_BYTES
    block = read_record(response.path, response.offset, most).block
    head, _, payload = block.partition(b"\r\n\r\n")
    headers = _headers_in(head)
    with suppress(FetchError, KeyError, ValueError):
        if not is_page:
            return Parsed(
                redirect=urls.resolve(urls.from_header(headers["location"][0]), entry.url)
            )
        body = _body_of(payload, tokens_of(headers.get("content-encoding", [])), most)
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


def _body_of(payload: bytes, codings: list[str], most: int) -> bytes:
    body = bytearray()
    for piece in decode(iter([payload]), known_codings(codings), cut=True):
        body += piece
        if len(body) >= most:
            break
    return bytes(body)
