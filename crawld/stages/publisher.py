"""The publisher: writes a sealed run's last files, and ends the run.

Every step may be repeated, so after a crash it simply starts over.
"""

import errno
import logging
import shutil
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from gevent.lock import Semaphore
from msgspec.structs import replace

from crawld.files import durable, manifest
from crawld.model.errors import Fatal
from crawld.model.files import Manifest
from crawld.model.units import format_size
from crawld.node.current_settings import CurrentSettings
from crawld.node.identity import Identity
from crawld.node.problems import Problems, Subject, Topic
from crawld.node.stage import Stage
from crawld.node.wakeups import Wakeups
from crawld.outputs import transactions
from crawld.outputs.base import Output
from crawld.outputs.ending import Ending, RunSpoilt
from crawld.outputs.table import KEPT_PAGES, outputs_of
from crawld.runtime.heartbeat import beat
from crawld.store import pages, runs
from crawld.store.database import Database, Unavailable
from crawld.store.updates import course

log = logging.getLogger(__name__)

T = TypeVar("T")

AT_ONCE = 3  # runs; the report of a large one takes minutes
LOOK_EVERY = 10.0
RETRY_AFTER = 1.0
RETRY_FULL_AFTER = 3600.0  # even without more room, since a quota does not show in the free space
SPARE_ROOM = 1_000_000  # bytes


@dataclass(eq=False, repr=False)
class Publisher(Stage):
    """A run's files become visible only while it is this node's."""

    name = "publisher"

    _store: Database
    _identity: Identity
    _settings: CurrentSettings
    _problems: Problems
    _wakeups: Wakeups

    def __post_init__(self) -> None:
        self.wake = self._wakeups.publisher
        self._output_dir = self._settings.get().output_dir
        self._claiming = Semaphore()
        self._under_way: dict[int, int] = {}  # runs, and the bytes that each is about to write
        self._filled: dict[int, tuple[int, float]] = {}  # the room that each waits for, until when
        self._newest_first = False  # every other time, so that a short run waits behind no crowd

    @property
    def quiet(self) -> bool:
        return not self._under_way

    def step(self) -> float:
        """Publish one run, if any is sealed. The engine has `AT_ONCE` greenlets do so."""
        sealed = self._claim()
        if not sealed:
            return LOOK_EVERY
        ending = Ending(sealed, self._store, self._settings.get(), self._identity.home)
        try:
            with closing(ending.thread):
                return 0.0 if self._publish(ending) else RETRY_AFTER
        finally:
            del self._under_way[sealed.run]

    def _claim(self) -> runs.Sealed | None:
        name, only = self._identity.name, self._identity.only
        with self._claiming:
            self._newest_first = not self._newest_first
            busy = list(self._under_way)
            sealed = self._store.write(runs.claim_sealed, name, only, busy, self._newest_first)
            if sealed:
                self._under_way[sealed.run] = 0
        return sealed

    def _publish(self, ending: Ending) -> bool:
        """False if it is no use trying again at once."""
        topic = Topic(Subject.MANIFEST, ending.job.name)
        try:
            published = self._write_last_files(ending)
        except RunSpoilt as spoilt:
            if self._is_ours(ending.run):
                log.error("%s; the run has failed", spoilt)
                self._store.write(transactions.lose_output, ending.run, spoilt.parts)
            return True
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                ending.discard()  # first, so that the drafts' room counts as free
                wanted = min(_free(ending.scratch), _free(self._output_dir)) * 5 // 4 + SPARE_ROOM
                self._filled[ending.run] = (wanted, time.monotonic() + RETRY_FULL_AFTER)
            cause = f"cannot write {error.filename or ''}: {error.strerror}"
            self._problems.report(topic, cause if self._is_ours(ending.run) else None)
            return False
        finally:
            ending.discard()
        self._problems.report(topic, None)
        if published:
            self._end(ending, published)
        return True

    def _end(self, ending: Ending, published: Manifest) -> None:
        run, job, number = ending.run, published.job, published.run
        after = "" if published.complete else None
        while after is not None:
            beat()
            after = self._store.write(pages.forget_unseen, job, number, after, KEPT_PAGES)
        self._store.write(transactions.end_run, run, published, ending.last_steps)
        _log_ending(published)
        self._wakeups.run_ended(published.job)
        after = "" if published.complete and ending.job.updates else None
        while after is not None:
            beat()
            after = self._store.write(course.prune_plain_rows, run, after)

    def _write_last_files(self, ending: Ending) -> Manifest | None:
        """None if another node has taken the run over."""
        ending.thread.call(durable.make_folder, ending.folder)
        self._claim_room(ending)
        files = list(ending.manifest.files)
        for output in outputs_of(ending.job):
            self._attempt(output, output.decide, ending)
        for output in outputs_of(ending.job):
            files += self._attempt(output, output.finish, ending) or []
        if not self._is_ours(ending.run):  # what was read may have been pruned by then
            return None
        ending.release(files)
        published = replace(ending.manifest, files=files)
        ending.thread.call(manifest.publish, self._output_dir, published)
        return published

    def _claim_room(self, ending: Ending) -> None:
        """Parts are copied, so they must fit once more. Other files' sizes show only by trying."""
        ending.thread.call(ending.delete_leftovers)
        wanted, until = self._filled.get(ending.run, (0, 0.0))
        if time.monotonic() < until:
            _check_room(wanted, ending.folder, ending.scratch)
        self._filled.pop(ending.run, None)
        if ending.size_of_parts:
            promised = sum(self._under_way.values())
            _check_room(ending.size_of_parts + promised + SPARE_ROOM, ending.folder)
            self._under_way[ending.run] = ending.size_of_parts

    def _attempt(self, output: Output, work: Callable[[Ending], T], ending: Ending) -> T | None:
        """A bug costs the run this output's last files, and fails it. The rest is published."""
        try:
            return work(ending)
        except (RunSpoilt, OSError, Unavailable, Fatal):
            raise
        except Exception as bug:
            log.exception("%s: bug while finishing %s", ending.job.name, output.name)
            if ending.manifest.reason != "output_lost":
                raise RunSpoilt(f"{ending.job.name}: {output.name} is unfinished", []) from bug
            return None

    def _is_ours(self, run: int) -> bool:
        return self._store.write(runs.is_publishing, self._identity.name, run)


def _free(folder: Path) -> int:
    """Bytes. 0 if the folder has yet to be made."""
    return shutil.disk_usage(folder).free if folder.exists() else 0


def _check_room(wanted: int, *folders: Path) -> None:
    for folder in folders:
        if (free := _free(folder)) < wanted:
            sizes = f"{format_size(wanted)} of free space, and there is {format_size(free)}"
            raise OSError(0, f"the run's last files wait for {sizes}", str(folder))


def _log_ending(published: Manifest) -> None:
    outcomes = published.counts.outcomes
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items() if count)
    state = f"{published.state} ({published.reason})" if published.reason else published.state
    log.info("%s: run %d %s: %s", published.job, published.run, state, counts or "no URLs")
