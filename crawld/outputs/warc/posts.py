"""The URL under which replay tools look up a request that is no GET: it has the body in it."""

import base64
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote, unquote_plus, urlencode

from crawld.model.rendering import PageRequest

MAX_QUERY = 4096  # characters of it that count

_PRINTABLE = "".join(map(chr, range(33, 127))).replace("#", "")


def with_method(url: str, method: str, body: str) -> str:
    """`body` is as `body_of` gives it."""
    if method == "GET":
        return url
    parts = [f"__wb_method={method}", quote(body, safe=_PRINTABLE)]
    return url + ("&" if "?" in url else "?") + "&".join(filter(None, parts))


def body_of(request: PageRequest) -> str:
    """As a query."""
    has_body = request.body and request.method in ("POST", "PUT")
    return _as_query(request)[:MAX_QUERY].partition("#")[0] if has_body else ""


def _as_query(request: PageRequest) -> str:
    kind = request.headers.get("content-type", "")
    with suppress(ValueError, RecursionError):
        if kind.startswith("application/x-www-form-urlencoded"):
            return unquote_plus(request.body.decode())
        if kind.startswith(("application/json", "text/plain")):
            return urlencode(list(_numbered(_leaves("", json.loads(request.body)))))
    return "__wb_post_data=" + base64.b64encode(request.body).decode()


def _leaves(name: str, value: object) -> Iterator[tuple[str, str]]:
    """Each plain value, under the nearest key."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(key, inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(name, inner)
    elif name:
        yield name, value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def _numbered(pairs: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    seen: Counter[str] = Counter()
    for name, value in pairs:
        seen[name] += 1
        yield (name if seen[name] == 1 else f"{name}.{seen[name]}_"), value
