"""What a consumer of results asks for, and what it is given."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from crawld.model.errors import Invalid
from crawld.model.units import parse_duration

MAX_BODY = 64_000
MAX_LIMIT = 1000
MAX_TTL = 86400.0
MAX_GROUPS = 100  # of one job
MAX_LEASE_BYTES = 32_000_000

_Name = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*\Z")]
_Status = Annotated[int, Meta(ge=100, le=999)]
_Change = Literal["added", "changed", "unchanged", "removed"]


class Filter(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Which records a consumer wants. Each field that is given must match."""

    url_prefix: Annotated[str, Meta(max_length=8000, pattern=r"^[ -~]*\Z")] | None = None
    content_type: _Name | list[_Name] | None = None
    status: _Status | list[_Status] | None = None
    change: _Change | list[_Change] | None = None


class Ask(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The body of a request for a lease."""

    job: _Name
    group: _Name
    source: Literal["pages", "changes"] = "pages"
    filter: Filter | None = None
    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT)] = 100
    ttl: float | str = 60.0

    @property
    def seconds(self) -> float:
        return parse_duration(self.ttl) if isinstance(self.ttl, str) else self.ttl


def read_ask(body: bytes) -> Ask:
    if len(body) > MAX_BODY:
        raise Invalid(f"the body is longer than {MAX_BODY:,} bytes")
    try:
        ask = msgspec.json.decode(body, type=Ask)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise Invalid(str(error)) from None
    try:
        if not 1 <= ask.seconds <= MAX_TTL:
            raise ValueError("it must be from 1 second to 1 day")
    except ValueError as error:
        raise Invalid(f"ttl: {error}") from None
    wanted = ask.filter or Filter()
    if ask.source == "changes" and (wanted.status or wanted.content_type):
        raise Invalid("filter: a line of the feed has no status or content_type; remove that")
    return ask


class Label(msgspec.Struct, frozen=True, gc=False):
    """What a filter can see of a record."""

    url: str
    content_type: str | None = None
    status: int | None = None
    change: str | None = None
    reason: str | None = None  # of a removal


class Place(msgspec.Struct, frozen=True, gc=False):
    """Some whole lines of a published or committed file."""

    segment: int
    path: str
    start: int
    length: int
