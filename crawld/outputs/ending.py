"""What an output has at hand while it writes a run's last files.

They are drafts until `release`, so that a node which has lost the run meanwhile can throw its own
away.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from crawld.files import durable
from crawld.files.reader import read_lines
from crawld.model.files import File, Segment, run_folder
from crawld.model.settings import Settings
from crawld.runtime.batches import batched
from crawld.runtime.heartbeat import beat
from crawld.runtime.thread import Thread
from crawld.store.database import Database
from crawld.store.locked_run import LockedRun
from crawld.store.runs import Sealed

LINES_AT_ONCE = 500


class RunSpoilt(Exception):
    """The run must be marked as failed, and then published afresh without these parts."""

    def __init__(self, cause: str, parts: list[Segment]) -> None:
        super().__init__(cause)
        self.parts = parts


class FinishedFeed(NamedTuple):
    """What the feed leaves for the outputs that come after it."""

    path: Path  # of its draft
    sha256: str
    held: Callable[[], list[str]]  # the first few of those pages
    count_pages: Callable[[], int]  # that its readers have
    lacks: Callable[[list[str]], list[str]]  # those of these pages that they do not


class Ending:
    """One attempt at publishing one run."""

    def __init__(self, sealed: Sealed, store: Database, settings: Settings, home: str) -> None:
        """`home` tells this node's drafts from those of any other."""
        self.run = sealed.run
        self.job = sealed.job
        self.manifest = sealed.manifest  # an output may add to its counts
        self.folder = settings.output_dir / run_folder(sealed.job.name, sealed.manifest.run)
        self.scratch = settings.scratch_dir
        self.store = store
        self.thread = Thread()  # for whatever blocks or takes long; the publisher closes it
        self.last_steps: list[Callable[[LockedRun], None]] = []  # run as the run is marked ended
        self.feed: FinishedFeed | None = None
        self.size_of_parts = sum(part.length for part in sealed.parts)
        self._parts = sealed.parts
        self._home = home
        self._drafts: dict[str, Path] = {}

    def part_names(self, kind: str) -> list[str]:
        return [part.name for part in self._parts if part.kind == kind]

    def parts(self, kind: str) -> list[Path]:
        """An output's parts, in their order. Raises RunSpoilt, since one is no use alone."""
        parts = [part for part in self._parts if part.kind == kind]
        paths = [self.folder / part.name for part in parts]
        for path in paths:
            if not path.exists():
                raise RunSpoilt(f"{path} was deleted before it was published", parts)
        return paths

    def write(self, name: str, chunks: Iterable[bytes], records: int) -> File:
        """Write one of the run's files. `chunks` is read on the thread."""
        size, sha256 = self.thread.call(durable.write_draft, self._new_draft(name), chunks)
        return File(name, size, sha256, records)

    def write_from_parts(self, name: str, slices: Iterator[list[bytes]]) -> File:
        """Write a file of lines. `slices` is read here and not on the thread, so it may query.

        If the file was released before a crash, its parts may be gone, and so it is taken as it is.
        """
        if (self.folder / name).exists():
            slices = self.lines_of(self.folder / name)
        call = self.thread.call
        draft = call(durable.Draft, self._new_draft(name))
        records = 0
        try:
            for lines in slices:
                call(draft.write, lines)
                records += len(lines)
            size, sha256 = call(draft.sync)
        finally:
            call(draft.close)
        return File(name, size, sha256, records)

    def draft_of(self, name: str) -> Path:
        return self._drafts[name]

    def lines_of(self, path: Path) -> Iterator[list[bytes]]:
        start = 0
        while lines := self.thread.call(read_lines, path, start, LINES_AT_ONCE):
            beat()
            start += sum(map(len, lines))
            yield lines

    def in_slices(self, lines: Iterable[bytes]) -> Iterator[list[bytes]]:
        """Lines that are to be read on the thread."""
        slices = batched(lines, LINES_AT_ONCE)
        while some := self.thread.call(lambda: next(slices, None)):
            beat()
            yield some

    def release(self, files: Iterable[File]) -> None:
        """Give these files' drafts their names, and delete the parts and all other drafts."""
        for file in files:
            if file.name in self._drafts:
                self.thread.call(durable.rename, self._drafts[file.name], self.folder / file.name)
        for part in self._parts:
            (self.folder / part.name).unlink(missing_ok=True)
        self.delete_leftovers()

    def delete_leftovers(self) -> None:
        """Every segment is sealed, so whatever is open is a draft, or a dead node's copy."""
        for leftover in self.folder.glob(f"*{durable.OPEN}"):
            leftover.unlink(missing_ok=True)

    def discard(self) -> None:
        for draft in self._drafts.values():
            with suppress(OSError):
                draft.unlink()

    def _new_draft(self, name: str) -> Path:
        self._drafts[name] = self.folder / f"{name}.{self._home}{durable.OPEN}"
        return self._drafts[name]
