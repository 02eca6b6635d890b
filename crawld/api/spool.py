"""Takes job files from the spool.

A file is first moved into `.taken/` under a unique name, which the store keeps as a receipt
together with its jobs. Whatever step a crash interrupts, the file gives its jobs exactly once.
Others may write to the spool, so nothing in it is opened through a symbolic link.
"""

import contextlib
import logging
import os
import secrets
import stat
import time
from collections.abc import Iterator
from typing import NamedTuple

from gevent.event import Event

from crawld.api.rejections import NOTE, Rejections, rejections_in
from crawld.api.service import Service
from crawld.api.writers import Writers
from crawld.config.tree import MAX_SIZE
from crawld.model.errors import Fatal, Invalid
from crawld.model.job import Job
from crawld.node.current_settings import CurrentSettings
from crawld.node.metrics import Metrics
from crawld.node.problems import Problems, Subject, Topic
from crawld.node.stage import Stage
from crawld.runtime.heartbeat import beat
from crawld.runtime.thread import Thread
from crawld.store.jobs import CROWD

log = logging.getLogger(__name__)

POLL = 0.2
SETTLE = 1.0  # seconds without a write
GATHER = 0.5  # how much longer a file waits for others that are being dropped with it
TAKEN = ".taken"
ACCEPTED = "accepted"
REJECTED = "rejected"
MAX_NAME = 230  # bytes, leaving room for a receipt or for .error


class _Version(NamedTuple):
    inode: int
    size: int
    modified_at: int


class _Seen(NamedTuple):
    version: _Version
    since: float


class Spool(Stage):
    """The greenlet that watches the spool folder, and hands its jobs to the service."""

    name = "spool"

    def __init__(
        self, service: Service, settings: CurrentSettings, metrics: Metrics, problems: Problems
    ) -> None:
        self.wake = Event()
        self._service = service
        self._metrics = metrics
        self._problems = problems
        self._path = settings.get().spool_dir
        self._thread = Thread()
        self._seen: dict[str, _Seen] = {}
        self._leftovers = True  # whether .taken/ may hold files
        self._has_old_notes = True
        try:
            self._path.mkdir(parents=True, exist_ok=True)
            for name in (TAKEN, ACCEPTED, REJECTED):
                with self._folder(name):
                    pass
        except OSError as error:
            raise Fatal(f"cannot use the spool {self._path}: {error.strerror}") from None
        self._writers = Writers(self._path)

    def step(self) -> float:
        problem = None
        try:
            self._renew_notes()
            self._take_settled()
        except OSError as error:
            problem = f"cannot use {self._path}: {error}"
        self._problems.report(Topic(Subject.SPOOL), problem)
        return POLL

    def rejections(self) -> Rejections:
        """What lies in `rejected/` now."""
        with contextlib.closing(Thread()) as thread:  # the spool's own may be reading a large job
            return thread.call(rejections_in, self._path / REJECTED)

    def _renew_notes(self) -> None:
        """Once. Other settings, or a version that quoted more of a file, may have written them."""
        if not self._has_old_notes:
            return
        self._has_old_notes = False
        with self._folder(REJECTED) as rejected:
            names = set(os.listdir(rejected))
            for name in (name for name in names if name + NOTE in names):
                beat()
                with contextlib.suppress(OSError):
                    self._thread.call(self._renew_note, rejected, name)

    def _renew_note(self, rejected: int, name: str) -> None:
        noted_at = os.lstat(name + NOTE, dir_fd=rejected).st_mtime
        problems = f"{name}: it has no problem now; drop it again"
        try:
            self._read(rejected, name, name)
        except Invalid as error:
            problems = str(error)
        _write_note(rejected, name, problems)
        os.utime(name + NOTE, (noted_at, noted_at), dir_fd=rejected, follow_symlinks=False)

    def _take_settled(self) -> None:
        names = self._thread.call(self._settled, time.monotonic())
        while names or self._leftovers:
            beat()
            self._thread.call(self._take, names[:CROWD])
            del names[:CROWD]
            self._process()

    def _settled(self, now: float) -> list[str]:
        """The files to take now, the oldest first."""
        self._seen = self._look(now)
        self._writers.catch_up()
        ages = {name: now - seen.since for name, seen in self._seen.items()}
        old_enough = [name for name, age in ages.items() if age >= SETTLE]
        ready = [name for name in old_enough if not self._writers.has_open(name, ages[name])]
        others_are_coming = len(ready) < len(ages)
        if others_are_coming and all(ages[name] < SETTLE + GATHER for name in ready):
            return []
        return sorted(ready, key=lambda name: self._seen[name].version.modified_at)

    def _look(self, now: float) -> dict[str, _Seen]:
        try:
            names = os.listdir(self._path)
        except FileNotFoundError:
            self._path.mkdir(parents=True)
            names = []
        seen = {}
        for name in filter(_is_job_file, names):
            with contextlib.suppress(FileNotFoundError):
                info = os.lstat(self._path / name)
                version = _Version(info.st_ino, info.st_size, info.st_mtime_ns)
                before = self._seen.get(name)
                seen[name] = before if before and before.version == version else _Seen(version, now)
        return seen

    def _take(self, names: list[str]) -> None:
        for name in names:
            short = os.fsdecode(os.fsencode(name)[-MAX_NAME:])
            receipt = f"{time.time_ns():016x}{secrets.token_hex(2)}"
            with self._folder(TAKEN) as taken, contextlib.suppress(FileNotFoundError):
                os.rename(self._path / name, f"{receipt}-{short}", dst_dir_fd=taken)
                self._leftovers = True
                os.fsync(taken)

    def _process(self) -> None:
        with self._folder(TAKEN) as taken:
            good: dict[str, list[Job]] = {}
            for entry in sorted(filter(_name_in, os.listdir(taken))):
                try:
                    good[entry] = self._thread.call(self._read, taken, entry, _name_in(entry))
                except Invalid as error:
                    self._reject(taken, entry, str(error))
            if good:
                by_receipt = {_receipt_in(entry): jobs for entry, jobs in good.items()}
                self._service.submit_files(by_receipt)
            for entry in good:
                self._thread.call(self._move, taken, entry, ACCEPTED)
                self._metrics.spool_files[ACCEPTED] += 1
        self._leftovers = False

    def _read(self, folder: int, entry: str, name: str) -> list[Job]:
        if not stat.S_ISREG(os.lstat(entry, dir_fd=folder).st_mode):
            raise Invalid(f"{name}: not a regular file; copy the job here instead of linking it")
        try:
            fd = os.open(entry, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        except PermissionError:
            raise Invalid(f"{name}: crawld may not read it; give its group read access") from None
        with open(fd, "rb") as file:
            return self._service.read(file.read(MAX_SIZE + 1) or b"", name)

    def _reject(self, taken: int, entry: str, problems: str) -> None:
        with self._folder(REJECTED) as rejected:
            _write_note(rejected, _name_in(entry), problems)
        self._move(taken, entry, REJECTED)
        self._metrics.spool_files[REJECTED] += 1
        for line in problems.splitlines()[:5]:
            log.warning("rejected %s", line)

    def _move(self, taken: int, entry: str, result: str) -> None:
        name = _name_in(entry)
        with self._folder(result) as folder:
            _remove(folder, name)
            os.rename(entry, name, src_dir_fd=taken, dst_dir_fd=folder)
        if result == ACCEPTED:  # an earlier version's rejection is out of date
            with self._folder(REJECTED) as rejected:
                _remove(rejected, name + NOTE)
                _remove(rejected, name)

    @contextlib.contextmanager
    def _folder(self, name: str) -> Iterator[int]:
        with contextlib.suppress(FileExistsError):
            os.mkdir(self._path / name)
        fd = os.open(self._path / name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            yield fd
        finally:
            os.close(fd)


def _is_job_file(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml")) and not name.startswith((".", "#", "~"))


def _receipt_in(entry: str) -> str:
    return entry.partition("-")[0]


def _name_in(entry: str) -> str:
    return entry.partition("-")[2]


def _write_note(rejected: int, name: str, problems: str) -> None:
    _remove(rejected, name + NOTE)
    fd = os.open(name + NOTE, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=rejected)
    with open(fd, "w", encoding="utf-8", errors="backslashreplace") as file:
        file.write(f"{problems}\n")


def _remove(folder: int, name: str) -> None:
    try:
        os.unlink(name, dir_fd=folder)
    except FileNotFoundError:
        pass
    except IsADirectoryError:
        os.rename(name, secrets.token_hex(8), src_dir_fd=folder, dst_dir_fd=folder)
