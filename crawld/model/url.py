"""URLs, as the WHATWG URL standard reads them.

Past `resolve`, a URL is an ASCII string in the standard's serialisation, so the other functions
here can take it apart by position. It has no fragment, unless that is a route of a job that
renders, such as `#/guide`.
"""

import fnmatch
import ipaddress
import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote, unquote

from ada_url import idna_to_unicode, join_url, normalize_url

from crawld.runtime.regex import regex

MAX_LENGTH = 8000
MAX_HOST = 255  # as in DNS
MAX_PARAMS = 100
MAX_SEGMENTS = 64
MAX_REPEATS = 8

WEB = ("http://", "https://")

_ASCII = "".join(map(chr, range(128)))
_ROUTE = regex(r"#(?:!?/+[^/?]|![^/?])")  # `#/` alone is the page itself
_ESCAPES = regex(r"(?:%[0-9a-fA-F]{2})+")
_PATH_PARAMETER = regex(r";([^;/=]+)=[^;/]*")  # as in /cart;jsessionid=A1


def resolve(reference: str, base: str | None = None) -> str:
    """The absolute URL, of any scheme, without its fragment. Raises ValueError."""
    url = normalize_url(reference) if base is None else join_url(base, reference)
    if (
        len(url) > MAX_HOST
        and url.startswith(WEB)
        and len(host_of(without_userinfo(url))) > MAX_HOST
    ):
        raise ValueError("the host name is too long")
    return url.partition("#")[0]


def without_userinfo(url: str) -> str:
    """One without a path, as a page's text may have, is left as it is."""
    start = url.index("//") + 2
    at = url.find("@", start, max(start, url.find("/", start)))
    return url if at < 0 else url[:start] + url[at + 1 :]


def origin_of(url: str) -> str:
    return url[: url.index("/", 8)]


def target_of(url: str) -> str:
    """The path and query."""
    return url[url.index("/", 8) :].partition("#")[0]


def path_of(url: str) -> str:
    return target_of(url).partition("?")[0]


def folder_of(url: str) -> str:
    """The URL up to the last slash of its path."""
    return url[: without_fragment(url).partition("?")[0].rindex("/") + 1]


def authority_of(url: str) -> str:
    """The host, and the port unless it is the scheme's default. Takes an origin too."""
    return url.split("/", 3)[2]


def host_of(url: str) -> str:
    """The host name, as politeness counts hosts: no port, no brackets and no final dot."""
    return endpoint_of(url)[0].rstrip(".")


def endpoint_of(url: str) -> tuple[str, int]:
    authority = authority_of(url)
    host, colon, port = authority.rpartition(":")
    if colon and not authority.endswith("]"):
        return host.strip("[]"), int(port)
    return authority.strip("[]"), 443 if url.startswith("https") else 80


@lru_cache(maxsize=4096)
def domain_of(host: str) -> str:
    """The registrable domain: `example.co.uk` for `www.example.co.uk`. An address is its own."""
    if ":" in host or host.replace(".", "").isdigit():
        return host
    return _public_suffixes().privatesuffix(host) or host


@cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList  # slow to load, and most jobs never need it

    return PublicSuffixList()


@lru_cache(maxsize=256)
def cleaner(drop_params: tuple[str, ...]) -> Callable[[str], str]:
    """A function that takes credentials, and parameters that match the globs, out of a URL."""
    dropped = re.compile("|".join(map(fnmatch.translate, drop_params)) or "(?!)").match

    def unless_dropped(parameter: re.Match[str]) -> str:
        return "" if dropped(parameter[1]) else parameter[0]

    def without_params(url: str) -> str:
        head, _, query = url.partition("?")
        if not query:
            return url
        kept = [pair for pair in query.split("&") if not dropped(pair.partition("=")[0])]
        return f"{head}?{'&'.join(kept)}" if kept else head

    def clean(url: str) -> str:
        if "#" in url:
            head, _, route = url.partition("#")
            return f"{clean(head)}#{without_params(route)}"
        if "@" in url:
            url = without_userinfo(url)
        if ";" in url:
            path, mark, query = url.partition("?")
            url = _PATH_PARAMETER.sub(unless_dropped, path) + mark + query
        return without_params(url)

    return clean


def trap_in(url: str) -> str | None:
    """The name of the limit that marks `url` as part of an endless space, if it passes one."""
    if len(url) > MAX_LENGTH:
        return "url_length"
    path, _, query = url.partition("?")
    if path.count("/") > MAX_REPEATS + 2 and _endless(path.split("/")[3:], MAX_SEGMENTS):
        return "url_segments"
    if query and _endless(re.split("[&;]", query), MAX_PARAMS):
        return "url_params"
    return None


def _endless(parts: list[str], most: int) -> bool:
    return len(parts) > most or len(parts) - len(set(parts)) > MAX_REPEATS


def from_header(text: str) -> str:
    """A header's text with each byte escaped as it came, whatever encoding the server meant."""
    return quote(text.encode("latin-1", "replace"), safe=_ASCII)


def without_fragment(url: str) -> str:
    return url.partition("#")[0]


def fragment_in(reference: str) -> str | None:
    """Without its `#` and its escapes. None if it has none."""
    _, mark, fragment = reference.partition("#")
    return unquote(fragment.rstrip()) if mark else None


def route_in(reference: str) -> str:
    """Its fragment with the `#`, if that names a page of a client-side application. Else ""."""
    start = reference.find("#")
    if start < 0 or not _ROUTE.match(reference, start):
        return ""
    route = without_fragment(reference[start + 1 :])  # it may have a fragment of its own
    escaped: str = normalize_url(f"http://host/#{route}")
    return escaped.removeprefix("http://host/")


def readable(url: str) -> str:
    """As a browser's address bar has it. What cannot be seen, or has a meaning, stays escaped."""
    if not url.startswith(WEB):
        return url
    if "xn--" in authority_of(url):
        host, colon, port = authority_of(url).partition(":")
        url = url.replace(host + colon + port, idna_to_unicode(host.encode()) + colon + port, 1)
    return _ESCAPES.sub(_unescaped, url)


def _unescaped(escapes: re.Match[str]) -> str:
    try:
        text = unquote(escapes[0], errors="strict")
    except UnicodeError:
        return escapes[0]
    return "".join(c if c.isprintable() and c not in "%/?#&=+" else quote(c, safe="") for c in text)


def without_query(url: str) -> str:
    """For a message, since a query may hold a token."""
    return url.partition("?")[0][:200]


def is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
