"""Reads a field's matches as its type."""

from itertools import islice
from typing import Any, NamedTuple

from turbohtml import Element

from crawld.model.dates import date_in, date_of_unix_time
from crawld.model.items import ItemField
from crawld.model.selectors import gives_prose
from crawld.model.url import WEB
from crawld.model.values import compile_pattern
from crawld.parse.selecting.numbers import finite, number_in
from crawld.parse.selecting.source import Match, Source
from crawld.runtime.regex import regex

_ATTRIBUTES = {"number": ("content",), "date": ("datetime", "content"), "url": ("href", "src")}
_PARTED = regex(r"\d\0+\d")


def values_of(field: ItemField, source: Source, within: Match, language: str | None) -> list[Any]:
    """Of its matches that are not empty: the first, or all. One that is unreadable gives None."""
    matches = source.matches(field.select, within)
    if field.all and len(matches) == 1 and isinstance(matches[0], list):
        matches = matches[0]
    written = (each for match in matches if (each := _written(match, field, source, language)))
    return [_read(each, field, source) for each in islice(written, None if field.all else 1)]


class _Written(NamedTuple):
    value: str | float  # a number only from JSON or XPath
    language: str | None  # that a reader would take it to be in


def _written(
    match: Match, field: ItemField, source: Source, language: str | None
) -> _Written | None:
    """None if it is empty, or the pattern does not match. An attribute or JSON has no language."""
    if type(match) in (int, float) and field.type in ("number", "date") and not field.pattern:
        return _Written(match, None)
    names = () if field.pattern else _ATTRIBUTES.get(field.type, ())
    if not isinstance(match, Element):
        text = "" if match is None else source.text_of(match).strip()
        language = language if field.type == "date" or gives_prose(field.select) else None
    elif field.type == "html":
        text = match.inner_html.strip()
    elif name := next((name for name in names if name in match.attrs), None):
        text, language = (match.attr(name) or "").strip(), None
    else:
        text = source.text_of(match)
        if field.type in ("number", "date"):
            marked = match.closest("[lang]")
            language = marked.attr("lang") if marked else language
        is_number = field.type == "number" and not field.pattern
        if is_number and _PARTED.search("\0".join(match.strings)):
            text = " | ".join(match.strings)  # euros and cents in boxes of their own are two
    if field.pattern:
        kept = compile_pattern(field.pattern).search(text)
        text = kept and kept[min(1, len(kept.groups()))]
    return _Written(text, field.locale or language) if text else None


def _read(written: _Written, field: ItemField, source: Source) -> Any:
    """None if it is not of the field's type."""
    value, language = written
    if not isinstance(value, str):
        return finite(value) if field.type == "number" else date_of_unix_time(value)
    if field.type == "number":
        return number_in(value, language)
    if field.type == "date":
        return date_in(value, language, is_exact=True)
    if field.type == "url":
        url = source.links.whole(value)
        return url if url.startswith((*WEB, "mailto:", "tel:")) else None
    return value
