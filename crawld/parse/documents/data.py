"""JSON and XML: their text is their content, and selectors see what they hold."""

from typing import Any

import msgspec
import turbohtml

from crawld.model.parsing import Document, Parsed
from crawld.parse.actions import add_links
from crawld.parse.decoding import text_of_body
from crawld.parse.documents.plain import parse_plain
from crawld.parse.links import Links
from crawld.parse.selecting.fields import read_selections, references_to_follow
from crawld.parse.selecting.source import Source
from crawld.parse.url_files import is_sitemap


def parse_data(data: bytes, media_type: str, document: Document) -> Parsed:
    options = document.options
    parsed = Parsed()
    if options.fields or options.lists or options.wishes:
        try:
            _select(text_of_body(data, document.content_type), media_type, document, parsed)
        except (ValueError, RecursionError, turbohtml.HTMLParseError) as error:
            if document.context.succeeded:
                return Parsed(error=f"it is not {media_type}: {error}"[:200])
    only_lists_pages = media_type == "application/xml" and is_sitemap(data, None)
    return parsed if only_lists_pages else parse_plain(data, media_type, document, parsed)


def _select(text: str, media_type: str, document: Document, parsed: Parsed) -> None:
    is_json = media_type.endswith("json")
    value: Any = msgspec.json.decode(text) if is_json else []
    tree = None if is_json else turbohtml.parse_xml(text)
    links = Links(document.url, document.options.drop_params)
    source = Source(tree, links, lambda: value)
    read_selections(source, document, parsed)
    add_links(references_to_follow(source, document), document, parsed)
