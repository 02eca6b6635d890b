"""Bytes of any length: in memory while small, in a temporary file once large.

The file is open only while it is written or read, and is deleted with the last reference.
"""

import contextlib
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path

IN_MEMORY = 512 * 1024
CHUNK = 256 * 1024


class ScratchError(Exception):
    """A temporary file could not be written, or is gone: this machine's fault, not the sender's."""


class Body:
    """Its bytes are in `data`, or else in the file at `path`."""

    __slots__ = ("__weakref__", "data", "path", "size")

    def __init__(self, data: bytes = b"") -> None:
        self.data = data
        self.size = len(data)
        self.path: str | None = None

    @classmethod
    def collect(cls, chunks: Iterable[bytes], limit: int, folder: Path) -> tuple["Body", bool]:
        """Keep the first `limit` bytes, and say whether there were more."""
        body = cls()
        parts = []
        cut = False
        for chunk in chunks:
            cut = len(chunk) > limit - body.size
            if cut:
                chunk = chunk[: limit - body.size]
            parts.append(chunk)
            body.size += len(chunk)
            if body.size > IN_MEMORY:
                body._spill(parts, folder)
            if cut:
                break
        body.data = b"".join(parts)
        return body, cut

    def chunks(self) -> Iterator[bytes]:
        if self.path is None:
            if self.data:
                yield self.data
            return
        try:
            with open(self.path, "rb", buffering=0) as file:
                while chunk := file.read(CHUNK):
                    yield chunk
        except FileNotFoundError:  # unlike other errors, waiting will not mend this one
            raise ScratchError(f"{self.path} has been deleted") from None

    def _spill(self, parts: list[bytes], folder: Path) -> None:
        try:
            if self.path is None:
                fd, self.path = tempfile.mkstemp(dir=folder)
                os.close(fd)
                weakref.finalize(self, _delete, self.path)
            with open(self.path, "ab") as file:
                file.writelines(parts)
        except OSError as error:
            raise ScratchError(f"cannot write to {folder}: {error.strerror}") from None
        parts.clear()


def _delete(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
