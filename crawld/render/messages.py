"""Turns the browser's paused requests into crawld's records, and responses into its commands."""

import base64
import re

from msgspec.structs import replace

from crawld.model.http import Response
from crawld.model.rendering import PageRequest
from crawld.render.devtools import Params
from crawld.runtime.regex import regex

# They describe the transfer, which is over, or would turn a page into a download.
_NOT_FOR_THE_BROWSER = frozenset(
    ("connection", "content-disposition", "content-encoding", "content-length", "transfer-encoding")
)
_HTTP_ONLY = regex(r";\s*httponly", re.I)
_TOKEN = regex(r"[!#$%&'*+.^_`|~0-9a-z-]+")
_CLOSED_ROOT = regex(rb"""(<template\s[^<>]{0,200}?shadowrootmode=["']?)closed""", re.I)

# Given in place of an image that is not fetched, so that the page's scripts see it load.
BLANK_IMAGE: Params = {
    "responseCode": 200,
    "binaryResponseHeaders": b"content-type: image/gif\0access-control-allow-origin: *",
    "body": base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"),
}


def request_in(paused: Params, frame: str | None, clicks: int) -> PageRequest:
    request = paused["request"]
    parts = request.get("postDataEntries", [])
    return PageRequest(
        url=request["url"],
        kind=paused["resourceType"],
        method=request["method"],
        headers={name.lower(): value for name, value in request["headers"].items()},
        body=b"".join(base64.b64decode(part.get("bytes", "")) for part in parts),
        frame=frame,
        clicks=clicks,
    )


def with_charset(response: Response, encoding: str) -> Response:
    """A page that names no encoding is read as crawld has read it, not as the browser guesses."""
    stated = f"{response.media_type or 'text/html'}; charset={encoding}"
    return replace(response, headers=response.headers | {"content-type": [stated]})


def fulfilment_of(response: Response, may_be_kept: bool) -> Params:
    """Cookies that are not for scripts stay in the run's jar alone."""
    lines = [
        f"{name}: {value}".replace("\0", "")
        for name, values in response.headers.items()
        for value in values
        if name not in _NOT_FOR_THE_BROWSER and _TOKEN.fullmatch(name)
        if not (name == "set-cookie" and _HTTP_ONLY.search(value))
    ]
    if not may_be_kept:
        lines.append("cache-control: no-store")
    body = b"".join(response.body.chunks())
    if response.media_type == "text/html":
        body = _CLOSED_ROOT.sub(rb"\1open", body)  # a reader sees into any shadow root
    return {
        "responseCode": response.status,
        "responsePhrase": "Status",  # it refuses a status that it has no phrase for
        "binaryResponseHeaders": "\0".join(lines).encode("latin-1"),
        "body": body,
    }
