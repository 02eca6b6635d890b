"""Logging to standard error. One record is one line, whatever a page put in its message."""

import json
import logging
import os
import sys

import click

from crawld.model.settings import Log
from crawld.model.units import format_time, printable

_SYSLOG = {"DEBUG": 7, "INFO": 6, "WARNING": 4, "ERROR": 3, "CRITICAL": 2}


class _Lines(logging.Formatter):
    def __init__(self, style: str) -> None:
        super().__init__()
        self._json = style == "json"
        self._journal = _on_journal()

    def format(self, record: logging.LogRecord) -> str:
        time = format_time(record.created)
        level = record.levelname.lower()
        trace = self.formatException(record.exc_info) if record.exc_info else None
        # journald reads the priority from the start of each line, and adds the time itself.
        priority = f"<{_SYSLOG.get(record.levelname, 6)}>" if self._journal else ""
        if self._json:
            fields = {"time": time, "level": level, "message": record.getMessage()}
            return priority + json.dumps(fields | ({"traceback": trace} if trace else {}))
        lines = [(priority or f"{time} {level}: ") + printable(record.getMessage())]
        lines += [f"{priority}    {printable(part)}" for part in trace.split("\n")] if trace else []
        return "\n".join(lines)


class _ToStderr(logging.Handler):
    """Looks up `sys.stderr` each time, because the progress bar puts its own there."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(f"{self.format(record)}\n")
            sys.stderr.flush()
        except (OSError, ValueError):
            pass  # a full or closed log must not stop the crawl


def start_in_foreground(settings: Log) -> None:
    """A command shows its own progress, so it logs no more than warnings."""
    start("error" if settings.level == "error" else "warning", settings.format)


def start(level: str, style: str = "text") -> None:
    handler = _ToStderr()
    handler.setFormatter(_Lines(style))
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("crawld").setLevel(level.upper())


def tell(level: str, line: str) -> None:
    """Write a command's own message, whatever the log's level. In the journal it has a priority."""
    priority = f"<{_SYSLOG[level]}>" if _on_journal() else ""
    click.echo(priority + printable(line), err=True)


def _on_journal() -> bool:
    """The variable is inherited, so it counts only if it names this very stream."""
    try:
        stream = os.fstat(2)
    except OSError:
        return False
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
