"""Keeps a foreground run to its own jobs, in a store that may have others."""

from collections.abc import Collection

Only = Collection[str] | None  # the jobs that this process works on; None for all


def among_jobs(only: Only, column: str = "job") -> tuple[str, list[list[str]]]:
    """A further condition of a WHERE, and its parameters."""
    return ("", []) if only is None else (f"AND {column} IN ?", [list(only)])
