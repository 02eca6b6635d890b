"""URLs as people are shown them: readable, short, and without what may be a credential."""

import zlib

from crawld.model.actions import without_tokens
from crawld.model.units import HIDDEN, printable
from crawld.model.url import readable
from crawld.runtime.regex import regex

MAX_URL = 500  # characters

_URL = regex(r"https?://\S*[^\s:;,]")
_QUOTING_SIGN = regex(
    r".*?(?:says|the parameter|ends in) (?:[A-Z]?[a-z]{1,12}(?:[-_.][a-z]{1,12}\b){0,2})?"
)
_CREDENTIAL = regex(
    r"(?i)([?&;][\w.-]{0,40}?"
    r"(?:token|secret|password|signature|credential|sess(?:ion)?_?id|key|(?<![a-z])(?:sig|auth))=)"
    r"[^&;#]+"
)


def shown_url(url: str) -> str:
    """Spaces stay escaped, so that it is still one word of a sentence."""
    return abridged(readable(_without_credentials(url)).replace(" ", "%20"), MAX_URL)


def with_shown_urls(text: str) -> str:
    return _URL.sub(lambda url: shown_url(url[0]), printable(text))


def with_safe_urls(text: str) -> str:
    """For programs, so its URLs stay whole and escaped."""
    return _URL.sub(lambda url: _without_credentials(url[0]), text)


def shown_sign(sign: str) -> str:
    """What an action's sign quotes of its URL is cut after a few words, as a token may follow."""
    match = _QUOTING_SIGN.match(sign)
    return f"{match[0]}…" if match and match[0] != sign else sign


def abridged(text: str, most: int) -> str:
    """The middle gives way to a checksum, so texts that differ only there still look different."""
    if len(text) <= most:
        return text
    gap = f"…{zlib.crc32(text.encode()):08x}…"
    kept = (most - len(gap)) // 2
    return text[:kept] + gap + text[-kept:]


def _without_credentials(url: str) -> str:
    return _CREDENTIAL.sub(rf"\1{HIDDEN}", without_tokens(url))
