"""Runs crawld, and kills it with SIGKILL when a step is reached for the nth time.

    python -m tests.support.crashing STEP N ARGS...

The product has no hooks for this: each step is a function that is wrapped from here.
"""

import itertools
import os
import pkgutil
import signal
import sys
from pathlib import Path

from crawld.__main__ import main
from tests.support.audits.plugin import VICTIM

IN_PLUGIN = ("within", "a parser child")
HISTORY_STEPS = {
    "history: run noted": ("after", "crawld.history.updating:Updater.begin"),
    "history: a line, not committed": ("after", "crawld.history.updating:Updater._apply"),
    "history: a slice committed": ("after", "crawld.history.updating:Updater.apply_some"),
    "history: done": ("after", "crawld.history.updating:Updater.end"),
}
# In the order in which a job meets them. A store function returns just before its COMMIT.
STEPS = {
    "intake: file taken": ("before", "crawld.api.spool:Spool._read"),
    "intake: job stored, not committed": ("after", "crawld.store.jobs:submit_files"),
    "intake: job committed, file not moved": ("before", "crawld.api.spool:Spool._move"),
    "intake: file moved": ("after", "crawld.api.spool:Spool._move"),
    "update: feed noted, not committed": ("after", "crawld.store.updates.news:_remember"),
    "update: news marked, not committed": ("after", "crawld.store.updates.news:mark"),
    "update: pages chosen, not committed": ("after", "crawld.store.updates.planning:ask_for_more"),
    "update: visits noted, not committed": ("after", "crawld.store.updates.visits:record"),
    "plug-in: in a page": IN_PLUGIN,
    "commit: segment has a row, no file": ("before", "crawld.files.segment:Appender.__enter__"),
    "commit: half a write": ("torn", "crawld.files.segment:Appender.write"),
    "commit: written, not synced": ("before", "os:fdatasync"),
    "commit: JSONL synced": ("after", "crawld.files.segment:append"),
    "commit: feed written": ("after", "crawld.outputs.changes.output:ChangeFeed.append"),
    "commit: items written": ("after", "crawld.outputs.items.output:ItemTables.append"),
    "commit: WARC synced": ("before", "crawld.outputs.transactions:commit_batch"),
    "commit: rows settled, not committed": ("after", "crawld.outputs.transactions:commit_batch"),
    "commit: committed": ("before", "crawld.outputs.open_segments:OpenSegments.committed"),
    "seal: not begun": ("before", "crawld.files.segment:seal"),
    "seal: cut back, not renamed": ("before", "os:replace"),
    "seal: renamed": ("after", "os:replace"),
    "seal: marked, not committed": ("after", "crawld.store.segments:mark_sealed"),
    "end: sealing, not committed": ("after", "crawld.store.runs:begin_sealing"),
    "end: verdicts, not committed": ("after", "crawld.outputs.changes.verdicts:step"),
    "end: index being written": ("before", "crawld.files.sorter:Sorter.__iter__"),
    **HISTORY_STEPS,
    "end: items as JSONL, not as CSV": ("before", "crawld.outputs.items.output:_rows"),
    "end: drafts written": ("before", "crawld.outputs.ending:Ending.release"),
    "end: a draft renamed": ("after", "crawld.files.durable:rename"),
    "end: index written": ("before", "crawld.files.manifest:publish"),
    "end: manifest written": ("before", "crawld.files.durable:point"),
    "end: latest moved, not committed": ("after", "crawld.outputs.transactions:end_run"),
    "deliver: claimed": ("before", "crawld.deliver.worker:DeliveryWorker._send"),
    "deliver: sent, not noted": ("after", "crawld.deliver.worker:DeliveryWorker._send"),
    "deliver: noted, not committed": ("after", "crawld.deliver.claims:advance"),
    "deliver: noted": ("after", "crawld.deliver.worker:DeliveryWorker._advance"),
}


def steps_of(*phases, updates=False):
    """Those that a job with `items` meets in these phases, or else one with a budget."""
    lacks = "items" if updates else "update"
    return [step for step in STEPS if step.startswith(phases) and lacks not in step]


def wrap(step, is_due, act):
    """Have `act` called at the step, whenever `is_due` says so as the step's function is called."""
    when, target = STEPS[step]
    path, _, name = target.replace(":", ".").rpartition(".")
    owner = pkgutil.resolve_name(path)
    real = getattr(owner, name)

    def wrapped(*args, **kwargs):
        if not is_due():
            return real(*args, **kwargs)
        if when == "after":
            result = real(*args, **kwargs)
            act()
            return result
        if when == "torn":
            appender, data = args
            real(appender, data[: len(data) // 2])
            appender._file.flush()
        act()
        return real(*args, **kwargs)

    setattr(owner, name, wrapped)


def arm(step, nth):
    if STEPS[step] == IN_PLUGIN:
        Path(f"{VICTIM}-{os.getpid()}").touch()
        return
    calls = itertools.count(1)
    wrap(step, lambda: next(calls) == nth, lambda: os.kill(os.getpid(), signal.SIGKILL))


if __name__ == "__main__":
    arm(sys.argv.pop(1), int(sys.argv.pop(1)))
    main()
