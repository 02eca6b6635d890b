"""A job's run folders: their manifests, the `latest` link, and their listing and deletion."""

import re
import shutil
from pathlib import Path

import msgspec

from crawld.files import durable
from crawld.model.files import Manifest, run_folder

MANIFEST = "manifest.json"

_NUMBER = re.compile("[0-9]{1,9}")


def publish(root: Path, manifest: Manifest) -> None:
    folder = root / run_folder(manifest.job, manifest.run)
    text = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    durable.write_whole(folder / MANIFEST, [text])
    latest = folder.parent / "latest"
    # A node that was frozen here may wake after later runs have ended.
    overtaken = latest.exists() and latest.resolve().name.zfill(10) > folder.name.zfill(10)
    if manifest.state == "finished" and not overtaken:
        durable.point(latest, folder.name)


def read(folder: Path) -> Manifest | None:
    """None if the run has not ended, or its manifest is gone or damaged."""
    try:
        return msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return None


def listed_files(folder: Path) -> dict[str, int] | None:
    """The size of each of a run's files, by name. None if its manifest is gone or damaged."""
    durable.check_mounted(folder.parent)
    manifest = read(folder)
    return {file.name: file.size for file in manifest.files} if manifest else None


def is_intact(path: Path, size: int) -> bool:
    return path.is_file() and path.stat().st_size == size


def delete_run(root: Path, job: str, number: int) -> None:
    """The manifest goes first, so that what is left at any moment is not taken for a whole run."""
    folder = root / run_folder(job, number)
    (folder / MANIFEST).unlink(missing_ok=True)
    if folder.exists():
        shutil.rmtree(folder)


def last_number(root: Path, job: str) -> int:
    """The highest run in the job's folder. A new database must not write over old output."""
    return max(run_folders(root / job), default=0)


def run_folders(job_folder: Path) -> dict[int, Path]:
    """By their runs' numbers."""
    try:
        paths = list(job_folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    return {int(path.name): path for path in paths if _NUMBER.fullmatch(path.name)}
