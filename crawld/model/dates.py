"""Reads the dates that pages and headers give."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

from crawld.model.units import format_time
from crawld.runtime.regex import regex

_SPELLINGS = ("%Y/%m/%d", "%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y")
_EARLIEST_YEAR = 1000  # software writes year 1 for a date that it lacks
_ISO = regex(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d(?::?\d\d)?)?")
_TIME = regex(
    r"(?<![\d:.])(?P<hour>\d\d?)"
    r"(?:(?:[:h]|\.(?=\d\d Uhr))(?P<minute>\d\d)(?::(?P<second>\d\d))?"
    r"|(?=\s?(?i:[ap]\.?m|uhr)\b))"
    r"(?:\s?(?P<half>[apAP])\.?[mM]\b\.?| Uhr)?"
    r"(?:\s?(?:UTC|GMT)?(?P<offset>(?<![\d])-\d\d:?\d\d|\+\d\d?(?::?\d\d)?)"
    r"|\s\(?(?P<zone>[A-Z][a-z]+/\w+|[A-Z]{1,4}[TZ]\b|UTC|MSK))?"
)
# Hours from UTC. Not IST or CST, each of which names several zones.
_ZONES = {"UTC": 0, "GMT": 0, "MEZ": 1, "MESZ": 2, "WET": 0, "WEST": 1}
_ZONES |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "BST": 1}
_ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_MONTH = r"(?P<month>[^\W\d_]{3,})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|[.º])?"
_YEAR = r"(?P<year>\d{4})"
# Not 3/4/2031, which is March in one country and April in another.
_IN_WORDS = (
    rf"\b{_DAY} (?:of |de )?{_MONTH},? (?:de )?{_YEAR}(?!\d)",
    rf"\b{_MONTH} {_DAY},? {_YEAR}(?!\d)",
    rf"(?<!\d){_YEAR}(?:[-/.年]|년 )(?P<month>\d\d?)(?:[-/.月]|월 )(?P<day>\d\d?)(?!\d)",
    rf"(?<![\d.])(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}(?!\d)",
    rf"(?<![\d/])(?P<day>1[3-9]|[23]\d)/(?P<month>\d\d?)/{_YEAR}(?!\d)",
    rf"(?<![\d/])(?P<month>\d\d?)/(?P<day>1[3-9]|[23]\d)/{_YEAR}(?!\d)",
    rf"\b{_DAY}-{_MONTH}-{_YEAR}(?!\d)",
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


def date_in(text: str, language: str | None, is_exact: bool = False) -> str | None:
    """Like `read_date`, of a sentence. Of several dates, the first that has a time after it.

    With `is_exact`, a time in a zone that is not known gives None.
    """
    exact = _ISO.search(text)
    if exact and (date := read_date(exact[0])):
        return date
    moments = []
    for found in (each for form in _IN_WORDS for each in re.finditer(form, text)):
        time = _TIME.search(text[found.end() : found.end() + 40])
        time = time if time and time.start() < 22 else None
        time = time or _TIME.match(text[: found.start()].lstrip()[:40])
        if is_exact and time and time["zone"] not in (None, *_ZONES):
            return None
        with suppress(ValueError):
            month = _month(found["month"].lower(), language)
            day = datetime(int(found["year"]), month, int(found["day"]))
            moments.append((not time, found.start(), (_at(day, time) if time else day).isoformat()))
    return read_date(min(moments)[2] if moments else text)


def date_of_unix_time(number: float) -> str | None:
    """Of seconds or of milliseconds, where that is from 1973 to 2286 and so cannot be mistaken."""
    seconds = number / 1000 if 1e11 <= number < 1e13 else number
    return format_time(seconds) if 1e8 <= seconds < 1e10 else None


def _at(day: datetime, time: re.Match[str]) -> datetime:
    hour, minute, second = (int(time[name] or 0) for name in ("hour", "minute", "second"))
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"].lower() == "p")
    zone: tzinfo | None = timezone(timedelta(hours=_ZONES.get(time["zone"], 0)))
    if offset := time["offset"]:
        digits = offset[1:].replace(":", "")
        padded = digits.zfill(2 if len(digits) < 3 else 4).ljust(4, "0")
        zone = datetime.strptime(offset[0] + padded, "%z").tzinfo
    return day.replace(hour=hour, minute=minute, second=second, tzinfo=zone)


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
