"""Reads the dates that pages and headers give."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from crawld.model.units import format_time
from crawld.runtime.regex import regex

_SPELLINGS = ("%Y/%m/%d", "%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y")
_EARLIEST_YEAR = 1000  # software writes year 1 for a date that it lacks
_ISO = regex(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:?\d\d)?")
_TIME = regex(r"(?<![\d:])(\d\d?):(\d\d)(?::\d\d)?(?:\s?([ap])\.?m\b)?", re.I)
_MONTH = r"(?P<month>[^\W\d_]{3,})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|[.º])?"
_YEAR = r"(?P<year>\d{4})"
# Not 3/4/2031, which is March in one country and April in another.
_IN_WORDS = (
    rf"\b{_DAY} (?:of |de )?{_MONTH},? (?:de )?{_YEAR}(?!\d)",
    rf"\b{_MONTH} {_DAY},? {_YEAR}(?!\d)",
    rf"(?<!\d){_YEAR}(?:[-/.年]|년 )(?P<month>\d\d?)(?:[-/.月]|월 )(?P<day>\d\d?)(?!\d)",
    rf"(?<![\d.])(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}(?!\d)",
)
MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)


@lru_cache(maxsize=256)
def read_date(text: str) -> str | None:
    """As RFC 3339 in UTC, which is also assumed where no zone is given. None if it is no date."""
    seconds = seconds_in(text)
    return None if seconds is None else format_time(seconds)


def seconds_in(text: str) -> float | None:
    """The same date as a Unix time."""
    moment = _parse(text.strip()[:100])
    if moment is None or moment.year < _EARLIEST_YEAR:
        return None
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    is_placeholder = seconds == 0 or moment.year == datetime.max.year
    return None if is_placeholder else seconds


def date_in(text: str, language: str | None) -> str | None:
    """Like `read_date`, of a sentence. Of several dates, the first that has a time after it."""
    exact = _ISO.search(text)
    if date := read_date(exact[0] if exact else text):
        return date
    moments = []
    for found in (each for form in _IN_WORDS for each in re.finditer(form, text)):
        time = _TIME.search(text[found.end() : found.end() + 25])
        hour, minute, half = time.groups() if time else (0, 0, None)
        hour = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
        with suppress(ValueError):
            month = _month(found["month"].lower(), language)
            moment = datetime(int(found["year"]), month, int(found["day"]), hour, int(minute))
            moments.append((not time, found.start(), moment.isoformat()))
    return read_date(min(moments)[2]) if moments else None


def _month(name: str, language: str | None) -> int:
    """Its number, or 0."""
    if name.isdigit():
        return int(name)
    english = (n for n, month in enumerate(MONTHS, 1) if month.startswith(name))
    return month_names(language).get(name) or next(english, 0)


@lru_cache(maxsize=32)
def month_names(language: str | None) -> dict[str, int]:
    """In lower case, of a language other than English."""
    code = re.split("[-_]", (language or "en").lower())[0]
    if code == "en":
        return {}
    from babel import Locale, UnknownLocaleError  # slow to load

    try:
        contexts = Locale.parse(code).months.values()
    except (ValueError, UnknownLocaleError):
        return {}
    forms = [each[width] for each in contexts for width in ("abbreviated", "wide")]
    return {name.lower().rstrip("."): number for form in forms for number, name in form.items()}


def _parse(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text.removesuffix(" UTC"))
    from email.utils import parsedate_to_datetime  # slow to load

    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text)
    for spelling in _SPELLINGS:
        with suppress(ValueError):
            return datetime.strptime(text, spelling)
    return None
