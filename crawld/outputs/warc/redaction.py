"""Keeps credentials out of an archive, together with all that a site gives in return for them."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import quote, quote_from_bytes, unquote_to_bytes

from crawld.model.fetch_keys import HARMLESS_HEADERS
from crawld.model.hiding import HIDDEN
from crawld.model.http import media_type_of
from crawld.outputs.warc import tokens
from crawld.runtime.regex import regex

MOST_TOKENS = 100  # that are looked for by their values
MOST_TEXT = 100_000_000  # bytes of a body in which they are

_HIDDEN = HIDDEN.encode()
_SHOWN_IN_REQUEST = {
    name.encode() for name in (*HARMLESS_HEADERS, "content-length", "content-type")
}
_IS_SHOWN_IN_RESPONSE = regex(
    rb"(?:accept|access-control|content|cross-origin|x-crawld)-.*(?<!token)|age|allow|cache-control"
    rb"|connection|date|etag|expires|keep-alive|last-modified|link|location|pragma|referrer-policy"
    rb"|refresh|retry-after|server|strict-transport-security|transfer-encoding|vary"
    rb"|x-content-type-options|x-frame-options|x-robots-tag"
)
# Scripts read such values as `X-Total-Count: 12` and `X-Redirect: /next`.
_IS_PLAIN = regex(rb"\d{0,10}|[a-z]{1,10}|(?:https?:/)?/[a-z/_-]*")
_IS_SESSION_COOKIE = regex(rb"sess|sid\Z|auth|logged|remember", re.I)
_IS_FOR_PAGING = regex(rb"page|next|continuation|cursor", re.I)
_NAMES_A_THING = regex(rb"(?:ids?|hash|slug|path|ur[il]|query|after|before)\Z", re.I)
_IS_TEXT = regex(r"html|json|xml(?!formats)|\Atext/|script")
_DESCRIBES_BYTES = regex(rb"^(?=content-(?:length|encoding|md5|digest)[ \t]*:)", re.I | re.M)
_PARTS = regex(rb'form-data; name="([^"\r]{0,200})"\r\n\r\n([^\r]*)')
_LENGTH = regex(rb"^(content-length:).*?(?=\r)", re.I | re.M)

Header = tuple[bytes, bytes]


class Exchange(NamedTuple):
    """A request, and the head of its response."""

    url: str
    request_head: bytes
    request_body: bytes
    head: bytes


class Redactor:
    """For a page of a job that has credentials. The tokens in `exchanges` are hidden anywhere."""

    def __init__(self, page_url: str, exchanges: Iterable[Exchange]) -> None:
        self._known: dict[bytes, bytes] = {}  # each token's stand-in
        self._page_url = page_url
        for exchange in exchanges:
            self._learn(exchange)

    def _learn(self, exchange: Exchange) -> None:
        for token in tokens.in_url(exchange.url.encode()):
            self._hide(b"", token)
        for name, value in headers_in(exchange.request_head):
            self._learn_header(name.lower(), value)
            if name.lower().startswith(b"x-") and self._is_opaque(name, value):
                self._hide(name, value)
        for name, value in headers_in(exchange.head):
            self._learn_header(name.lower(), value)
        for name, value in _PARTS.findall(exchange.request_body):
            self._field(name, value)
        self._posted(exchange)

    def also(self, exchange: Exchange) -> "Redactor":
        """One that knows its tokens too, however many this one knows."""
        other = Redactor(self._page_url, [exchange])
        other._known |= self._known
        return other

    def url(self, url: str) -> str:
        return self._text(url.encode()).decode()

    def request(self, exchange: Exchange) -> tuple[bytes, bytes]:
        """Its head and its body."""
        first, end, rest = without_credentials(exchange.request_head).partition(b"\r\n")
        body = self._posted(exchange)
        rest = _LENGTH.sub(rb"\1 %d" % len(body), self._without_known(rest))
        return self._text(first) + end + rest, body

    def response(
        self, head: bytes, decoded: Iterable[bytes], of_page: set[bytes] | None = None
    ) -> tuple[bytes, bytes | None]:
        """Its head, and the body to store in place of its payload if that has a token.

        HTML adds the tokens that it names to `of_page`, and other text has those hidden.
        """
        kind = media_type_of(content_type_in(head)) or "text/plain"
        head = self.head(head)
        body = _whole(decoded) if _IS_TEXT.search(kind) else b""
        hidden = self._without_known(tokens.without_named(body, "script" in kind))
        if of_page is not None and "html" in kind:
            of_page.update(islice(tokens.long_ones_in(body), MOST_TOKENS))
        elif of_page:
            for token in sorted(of_page, key=len, reverse=True):
                hidden = hidden.replace(token, tokens.stand_in(token))
        if hidden == body:
            return head, None
        start = _DESCRIBES_BYTES.sub(b"X-Crawld-", head).removesuffix(b"\r\n")
        return b"%bContent-Length: %d\r\n\r\n" % (start, len(hidden)), hidden

    def head(self, head: bytes) -> bytes:
        lines = [b"%b: %b" % (name, self._value(name, value)) for name, value in headers_in(head)]
        return b"\r\n".join([head.partition(b"\r\n")[0], *lines, b"", b""])

    def _learn_header(self, name: bytes, value: bytes) -> None:
        if name in (b"cookie", b"set-cookie"):
            for pair in value.split(b";")[: None if name == b"cookie" else 1]:
                cookie, _, token = pair.strip().partition(b"=")
                if tokens.is_secret_name(cookie) or _IS_SESSION_COOKIE.search(cookie):
                    self._hide(b"", token.strip(b'"'))
        elif tokens.is_secret_name(name):
            scheme, _, token = value.rpartition(b" ")
            self._hide(b"password" if scheme.lower() == b"basic" else name, token)

    def _hide(self, name: bytes, token: bytes) -> bytes:
        """Returns its stand-in. A password may be guessable however long it is."""
        stand_in = _HIDDEN if tokens.is_password_name(name) else tokens.stand_in(token)
        if tokens.is_distinctive(token) and token != _HIDDEN and len(self._known) < MOST_TOKENS:
            self._known.setdefault(unquote_to_bytes(token), stand_in)
        return stand_in

    def _value(self, name: bytes, value: bytes) -> bytes:
        name = name.lower()
        if name == b"set-cookie":
            pair, semicolon, attributes = value.partition(b";")
            cookie, equals, token = pair.partition(b"=")
            if not equals or (tokens.looks_random(cookie) and not token.strip(b"=")):
                return _HIDDEN  # it has no name
            return cookie + equals + tokens.stand_in(token) + self._text(semicolon + attributes)
        if _IS_SHOWN_IN_RESPONSE.fullmatch(name) or (
            _IS_PLAIN.fullmatch(value) and not tokens.is_secret_name(name)
        ):
            return self._text(value)
        return tokens.stand_in(value)

    def _text(self, text: bytes) -> bytes:
        return self._without_known(tokens.without_named(text))

    def _without_known(self, text: bytes) -> bytes:
        for token in sorted(self._known, key=len, reverse=True):
            for spelling in {token, quote(token, "").encode(), token.replace(b"/", b"\\/")}:
                text = text.replace(spelling, self._known[token])
        return text

    def _posted(self, exchange: Exchange) -> bytes:
        """A body that is neither a form nor JSON cannot be searched, so none of it is kept."""
        body = exchange.request_body
        if not body:
            return body
        with suppress(ValueError, RecursionError):
            data = json.loads(body)
            if isinstance(data, dict | list):
                hidden = self._json(b"", data)
                return body if hidden == data else json.dumps(hidden).encode()
        is_form = "x-www-form-urlencoded" in content_type_in(exchange.request_head)
        return b"&".join(map(self._pair, body.split(b"&"))) if is_form else _HIDDEN

    def _json(self, name: bytes, data: Any) -> Any:
        if isinstance(data, dict):
            outer = name if tokens.is_secret_name(name) else b""
            return {key: self._json(outer or _bytes(key), each) for key, each in data.items()}
        if isinstance(data, list):
            return [self._json(name, each) for each in data]
        if data is None or isinstance(data, bool):
            return data
        value = _bytes(str(data))
        hidden = self._field(name, value)
        return data if hidden == value else hidden.decode(errors="replace")

    def _pair(self, pair: bytes) -> bytes:
        name, equals, value = pair.partition(b"=") if b"=" in pair else (b"", b"", pair)
        plain = unquote_to_bytes(value.replace(b"+", b" "))
        hidden = self._field(unquote_to_bytes(name), plain)
        return pair if hidden == plain else name + equals + quote_from_bytes(hidden).encode()

    def _field(self, name: bytes, value: bytes) -> bytes:
        is_named = tokens.is_secret_name(name) and not _IS_FOR_PAGING.search(name)
        if value and (is_named or self._is_opaque(name, value)):
            return self._hide(name, value)
        return self._text(value)

    def _is_opaque(self, name: bytes, value: bytes) -> bool:
        """A token by its look. Ids and cursors stay, since links and replay tools go by them."""
        if _IS_FOR_PAGING.search(name) or _NAMES_A_THING.search(name[-100:]):
            return False
        return tokens.looks_like_one(value) and value not in self._page_url.encode()


def _whole(chunks: Iterable[bytes]) -> bytes:
    """All of it, or nothing if it is too large to search."""
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > MOST_TEXT:
            return b""
    return bytes(body)


def without_credentials(request_head: bytes) -> bytes:
    """For any job."""
    first, *lines = request_head.split(b"\r\n")
    for place, line in enumerate(lines):
        name, colon, _ = line.partition(b":")
        if colon and name.lower() not in _SHOWN_IN_REQUEST:
            lines[place] = b"%b: %b" % (name, _HIDDEN)
    return b"\r\n".join([first, *lines])


def headers_in(head: bytes) -> Iterator[Header]:
    """With folded lines joined. A line that is no header is left out."""
    lines = head.replace(b"\r\n", b"\n").partition(b"\n")[2]
    for line in re.sub(rb"\n[ \t]+", b" ", lines).split(b"\n"):
        name, colon, value = line.partition(b":")
        if colon:
            yield name.strip(), value.strip()


def content_type_in(head: bytes) -> str:
    values = [value for name, value in headers_in(head) if name.lower() == b"content-type"]
    return values[-1].decode("latin-1") if values else ""


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")
