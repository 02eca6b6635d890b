"""Runs crawld with one more greenlet, which keeps writing the number of live ones to a file.

python -m tests.support.soak.counting FILE ARGS...
"""

import gc
import sys
from pathlib import Path

import gevent
from greenlet import greenlet

from crawld.__main__ import main

EVERY = 2.0


def count_greenlets():
    return sum(1 for each in gc.get_objects() if issubclass(type(each), greenlet) and not each.dead)


def keep_counting(path):
    draft = path.with_suffix(".new")
    while True:
        gevent.sleep(EVERY)
        draft.write_text(str(count_greenlets()))
        draft.replace(path)


if __name__ == "__main__":
    gevent.spawn(keep_counting, Path(sys.argv.pop(1)))
    main()
