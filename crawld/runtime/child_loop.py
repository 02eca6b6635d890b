"""The child's side of `crawld.runtime.child`. It must not import gevent."""

import ctypes
import os
import resource
import signal
import struct
import sys
from collections.abc import Callable

from crawld.runtime.heap import keep_freed_memory

HEADER = struct.Struct("!I")
MEMORY_LIMIT = 2 * 1024**3
MOST_KEPT = 200_000_000  # bytes of memory, after an answer

_PR_SET_PDEATHSIG = 1


def serve(answer: Callable[[bytes], bytes], memory_limit: int = MEMORY_LIMIT) -> None:
    """Answer requests from standard input until it closes or the parent dies.

    A child that has grown ends too, since libraries seldom give memory back. It is then replaced.
    """
    # A closed pipe alone would not end a child that is deep in a hostile page.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    inherited = resource.getrlimit(resource.RLIMIT_AS)[0]
    if inherited == resource.RLIM_INFINITY or inherited > memory_limit:
        resource.setrlimit(resource.RLIMIT_AS, (memory_limit, memory_limit))
    if os.getppid() != int(sys.argv[1]):
        return
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the parent may need us while it drains
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    keep_freed_memory()
    requests = os.fdopen(0, "rb")
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library's stray print must not corrupt the pipe
    statm = os.open("/proc/self/statm", os.O_RDONLY)
    while len(header := requests.read(HEADER.size)) == HEADER.size:
        (size,) = HEADER.unpack(header)
        if len(request := requests.read(size)) < size:
            return
        reply = answer(request)
        answers.write(HEADER.pack(len(reply)) + reply)
        answers.flush()
        if int(os.pread(statm, 100, 0).split()[1]) * resource.getpagesize() > MOST_KEPT:
            return
