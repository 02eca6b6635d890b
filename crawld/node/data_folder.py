"""Moves into a data folder: checks it, locks it and opens its store."""

import fcntl
import os
import resource
import secrets
import shutil
import socket
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from crawld.files import durable
from crawld.model.errors import Fatal
from crawld.model.settings import Settings
from crawld.runtime.extras import lack_of
from crawld.store import migrations, nodes, transfer
from crawld.store.database import Database, Dialect, Unavailable
from crawld.store.sqlite import Sqlite

DATABASE = "crawld.db"
OUTPUT_MARK = ".crawld-cluster"


class DataFolder(NamedTuple):
    """A data folder that this process has to itself."""

    home: str  # its own name, which it keeps from one start to the next
    store: Database
    query_store: Database  # a second connection, so that questions skip the queue


def open_data_folder(settings: Settings, stack: ExitStack) -> DataFolder:
    """Whatever is refused is refused before anything is changed. `stack` undoes the rest."""
    state = settings.state_dir
    for folder in (state, settings.output_dir):
        check_writable(folder)
    try:
        durable.make_folder(state.parent)
        state.mkdir(0o700, exist_ok=True)  # jobs, and so the database, may hold credentials
        stack.callback(os.close, _lock(state / "lock", settings))
        store = stack.enter_context(closing(Database(dialect(settings))))
        query_store = stack.enter_context(closing(Database(dialect(settings))))
        migrations.prepare(store)
        durable.make_folder(settings.output_dir)
        if store.clustered:
            _check_output(store, settings.output_dir)
        shutil.rmtree(settings.scratch_dir, ignore_errors=True)
        settings.scratch_dir.mkdir(exist_ok=True)
        home = _name(state / "node")
    except OSError as error:
        raise Fatal(f"cannot use {error.filename or state}: {error.strerror}") from None
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return DataFolder(home, store, query_store)


def dialect(settings: Settings) -> Dialect:
    if not settings.database:
        return Sqlite(settings.state_dir / DATABASE)
    if lack := lack_of("postgres"):
        raise Fatal(f"database: {lack}")
    from crawld.store.postgres import Postgres

    return Postgres(settings.database, settings.lease)


def move_to_postgres(settings: Settings, url: str) -> dict[str, int]:
    """The SQLite file is left as it is. Returns the rows copied, by table."""
    path = settings.state_dir / DATABASE
    if not path.exists():
        raise Fatal(f"there is no state to move: {path} does not exist")
    with ExitStack() as stack:
        open_data_folder(replace(settings, database=None), stack)
        target = Database(dialect(replace(settings, database=url)))
        stack.callback(target.close)
        try:
            migrations.prepare(target)
            return target.write(transfer.copy_from, path)
        except Unavailable as error:
            raise Fatal(f"cannot use the database: {error}") from None


def check_writable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not existing.is_dir():
        raise Fatal(f"cannot use {folder}: {existing} is not a folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise Fatal(f"cannot write to {existing}; give this user access, or choose another folder")


def _check_output(store: Database, output: Path) -> None:
    """Nodes that wrote to different folders would publish runs with files missing."""
    path = output / OUTPUT_MARK
    mark = store.write(nodes.output_mark, lambda: _name(path))
    if not path.exists() or path.read_text().strip() != mark:
        fix = f"point `output` at that one, with its {OUTPUT_MARK}, and see that it is mounted"
        raise Fatal(f"{output} is not the output folder of this database's other nodes; {fix}")


def _lock(path: Path, settings: Settings) -> int:
    fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(fd)
        fix = "a daemon takes jobs by `crawld submit`; or stop it, or give another folder as --data"
        raise Fatal(f"another crawld is using {settings.data}; {fix}") from None
    return fd


def _name(path: Path) -> str:
    if not path.exists():
        durable.write_whole(path, [f"{socket.gethostname()}-{secrets.token_hex(3)}\n".encode()])
    return path.read_text().strip()
