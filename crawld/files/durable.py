"""Writes files so that they survive a power cut once they have their names, and reads them."""

import errno
import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from crawld.runtime.heartbeat import beat, beating

OPEN = ".open"


def unfinished(path: Path) -> Path:
    return path.with_name(path.name + OPEN)


def sync_folder(folder: Path) -> None:
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
    sync_folder(folder.parent)


def check_mounted(job_folder: Path) -> None:
    """Without the job's folder, storage that is not mounted is likelier than a deleted file."""
    if not job_folder.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(job_folder))


def rename(source: Path, target: Path) -> None:
    os.replace(source, target)
    sync_folder(target.parent)


class Draft:
    """A file that is written bit by bit, and hashed on the way."""

    def __init__(self, path: Path) -> None:
        self._file = open(path, "wb")  # noqa: SIM115 - until `close`
        self._digest = hashlib.sha256()
        self._size = 0

    def write(self, chunks: Iterable[bytes]) -> None:
        for chunk in chunks:
            self._file.write(chunk)
            self._digest.update(chunk)
            self._size += len(chunk)

    def sync(self) -> tuple[int, str]:
        """Returns the file's size and SHA-256."""
        self._file.flush()
        os.fsync(self._file.fileno())
        return self._size, self._digest.hexdigest()

    def close(self) -> None:
        self._file.close()


def write_draft(path: Path, chunks: Iterable[bytes]) -> tuple[int, str]:
    """Returns the file's size and SHA-256."""
    with closing(Draft(path)) as draft:
        draft.write(beating(chunks))
        return draft.sync()


def write_whole(path: Path, chunks: Iterable[bytes], draft: Path | None = None) -> None:
    """Write a file under another name, and then give it its own."""
    draft = draft or unfinished(path)
    write_draft(draft, chunks)
    rename(draft, path)


def read_range(path: Path, start: int, end: int) -> Iterator[bytes]:
    """The file's bytes from `start` up to `end`, or to its own end if that comes first."""
    left = end - start
    with open(path, "rb", buffering=0) as file:
        file.seek(start)
        while left and (chunk := file.read(min(left, 1 << 20))):
            beat()
            left -= len(chunk)
            yield chunk


def point(link: Path, target: str) -> None:
    """Aim a symbolic link at `target`, with no moment at which it is missing."""
    draft = link.with_name(f".{link.name}.new")
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    rename(draft, link)
