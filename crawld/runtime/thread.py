"""A real thread for blocking calls, which it runs one at a time and in order."""

from collections.abc import Callable
from contextvars import copy_context
from typing import ParamSpec, TypeVar, cast

from gevent.threadpool import ThreadPool

P = ParamSpec("P")
R = TypeVar("R")


class Thread:
    """One thread, so that what runs on it needs no locks."""

    def __init__(self) -> None:
        self._pool = ThreadPool(1)

    def call(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Block this greenlet alone until `function` returns or raises on the thread."""

        def attempt() -> tuple[R] | Exception:
            try:
                return (function(*args, **kwargs),)
            except Exception as error:  # gevent would print it as well as pass it on
                return error

        outcome = cast("tuple[R] | Exception", self._pool.spawn(copy_context().run, attempt).get())
        if not isinstance(outcome, Exception):
            return outcome[0]
        try:
            raise outcome
        finally:
            del outcome  # its traceback has this frame, and that cycle would keep the arguments

    def close(self) -> None:
        self._pool.kill()
