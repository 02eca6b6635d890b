"""A request, and the two things that can come of it."""

import re
from functools import lru_cache
from typing import Literal

import msgspec

from crawld.runtime.body import Body
from crawld.runtime.regex import regex

Error = Literal[
    "timeout", "dns", "connect", "tls", "protocol", "incomplete", "address", "internal", "local"
]
Passing = tuple[tuple[str, str], ...]  # Set-Cookie values, each with the URL that gave it

# Browsers fetch a missing certificate, so such a site may well work in them.
NO_ISSUER = (
    "unable to get local issuer certificate: the server omits its intermediate certificate,"
    " or its authority is unknown"
)

_MEDIA_TYPE = regex(r"\s*([\w.+-]{1,100}/[\w.+-]{1,100})", re.ASCII)


@lru_cache(maxsize=32)  # each response is asked several times
def media_type_of(content_type: str) -> str | None:
    match = _MEDIA_TYPE.match(content_type)
    return match[1].lower() if match else None


def tokens_of(values: list[str]) -> list[str]:
    """The items of a header that is a comma-separated list, in lower case."""
    return [token.strip() for value in values for token in value.lower().split(",")]


class Request(msgspec.Struct, frozen=True):
    """All that can change an answer. Equal requests are made once, so this is also their key."""

    url: str
    headers: tuple[tuple[str, str], ...]
    timeout: float
    max_size: int
    proxy: str | None = None
    method: str = "GET"
    body: bytes = b""
    verify_tls: bool = True

    def __repr__(self) -> str:
        return f"{self.method} {self.url}"  # the rest holds credentials


class Response(msgspec.Struct, frozen=True):
    """A whole response, of any status."""

    status: int
    headers: dict[str, list[str]]  # by lower-case name; values are Latin-1, a character a byte
    head: bytes  # as received
    request_head: bytes  # as sent
    address: str | None
    payload: Body  # as received, but not chunked
    payload_cut: bool
    body: Body  # the payload without its content coding
    truncated: bool
    digest: str
    fetched_at: float
    partial: bool = False  # the server sent only a range, unasked; it is then also truncated
    challenge: str | None = None  # the vendor of the bot challenge that it is, in place of the page
    asked: bool = True  # if not, it stands for the 304 that a sitemap has made needless

    def header(self, name: str) -> str | None:
        values = self.headers.get(name)
        return values[0] if values else None

    def tokens(self, name: str) -> list[str]:
        return tokens_of(self.headers.get(name, []))

    @property
    def content_type(self) -> str:
        """The whole header; the last one counts, as in a browser."""
        return self.headers.get("content-type", [""])[-1]

    @property
    def media_type(self) -> str | None:
        return media_type_of(self.content_type)

    @property
    def received(self) -> int:
        """Its bytes, as they were sent."""
        return len(self.head) + self.payload.size

    @property
    def weight(self) -> int:
        """The bytes that it holds, in memory or in temporary files."""
        decoded = 0 if self.body is self.payload else self.body.size
        return self.received + decoded


def unasked_304() -> Response:
    empty = Body()
    return Response(304, {}, b"", b"", None, empty, False, empty, False, "", 0.0, asked=False)


class Failure(msgspec.Struct, frozen=True):
    """No whole response. `local` means that this machine is at fault, so the URL is not."""

    error: Error
    detail: str


class FetchError(Exception):
    """Carries a Failure out of the transport."""

    def __init__(self, error: Error, detail: str) -> None:
        super().__init__(detail)
        self.failure = Failure(error, detail)
