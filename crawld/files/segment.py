"""Segment files.

The store knows each segment's committed length. Bytes past it were never committed, and are cut
off before anything else is written or the file is sealed.
"""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from crawld.files import durable
from crawld.model.files import Appended, Segment


class SegmentLost(Exception):
    """Something other than crawld deleted or shortened a file with committed records."""

    def __init__(self, segment: Segment, path: Path) -> None:
        super().__init__(f"{path} was deleted or cut short while its run was under way")
        self.segment = segment


class Appender:
    """Adds to a segment. When the block ends without an error, the bytes are on disk."""

    def __init__(self, root: Path, segment: Segment) -> None:
        self.segment = segment
        self.length = segment.length
        self.records = segment.records
        self._path = durable.unfinished(root / segment.path)

    def __enter__(self) -> "Appender":
        if self.length:
            _cut_back(self._path, self.segment)
        else:
            durable.make_folder(self._path.parent)
        self._file = open(self._path, "r+b" if self.length else "wb", buffering=1 << 18)
        self._file.seek(self.length)
        return self

    def write(self, data: bytes) -> None:
        self._file.write(data)
        self.length += len(data)

    def write_record(self, data: bytes) -> None:
        self.write(data)
        self.records += 1

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._file:
            if error_type is None:
                self._file.flush()
                os.fdatasync(self._file.fileno())
        if error_type is None and not self.segment.length:
            durable.sync_folder(self._path.parent)


def append(root: Path, segment: Segment, write: Callable[[Appender], bytes]) -> Appended:
    """Let `write` add to the segment, and sync it. `write` returns a note to pass on."""
    with Appender(root, segment) as file:
        note = write(file)
    return Appended(segment, replace(segment, length=file.length, records=file.records), note)


def seal(root: Path, segment: Segment, own: bool) -> str | None:
    """Give the committed bytes their final name, and return their SHA-256, or None if empty.

    Safe to repeat after a crash at any point. Another node's file is copied, never cut: that
    node may be frozen rather than dead, and still hold it open.
    """
    final = root / segment.path
    draft = durable.unfinished(final)
    copy = final.with_name(f"{final.name}.copy{durable.OPEN}")
    if not segment.length:
        draft.unlink(missing_ok=True)
        return None
    if not final.exists():
        if own:
            _cut_back(draft, segment)
            with open(draft, "rb") as file:
                os.fsync(file.fileno())
            durable.rename(draft, final)
        else:
            _check(draft, segment)
            durable.write_whole(final, durable.read_range(draft, 0, segment.length), copy)
    _check(final, segment)
    draft.unlink(missing_ok=True)
    copy.unlink(missing_ok=True)
    durable.sync_folder(final.parent)
    digest = hashlib.sha256()
    for chunk in durable.read_range(final, 0, segment.length):
        digest.update(chunk)
    return digest.hexdigest()


def _check(path: Path, segment: Segment) -> int:
    try:
        size = path.stat().st_size
    except FileNotFoundError:
        size = 0
    if size < segment.length:
        raise SegmentLost(segment, path)
    return size


def _cut_back(path: Path, segment: Segment) -> None:
    if _check(path, segment) > segment.length:
        os.truncate(path, segment.length)
