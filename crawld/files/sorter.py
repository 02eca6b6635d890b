"""Sorts any number of lines in bounded memory."""

import heapq
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

SORT_IN_MEMORY = 16_000_000  # bytes
MERGE_AT_ONCE = 64


class Sorter:
    """Puts lines, which end in newlines, in byte order."""

    def __init__(self, scratch: Path) -> None:
        self.count = 0
        self.size = 0  # bytes
        self._scratch = scratch
        self._spilled: list[IO[bytes]] = []
        self._lines: list[bytes] = []
        self._in_memory = 0

    def add(self, lines: list[bytes]) -> None:
        size = sum(map(len, lines))
        self.count += len(lines)
        self.size += size
        self._lines += lines
        self._in_memory += size
        if self._in_memory > SORT_IN_MEMORY:
            self._spilled.append(self._spill(sorted(self._lines)))
            self._lines = []
            self._in_memory = 0
        if len(self._spilled) == MERGE_AT_ONCE:
            merged = self._spill(heapq.merge(*self._spilled))
            self.close()
            self._spilled = [merged]

    def __iter__(self) -> Iterator[bytes]:
        return iter(heapq.merge(sorted(self._lines), *self._spilled))

    def close(self) -> None:
        for file in self._spilled:
            file.close()

    def _spill(self, ordered: Iterable[bytes]) -> IO[bytes]:
        file = tempfile.TemporaryFile(dir=self._scratch)  # noqa: SIM115 - see close
        file.writelines(ordered)
        file.seek(0)
        return file
