"""Reads the files that count only for the URLs in them: see `crawld.model.url_files`."""

import re
from collections.abc import Iterable, Iterator
from html import unescape
from itertools import chain

import msgspec

from crawld.model import sitemaps, url_files
from crawld.model.http import media_type_of
from crawld.model.parsing import MAX_PAGE, Document, Parsed
from crawld.parse.actions import set_actions_aside, unlink_log_outs
from crawld.parse.body import body_of, gunzipped
from crawld.parse.decoding import text_of_body
from crawld.parse.html_urls import assets_in, links_in
from crawld.parse.link_report import plain_refs, read_refs, with_edges
from crawld.parse.links import Links
from crawld.parse.tree import build_tree
from crawld.runtime.regex import regex

MAX_MANIFEST = 1_000_000

_START = 16_000  # bytes by which a sitemap is known
_XML_SITEMAP = regex(
    r"(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*+(?:\[.*?\]\s*+)?>)*+"
    r"<(?:[\w.-]+:)?(?:urlset|sitemapindex|rss|feed|RDF(?=[^>]*purl\.org/rss/))[\s>/]",
    re.S,
)
_HTML_START = regex(rb"\s*+<(?:!doctype html|html)", re.I)
_URL_LINE = regex(r"https?://\S+", re.I)
_ESCAPE = regex(r"&#?\w{1,8};")
_XML_STYLE_SHEET = regex(rb"""<\?xml-stylesheet\s[^<>]*?\bhref\s*=\s*["']([^"'<>]+)""")


class _Image(msgspec.Struct):
    src: str = ""


class _Manifest(msgspec.Struct):
    icons: list[_Image] = []
    screenshots: list[_Image] = []
    shortcuts: list["_Manifest"] = []


def parse_url_file(document: Document) -> Parsed | None:
    """None if the document is to be read as a page."""
    media_type = media_type_of(document.content_type)
    options = document.options
    if document.context.is_seed and is_sitemap(body_of(document, _START), media_type):
        from crawld.parse.sitemap import parse_sitemap  # lxml is slow to load

        return parse_sitemap(body_of(document, sitemaps.MAX_SIZE), document.url, options)
    if url_files.is_svg(media_type):
        return _parse_svg(body_of(document, MAX_PAGE), document)
    if options.assets and url_files.may_be_manifest(document.url, media_type):
        images = _in_manifest(body_of(document, MAX_MANIFEST))
        if images:
            return _with_assets(images, document)
    return Parsed() if document.kind == "file" else None


def is_sitemap(start: bytes, media_type: str | None) -> bool:
    """By its bytes, since servers call sitemaps anything. A text one holds nothing but URLs."""
    if _HTML_START.match(start):  # as most seeds do, which need not be decoded twice
        return False
    start = gunzipped(start, _START)
    text = text_of_body(start)
    if _XML_SITEMAP.match(text):
        return True
    lines = text.split()
    if not lines:
        return media_type in ("application/xml", "text/xml")
    if len(start) == _START:  # the last is cut short
        lines = lines[:-1]
    return bool(lines) and all(map(_URL_LINE.fullmatch, lines))


def _parse_svg(data: bytes, document: Document) -> Parsed:
    options = document.options
    tree = build_tree(data, document.content_type, options.refs)
    assets = chain(_style_sheets_in(data), (asset for _, asset in assets_in(tree)))
    parsed = _with_assets(assets if options.assets else (), document)
    links = Links(document.url, options.drop_params)
    links.skipped = parsed.skipped
    parsed.log_outs = unlink_log_outs(tree, links, options) if options.has_session else []
    written = links_in(tree)
    parsed.links = links.resolve(reference for _, reference in written)
    if options.refs:
        read_refs(tree, links.uncounted(), written, [], False, parsed)
        parsed.refs = with_edges(parsed.refs, parsed.assets)
    set_actions_aside(tree, links, document, parsed)
    return parsed


def _style_sheets_in(data: bytes) -> Iterator[str]:
    for reference in _XML_STYLE_SHEET.findall(data):
        yield _ESCAPE.sub(lambda match: unescape(match[0]), reference.decode(errors="replace"))


def _in_manifest(data: bytes) -> list[str]:
    try:
        manifest = msgspec.json.decode(text_of_body(data), type=_Manifest)
    except (msgspec.DecodeError, RecursionError):
        return []
    images = manifest.icons + manifest.screenshots
    images += [icon for shortcut in manifest.shortcuts for icon in shortcut.icons]
    return [image.src for image in images if image.src]


def _with_assets(references: Iterable[str], document: Document) -> Parsed:
    links = Links(document.url, ())
    assets = links.resolve(references)
    return Parsed(assets=assets, skipped=links.skipped, refs=plain_refs(assets, document.options))
