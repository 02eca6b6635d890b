"""Errors that are shown to people as they stand, without a traceback."""


class Fatal(Exception):
    """crawld cannot go on. The message names the thing, the cause and the fix."""

    exit_status = 1


class Invalid(Fatal):
    """Bad usage, a bad job or bad settings. The message has one line for each problem."""

    exit_status = 2


class NotFound(Invalid):
    """There is no such job, run or file."""
