"""Reads an HTML page: its metadata, its links and its content."""

import msgspec
from turbohtml import Document as Tree

from crawld.model import url as urls
from crawld.model.parsing import MAX_PAGE, Document, Parsed
from crawld.parse.content import read_content
from crawld.parse.decoding import decode
from crawld.parse.links import Links
from crawld.parse.metadata import read_metadata
from crawld.parse.references import asset_references, link_references
from crawld.parse.refs import page_refs
from crawld.parse.tree import build_tree


def parse_html(data: bytes, document: Document) -> Parsed:
    options = document.options
    tree = build_tree(data, document.content_type)
    encoding = (tree.encoding or "utf-8").lower()
    base = _base(tree, document.url)
    links = Links(base, options.drop_params, encoding)
    parsed = Parsed(readable=True)
    read_metadata(tree, links, options.agent, parsed)
    parsed.links = links.resolve(link_references(tree))
    if options.assets:
        parsed.assets = links.resolve(asset_references(tree))
    parsed.skipped = links.skipped
    if options.refs:
        whole = not document.cut and len(data) < MAX_PAGE
        parsed.refs = page_refs(tree, Links(base, options.drop_params, encoding), parsed, whole)
    if options.wants_source:
        parsed.content = msgspec.json.encode(decode(data, encoding))
    read_content(tree, links, options, parsed)
    return parsed


def _base(tree: Tree, url: str) -> str:
    for base in tree.select("base"):
        href = base.attr("href")
        if href is not None:
            try:
                resolved = urls.resolve(href, url)
            except ValueError:
                break
            return url if resolved.startswith(("data:", "javascript:")) else resolved
    return url
