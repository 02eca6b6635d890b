"""Finds the tokens in URLs, pages and posted fields, and gives each its stand-in.

A token has the same stand-in wherever it is, so a replayed page asks for just what is archived.
"""

import hashlib
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote_to_bytes

import re2

from crawld.model.hiding import HIDDEN
from crawld.model.shown_urls import SECRET_NAME
from crawld.runtime.regex import regex

UNGUESSABLE = 20  # characters, from which on a hash of a token is no help in guessing it

_NAME = SECRET_NAME.encode()
_VALUE = rb"((?:[\w+/%.~-]|\\/){8,}=*)"
_QUOTE = rb"(?:\\?[\"'`]|&quot;)"
_PARAMETER = rb"(?:[\w.-]{0,40}%b|sid)=([\w+%%.~-]{8,}=*)" % _NAME
_IN_A_URL = rb"[?&;#]" + _PARAMETER
_IN_QUOTES = rb"%b%b?\]?\s*[:=]\s*%b(?:Bearer )?%b" % (_NAME, _QUOTE, _QUOTE, _VALUE)
_PLACES = (
    _IN_A_URL,
    _IN_QUOTES,
    rb"%b[\"']?\s(?:[^<>]*?\s)?(?:value|content)=[\"']?%b" % (_NAME, _VALUE),
    rb"\s(?:value|content)=[\"']?%b[^<>]*\sname=[\"']?[\w-]*%b" % (_VALUE, _NAME),
)
# Only what lies in a string: `;token=form.value` is code.
_PLACES_IN_SCRIPTS = (
    rb"(?:[?&]|&amp;)" + _PARAMETER,
    rb"[;#]%b%b" % (_PARAMETER, _QUOTE),
    _IN_QUOTES,
    rb"%b%b\s*,\s*%b(?:Bearer )?%b" % (_NAME, _QUOTE, _QUOTE, rb"([\w+/.~-]*\d[\w+/.~-]{8,}=*)"),
    *_PLACES[2:],
)
_LATIN1 = re2.Options()
_LATIN1.encoding = re2.Options.Encoding.LATIN1
_LATIN1.case_sensitive = False
_PARAMETERS = re2.compile(_IN_A_URL, _LATIN1)
_NAMED = re2.compile(b"|".join(_PLACES), _LATIN1)
_NAMED_IN_SCRIPTS = re2.compile(b"|".join(_PLACES_IN_SCRIPTS), _LATIN1)
# Ten hex digits often look like a number or a word, and their field's name may go on after `nonce`.
_SHORT_NONCES = re2.compile(rb"(nonce[^<>&]{0,60}?[\"'=])[\da-f]{10}\b", _LATIN1)
_SHORT_NONCES_IN_SCRIPTS = re2.compile(rb"(nonce[^<>&]{0,60}?[\"'])[\da-f]{10}\b", _LATIN1)

_IS_SECRET = regex(rb"(?:%b|nonce|(?<![a-z])sid|credentials?)\W*\Z" % _NAME, re.I)
_IS_PASSWORD = regex(rb"pass(?:w|phrase|code|\Z)|pwd", re.I)
_IS_WORD_OR_NUMBER = regex(rb"[A-Za-z][a-z_]{0,14}|[\d.-]{0,15}")
_IS_STAND_IN = regex(rb"hidden-[\da-f]{8}")
_IS_ONE_WORD = regex(rb"[\w+-][\w+/.~-]{15,}=*")
_UUID = regex(rb"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.I)
_IS_CODE = regex(rb"[(\[:$]|&&|\|\||\?[^\"'`]")  # after the value in `a?token=b.value:c`
_IS_DOTTED_NAME = regex(rb"[A-Za-z_]+(?:\.[A-Za-z_]+)+")  # as in a page's own scripts
_RUNS = regex(rb"[A-Za-z\d]{10,}")


def is_secret_name(name: bytes) -> bool:
    """Of a field, a header or a cookie."""
    name = name[-100:]
    return is_password_name(name) or _IS_SECRET.search(name) is not None


def is_password_name(name: bytes) -> bool:
    return _IS_PASSWORD.search(name) is not None


def is_distinctive(value: bytes) -> bool:
    """Whether a page that has these characters can hardly mean anything else by them."""
    return (
        len(value) >= 8
        and not _IS_WORD_OR_NUMBER.fullmatch(value)
        and not _IS_STAND_IN.fullmatch(value)
    )


def looks_random(value: bytes) -> bool:
    return bool(_UUID.search(value)) or any(map(_is_jumbled, _RUNS.findall(value)))


def looks_like_one(value: bytes) -> bool:
    """With no name to go by. A UUID then most likely names a record."""
    return bool(_IS_ONE_WORD.fullmatch(value)) and not _UUID.search(value) and looks_random(value)


def _is_jumbled(run: bytes) -> bool:
    """Unlike `Quarterly2024` or `getPageByTitle`, it is not made of words and a number."""
    if run.isalpha():
        return len(re.findall(rb"[a-z][A-Z]", run)) * 5 > len(run)
    return not re.fullmatch(rb"[A-Za-z]*\d*|\d+[A-Za-z]+", run)


def stand_in(token: bytes) -> bytes:
    """Long tokens get different ones, so that URLs that differ only in a token stay apart."""
    if not token or _IS_STAND_IN.fullmatch(token):
        return token
    plain = unquote_to_bytes(token.replace(b"\\/", b"/"))
    if len(plain) < UNGUESSABLE or not looks_random(plain):
        return HIDDEN.encode()
    return b"hidden-" + hashlib.sha256(plain).hexdigest()[:8].encode()


def in_url(url: bytes) -> Iterator[bytes]:
    return (url[start:end] for start, end in _spans(_PARAMETERS, url))


def long_ones_in(page: bytes) -> Iterator[bytes]:
    """Those that a name gives away, and that no other text has by chance."""
    found = (page[start:end] for start, end in _spans(_NAMED, page))
    return (token for token in found if stand_in(token) not in (token, HIDDEN.encode()))


def without_named(text: bytes, is_script: bool = False) -> bytes:
    """Without the tokens that a name gives away: in a URL, a tag, JSON or a script."""
    pieces = []
    copied = 0
    for start, end in _spans(_NAMED_IN_SCRIPTS if is_script else _NAMED, text):
        pieces += [text[copied:start], stand_in(text[start:end])]
        copied = end
    rest = b"".join([*pieces, text[copied:]])
    nonces = _SHORT_NONCES_IN_SCRIPTS if is_script else _SHORT_NONCES
    return bytes(nonces.sub(lambda match: match[1] + HIDDEN.encode(), rest))


def _spans(places: Any, text: bytes) -> Iterator[tuple[int, int]]:
    for match in places.finditer(text):
        value = match[match.lastindex]
        is_parameter = match.lastindex == 1
        may_be_code = places is _NAMED_IN_SCRIPTS or _IS_DOTTED_NAME.fullmatch(value)
        if is_parameter and may_be_code and _IS_CODE.match(text, match.end()):
            continue
        if looks_random(value) or (is_parameter and is_distinctive(value)):
            yield match.span(match.lastindex)
