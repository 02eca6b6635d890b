"""Reads the one number in a text such as `1.299,00 €`. Where there is doubt, it gives none."""

import math
from functools import lru_cache

from crawld.runtime.regex import regex

_SPACERS = "'\u2019 \xa0\u202f\u2009"  # which only ever part thousands
_NUMBER = regex(rf"(?:(?<![\w.,])[.,](?=\d))?\d+(?:[.,]\d+|[{_SPACERS}]\d{{3}}(?!\d))*")
_DASH = "[-\u2010-\u2013\u2212]"
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹]|[A-Z]{3})\s?"
_MINUS = regex(rf"(?<!\w){_DASH}(?:{_CURRENCY})?\Z")
# A dash that stands apart or behind may be a minus, and so may an accountant's brackets.
_MAY_BE_MINUS = regex(
    rf"\A\W*{_DASH}\s+\W*\d|\d(?:\s?[$€£¥₹])?{_DASH}(?![\w-])|(?i:minus)|\A\(\D*[\d.,]+[.,]\d\d\D*\)\Z"
)
_SCALED = regex(
    r"[eE][-+]?\d|\s?(?:[kKMB]\b|[¼-¾⅐-⅞千万萬亿億만억]"
    r"|(?i:bn|tsd|mio|mrd|mln|mill?\b|milli[oa]|millon|billion|thousand|lakh|crore|тыс|млн|млрд))"
)
_WITH_DECIMAL = {
    mark: regex(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}{_SPACERS}]\d\d)*(?:[{group}{_SPACERS}]\d{{3}})+)"
        rf"(?:[{mark}]\d+)?"
    )
    for mark, group in (".,", ",.")
}
_LONGEST = 30  # characters


def number_in(text: str, locale: str | None) -> int | float | None:
    """Only `1.299` and `1,299` need the locale."""
    found = _NUMBER.search(text)
    if not found or _NUMBER.search(text, found.end()) or _SCALED.match(text, found.end()):
        return None
    if _MAY_BE_MINUS.search(text[:200]):
        return None
    written = found[0]
    marks = [mark for mark, form in _WITH_DECIMAL.items() if form.fullmatch(written)]
    readings = {mark: _read(written, mark) for mark in marks if len(written) <= _LONGEST}
    if len(set(readings.values())) > 1:
        number = readings.get(decimal_mark_of(locale))
    else:
        number = next(iter(readings.values()), None)
    is_negative = number and _MINUS.search(text[max(0, found.start() - 7) : found.start()])
    return -number if number and is_negative else number


def finite(number: float) -> float | None:
    return number if isinstance(number, int) or math.isfinite(number) else None


@lru_cache(maxsize=100)
def decimal_mark_of(locale: str | None) -> str:
    """Empty if that is not known."""
    from babel import UnknownLocaleError, numbers  # slow to load

    try:
        return numbers.get_decimal_symbol(locale.replace("-", "_")) if locale else ""
    except (UnknownLocaleError, ValueError):
        return ""


def _read(written: str, mark: str) -> int | float:
    whole, _, fraction = written.partition(mark)
    digits = "".join(filter(str.isdecimal, whole)) or "0"
    return float(f"{digits}.{fraction}") if fraction else int(digits)
