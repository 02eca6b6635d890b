"""The lines of a CDXJ index."""

import re
from typing import NamedTuple

import msgspec

INDEX = "index.cdxj"
REVISIT = "warc/revisit"


class Entry(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    """A line's JSON. Replay tools want its numbers as strings."""

    url: str
    mime: str
    status: str
    digest: str
    length: str
    offset: str
    filename: str
    method: str = "GET"
    request_body: str = ""  # as a query
    role: str = ""  # `asset` if it was fetched only as a part of a page


_decode = msgspec.json.Decoder(Entry).decode


class Line(NamedTuple):
    """Where one response or revisit is."""

    key: str
    stamp: str
    entry: Entry

    @classmethod
    def read(cls, text: bytes) -> "Line":
        key, stamp, entry = text.split(b" ", 2)
        return cls(key.decode(), stamp.decode(), _decode(entry))

    def encode(self) -> bytes:
        return f"{self.key} {self.stamp} ".encode() + msgspec.json.encode(self.entry) + b"\n"

    def changed(self, **fields: str | int) -> "Line":
        texts = {name: str(value) for name, value in fields.items()}
        return self._replace(entry=msgspec.structs.replace(self.entry, **texts))


def stamp_of(date: str) -> str:
    """`20260102030405` for a WARC-Date."""
    return re.sub(r"\D", "", date)[:14]


def date_of(stamp: str) -> str:
    return re.sub(r"(....)(..)(..)(..)(..)(..)", r"\1-\2-\3T\4:\5:\6Z", stamp)
