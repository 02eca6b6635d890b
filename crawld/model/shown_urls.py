"""URLs as people are shown them: readable, short, and without what may be a credential."""

import zlib
from urllib.parse import unquote

from crawld.model.actions import without_tokens
from crawld.model.units import HIDDEN, printable
from crawld.model.url import readable
from crawld.runtime.regex import regex

MAX_URL = 500  # characters
# How the name of a parameter, a field, a header or a cookie ends, if its value is a token.
SECRET_NAME = (
    r"(?:[cx]srf[\w-]{0,20}|token|[\w\"']nonce|secret|jwt|bearer|authorization|auth|sectok"
    r"|sess(?:ion)?[_.-]?(?:id|key)?|(?:api|access|auth|form|post)[_-]?key)"
)

_URL = regex(r"https?://\S*[^\s:;,]")
_PARAMETER = regex(r"([?&;#][\w.%\[\]-]{1,100}=)([^&;#]+)")
_NAMES_A_SECRET = regex(
    rf"(?i)(?:{SECRET_NAME}|passw(?:or)?d|signature|credential|(?<![a-z])(?:sig|sid|pwd|otp))="
)
_MAY_NAME_A_SECRET = regex(r"(?:(?<![a-z])(?i:key|code|ticket)|Key|Code)=")
_IS_PLAIN = regex(r"[a-z]{1,12}(?:[-_.][a-z]{1,12})*|[A-Z]{1,3}|\d{1,3}")
_LONG_WORD = regex(r"[A-Za-z0-9_-]{12,}")
_IS_LONG_HEX = regex(r"(?i)[\da-f-]{24,}")
_BREAK = regex(r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])")


def shown_url(url: str) -> str:
    """Spaces stay escaped, so that it is still one word of a sentence."""
    return abridged(readable(_without_credentials(url)).replace(" ", "%20"), MAX_URL)


def with_shown_urls(text: str) -> str:
    return _URL.sub(lambda url: shown_url(url[0]), printable(text))


def with_safe_urls(text: str) -> str:
    """For programs, so its URLs stay whole and escaped."""
    return _URL.sub(lambda url: _without_credentials(url[0]), text)


def abridged(text: str, most: int) -> str:
    """The middle gives way to a checksum, so texts that differ only there still look different."""
    if len(text) <= most:
        return text
    gap = f"…{zlib.crc32(text.encode()):08x}…"
    kept = (most - len(gap)) // 2
    return text[:kept] + gap + text[-kept:]


def _without_credentials(url: str) -> str:
    return _PARAMETER.sub(
        lambda found: found[1] + HIDDEN if _is_secret(found[1], found[2]) else found[0],
        without_tokens(url),
    )


def _is_secret(name: str, value: str) -> bool:
    """By its name or its shape. The value may be a URL that has parameters of its own."""
    value = unquote(unquote(value))
    text = name + value
    if _NAMES_A_SECRET.search(text):
        return True
    if _MAY_NAME_A_SECRET.search(text) and not _IS_PLAIN.fullmatch(value):
        return True
    return any(map(_looks_random, _LONG_WORD.findall(value)))


def _looks_random(word: str) -> bool:
    """Names and dates seldom go from small letters to capitals or digits, and back."""
    return bool(_IS_LONG_HEX.fullmatch(word)) or 4 * len(_BREAK.findall(word)) >= len(word)
