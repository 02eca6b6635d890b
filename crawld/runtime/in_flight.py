"""Remembers which items were under way when the process died.

The slots are a shared file mapping, so writing one costs no system call and the kernel keeps it
through any crash of the process. A power cut may lose it, but then no item was to blame.
"""

import mmap
import os
from array import array
from pathlib import Path

SLOTS = 16_384


class InFlightLog:
    def __init__(self, path: Path) -> None:
        size = SLOTS * 8
        with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
            last = file.read(size)
            self.crashed = [item for item in array("q", last.ljust(size, b"\0")) if item]
            if len(last) < size or self.crashed:
                file.seek(0)
                file.write(bytes(size))  # real blocks: a hole would fault on a full disk
                file.flush()
            self._slots = memoryview(mmap.mmap(file.fileno(), size)).cast("q")
        self._free = list(range(SLOTS))
        self._taken: dict[int, int] = {}

    def enter(self, item: int) -> None:
        if self._free and item not in self._taken:
            slot = self._taken[item] = self._free.pop()
            self._slots[slot] = item

    def leave(self, item: int) -> None:
        if (slot := self._taken.pop(item, None)) is not None:
            self._slots[slot] = 0
            self._free.append(slot)

    def clear(self) -> None:
        for item in list(self._taken):
            self.leave(item)
