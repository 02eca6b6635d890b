"""The content of a document that has no markup, such as a text file or a PDF."""

import msgspec

from crawld.model.parsing import Document, Parsed
from crawld.parse.digests import note_words


def read_plain(text: str, document: Document, parsed: Parsed) -> None:
    """Fill in what the job wants of it."""
    options = document.options
    if options.content in ("text", "markdown"):
        parsed.content = msgspec.json.encode(text)
    if options.fingerprint:
        note_words(parsed, text)
    if options.chunk_chars:
        from crawld.parse.chunks.chunking import chunks_of_text

        parsed.chunks = chunks_of_text(text, document.url, options)
