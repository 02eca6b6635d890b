"""Lets the greenlets of a test run."""

import gevent

from tests.support.program import PATIENCE


def run_until(condition):
    with gevent.Timeout(PATIENCE, AssertionError("gave up waiting")):
        while not condition():
            gevent.sleep(0.001)
