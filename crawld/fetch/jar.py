"""A capped cookie jar for one registrable domain, that can be saved and loaded.

It stores and returns cookies as RFC 6265 says, in sections 5.3 and 5.4.
"""

import re
import time
from collections.abc import Container
from typing import NamedTuple

import msgspec

from crawld.fetch.set_cookie import SetCookie, parse_set_cookie
from crawld.model.url import host_of, target_of

MAX_COOKIES = 50
MAX_COOKIE_SIZE = 4096
MAX_JAR_SIZE = 7000  # of names and values: servers refuse a Cookie header past about 8 KB

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")

_Key = tuple[str, str, str]


class _Cookie(NamedTuple):
    """Its fields are stored in this order, the last only if it is true."""

    name: str
    value: str | None  # None only in a jar from an earlier release, for a name with no "="
    domain: str
    for_subdomains: bool
    path: str
    secure: bool
    expires: int | None
    http_only: bool = False

    @property
    def key(self) -> _Key:
        return (self.name, self.domain, self.path)

    @property
    def pair(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value}"

    @property
    def size(self) -> int:
        """What it adds to a Cookie header."""
        return len(self.pair) + len("; ")

    def has_expired(self, now: float) -> bool:
        return self.expires is not None and self.expires <= now

    def goes_to(self, host: str, path: str, https: bool) -> bool:
        if self.secure and not https:
            return False
        for_host = _is_within(host, self.domain) if self.for_subdomains else host == self.domain
        return for_host and _is_below(path, self.path)


class CappedJar:
    """Past its caps, the oldest cookies go. `saved` is always its stored form."""

    def __init__(self, domain: str, version: int = 0, saved: bytes = b"[]") -> None:
        self.version = version
        self.saved = saved
        self._domain = domain
        stored = msgspec.json.decode(saved, type=list[_Cookie])
        cookies = [_from_stored(cookie, domain) for cookie in stored]
        self._cookies = {cookie.key: cookie for cookie in cookies}  # oldest first

    def header(self, url: str, without: Container[str] = ()) -> str | None:
        """`without` has names to leave out."""
        return "; ".join(each.pair for each in self._for(url) if each.name not in without) or None

    def for_scripts(self, url: str) -> list[tuple[str, str]]:
        """The name and value of each cookie that a page at `url` may read."""
        return [(each.name, each.value or "") for each in self._for(url) if not each.http_only]

    def _for(self, url: str) -> list[_Cookie]:
        now = time.time()
        host = host_of(url)
        path = _path_of(url)
        https = url.startswith("https:")
        cookies = [
            cookie
            for cookie in self._cookies.values()
            if cookie.goes_to(host, path, https) and not cookie.has_expired(now)
        ]
        return sorted(cookies, key=lambda cookie: -len(cookie.path))

    def learn(self, url: str, values: list[str]) -> bool:
        """Take in Set-Cookie values, and say whether that changed anything."""
        now = int(time.time())
        just_set = set()
        for value in values[: 4 * MAX_COOKIES]:
            asked = parse_set_cookie(value, now)
            cookie = self._accepted(asked, url) if asked else None
            if cookie:
                self._cookies[cookie.key] = cookie  # in the place of any that it replaces
                just_set.add(cookie.key)
        self._evict(now, just_set)
        before = self.saved
        self.saved = msgspec.json.encode([_to_stored(cookie) for cookie in self._cookies.values()])
        return self.saved != before

    def _accepted(self, asked: SetCookie, url: str) -> _Cookie | None:
        host = host_of(url)
        domain = asked.domain or host
        if not _is_within(host, domain) or not _is_within(domain, self._domain):
            return None  # somebody else's domain, or a public suffix
        cookie = _Cookie(
            name=asked.name,
            value=asked.value,
            domain=domain,
            for_subdomains=asked.domain is not None and "." in domain,
            path=asked.path or _default_path(url),
            secure=asked.secure,
            expires=asked.expires,
            http_only=asked.http_only,
        )
        too_large = max(len(cookie.pair), len(cookie.path)) > MAX_COOKIE_SIZE
        return None if too_large or _CONTROL.search(cookie.pair) else cookie

    def _evict(self, now: int, just_set: Container[_Key]) -> None:
        """A cookie that the site keeps renewing is among the last to go, however old it is."""
        alive = [cookie for cookie in self._cookies.values() if not cookie.has_expired(now)]
        self._cookies = {cookie.key: cookie for cookie in alive}
        size = sum(cookie.size for cookie in alive)
        for cookie in sorted(alive, key=lambda cookie: cookie.key in just_set):
            if len(self._cookies) <= MAX_COOKIES and size <= MAX_JAR_SIZE:
                break
            del self._cookies[cookie.key]
            size -= cookie.size


def _is_within(host: str, domain: str) -> bool:
    return host == domain or host.endswith(f".{domain}")


def _is_below(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder if folder.endswith("/") else f"{folder}/")


def _path_of(url: str) -> str:
    return target_of(url).partition("?")[0]


def _default_path(url: str) -> str:
    return _path_of(url).rpartition("/")[0] or "/"


def _to_stored(cookie: _Cookie) -> tuple[object, ...]:
    """A stored domain is spelt as in `http.cookiejar`, with which earlier releases read it."""
    domain = cookie.domain
    if cookie.for_subdomains:
        domain = f".{domain}"
    elif ":" in domain:
        domain = f"[{domain}].local"
    elif "." not in domain:
        domain = f"{domain}.local"
    stored = cookie._replace(domain=domain)
    return stored if cookie.http_only else stored[:-1]


def _from_stored(cookie: _Cookie, jar_domain: str) -> _Cookie:
    # A host with no dot has a jar to itself.
    domain = cookie.domain.strip(".") if "." in jar_domain else jar_domain
    return cookie._replace(domain=domain)
