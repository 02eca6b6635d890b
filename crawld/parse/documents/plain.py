"""The content of a text file."""

import msgspec

from crawld.model.parsing import Document, Parsed
from crawld.parse.decoding import text_of_body
from crawld.parse.digests import note_fingerprint, note_source, note_words
from crawld.runtime.regex import regex

_MARKDOWN_TYPES = ("text/markdown", "text/x-markdown")
_MARKDOWN_URL = regex(r"(?i)[^?#]*\.(?:md|markdown|mdx)(?:[?#]|\Z)|[^?#]*/llms(?:-full)?\.txt\Z")
# Where a backslash goes: before what would open a block, also within an item, or else a span.
_MARKUP = regex(
    r"(?m)^ {0,3}+(?:(?=[:| ]*+[-=][-=:| ]*+\r?$)|(?:(?:[-+]|\d{1,9}[.)]) +)*+(?=[#>]))"
    r"|(?=[\\`*\[]|~~|<[A-Za-z/!?]|&#?\w{1,32};|(?<![^\W_])_|_(?![^\W_]))"
)


def parse_plain(data: bytes, media_type: str, document: Document, parsed: Parsed) -> Parsed:
    parsed.readable = True
    options = document.options
    if not options.wants_text:
        return parsed
    text = text_of_body(data, document.content_type)
    if not text.strip() and media_type != "text/javascript":
        parsed.warning = "empty"
    if options.fingerprint:
        note_words(parsed, text)
        note_source(parsed, text, options)
    is_markdown = media_type in _MARKDOWN_TYPES or _MARKDOWN_URL.match(document.url)
    is_escaped = options.content == "markdown" and not is_markdown
    content = _MARKUP.sub(r"\g<0>\\", text) if is_escaped else text
    if options.chunk_chars:
        from crawld.parse.chunks.chunking import chunks_of_text

        parsed.chunks = chunks_of_text(content, document.url, options)
    if options.content in ("text", "markdown"):
        parsed.content = msgspec.json.encode(content)
    if options.ignore or options.content in ("text", "markdown"):
        note_fingerprint(parsed, text, options)
    return parsed
