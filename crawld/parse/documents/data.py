"""JSON and XML: their text is their content, and selectors see what they hold."""

from typing import Any, Literal

import msgspec
import turbohtml

from crawld.model.http import media_type_of
from crawld.model.items import unpack_selections
from crawld.model.parsing import MAX_PAGE, Document, Parsed, is_data
from crawld.model.selectors import JSON
from crawld.parse.actions import add_links
from crawld.parse.body import body_of
from crawld.parse.decoding import stated_encoding, text_of_body
from crawld.parse.documents.plain import parse_plain
from crawld.parse.links import Links
from crawld.parse.metadata import read_selected
from crawld.parse.selecting.fields import read_selections, references_to_follow
from crawld.parse.selecting.source import Source
from crawld.parse.url_files import is_sitemap
from crawld.runtime.regex import regex

Format = Literal["json", "xml"]

_OPENS_JSON = regex(rb'(?:\xef\xbb\xbf)?\s*+(?:\{\s*+"|\[\s*+[{\]])')
_SITEMAP = regex(rb"<(?:[\w.-]+:)?(?:urlset|sitemapindex)[\s>]")


def format_of(data: bytes, media_type: str, document: Document) -> Format | None:
    """A job that wants items or links also gets those of feeds, and of JSON by a wrong type."""
    is_wanted = bool(document.options.selections)
    if media_type.endswith("xml") and media_type != "application/xhtml+xml":
        return "xml" if is_wanted or is_data(media_type) else None
    return "json" if is_data(media_type) or (is_wanted and _OPENS_JSON.match(data)) else None


def parse_data(data: bytes, form: Format, document: Document) -> Parsed:
    options = document.options
    parsed = Parsed()
    if options.selections or options.fields or options.lists or options.title:
        _select(data, form, document, parsed)
    media_type = media_type_of(document.content_type) or ""
    only_lists_pages = form == "xml" and media_type != "text/xml" and is_sitemap(data, None)
    return parsed if only_lists_pages else parse_plain(data, media_type, document, parsed)


def select_from_feed(document: Document, parsed: Parsed) -> None:
    """Of a seed that has been read as a list of URLs."""
    data = body_of(document, MAX_PAGE)
    if text_of_body(data[:1000]).lstrip().startswith("<"):
        _select(data, "xml", document, parsed)
    if _SITEMAP.search(data[:16_000]):  # unlike a feed, it has been read for all that it holds
        parsed.error = None


def _select(data: bytes, form: Format, document: Document, parsed: Parsed) -> None:
    """What cannot be read has no matches, which is an error if items or links were to come."""
    value: Any = None
    tree = None
    try:
        if form == "json":
            value = msgspec.json.decode(text_of_body(data, document.content_type))
        else:
            tree = _plain_xml(data, document.content_type)
    except (ValueError, RecursionError, SyntaxError) as error:
        if document.options.selections and document.context.succeeded:
            parsed.error = f"it is not {form.upper()}: {error}"[:200]
            return
    source = Source(tree, Links(document.url, document.options.drop_params), lambda: value)
    read_selected(source, document.options, parsed)
    if document.context.wants_lines and _is_a_list_of_items(form, document):
        parsed.lines = {}  # so a page is useful only if it has a new item, whatever its cursor
    read_selections(source, document, parsed)
    add_links(references_to_follow(source, document), document, parsed)


def _is_a_list_of_items(form: Format, document: Document) -> bool:
    kinds = unpack_selections(document.options.selections).items.values()
    lists = (kind.each for kind in kinds if kind.each and kind.is_on(document.url))
    return any(each.startswith(JSON) == (form == "json") for each in lists)


def _plain_xml(data: bytes, content_type: str) -> turbohtml.Document:
    """Without namespaces, so that a selector names `g:price` as `price`. Nothing is fetched."""
    from lxml import etree  # slow to load

    is_stated = stated_encoding(content_type) is not None
    parser = etree.XMLParser(
        encoding="utf-8" if is_stated else None,
        resolve_entities="internal",  # type: ignore[arg-type]
        remove_comments=True,
        remove_pis=True,
    )
    data = text_of_body(data, content_type).encode() if is_stated else data
    root = etree.fromstring(data.lstrip(), parser)
    for parent in root.iter("*"):
        unprefixed = {child.tag.rpartition("}")[2] for child in parent if not child.prefix}
        for child in parent:
            if child.prefix and (name := child.tag.rpartition("}")[2]) in unprefixed:
                child.tag = f"{child.prefix}_{name}"
    for element in root.iter("*"):
        element.tag = element.tag.rpartition("}")[2]
        for name in [str(name) for name in element.attrib if name[0] == "{"]:
            element.set(name.rpartition("}")[2], element.attrib.pop(name, ""))
    etree.cleanup_namespaces(root)
    return turbohtml.parse_xml(etree.tostring(root, encoding="unicode"))
