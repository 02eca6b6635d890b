"""A page's or a document's `chunks`, as JSON."""

import msgspec
from turbohtml import Element

from crawld.model.parsing import Options
from crawld.parse.chunks import blocks
from crawld.parse.chunks.cutting import chunks_of
from crawld.parse.chunks.marks import marked_copy
from crawld.parse.links import Links
from crawld.parse.markdown import markdown_of
from crawld.parse.text import text_of


def chunks_of_page(root: Element, url: str, links: Links, options: Options) -> bytes:
    """Of a tree that has been made plain, which it leaves as it is."""
    is_markdown = options.content == "markdown"
    marked, headings = marked_copy(root, for_text=not is_markdown)
    content = markdown_of(marked, links, options) if is_markdown else text_of(marked)
    found = blocks.blocks_of(content, is_markdown, options.chunk_chars)
    return msgspec.json.encode(chunks_of(found, headings, url, options.chunk_chars, is_markdown))


def chunks_of_text(text: str, url: str, options: Options) -> bytes:
    return msgspec.json.encode(chunks_of(blocks.paragraphs(text), [], url, options.chunk_chars))
