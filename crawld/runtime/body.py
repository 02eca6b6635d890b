"""Bytes of any length: in memory while small, in a temporary file once large.

The file is open only while it is written or read, and is deleted with the last reference.
"""

from collections.abc import Iterable, Iterator
from typing import Protocol

IN_MEMORY = 512 * 1024
START = 64  # bytes, by which a body's format can be told
CHUNK = 256 * 1024
LEAST_WRITE = 128 * 1024  # each write costs a trip to another thread


class ScratchError(Exception):
    """A temporary file could not be written, or is gone: this machine's fault, not the sender's."""


class TempFile:
    """The file of one large body."""

    def __init__(self) -> None:
        self.path: str | None = None  # until it is first written
        self.size = 0  # the room that it has been given
        self.error: OSError | None = None


class FileWriter(Protocol):
    """What `scratch.Writer` does. Parser children import this module, and must not load gevent."""

    def new_file(self, owner: object) -> TempFile: ...

    def append(self, file: TempFile, parts: list[bytes]) -> None: ...


class Body:
    """Its bytes are in `data`, or else in the file at `path`."""

    __slots__ = ("__weakref__", "_file", "data", "size", "start")

    def __init__(self, data: bytes = b"") -> None:
        self.data = data
        self.size = len(data)
        self.start = data[:START]  # in memory even if the rest is not
        self._file: TempFile | None = None

    @property
    def path(self) -> str | None:
        return self._file.path if self._file else None

    @classmethod
    def collect(
        cls, chunks: Iterable[bytes], limit: int, writer: FileWriter
    ) -> tuple["Body", bool]:
        """Keep the first `limit` bytes, and say whether there were more."""
        body = cls()
        parts = []
        spill_after = IN_MEMORY
        cut = False
        for chunk in chunks:
            cut = len(chunk) > limit - body.size
            if cut:
                chunk = chunk[: limit - body.size]
            parts.append(chunk)
            if body.size < START:
                body.start += chunk[: START - body.size]
            body.size += len(chunk)
            if body.size > spill_after:
                body._spill(parts, writer)
                spill_after = body.size + LEAST_WRITE
            if cut:
                break
        if body._file and parts:
            body._spill(parts, writer)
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

    def _spill(self, parts: list[bytes], writer: FileWriter) -> None:
        if self._file is None:
            self._file = writer.new_file(self)
        writer.append(self._file, parts)
        parts.clear()
