"""Threads that each repeat one step, and whose failures reach the main thread."""

import threading
import time

from tests.support.audits.checks import Failed

LONGEST_WAIT = 300.0  # seconds; on a busy machine, a run in a cluster takes minutes


class Loops:
    def __init__(self):
        self._threads = []
        self._errors = []
        self._stopping = threading.Event()

    def start(self, step, every):
        thread = threading.Thread(target=self._repeat, args=(step, every), daemon=True)
        self._threads.append(thread)
        thread.start()

    def sleep(self, seconds):
        """Raises a step's failure as soon as there is one."""
        self._stopping.wait(max(0, seconds))
        if self._errors:
            raise self._errors[0]

    def wait_for(self, condition, complaint, every=0.2):
        deadline = time.monotonic() + LONGEST_WAIT
        while not condition():
            if time.monotonic() > deadline:
                raise Failed(complaint())
            self.sleep(every)

    def stop(self):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, step, every):
        try:
            while not self._stopping.wait(every):
                step()
        except Exception as error:
            self._errors.append(error)
            self._stopping.set()
