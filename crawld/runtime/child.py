"""Child processes that answer length-prefixed requests over pipes.

The manager cannot interrupt code that holds the CPU, but it can interrupt a greenlet that waits
for a child. A child that is interrupted in mid-request is killed, never reused.
"""

import contextlib
import fcntl
import os
import runpy
import sys
from functools import partial

import gevent.os
from gevent import subprocess
from gevent.lock import Semaphore

from crawld.runtime.child_loop import HEADER

PIPE_SIZE = 1 << 20
PATIENCE = 0.5


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


class ChildDied(Exception):
    """The child ended before it had answered."""


class Child:
    """One process, which answers one request at a time."""

    def __init__(self, module: str, forks: bool = False) -> None:
        self.has_grown = False  # it has had a heavy request
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the parent, which drains first
            preexec_fn=partial(_become, module) if forks else None,
        )
        assert self._process.stdin and self._process.stdout
        self._pipes = (self._process.stdin, self._process.stdout)
        self._to, self._from = (pipe.fileno() for pipe in self._pipes)
        for fd in (self._to, self._from):
            os.set_blocking(fd, False)
            with contextlib.suppress(OSError, AttributeError):  # only saves context switches
                fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, PIPE_SIZE)

    def ask(self, request: bytes) -> bytes:
        unsent = memoryview(HEADER.pack(len(request)) + request)
        try:
            while unsent:
                unsent = unsent[gevent.os.nb_write(self._to, unsent) :]
        except BrokenPipeError:
            raise ChildDied from None
        return self._read(HEADER.unpack(self._read(HEADER.size))[0])

    def kill(self) -> None:
        """Does not block: the hub reaps the process."""
        self._process.kill()
        for pipe in self._pipes:
            pipe.close()

    def wait(self) -> None:
        self._process.wait()

    def _read(self, size: int) -> bytes:
        parts = []
        while size:
            part = gevent.os.nb_read(self._from, min(size, PIPE_SIZE))
            if not part:
                raise ChildDied
            parts.append(part)
            size -= len(part)
        return b"".join(parts)


def _become(module: str) -> None:
    """In place of a new interpreter, which would load again much that this one has."""
    try:
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        sys.argv[1:] = [str(os.getppid())]
        runpy.run_module(module, run_name="__main__")
    finally:
        os._exit(1)


class Children:
    """Starts children on demand, and keeps those that answered for the next request."""

    def __init__(self, module: str) -> None:
        self._module = module
        self.forks = False  # children are copies of this process; only for one that ends soon
        self._idle: list[Child] = []
        self._cores = Semaphore(usable_cores())

    def ask(self, request: bytes, heavy: bool = False) -> bytes:
        """Heavy requests go to the same few children, since each keeps the memory it has used."""
        if heavy:
            return self._ask_any(request, heavy)
        # Starting more children than cores gains nothing, unless those at work are taking long.
        if self._cores.linkcount():
            gevent.sleep(0)  # those who have waited go first
        has_core = self._cores.acquire(timeout=0 if self._idle else PATIENCE)
        try:
            return self._ask_any(request, heavy)
        finally:
            if has_core:
                self._cores.release()

    def _ask_any(self, request: bytes, heavy: bool) -> bytes:
        if self._idle:
            # A child that has served before may have ended for another cause than this request.
            # The second try is on a new one, so that a deadly request does not end them all.
            with contextlib.suppress(ChildDied):
                return self._ask(self._take_idle(heavy), request, heavy)
        return self._ask(Child(self._module, self.forks), request, heavy)

    def trim(self, keep: int = 0) -> None:
        while len(self._idle) > keep:
            child = self._idle.pop(0)
            child.kill()
            child.wait()

    def _take_idle(self, heavy: bool) -> Child:
        alike = [child for child in self._idle if child.has_grown == heavy]
        child = (alike or self._idle)[-1]
        self._idle.remove(child)
        return child

    def _ask(self, child: Child, request: bytes, heavy: bool) -> bytes:
        child.has_grown |= heavy
        try:
            answer = child.ask(request)
        except BaseException:
            child.kill()
            raise
        self._idle.append(child)
        return answer
