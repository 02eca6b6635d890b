"""Runs crawld, and kills it with SIGKILL when a step is reached for the nth time.

    python -m tests.support.crashing STEP N ARGS...

The product has no hooks for this: each step is a function that is wrapped from here.
"""

import itertools
import os
import pkgutil
import signal
import sys

from crawld.__main__ import main

# In the order in which a job meets them. A store function returns just before its COMMIT.
STEPS = {
    "intake: file taken": ("before", "crawld.api.spool:Spool._read"),
    "intake: job stored, not committed": ("after", "crawld.store.jobs:submit_files"),
    "intake: job committed, file not moved": ("before", "crawld.api.spool:Spool._move"),
    "intake: file moved": ("after", "crawld.api.spool:Spool._move"),
    "commit: segment has a row, no file": ("before", "crawld.files.segment:Appender.__enter__"),
    "commit: half a write": ("torn", "crawld.files.segment:Appender.write"),
    "commit: written, not synced": ("before", "os:fdatasync"),
    "commit: JSONL synced": ("after", "crawld.files.segment:append"),
    "commit: WARC synced": ("before", "crawld.outputs.transactions:commit_batch"),
    "commit: rows settled, not committed": ("after", "crawld.outputs.transactions:commit_batch"),
    "commit: committed": ("before", "crawld.outputs.open_segments:OpenSegments.committed"),
    "seal: not begun": ("before", "crawld.files.segment:seal"),
    "seal: cut back, not renamed": ("before", "os:replace"),
    "seal: renamed": ("after", "os:replace"),
    "seal: marked, not committed": ("after", "crawld.store.segments:mark_sealed"),
    "end: sealing, not committed": ("after", "crawld.store.runs:begin_sealing"),
    "end: index being written": ("before", "crawld.files.sorter:Sorter.__iter__"),
    "end: index written": ("before", "crawld.files.manifest:publish"),
    "end: manifest written": ("before", "crawld.files.durable:point"),
    "end: latest moved, not committed": ("after", "crawld.outputs.transactions:end_run"),
}
HISTORY_STEPS = {
    "history: run noted": ("after", "crawld.history.updating:Updater.begin"),
    "history: a line, not committed": ("after", "crawld.history.updating:Updater._apply"),
    "history: a slice committed": ("after", "crawld.history.updating:Updater.apply_some"),
    "history: done": ("after", "crawld.history.updating:Updater.end"),
}


def arm(step, nth):
    when, target = (STEPS | HISTORY_STEPS)[step]
    path, _, name = target.replace(":", ".").rpartition(".")
    owner, calls = pkgutil.resolve_name(path), itertools.count(1)
    real = getattr(owner, name)

    def wrapped(*args, **kwargs):
        if next(calls) != nth:
            return real(*args, **kwargs)
        if when == "after":
            real(*args, **kwargs)
        elif when == "torn":
            appender, data = args
            real(appender, data[: len(data) // 2])
            appender._file.flush()
        return os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, name, wrapped)


if __name__ == "__main__":
    arm(sys.argv.pop(1), int(sys.argv.pop(1)))
    main()
