"""The key by which replay tools look a URL up in the CDXJ index."""

import re
from urllib.parse import quote, unquote_to_bytes

from crawld.model.url import authority_of, endpoint_of, target_of

_UNESCAPED = "".join(c for c in map(chr, range(33, 127)) if c not in "#%")
# What the `surt` package takes for session ids, in its order. A key must have its quirks too.
_SESSIONS_IN_PATH = (
    re.compile(r"(.*/)\((?:[a-z]\([0-9a-z]{24}\))+\)/([^?]+\.aspx.*)"),
    re.compile(r"(.*/)\([0-9a-z]{24}\)/([^?]+\.aspx.*)"),
)
_SESSIONS_IN_QUERY = tuple(
    re.compile(rf"(.*){session}(?:&(.*))?")
    for session in (
        "jsessionid=[0-9a-z]{32}",
        "phpsessid=[0-9a-z]{32}",
        "sid=[0-9a-z]{32}",
        "aspsessionid[a-z]{8}=[a-z]{24}",
        "cfid=[^&]++&cftoken=[^&]++",
    )
)


def surt(url: str) -> str:
    """`org,example)/a?x=1&y=2` for `https://www.example.org/A/?y=2&x=1`, as pywb keys it."""
    host, port = endpoint_of(url)
    host = host.replace("..", ".").strip(".")
    site = ",".join(reversed(re.sub(r"^www\d*\.", "", host).split(".")))
    if authority_of(url).endswith(f":{port}"):
        site += f":{port}"
    path, _, query = map(_normal, target_of(url).partition("?"))
    path = _without(_SESSIONS_IN_PATH, _plain_path(path))
    query = _without(_SESSIONS_IN_QUERY, query)
    pairs = sorted(query.split("&"), key=lambda pair: pair.split("=", 1))
    return f"{site}){path}?{'&'.join(pairs)}" if query else f"{site}){path}"


def _plain_path(path: str) -> str:
    """Without empty segments, and without the dot segments that unescaping has brought out."""
    kept: list[str] = []
    for segment in path.split("/")[1:]:
        if segment == ".." and kept:
            kept.pop()
        elif segment != ".":
            kept.append(segment)
    return "/" + "/".join(filter(None, kept))


def _without(sessions: tuple[re.Pattern[str], ...], text: str) -> str:
    for session in sessions:
        match = session.fullmatch(text)
        if match:
            text = match[1] + (match[2] or "")
    return text


def _normal(text: str) -> str:
    if "%" not in text:
        return text.lower()
    data = text.encode()
    while (plainer := unquote_to_bytes(data)) != data:
        data = plainer
    return quote(data, safe=_UNESCAPED).lower()
