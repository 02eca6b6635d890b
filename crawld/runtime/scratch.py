"""The temporary files of large bodies: their folder, their budget, and the thread that writes them.

A file counts from its first byte until it has been deleted, whoever holds its body meanwhile.

Any writer may fill the first half of the budget. Beyond that it needs one of a few passes, with
which it goes on to its end without waiting again. Passes are given out until three quarters are in
use, and the last quarter is for their holders to finish in. So when none can be given, either the
holders are at work, or a quarter of the budget is in whole bodies on their way to being deleted.
Writers thus never wait for each other in a circle, and one slow sender holds only one pass.

Each writer works for a run. The last pass is kept for a run that has none, which also goes first.
"""

import contextlib
import os
import queue
import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import gevent
from gevent.event import Event

from crawld.runtime.body import ScratchError, TempFile
from crawld.runtime.pool import deadline_stopped

BUDGET = 1_000_000_000
PASSES = 8
PATIENCE = 60.0  # seconds in which nothing is deleted, after which a writer stops waiting


class Writer:
    """The files of one fetch. They share a pass, since one may be made from another."""

    __slots__ = ("_deleters", "_scratch", "has_waited", "needs_pass", "run")

    def __init__(self, scratch: "Scratch", run: int = 0) -> None:
        self.run = run
        self.has_waited = False  # in the middle of a body
        self.needs_pass = False  # however much room there is
        self._scratch = scratch
        self._deleters: list[Callable[[], object]] = []

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type:  # its traceback may keep the owners alive until the next collection
            for delete in self._deleters:
                delete()
        if self._deleters or self.needs_pass:
            self._scratch.return_pass(self)

    def take_pass(self) -> None:
        """Wait now, and so never in the middle of a body. Raises ScratchError."""
        self.needs_pass = True
        self._scratch.take_room(self, None, 0)
        self.has_waited = False

    def new_file(self, owner: object) -> TempFile:
        """A file that is deleted with the last reference to `owner`."""
        file = TempFile()
        self._deleters.append(weakref.finalize(owner, self._scratch.delete, file))
        return file

    def append(self, file: TempFile, parts: list[bytes]) -> None:
        """Waits for room first, if need be. Raises ScratchError."""
        self._scratch.take_room(self, file, sum(map(len, parts)))
        self._scratch.write(file, parts)


class _Wish(NamedTuple):
    file: TempFile | None  # None if it is only for a pass
    size: int
    granted: Event


class Scratch:
    """Gives each run room in the order in which it asked. Only `delete` is for any thread."""

    def __init__(self, folder: Path, budget: int = BUDGET, patience: float = PATIENCE) -> None:
        self.used = 0
        self._folder = folder
        self._budget = budget
        self._patience = patience
        self._files: set[TempFile] = set()
        self._deletions = 0
        self._passes: set[Writer] = set()
        self._waiting: dict[Writer, _Wish] = {}
        self._on_hub = gevent.get_hub().loop.run_callback_threadsafe
        # Not gevent's thread pool, which may block its caller: a finalizer must not.
        self._chores: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._do_chores, daemon=True)

    def take_room(self, writer: Writer, file: TempFile | None, size: int) -> None:
        is_its_turn = writer in self._passes or not self._waiting or self._has_no_pass(writer.run)
        if is_its_turn and self._grant(writer, file, size):
            return
        writer.has_waited = True
        granted = Event()
        self._waiting[writer] = _Wish(file, size, granted)
        try:
            with deadline_stopped():
                self._wait_for(granted)
        finally:
            self._waiting.pop(writer, None)
            self._serve_waiting()

    def return_pass(self, writer: Writer) -> None:
        self._passes.discard(writer)
        self._serve_waiting()

    def write(self, file: TempFile, parts: list[bytes]) -> None:
        if self._thread.ident is None:
            self._thread.start()
        written = Event()
        self._chores.put(partial(self._append, file, parts, written))
        while not written.wait(1):  # with no timer, a hub with nothing else to do would give up
            pass
        if file.error:
            raise ScratchError(f"cannot write to {self._folder}: {file.error.strerror}")

    def delete(self, file: TempFile) -> None:
        self._chores.put(partial(self._unlink, file))

    def close(self) -> None:
        """Delete the files that are left."""
        if self._thread.is_alive():
            for file in self._files:
                self.delete(file)
            self._chores.put(None)
            self._thread.join()

    def _grant(self, writer: Writer, file: TempFile | None, size: int) -> bool:
        needs_pass = writer.needs_pass or self.used + size > self._budget / 2
        if needs_pass and writer not in self._passes:
            most = PASSES if self._has_no_pass(writer.run) else PASSES - 1
            if len(self._passes) >= most or self.used >= self._budget * 3 / 4:
                return False
            self._passes.add(writer)
        if file:
            self._files.add(file)
            file.size += size
            self.used += size
        return True

    def _has_no_pass(self, run: int) -> bool:
        return all(holder.run != run for holder in self._passes)

    def _wait_for(self, granted: Event) -> None:
        """Bodies stay while the store is down, say. Giving up frees the worker, and its room."""
        deletions = None
        while deletions != self._deletions:
            deletions = self._deletions
            if granted.wait(self._patience):
                return
        raise ScratchError(f"the temporary files in {self._folder} have used up their budget")

    def _serve_waiting(self) -> None:
        while self._waiting:
            without = (each for each in self._waiting if self._has_no_pass(each.run))
            writer = next(without, next(iter(self._waiting)))
            wish = self._waiting[writer]
            if not self._grant(writer, wish.file, wish.size):
                return
            del self._waiting[writer]
            wish.granted.set()

    def _forget(self, file: TempFile) -> None:
        if file in self._files:
            self._files.remove(file)
            self.used -= file.size
            self._deletions += 1
            self._serve_waiting()

    # On the thread. It keeps the order, so a file is deleted only after its last write.

    def _do_chores(self) -> None:
        while chore := self._chores.get():
            chore()

    def _append(self, file: TempFile, parts: list[bytes], written: Event) -> None:
        try:
            if file.path is None:
                fd, file.path = tempfile.mkstemp(dir=self._folder)
                os.close(fd)
            with open(file.path, "ab") as stream:
                stream.writelines(parts)
        except OSError as error:
            file.error = error.with_traceback(None)
        self._on_hub(written.set)

    def _unlink(self, file: TempFile) -> None:
        if file.path:
            with contextlib.suppress(OSError):
                os.unlink(file.path)
        self._on_hub(self._forget, file)
