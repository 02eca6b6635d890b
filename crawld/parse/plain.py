"""The content of a document that has no markup, such as a text file or a PDF."""

import msgspec

from crawld.model.parsing import Document, Parsed
from crawld.parse.digests import note_fingerprint, note_source, note_words


def read_plain(text: str, document: Document, parsed: Parsed, is_laid_out: bool = False) -> None:
    """Fill in what the job wants of it."""
    options = document.options
    if options.content in ("text", "markdown"):
        parsed.content = msgspec.json.encode(text)
    if options.fingerprint:
        note_words(parsed, text)
        note_source(parsed, text, options)
    if options.chunk_chars:
        from crawld.parse.chunks.chunking import chunks_of_text

        parsed.chunks = chunks_of_text(text, document.url, options)
    if is_laid_out or options.ignore or options.content in ("text", "markdown"):
        note_fingerprint(parsed, text, options, is_laid_out)
