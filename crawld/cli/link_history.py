"""What `crawld links` keeps beside its reports: what they are of, and the links still broken."""

import fcntl
import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from crawld.cli.views import say
from crawld.files import durable
from crawld.model.errors import Fatal
from crawld.model.job import Job
from crawld.node.data_folder import check_writable
from crawld.outputs.links import history
from crawld.outputs.links.problems import Remembered
from crawld.store.database import Database

_TARGET = "target"
_HISTORY = "history.jsonl"
_ROOT = b'"folder:/'  # stands for the URL at which a folder is served, which depends on --base


@contextmanager
def reports_of(target: str, output_dir: Path, name: str) -> Iterator[str]:
    """The name of the folder for a target's reports, which the caller then has to itself.

    The first target to ask for `name` keeps it, and the others get `name-2` and so on.
    """
    line = f"{json.dumps(target)}\n"
    for number in itertools.count(1):
        folder = output_dir / (name if number == 1 else f"{name}-{number}")
        check_writable(folder)
        try:
            durable.make_folder(folder)
            file = open(folder / _TARGET, "a+", errors="replace")  # noqa: SIM115 - just below
        except OSError as error:
            raise Fatal(f"cannot use {error.filename}: {error.strerror}") from None
        with file:
            if not file.tell():  # two may both append, and then the first line decides
                file.write(line)
            file.seek(0)
            if file.readline() != line:
                continue
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                say(f"Waiting for the check that is writing to {folder}", err=True)
                fcntl.flock(file, fcntl.LOCK_EX)
            yield folder.name
            return


def load(store: Database, job: Job, output_dir: Path) -> None:
    """Give a new store the history that the last check has left."""
    path = output_dir / job.name / _HISTORY
    try:
        with open(path, "rb") as lines:
            rows = (_checked(line.rstrip().replace(_ROOT, _root_of(job))) for line in lines)
            store.write(history.adopt, job.name, rows)
    except FileNotFoundError:
        pass
    except msgspec.DecodeError:
        say(f"warning: {path} is damaged, so every problem counts as new", err=True)
    except OSError as error:
        raise Fatal(f"cannot read {path}: {error.strerror}") from None


def save(store: Database, job: Job, output_dir: Path) -> None:
    path = output_dir / job.name / _HISTORY
    rows = itertools.chain.from_iterable(history.read(store, job.name))
    try:
        durable.write_whole(path, (row.replace(_root_of(job), _ROOT) + b"\n" for row in rows))
    except OSError as error:
        raise Fatal(f"cannot write {path}: {error.strerror}") from None


def _checked(row: bytes) -> bytes:
    msgspec.json.decode(row, type=Remembered)
    return row


def _root_of(job: Job) -> bytes:
    return f'"{job.folder.root}'.encode() if job.folder else _ROOT
