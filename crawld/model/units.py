"""Durations, sizes, counts and times, as people write and read them."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from decimal import Decimal

from crawld.runtime.regex import regex

HIDDEN = "[hidden]"

_MAY_QUOTE = ContextVar("may_quote", default=True)
_NUMBER = r"(?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?:e[+-]?[0-9]{1,2})?"
_QUANTITY = regex(rf"\s*\+?({_NUMBER})\s*([a-z]*)\s*")
_GROUPED = regex(r"[1-9][0-9]{0,2}([,_ '\u202f\u2009])[0-9]{3}(?:\1[0-9]{3})*")
# What could drive a terminal, or turn text around.
_CONTROLS = regex("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CENTURY = 100 * 365 * 86400
_LARGEST = 2**62

_SECONDS = {
    name: Decimal(seconds)
    for names, seconds in {
        "ms msec millisecond milliseconds": "0.001",
        "s sec secs second seconds": "1",
        "m min mins minute minutes": "60",
        "h hr hrs hour hours": "3600",
        "d day days": "86400",
        "w week weeks": "604800",
    }.items()
    for name in names.split()
}
_BYTES = {"": 1, "b": 1, "byte": 1, "bytes": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}


def parse_duration(text: str) -> float:
    """Seconds in `30`, `500ms`, `2 m` or `1h30m`."""
    if re.fullmatch(rf"\s*{_NUMBER}\s*M\s*", text):
        raise ValueError(f"{quoted(text)} could be minutes or months; write it like 1m or 30d")
    lowered = text.lower()
    position = 0
    total = Decimal(0)
    while match := _QUANTITY.match(lowered, position):
        number, unit = match.groups()
        if not unit and match.span() == (0, len(lowered)):
            unit = "s"
        if unit not in _SECONDS:
            break
        total += Decimal(number) * _SECONDS[unit]
        position = match.end()
        if position == len(lowered):
            if total > _CENTURY:
                raise ValueError(f"{quoted(text)} is longer than 100 years")
            return float(total)
    raise ValueError(f"{quoted(text)} is not a duration; write it like 500ms, 30s, 2m, 1h or 7d")


def parse_size(text: str) -> int:
    """Bytes in `1024`, `10MB` or `1.5 GiB`."""
    match = _QUANTITY.fullmatch(_ungrouped(text).lower())
    if not match or match[2] not in _BYTES:
        raise ValueError(f"{quoted(text)} is not a size; write it like 500KB, 10MB or 1GiB")
    return _whole(Decimal(match[1]) * _BYTES[match[2]], text, exact=_BYTES[match[2]] == 1)


def parse_count(text: str) -> int:
    """The whole number in `100`, `100.0` or `100,000`."""
    match = _QUANTITY.fullmatch(_ungrouped(text).lower())
    if not match or match[2]:
        raise ValueError(f"{quoted(text)} is not a whole number of 0 or more")
    return _whole(Decimal(match[1]), text, exact=True)


def _ungrouped(text: str) -> str:
    return re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else text


def _whole(number: Decimal, text: str, exact: bool) -> int:
    if number > _LARGEST:
        raise ValueError(f"{quoted(text)} is too large")
    # 1.000 is one to some people and a thousand to others.
    if exact and (number != int(number) or re.fullmatch(r"[0-9]{1,3}\.[0-9]{3}", text)):
        raise ValueError(f"{quoted(text)} is not a whole number; write it with digits alone")
    return int(number)


@contextmanager
def quoting(is_allowed: bool) -> Iterator[None]:
    """Says whether the messages that are made within this may repeat the text that is read."""
    before = _MAY_QUOTE.set(is_allowed)
    try:
        yield
    finally:
        _MAY_QUOTE.reset(before)


def may_quote() -> bool:
    return _MAY_QUOTE.get()


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(text: str) -> str:
    """`text` for a message: in quotes, short and on one line."""
    if not may_quote():
        return f'"{HIDDEN}"'
    return f'"{printable(text if len(text) <= 80 else text[:77] + "...")}"'


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that it cannot drive a terminal or a log."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def without_controls(text: str) -> str:
    """Like `printable`, but lines, tabs and the joiners that some scripts need all stay."""
    return text if text.isprintable() else _CONTROLS.sub(lambda match: printable(match[0]), text)


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.3g}s" if seconds >= 1 or not seconds else f"{seconds * 1000:.0f}ms"
    for large, large_size, small, small_size in (("d", 86400, "h", 3600), ("h", 3600, "m", 60)):
        if seconds >= large_size:
            whole = int(seconds // large_size)
            rest = int(seconds % large_size // small_size)
            return f"{whole}{large}" + (f"{rest}{small}" if rest else "")
    return f"{int(seconds // 60)}m" + (f"{int(seconds % 60)}s" if int(seconds % 60) else "")


def format_size(size: float) -> str:
    for unit in ("B", "KB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"


def seconds_of(moment: float | str) -> float:
    """Since the epoch, also of what `format_time` has written."""
    return datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment


def format_time(seconds: float) -> str:
    """RFC 3339 in UTC, to the millisecond."""
    whole, millis = divmod(round(seconds * 1000), 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(whole))}.{millis:03}Z"
