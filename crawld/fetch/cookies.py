"""Cookies (RFC 6265): one capped jar for each run and registrable domain."""

import email.message
import warnings
from collections.abc import Container
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from typing import Any

import msgspec
from requests import PreparedRequest
from requests.cookies import MockRequest, MockResponse, create_cookie, get_cookie_header
from requests.structures import CaseInsensitiveDict

from crawld.model.http import Request, Response
from crawld.model.url import domain_of, host_of
from crawld.model.work import Jar

MAX_COOKIES = 50
MAX_COOKIE_SIZE = 4096
MAX_JAR_SIZE = 7000  # of names and values: servers refuse a Cookie header past about 8 KB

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
        cookie.version, cookie.port, cookie.port_specified = 0, None, False  # RFC 2965 is obsolete
        return super().set_ok(cookie, request)


class _Jar:
    def __init__(self, domain: str, version: int = 0, saved: bytes = b"[]") -> None:
        self.version = version
        self.saved = saved
        self.cookies = CookieJar(_Policy(domain))
        self._order: list[Cookie] = []  # oldest first
        for name, value, host, wide, path, secure, expires in msgspec.json.decode(
            saved, type=_Saved
        ):
            cookie = create_cookie(name, value, domain=host, path=path, secure=secure)  # type: ignore[no-untyped-call]
            cookie.domain_specified, cookie.expires = wide, expires
            self.cookies.set_cookie(cookie)
            self._order.append(cookie)

    def learn(self, url: str, values: list[str]) -> bool:
        """Take in Set-Cookie values, and say whether that changed anything."""
        message = email.message.Message()
        for value in values[: 4 * MAX_COOKIES]:
            message["Set-Cookie"] = value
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
        before, self.saved = self.saved, msgspec.json.encode([_row(cookie) for cookie in order])
        return self.saved != before


class Cookies:
    def __init__(self) -> None:
        self._runs: dict[int, dict[str, _Jar]] = {}

    def load(self, saved: Jar) -> None:
        jars = self._runs.setdefault(saved.run, {})
        if saved.domain not in jars or jars[saved.domain].version < saved.version:
            jars[saved.domain] = _Jar(saved.domain, saved.version, saved.cookies)

    def attach(self, run: int, request: Request) -> Request:
        if run not in self._runs or not (jar := self._runs[run].get(_domain(request.url))):
            return request
        header = get_cookie_header(jar.cookies, _prepared(request.url))  # type: ignore[no-untyped-call]
        if not header:
            return request
        own = [value for name, value in request.headers if name.lower() == "cookie"]
        others = tuple(pair for pair in request.headers if pair[0].lower() != "cookie")
        cookie = ("Cookie", "; ".join([*own, header]))
        return msgspec.structs.replace(request, headers=(*others, cookie))

    def learn(self, run: int, url: str, response: Response) -> Jar | None:
        """The jar to save, if the response changed it."""
        if not (values := response.headers.get("set-cookie")):
            return None
        domain, jars = _domain(url), self._runs.setdefault(run, {})
        jar = jars.get(domain) or jars.setdefault(domain, _Jar(domain))
        if not jar.learn(url, values):
            return None
        jar.version += 1
        return Jar(run, domain, jar.version, jar.saved)

    def __bool__(self) -> bool:
        return bool(self._runs)

    def keep_only(self, wanted: Container[tuple[int, str]]) -> None:
        """Forget all jars but those of these runs and domains; the store still has them."""
        kept = {
            run: {domain: jar for domain, jar in jars.items() if (run, domain) in wanted}
            for run, jars in self._runs.items()
        }
        self._runs = {run: jars for run, jars in kept.items() if jars}


def _domain(url: str) -> str:
    return domain_of(host_of(url))


def _prepared(url: str) -> PreparedRequest:
    request = PreparedRequest()
    request.url, request.headers = url, CaseInsensitiveDict()
    return request


def _size(cookie: Cookie) -> int:
    return len(cookie.name) + len(cookie.value or "") + 3


def _row(c: Cookie) -> tuple[str, str | None, str, bool, str, bool, int | None]:
    expires = c.expires and min(c.expires, 2**62)
    return (c.name, c.value, c.domain, c.domain_specified, c.path, c.secure, expires)
