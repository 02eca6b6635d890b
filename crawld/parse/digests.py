"""The hashes by which the change feed compares a page with itself, and with other pages."""

import hashlib

import msgspec

from crawld.model.parsing import Parsed


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def fingerprint(parsed: Parsed, content: bytes) -> str:
    """Of all that makes a page `changed`."""
    return digest_of(msgspec.json.encode(parsed.about) + content)


def note_gist(parsed: Parsed, text: str) -> None:
    """Of the words alone, which are the same under whatever URL and title a page is served."""
    words = " ".join(text.split())
    parsed.gist = digest_of(words.encode(errors="replace"))
    parsed.length = len(words)
