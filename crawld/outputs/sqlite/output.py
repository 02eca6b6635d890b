"""`sqlite`: one file for a job, which is kept equal to its feed.

It is brought up to date from the finished feed, before the manifest. See `crawld.history`.
"""

import errno
import logging
import sqlite3
from pathlib import Path

from crawld.files.manifest import MANIFEST
from crawld.model.errors import Fatal
from crawld.model.files import HISTORY, File, run_folder
from crawld.outputs.base import Output
from crawld.outputs.ending import Ending

log = logging.getLogger(__name__)

_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class SiteDatabase(Output):
    """Most runs never need its code, so that is loaded on demand."""

    name = "sqlite"

    def lacks_pages(self, job_folder: Path, last_run: int) -> bool:
        from crawld.history import file, questions

        is_under_way = not (job_folder / run_folder("", last_run) / MANIFEST).exists()
        last_ended = last_run - is_under_way
        try:
            with file.reading(job_folder / HISTORY, patience=0.1) as db:
                return questions.newest_run(db) < last_ended
        except Fatal:
            return last_ended > 0 and not (job_folder / HISTORY).exists()

    def finish(self, ending: Ending) -> list[File]:
        from crawld.history.file import TooNew
        from crawld.outputs.sqlite import publishing

        path = ending.folder.parent / HISTORY
        try:
            return [publishing.publish(ending, path)] if ending.feed else []
        except (sqlite3.OperationalError, sqlite3.DatabaseError, TooNew) as error:
            name = str(getattr(error, "sqlite_errorname", ""))
            if name.startswith(_DAMAGED):
                aside = path.rename(path.with_name(f"{HISTORY}.damaged-{ending.manifest.run}"))
                log.error("%s is damaged, and is begun anew; the old one is %s", path, aside.name)
            elif not isinstance(error, sqlite3.OperationalError | TooNew):
                raise
            number = errno.ENOSPC if name == "SQLITE_FULL" else 0
            raise OSError(number, str(error), str(path)) from None  # the run waits, and tries again
