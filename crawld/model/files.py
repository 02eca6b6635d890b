"""The files of a run, as the store and the output code both know them."""

from pathlib import PurePath
from typing import Literal, NamedTuple

import msgspec

SegmentKind = Literal["jsonl", "warc", "changes"]


def run_folder(job: str, number: int) -> PurePath:
    return PurePath(job, f"{number:06}")


class Segment(msgspec.Struct, frozen=True):
    """A file that one node appends to."""

    id: int
    run: int
    kind: SegmentKind
    path: str  # its final name, from the output folder
    node: str
    length: int  # committed
    records: int


class Appended(NamedTuple):
    """What a batch added to a segment."""

    before: Segment
    after: Segment
    index_lines: bytes = b""


class File(msgspec.Struct, frozen=True):
    """An entry of the manifest."""

    name: str
    size: int
    sha256: str
    records: int


class Counts(msgspec.Struct):
    outcomes: dict[str, int] = {}
    statuses: dict[str, int] = {}
    skipped: dict[str, int] = {}
    changes: dict[str, int] = {}
    links: dict[str, int] = {}
    bytes: int = 0


class Manifest(msgspec.Struct, frozen=True):
    job: str
    run: int
    state: str
    reason: str | None
    started_at: str
    finished_at: str
    counts: Counts
    files: list[File]
