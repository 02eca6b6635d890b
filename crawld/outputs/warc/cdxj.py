"""The key by which replay tools look a URL up in the CDXJ index."""

import re
from urllib.parse import quote, unquote_to_bytes

from crawld.model.url import authority_of, endpoint_of, target_of

_UNESCAPED = "".join(c for c in map(chr, range(33, 127)) if c not in "#%")


def surt(url: str) -> str:
    """`org,example)/a?x=1&y=2` for `https://www.example.org/A/?y=2&x=1`, as pywb keys it."""
    host, port = endpoint_of(url)
    site = ",".join(reversed(re.sub(r"^www\d*\.", "", host.strip(".")).split(".")))
    if authority_of(url).endswith(f":{port}"):
        site += f":{port}"
    path, _, query = map(_normal, target_of(url).partition("?"))
    path = "/" + "/".join(filter(None, path.split("/")))
    pairs = sorted(query.split("&"), key=lambda pair: pair.split("=", 1))
    return f"{site}){path}?{'&'.join(pairs)}" if query else f"{site}){path}"


def _normal(text: str) -> str:
    if "%" not in text:
        return text.lower()
    data = text.encode()
    while (plainer := unquote_to_bytes(data)) != data:
        data = plainer
    return quote(data, safe=_UNESCAPED).lower()
