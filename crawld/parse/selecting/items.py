"""The rows that a job's `extract.items` asks for."""

import zlib
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from turbohtml import Element

from crawld.model.dates import date_in, date_of_unix_time
from crawld.model.items import PAGE_URL, ItemField, ItemKind, unpack_selections
from crawld.model.parsing import MAX_PAGE, Document, PageItems, Parsed
from crawld.model.url import WEB
from crawld.model.values import compile_pattern, parse_name
from crawld.parse.selecting.numbers import finite, number_in
from crawld.parse.selecting.source import Match, Source, texts_in
from crawld.runtime.regex import regex

Row = dict[str, Any]

MOST_BYTES = 2 * MAX_PAGE  # of one page's items

_ATTRIBUTES = {"number": ("content",), "date": ("datetime", "content"), "url": ("href", "src")}
_PARTED = regex(r"\d\0+\d")

_encode = msgspec.json.Encoder().encode


def read_items(source: Source, kinds: dict[str, ItemKind], url: str, parsed: Parsed) -> None:
    for name, item in kinds.items():
        if not item.is_on(url):
            continue
        found = parsed.items[name] = PageItems()
        columns = item.columns
        matches = source.matches(item.each) if item.each else [None]
        rows = (_row(source, within, columns, parsed.language, found) for within in matches)
        _add(rows, item, url, found, parsed)


def add_items(named: list[tuple[str, Row]], document: Document, parsed: Parsed) -> None:
    """A plug-in's. Raises ValueError for a bad name, and TypeError for a value that JSON lacks."""
    kinds = unpack_selections(document.options.selections).items
    for name in dict.fromkeys(name for name, _ in named):
        found = parsed.items.setdefault(parse_name(name), PageItems())
        rows = (
            {str(key): value for key, value in row.items()} for kind, row in named if kind == name
        )
        _add(rows, kinds.get(name), document.url, found, parsed)


def _add(
    rows: Iterable[Row], item: ItemKind | None, url: str, found: PageItems, parsed: Parsed
) -> None:
    required = [name for name, field in item.columns.items() if field.required] if item else []
    room = MOST_BYTES - sum(len(each.lines) for each in parsed.items.values())
    lines = []
    matched = Counter(found.matched)
    for row in rows:
        if room < 0:
            parsed.partial = True
            break
        present = [name for name, value in row.items() if value is not None and value != []]
        matched.update(present)
        found.incomplete += any(name not in present for name in required)
        if parsed.lines is not None:  # so that paging which gives new items is no dead end
            row_hash = zlib.crc32(_encode(row))
            parsed.lines[row_hash] = row_hash
        row.pop(PAGE_URL, None)  # it comes last
        row[PAGE_URL] = url
        lines.append(_encode(row) + b"\n")
        room -= len(lines[-1])
    found.lines += b"".join(lines)
    found.count += len(lines)
    found.matched = dict(matched)


def _row(
    source: Source,
    within: Match,
    columns: dict[str, ItemField],
    language: str | None,
    found: PageItems,
) -> Row:
    """What is unreadable is counted in `found`."""
    row = {}
    for name, field in columns.items():
        matches = source.matches(field.select, within)
        if field.all and len(matches) == 1 and isinstance(matches[0], list):
            matches = matches[0]
        written = (each for match in matches if (each := _written(match, field, source, language)))
        read = [_read(each, field, source) for each in islice(written, None if field.all else 1)]
        values = [each for each in read if each is not None]
        row[name] = values if field.all else values[0] if values else None
        if len(values) < len(read):
            found.unreadable[name] = found.unreadable.get(name, 0) + 1
    return row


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
        is_prose = field.type == "date" or "text()" in field.select or "string(" in field.select
        language = language if is_prose else None
    elif field.type == "html":
        text = match.inner_html.strip()
    elif name := next((name for name in names if name in match.attrs), None):
        text, language = (match.attr(name) or "").strip(), None
    else:
        text = source.text_of(match)
        if field.type in ("number", "date"):
            marked = match.closest("[lang]")
            language = marked.attr("lang") if marked else language
        if (
            field.type == "number"
            and not field.pattern
            and _PARTED.search("\0".join(texts_in(match)))
        ):
            text = "?"  # as euros and cents are, in boxes of their own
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
        return date_in(value, language)
    if field.type == "url":
        url = source.links.whole(value)
        return url if url.startswith((*WEB, "mailto:", "tel:")) else None
    return value
