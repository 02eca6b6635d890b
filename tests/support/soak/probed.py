"""Runs crawld so that the soak can count its greenlets, and halt it in mid-publishing.

    python -m tests.support.soak.probed ARGS...

It keeps writing the count to a file in its own folder. When it comes to a step of publishing for
which the folder above has a file, it takes that file, and waits until it has been deleted.
"""

import gc
import time
from functools import partial
from pathlib import Path

import gevent
from greenlet import greenlet

from crawld.__main__ import main
from tests.support import crashing

COUNT_EVERY = 2.0
GREENLETS = "greenlets"
HALTED = "halted"
# Those that lie outside the store's transactions, and that nothing but publishing comes to.
HALTING_STEPS = [
    "history: run noted",
    "history: a slice committed",
    "end: items as JSONL, not as CSV",
    "end: drafts written",
    "end: index written",
    "end: manifest written",
]


def count_greenlets():
    return sum(1 for each in gc.get_objects() if issubclass(type(each), greenlet) and not each.dead)


def keep_counting(path):
    draft = path.with_suffix(".new")
    while True:
        gevent.sleep(COUNT_EVERY)
        draft.write_text(str(count_greenlets()))
        draft.replace(path)


def halt_if_ordered(step):
    try:
        Path("..", step).rename(HALTED)
    except FileNotFoundError:
        return
    while Path(HALTED).exists():
        time.sleep(0.01)


if __name__ == "__main__":
    for step in HALTING_STEPS:
        crashing.wrap(step, lambda: True, partial(halt_if_ordered, step))
    gevent.spawn(keep_counting, Path(GREENLETS))
    main()
