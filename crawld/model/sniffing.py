"""What a body is by its first bytes, since servers often give a wrong type or none."""

import re

from crawld.runtime.regex import regex

_PDF = regex(rb"(?:\xef\xbb\xbf)?\s*%PDF-")
_HTML = regex(
    rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|!--|(?:html|head|body|title|meta|script|style|"
    rb"iframe|table|div|font|h1|br|a|b|p)[\s>])",
    re.I,
)
_ZIP = b"PK\x03\x04"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_COMMON_BINARY = (b"\x89PNG", b"GIF87a", b"GIF89a", b"\xff\xd8\xff", b"\x1f\x8b")
# These three are from the MIME Sniffing standard.
_BYTE_ORDER_MARKS = (b"\xef\xbb\xbf", b"\xfe\xff", b"\xff\xfe")
_BINARY_BYTE = regex(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_SNIFFED = 1445  # bytes


def is_pdf(start: bytes) -> bool:
    return _PDF.match(start) is not None


def is_html(start: bytes) -> bool:
    return _HTML.match(start) is not None


def is_compound_file(start: bytes) -> bool:
    """Microsoft's older container, in which Office also wraps a file that has a password."""
    return start.startswith(_COMPOUND_FILE)


def is_zip(start: bytes) -> bool:
    return start.startswith(_ZIP)


def may_be_office_file(start: bytes) -> bool:
    """Of an archive, only what it holds can tell."""
    return start.startswith((_ZIP, _COMPOUND_FILE, b"{\\rtf"))


def is_common_binary(start: bytes) -> bool:
    """A server that calls one of these HTML or text is wrong."""
    return start.startswith(_COMMON_BINARY)


def is_text(start: bytes) -> bool:
    if start.startswith(_BYTE_ORDER_MARKS):
        return True
    return bool(start) and not _BINARY_BYTE.search(start, 0, _SNIFFED)
