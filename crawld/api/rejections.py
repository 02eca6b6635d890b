"""Lists the files that the spool has rejected. Others may write there, so it follows no link."""

import heapq
import os
import stat
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

NOTE = ".error"
MOST_LISTED = 20
NOTE_BYTES = 20_000


class Rejected(NamedTuple):
    """A job file that was not accepted."""

    at: float
    file: str
    problems: list[str]


class Rejections(NamedTuple):
    """The newest, first, and how many there are in all."""

    newest: list[Rejected]
    total: int


def rejections_in(path: Path) -> Rejections:
    """None at all if the folder cannot be read, which the spool reports itself."""
    with suppress(OSError), ExitStack() as stack:
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        stack.callback(os.close, folder)
        names = set(os.listdir(folder))
        dated = [(_noted_at(folder, name), name) for name in names if name + NOTE in names]
        newest = heapq.nlargest(MOST_LISTED, dated)
        listed = [Rejected(at, name, _problems_of(folder, name)) for at, name in newest]
        return Rejections(listed, len(dated))
    return Rejections([], 0)


def _noted_at(folder: int, name: str) -> float:
    with suppress(FileNotFoundError):
        return os.lstat(name + NOTE, dir_fd=folder).st_mtime
    return 0.0


def _problems_of(folder: int, name: str) -> list[str]:
    """Not through a hard link, by which others could have any of crawld's files shown."""
    with suppress(OSError):
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(name + NOTE, flags, dir_fd=folder), "rb") as note:
            info = os.fstat(note.fileno())
            if stat.S_ISREG(info.st_mode) and info.st_nlink == 1:
                return note.read(NOTE_BYTES).decode(errors="replace").splitlines()
    return []
