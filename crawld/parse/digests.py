"""The hashes by which the change feed compares a page with itself, and with other pages."""

import hashlib
import zlib
from collections.abc import Callable

import msgspec

from crawld.model.noise import masker, squeezed, without_parameters
from crawld.model.parsing import Options, Parsed
from crawld.runtime.regex import regex

LONGEST_NOTICE = 2000  # characters

_LEAST_OF_AN_ID = 8  # characters
_BETWEEN_LETTERS = regex(r"(?<=[^\W\d])[-\u2010\s]++(?=[^\W\d])")
_TAGS = regex(r"(<[^<>]*>)")


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def note_fingerprint(
    parsed: Parsed, content: str, options: Options, is_laid_out: bool = False
) -> None:
    """Of all that makes a page `changed`. In a text that `is_laid_out`, how lines break is not."""
    about = msgspec.json.encode(parsed.about)
    has_links = options.fingerprint and options.content in ("markdown", "html")
    steady = without_parameters(content, options.drop_params) if has_links else content
    if options.ignore:
        mask = masker(options.ignore)
        is_markup = options.content == "html" and not is_laid_out
        steady = "".join(map(mask, _TAGS.split(steady))) if is_markup else mask(steady)
        about = msgspec.json.encode(_masked(parsed.about, mask))
    if options.ignore or is_laid_out:
        steady = squeezed(_BETWEEN_LETTERS.sub("", steady) if is_laid_out else steady)
    is_json = is_laid_out or options.content in ("text", "markdown")
    if is_json and steady is content and parsed.content != b"null":
        parsed.fingerprint = digest_of(about + parsed.content)
    else:
        parsed.fingerprint = digest_of(
            about + (msgspec.json.encode(steady) if is_json else steady.encode())
        )
    if options.chunk_chars:  # a new anchor is a change too
        chunks = parsed.chunks if steady is content else _places_of(parsed.chunks, options)
        parsed.chunks_digest = digest_of(chunks)
        parsed.fingerprint = digest_of(f"{parsed.fingerprint} {parsed.chunks_digest}".encode())


def note_source(parsed: Parsed, text: str, options: Options) -> None:
    """A checksum will do, since it is compared only with the same page's last one."""
    steady = masker(options.ignore)(text).encode(errors="replace")
    parsed.source_hash = f"{zlib.crc32(steady):08x}"


def _masked(value: object, mask: Callable[[str], str]) -> object:
    if isinstance(value, dict):
        return {name: _masked(each, mask) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(each, mask) for each in value]
    return squeezed(mask(value)) if isinstance(value, str) else value


def _places_of(chunks: bytes, options: Options) -> bytes:
    urls = dict.fromkeys(chunk["url"] for chunk in msgspec.json.decode(chunks))
    return msgspec.json.encode([options.chunk_chars, *urls])


def note_words(parsed: Parsed, text: str) -> None:
    """The words alone are the same under whatever URL and title a page is served."""
    words = text.split()
    whole = " ".join(words)
    parsed.exact_hash = parsed.words_hash = digest_of(whole.encode(errors="replace"))
    parsed.length = len(whole)
    parsed.ends = tuple(zlib.crc32(ascii(end).encode()) for end in (whole[:20], whole[-20:]))
    if parsed.length <= LONGEST_NOTICE:
        steady = _steady(words)
        if len(steady) < len(words):  # what is left says less, so the title must agree too
            parsed.words_hash = digest_of(
                " ".join([*steady, parsed.title or ""]).encode(errors="replace")
            )


def _steady(words: list[str]) -> list[str]:
    """Without what may be a request's id or a time, which a notice has anew in each response."""
    return [
        word
        for word in words
        if len(word) < _LEAST_OF_AN_ID or word.isalpha() or not any(map(str.isdigit, word))
    ]
