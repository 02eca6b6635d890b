"""A capped cookie jar (RFC 6265) for one registrable domain, that can be saved and loaded."""

import email.message
import re
import warnings
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from typing import Any

import msgspec
from requests import PreparedRequest
from requests.cookies import MockRequest, MockResponse, create_cookie, get_cookie_header
from requests.structures import CaseInsensitiveDict

from crawld.model.url import host_of

MAX_COOKIES = 50
MAX_COOKIE_SIZE = 4096
MAX_JAR_SIZE = 7000  # of names and values: servers refuse a Cookie header past about 8 KB

# The standard ignores a bad Max-Age or any Version, where the jar would ignore the cookie.
_JUNK = re.compile(
    r";\s*(?:version|max-age(?!\s*=\s*-?[0-9]{1,18}\s*(?:;|$)))\s*(?:=[^;]*|(?=;|$))", re.I
)

_Saved = list[tuple[str, str | None, str, bool, str, bool, int | None]]


class _Policy(DefaultCookiePolicy):
    def __init__(self, domain: str) -> None:
        super().__init__(strict_ns_domain=self.DomainStrictNonDomain)
        self._domain = domain

    def set_ok(self, cookie: Cookie, request: Any) -> bool:
        text = f"{cookie.name}={cookie.value}"
        if len(text) > MAX_COOKIE_SIZE or any(c < " " or c == "\x7f" for c in text):
            return False
        host = host_of(request.get_full_url())
        if cookie.domain == "." or (cookie.domain == f".{host}" and "." not in host):
            # The jar would lose a cookie whose Domain is empty, or is a host without a dot.
            cookie.domain = host if "." in host else f"{host}.local"  # as the jar spells it
            cookie.domain_specified = False
        if cookie.domain_specified and not cookie.domain.endswith(f".{self._domain}"):
            return False  # a public suffix, or somebody else's domain
        cookie.secure = cookie.secure is not False  # the jar keeps whatever follows `Secure=`
        cookie.version = 0  # RFC 2965 is obsolete
        cookie.port = None
        cookie.port_specified = False
        return super().set_ok(cookie, request)


class CappedJar:
    """Past its caps, the oldest cookies go. `saved` is always its stored form."""

    def __init__(self, domain: str, version: int = 0, saved: bytes = b"[]") -> None:
        self.version = version
        self.saved = saved
        self.cookies = CookieJar(_Policy(domain))
        self._order: list[Cookie] = []  # oldest first
        for name, value, host, wide, path, secure, expires in msgspec.json.decode(
            saved, type=_Saved
        ):
            cookie = create_cookie(name, value, domain=host, path=path, secure=secure)  # type: ignore[no-untyped-call]
            cookie.domain_specified = wide
            cookie.expires = expires
            self.cookies.set_cookie(cookie)
            self._order.append(cookie)

    def header(self, url: str) -> str | None:
        return get_cookie_header(self.cookies, _prepared(url))  # type: ignore[no-untyped-call, no-any-return]

    def learn(self, url: str, values: list[str]) -> bool:
        """Take in Set-Cookie values, and say whether that changed anything."""
        message = email.message.Message()
        for value in values[: 4 * MAX_COOKIES]:
            message["Set-Cookie"] = _JUNK.sub("", value)
        with warnings.catch_warnings(action="ignore"):  # the jar warns of cookies it cannot read
            self.cookies.extract_cookies(MockResponse(message), MockRequest(_prepared(url)))  # type: ignore[arg-type]
        age = {id(cookie): place for place, cookie in enumerate(self._order)}
        order = sorted(self.cookies, key=lambda cookie: age.get(id(cookie), len(age)))
        size = sum(map(_size, order))
        while len(order) > MAX_COOKIES or size > MAX_JAR_SIZE:
            oldest = order.pop(0)
            size -= _size(oldest)
            self.cookies.clear(oldest.domain, oldest.path, oldest.name)
        self._order = order
        before = self.saved
        self.saved = msgspec.json.encode([_row(cookie) for cookie in order])
        return self.saved != before


def _prepared(url: str) -> PreparedRequest:
    request = PreparedRequest()
    request.url = url
    request.headers = CaseInsensitiveDict()
    return request


def _size(cookie: Cookie) -> int:
    return len(cookie.name) + len(cookie.value or "") + 3


def _row(c: Cookie) -> tuple[str, str | None, str, bool, str, bool, int | None]:
    expires = c.expires and min(c.expires, 2**62)
    return (c.name, c.value, c.domain, c.domain_specified, c.path, c.secure, expires)
