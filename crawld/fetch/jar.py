"""A capped cookie jar for one registrable domain, that can be saved and loaded.

It stores and returns cookies as RFC 6265 says, in sections 5.3 and 5.4.
"""

import copy
import re
import time
from collections.abc import Container
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

from crawld.fetch.set_cookie import SetCookie, parse_set_cookie
from crawld.model.cookies import Keeping
from crawld.model.http import Passing
from crawld.model.url import host_of, path_of, target_of
from crawld.runtime.regex import regex

MAX_COOKIES = 50
MAX_COOKIE_SIZE = 4096
MAX_JAR_SIZE = 7000  # of names and values: servers refuse a Cookie header past about 8 KB
# A site whose session alone is larger takes more.
MAX_WITH_SESSION = 32_000
ROOM_BESIDE_SESSION = 2000

_CONTROL = regex(r"[\x00-\x1f\x7f]")

_PART_NUMBER = regex(r"[._-]?C?\d+\Z")  # a large cookie is sent as session.0, session.1
_LANGUAGE = regex(r"[a-z]{2}(?:[-_][a-z]{2})?", re.I)
_NAMES_A_LANGUAGE = regex(r"lang|locale|culture", re.I)
_WORDS = regex(r"(?<![a-z0-9])[a-z]{2,}(?![a-z0-9])")
_LONGEST_CHOICE = 32

_Key = tuple[str, str, str]


class _Cookie(NamedTuple):
    """Its fields are stored in this order."""

    name: str
    value: str | None  # None only in a jar from an earlier release, for a name with no "="
    domain: str
    for_subdomains: bool
    path: str
    secure: bool
    expires: int | None
    http_only: bool = False
    is_protected: bool = False  # so it is the last to make room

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
        path = path_of(url)
        https = url.startswith("https:")
        cookies = [
            cookie
            for cookie in self._cookies.values()
            if cookie.goes_to(host, path, https) and not cookie.has_expired(now)
        ]
        return sorted(cookies, key=lambda cookie: -len(cookie.path))

    def learn(
        self, url: str, values: list[str], keeping: Keeping, given: Container[str] = ()
    ) -> bool:
        """Take in Set-Cookie values, and say whether that changed anything.

        `given` names the cookies that the job itself sends, which can be renewed too.
        """
        now = int(time.time())
        cookies = self._accepted_of(url, values, now)
        if keeping == "renewals":
            cookies = [each for each in cookies if each.name in given or self._renews(each, url)]
        if not cookies:
            return False
        is_large = keeping == "all" and sum(each.size for each in cookies) > MAX_JAR_SIZE
        for cookie in cookies:
            old = self._predecessor_of(cookie)
            is_protected = keeping == "login" or (old.is_protected if old else is_large)
            # A renewed cookie keeps its place in the order.
            self._cookies[cookie.key] = cookie._replace(is_protected=is_protected)
        self._evict(now, {cookie.key for cookie in cookies})
        before = self.saved
        self.saved = msgspec.json.encode(list(self._cookies.values()))
        return self.saved != before

    def with_passing(self, passing: Passing) -> "CappedJar":
        """A copy that has these too, but for the renewals, of which this one has the newest."""
        now = int(time.time())
        jar = copy.copy(self)
        jar._cookies = self._cookies | {
            cookie.key: cookie
            for url, value in passing
            for cookie in self._accepted_of(url, [value], now)
            if not self._renews(cookie, url)
        }
        return jar

    def _renews(self, cookie: _Cookie, url: str) -> bool:
        old = self._predecessor_of(cookie)
        return old is not None and not _is_a_choice(cookie, old, url)

    def _predecessor_of(self, cookie: _Cookie) -> _Cookie | None:
        """The one that it replaces, or else a part of the same large cookie."""
        stem = _PART_NUMBER.sub("", cookie.name)
        large = (each for each in self._cookies.values() if each.size > MAX_COOKIE_SIZE / 2)
        parts = (each for each in large if _PART_NUMBER.sub("", each.name) == stem)
        return self._cookies.get(cookie.key) or next(parts, None)

    def _accepted_of(self, url: str, values: list[str], now: int) -> list[_Cookie]:
        asked = (parse_set_cookie(value, now) for value in values[: 4 * MAX_COOKIES])
        return list(filter(None, (self._accepted(each, url) for each in asked if each)))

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
            path=asked.path or path_of(url).rpartition("/")[0] or "/",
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
        protected = sum(cookie.size for cookie in alive if cookie.is_protected)
        most = min(max(MAX_JAR_SIZE, protected + ROOM_BESIDE_SESSION), MAX_WITH_SESSION)
        for cookie in sorted(
            alive, key=lambda cookie: (cookie.is_protected, cookie.key in just_set)
        ):
            if len(self._cookies) <= MAX_COOKIES and size <= most:
                break
            del self._cookies[cookie.key]
            size -= cookie.size


def _is_a_choice(new: _Cookie, old: _Cookie, url: str) -> bool:
    """Whether it has turned from one language to another, or to a word that its URL has."""
    value = unquote(new.value or "").lower()
    before = unquote(old.value or "").lower()
    if value == before or len(value) > _LONGEST_CHOICE:
        return False
    is_a_word = value.isalpha() or len(value) <= 4  # and so is no session
    if (_LANGUAGE.fullmatch(value) and _LANGUAGE.fullmatch(before)) or (
        is_a_word and _NAMES_A_LANGUAGE.search(new.name)
    ):
        return True
    target = unquote(target_of(url)).lower()
    is_a_parameter = f"{new.name.lower()}={value}" in re.split("[?&]", target)
    return is_a_parameter or bool(
        (set(_WORDS.findall(value)) - set(_WORDS.findall(before))) & set(_WORDS.findall(target))
    )


def _is_within(host: str, domain: str) -> bool:
    return host == domain or host.endswith(f".{domain}")


def _is_below(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder if folder.endswith("/") else f"{folder}/")


def _from_stored(cookie: _Cookie, jar_domain: str) -> _Cookie:
    """A stored jar may have `.a.example` or `wiki.local`. A host with no dot has its own jar."""
    domain = cookie.domain.strip(".") if "." in jar_domain else jar_domain
    return cookie._replace(domain=domain)
