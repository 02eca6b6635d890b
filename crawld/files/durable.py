"""Durable file operations. Once one of them returns, its effect survives a power cut."""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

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


def rename(source: Path, target: Path) -> None:
    os.replace(source, target)
    sync_folder(target.parent)


def write_draft(draft: Path, chunks: Iterable[bytes]) -> tuple[int, str]:
    """Returns the file's size and SHA-256."""
    digest = hashlib.sha256()
    size = 0
    with open(draft, "wb") as file:
        for chunk in chunks:
            file.write(chunk)
            digest.update(chunk)
            size += len(chunk)
        file.flush()
        os.fsync(file.fileno())
    return size, digest.hexdigest()


def write_whole(path: Path, chunks: Iterable[bytes], draft: Path | None = None) -> None:
    """Write a file under another name, and then give it its own."""
    draft = draft or unfinished(path)
    write_draft(draft, chunks)
    rename(draft, path)


def read_chunks(path: Path, beat: Callable[[], None], length: int = 2**62) -> Iterable[bytes]:
    """The file, or its first `length` bytes."""
    with open(path, "rb", buffering=0) as file:
        while length and (chunk := file.read(min(length, 1 << 20))):
            length -= len(chunk)
            beat()
            yield chunk


def beating(chunks: Iterable[bytes], beat: Callable[[], None]) -> Iterable[bytes]:
    """`chunks`, with a sign of life for each."""
    for chunk in chunks:
        beat()
        yield chunk


def point(link: Path, target: str) -> None:
    """Aim a symbolic link at `target`, with no moment at which it is missing."""
    draft = link.with_name(f".{link.name}.new")
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    rename(draft, link)
