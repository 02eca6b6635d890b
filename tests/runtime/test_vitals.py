import subprocess
import sys
import time
from contextlib import closing

import gevent
import pytest
from gevent.event import Event

from crawld.runtime.heartbeat import beat
from crawld.runtime.thread import Thread
from crawld.runtime.vitals import Vitals

STUCK = """
import gevent, time
from crawld.runtime import vitals
vitals.STUCK_AFTER = 1
vitals.Vitals().spawn("committer", lambda: time.sleep(120))
gevent.sleep(120)
"""


@pytest.mark.parametrize("error", [OSError, gevent.Timeout, gevent.GreenletExit, None])
def test_a_part_that_ends_in_any_way_is_a_death(error):
    def loop():
        if error:
            raise error

    vitals = Vitals()
    vitals.spawn("part", loop)
    assert vitals.died.wait(30)
    assert isinstance(vitals.cause, error or RuntimeError)
    vitals.stop_all()


def test_a_part_that_is_stopped_is_no_death():
    vitals = Vitals()
    vitals.spawn("part", lambda: gevent.sleep(120))
    gevent.sleep(0)
    vitals.stop_all()
    assert not vitals.died.is_set()


def test_a_beat_on_a_thread_counts_for_the_part_that_called_it_and_for_no_other():
    has_beaten = Event()

    def loop():
        thread.call(beat)
        has_beaten.set()
        gevent.sleep(120)

    vitals = Vitals()
    with closing(Thread()) as thread:
        vitals.spawn("part", loop)
        assert has_beaten.wait(30)
        assert vitals.all_beat_since(0, ["part"])
        later = time.monotonic()
        thread.call(beat)
        assert not vitals.all_beat_since(later, ["part"])
    vitals.stop_all()


def test_a_blocked_hub_ends_the_process():
    done = subprocess.run([sys.executable, "-c", STUCK], capture_output=True, text=True)
    assert done.returncode == 1 and "the committer is stuck" in done.stderr
