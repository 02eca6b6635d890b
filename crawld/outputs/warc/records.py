"""One WARC 1.1 record, which is one gzip member: how it is written, and read back."""

import base64
import gzip
import hashlib
import itertools
import json
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from isal import isal_zlib

from crawld import __version__
from crawld.model.job import ScopeRules
from crawld.model.units import format_time

NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
SAME_PAYLOAD = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"
RESPONSE_TYPE = "application/http; msgtype=response"

Fields = dict[str, str | None]  # one without a value is left out


class Record(NamedTuple):
    """A record that has been read back."""

    fields: dict[str, str]
    block: bytes


class About(NamedTuple):
    """What an export must know of a run's job. Each `warcinfo` of the run has it."""

    drop_params: tuple[str, ...]
    hides_tokens: bool

    @classmethod
    def read(cls, paths: Iterable[Path]) -> "About":
        """Of all the files together. One that does not say had the default `drop_params`."""
        drop_params: set[str] = set()
        hides_tokens = False
        for path in paths:
            lines = read_record(path, 0, 2**24).block.decode().split("\r\n")
            fields = dict(line.partition(": ")[::2] for line in lines)
            given = fields.get("drop-params")
            drop_params.update(json.loads(given) if given else ScopeRules().drop_params)
            hides_tokens |= "tokens" in fields
        return cls(tuple(drop_params), hides_tokens)

    def fields(self) -> Fields:
        tokens = "hidden" if self.hides_tokens else None
        return {"drop-params": json.dumps(self.drop_params), "tokens": tokens}


def member(fields: Fields, size: int, block: Iterable[bytes]) -> Iterator[bytes]:
    header = b"WARC/1.1\r\n%bContent-Length: %d\r\n\r\n" % (lines_of(fields), size)
    stream = isal_zlib.compressobj(1, wbits=31)
    for chunk in itertools.chain([header], block, [b"\r\n\r\n"]):
        yield stream.compress(chunk)
    yield stream.flush()


def small_member(kind: str, fields: Fields, block: bytes) -> Iterator[bytes]:
    fields = {"WARC-Type": kind, "WARC-Record-ID": new_id(), **fields}
    fields["WARC-Block-Digest"] = label(hashlib.sha1(block).digest())
    return member(fields, len(block), [block])


def warcinfo(filename: str, about: Fields) -> Iterator[bytes]:
    fields: Fields = {
        "WARC-Date": format_time(time.time()),
        "WARC-Filename": filename,
        "Content-Type": "application/warc-fields",
    }
    ours = {"software": f"crawld/{__version__}", "format": "WARC File Format 1.1"}
    return small_member("warcinfo", fields, lines_of(ours | about))


def read_record(path: Path, offset: int, most: int) -> Record:
    """One that crawld wrote, with no more than `most` bytes of its block."""
    with open(path, "rb") as file:
        file.seek(offset)
        with gzip.GzipFile(fileobj=file) as record:
            record.readline()
            fields = {}
            while line := record.readline().decode().rstrip():
                name, _, value = line.partition(": ")
                fields[name] = value
            size = int(fields.pop("Content-Length"))
            return Record(fields, record.read(min(size, most)))


def lines_of(fields: Mapping[str, str | None]) -> bytes:
    return "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value).encode()


def label(sha1: bytes) -> str:
    return f"sha1:{base64.b32encode(sha1).decode()}"


def new_id() -> str:
    return f"<urn:uuid:{uuid.uuid4()}>"
