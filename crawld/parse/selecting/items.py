"""The rows that a job's `extract.items` asks for."""

import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec
from turbohtml import Element

from crawld.model.dates import date_in
from crawld.model.items import PAGE_URL, Item, ItemField, unpack_wishes
from crawld.model.parsing import MAX_PAGE, Document, Items, Parsed
from crawld.model.selectors import JSON
from crawld.model.url import WEB
from crawld.model.values import compile_pattern, parse_name
from crawld.parse.selecting.numbers import finite, number_in
from crawld.parse.selecting.source import Match, Source, as_text

Row = dict[str, Any]

MOST_BYTES = 2 * MAX_PAGE  # of one page's items

_encode = msgspec.json.Encoder().encode


def read_items(source: Source, kinds: dict[str, Item], url: str, parsed: Parsed) -> None:
    for name, item in kinds.items():
        if item.pages and not compile_pattern(item.pages).search(url):
            continue
        found = parsed.items[name] = Items()
        columns = item.columns
        matches = source.matches(item.each) if item.each else [None]
        rows = (_row(source, within, columns, parsed.language, found) for within in matches)
        _add(rows, item, url, found, parsed)


def add_items(named: list[tuple[str, Row]], document: Document, parsed: Parsed) -> None:
    """A plug-in's. Raises ValueError for a bad name, and TypeError for a value that JSON lacks."""
    kinds = unpack_wishes(document.options.wishes).items
    for name in dict.fromkeys(name for name, _ in named):
        found = parsed.items.setdefault(parse_name(name), Items())
        rows = (
            {str(key): value for key, value in row.items()} for kind, row in named if kind == name
        )
        _add(rows, kinds.get(name), document.url, found, parsed)


def _add(rows: Iterable[Row], item: Item | None, url: str, found: Items, parsed: Parsed) -> None:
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
            said = zlib.crc32(_encode(row))
            parsed.lines[said] = said
        row.pop(PAGE_URL, None)  # it comes last
        row[PAGE_URL] = url
        lines.append(_encode(row) + b"\n")
        room -= len(lines[-1])
    found.lines += b"".join(lines)
    found.count += len(lines)
    found.matched = dict(matched)


def _row(
    source: Source, within: Match, columns: dict[str, ItemField], language: str | None, found: Items
) -> Row:
    """What is unreadable is counted in `found`."""
    row = {}
    for name, field in columns.items():
        matches = source.matches(field.select, within)
        if field.all and len(matches) == 1 and isinstance(matches[0], list):
            matches = matches[0]
        written = [_written(each, field) for each in (matches if field.all else matches[:1])]
        read = [_read(each, field, source, language) for each in written if each not in ("", None)]
        values = [each for each in read if each is not None]
        row[name] = values if field.all else values[0] if values else None
        if len(values) < len(read):
            found.unreadable[name] = found.unreadable.get(name, 0) + 1
    return row


def _written(match: Match, field: ItemField) -> Any:
    """Its text, or a number of JSON's. None if the pattern does not match."""
    is_element = isinstance(match, Element)
    if field.type == "number" and type(match) in (int, float) and not field.pattern:
        return match
    if is_element and field.type == "html":
        text = match.inner_html.strip()
    elif is_element and field.type in ("date", "url") and not field.pattern:
        names = ("datetime", "content") if field.type == "date" else ("href", "src")
        text = next(filter(None, map(match.attr, names)), None) or as_text(match)
    else:
        text = "" if match is None else as_text(match).strip()
    if not field.pattern:
        return text
    kept = compile_pattern(field.pattern).search(text)
    return kept and kept[min(1, len(kept.groups()))]


def _read(written: Any, field: ItemField, source: Source, language: str | None) -> Any:
    """None if it is not of the field's type."""
    if field.type == "number":
        if not isinstance(written, str):
            return finite(written)
        is_for_programs = field.select.startswith(JSON) or "@" in field.select.rpartition("]")[2]
        return number_in(written, field.locale or (None if is_for_programs else language))
    if field.type == "date":
        return date_in(written, field.locale or language)
    if field.type == "url":
        url = source.links.whole(written)
        return url if url.startswith((*WEB, "mailto:", "tel:")) else None
    return written
