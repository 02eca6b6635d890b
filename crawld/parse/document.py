"""Picks the parser for a document."""

import zlib

import msgspec

from crawld.model import robots, sitemaps, sniffing
from crawld.model.http import media_type_of
from crawld.model.parsing import (
    HTML_TYPES,
    MAX_PAGE,
    OFFICE_TYPES,
    PDF_TYPE,
    VAGUE_TYPES,
    WALLS,
    Document,
    Parsed,
    pack,
    unpack,
)
from crawld.model.past import Span
from crawld.model.patterns import any_of
from crawld.model.url_files import is_script
from crawld.parse.body import body_of
from crawld.parse.css import css_references
from crawld.parse.decoding import text_of_body
from crawld.parse.digests import digest_of, note_fingerprint
from crawld.parse.documents.data import format_of, parse_data, select_from_feed
from crawld.parse.documents.plain import parse_plain
from crawld.parse.headers import with_header_links
from crawld.parse.html import parse_html
from crawld.parse.imports import add_imports
from crawld.parse.link_report import style_refs
from crawld.parse.links import Links
from crawld.parse.robots import parse_robots
from crawld.parse.url_files import parse_url_file
from crawld.runtime.regex import regex

_LAST_CHARACTER = regex(rb"[\xc0-\xff][\x80-\xbf]*\Z")  # in UTF-8


def parse(document: Document) -> Parsed:
    if document.kind == "robots":
        data, cut = _read(document, robots.MAX_SIZE)
        found = parse_robots(data, document.url, document.options.agent, cut or document.cut)
        return Parsed(robots=found)
    if document.kind == "memo":
        return _from_memo(document)
    if document.kind == "sitemap":
        from crawld.parse.sitemap import parse_sitemap  # lxml is slow to load

        return parse_sitemap(_read(document, sitemaps.MAX_SIZE)[0], document.url, document.options)
    parsed = with_header_links(parse_url_file(document) or _page(document), document)
    if document.options.imports and is_script(media_type_of(document.content_type)):
        code = text_of_body(body_of(document, MAX_PAGE), document.content_type)
        add_imports(code, Links(document.url, ()), parsed)
    if parsed.is_sitemap and document.options.selections:
        select_from_feed(document, parsed)
    has_text = parsed.readable and document.options.content in ("text", "markdown")
    if has_text and not parsed.fingerprint:
        note_fingerprint(parsed, "", document.options)
    if document.context.rendered_at and not parsed.fingerprint:  # the shell's digest would not do
        parsed.fingerprint = digest_of(document.data)
    is_a_page = not (
        parsed.error or parsed.redirect or parsed.is_sitemap or parsed.warning in WALLS
    )
    if document.context.is_for_plugins and is_a_page:
        from crawld.parse.plugins import run_plugins

        run_plugins(document, parsed)
    if document.remember:
        parsed.memo = pack(msgspec.structs.replace(parsed, content=b"null", chunks=b"[]"))
    return parsed


def _from_memo(document: Document) -> Parsed:
    """A page as it was last time, with its content read back from that run's record."""
    parsed = unpack(document.data, Parsed) if document.data else Parsed()
    try:
        if document.path and document.span:
            parsed.content = _read_span(document.path, document.span)
        if document.path and document.chunks_span:
            parsed.chunks = _read_span(document.path, document.chunks_span)
    except OSError:
        return Parsed(lost=True)
    return parsed


def _read_span(path: str, span: Span) -> bytes:
    with open(path, "rb") as file:
        file.seek(span.offset)
        data = file.read(span.length)
    if zlib.crc32(data) != span.crc:
        raise OSError("the record has been altered")
    return data


def _page(document: Document) -> Parsed:
    data, partial = _read(document, MAX_PAGE)
    options = document.options
    media_type = _media_type(data, document.content_type)
    if media_type == PDF_TYPE or media_type in OFFICE_TYPES or sniffing.may_be_office_file(data):
        return _file(data, media_type, document) if options.wants_text else Parsed()
    if partial or document.cut:  # half a character would spoil the guess at the encoding
        data = data[:-4] + _LAST_CHARACTER.sub(b"", data[-4:])
    parsed = Parsed()
    if sniffing.is_common_binary(data) or media_type is None:
        pass
    elif form := format_of(data, media_type, document):
        parsed = parse_data(data, form, document)
    elif media_type in HTML_TYPES:
        parsed = parse_html(data, document)
    elif media_type == "text/css":
        if options.assets:
            links = Links(document.url, ())
            text = text_of_body(data, document.content_type)
            parsed = Parsed(assets=links.resolve(css_references(text)), skipped=links.skipped)
            parsed.refs = style_refs(text, Links(document.url, ())) if options.refs else b""
    elif media_type.startswith("text/"):
        parse_plain(data, media_type, document, parsed)
    parsed.partial |= partial
    if options.logged_out and media_type in HTML_TYPES:
        text = text_of_body(data, document.content_type)
        parsed.logged_out = bool(any_of((options.logged_out,))(text))
    return parsed


def _media_type(data: bytes, content_type: str) -> str | None:
    """What the server says, unless the bytes know better."""
    stated = media_type_of(content_type)
    if sniffing.is_pdf(data):
        return PDF_TYPE
    if stated in VAGUE_TYPES and sniffing.is_html(data):
        return "text/html"
    if stated in VAGUE_TYPES and sniffing.is_text(data):
        return "text/plain"
    return stated


def _file(start: bytes, media_type: str | None, document: Document) -> Parsed:
    """A PDF or an office file. Each has its index at its end, so its reader gets the whole body."""
    if media_type == PDF_TYPE and not sniffing.may_be_office_file(start):
        from crawld.parse.documents.pdf.reading import parse_pdf  # PDFium is slow to load

        parsed = parse_pdf(document)
    else:
        from crawld.parse.documents.office import parse_office  # so is anydoc

        parsed = parse_office(start, document)
    if parsed.error and document.cut:
        parsed.error = f"only a part of the file was fetched, see fetch.max_size: {parsed.error}"
    return parsed


def _read(document: Document, limit: int) -> tuple[bytes, bool]:
    data = body_of(document, limit + 1)
    return data[:limit], len(data) > limit
