"""A document's content, chunks and hashes, from the HTML that its reader wrote."""

import msgspec
import turbohtml

from crawld.model.parsing import Document, Parsed
from crawld.parse.content import read_content
from crawld.parse.links import Links


def write_content(html: str, document: Document, parsed: Parsed) -> None:
    """As a web page's would be written. The job's selectors do not apply."""
    wanted = document.options
    kind = "markdown" if wanted.content == "markdown" else "text"
    options = msgspec.structs.replace(
        wanted, content=kind, part="page", main=None, drop=(), fields={}, lists={}, explain=False
    )
    tree = turbohtml.parse(f"<!doctype html><body>{html}", positions=False)
    read_content(tree, document.url, Links(document.url, wanted.drop_params), options, None, parsed)
    if wanted.content != kind:
        parsed.content = b"null"
