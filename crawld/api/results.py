"""What runs have published, as it lies in the output folder. Every node of a cluster sees it."""

import os
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from crawld.files import manifest
from crawld.model.errors import NotFound
from crawld.model.files import File, Manifest, run_folder
from crawld.model.units import quoted
from crawld.runtime.thread import Thread


class Opened(NamedTuple):
    """A file that its manifest lists. The caller closes it."""

    listed: File
    descriptor: int


class Results:
    """A job's name must be a valid one. A removed job's runs are still there."""

    def __init__(self, output_dir: Path) -> None:
        self._root = output_dir

    def manifests(self, job: str, before: int | None, most: int) -> list[Manifest]:
        """Of the runs that have ended, newest first."""
        with closing(Thread()) as thread:
            return thread.call(self._manifests, job, before, most)

    def manifest(self, job: str, run: int) -> Manifest:
        with closing(Thread()) as thread:
            return thread.call(self._manifest, job, run)

    def open(self, job: str, run: int, name: str) -> Opened:
        with closing(Thread()) as thread:
            return thread.call(self._open, job, run, name)

    def _manifests(self, job: str, before: int | None, most: int) -> list[Manifest]:
        found: list[Manifest] = []
        for number, folder in sorted(manifest.run_folders(self._root / job).items(), reverse=True):
            is_wanted = len(found) < most and (before is None or number < before)
            ended = manifest.read(folder) if is_wanted else None
            if ended:
                found.append(ended)
        return found

    def _manifest(self, job: str, run: int) -> Manifest:
        ended = manifest.read(self._root / run_folder(job, run))
        if not ended:
            raise NotFound(f"job {quoted(job)} has no run {run} that has ended")
        return ended

    def _open(self, job: str, run: int, name: str) -> Opened:
        listed = next((file for file in self._manifest(job, run).files if file.name == name), None)
        if not listed:
            raise NotFound(f"the manifest of run {run} lists no file {quoted(name)}")
        path = self._root / run_folder(job, run) / name
        if not manifest.is_intact(path, listed.size) or path.is_symlink():
            raise NotFound(f"{name} has been deleted or altered since run {run} published it")
        return Opened(listed, os.open(path, os.O_RDONLY | os.O_NOFOLLOW))
