"""Logging to standard error. One record is one line, whatever a page put in its message."""

import logging
import sys
from typing import Any

from crawld.model.units import format_time, printable


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = record.levelname.lower()
        line = f"{format_time(record.created)} {level}: {printable(record.getMessage())}"
        if record.exc_info:
            trace = self.formatException(record.exc_info).split("\n")
            line += "".join(f"\n    {printable(part)}" for part in trace)
        return line


class _ToStderr(logging.Handler):
    """Looks up `sys.stderr` each time, because the progress bar puts its own there."""

    def emit(self, record: Any) -> None:
        try:
            sys.stderr.write(f"{self.format(record)}\n")
            sys.stderr.flush()
        except (OSError, ValueError):
            pass  # a full or closed log must not stop the crawl


def start(level: str) -> None:
    handler = _ToStderr()
    handler.setFormatter(_Plain())
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("crawld").setLevel(level.upper())
