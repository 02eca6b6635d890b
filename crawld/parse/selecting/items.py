"""The rows that a job's `extract.items` asks for."""

import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec

from crawld.model.items import PAGE_URL, ItemField, ItemKind, unpack_selections
from crawld.model.parsing import MAX_PAGE, Document, PageItems, Parsed, has_value
from crawld.model.values import parse_name
from crawld.parse.selecting.source import Match, Source
from crawld.parse.selecting.values import values_of

Row = dict[str, Any]

MOST_BYTES = 2 * MAX_PAGE  # of one page's items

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
        own = (row for kind, row in named if kind == name)
        rows = ({str(key): value for key, value in row.items()} for row in own)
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
        present = [name for name, value in row.items() if has_value(value)]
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
        read = values_of(field, source, within, language)
        values = [each for each in read if each is not None]
        row[name] = values if field.all else values[0] if values else None
        if len(values) < len(read):
            found.unreadable[name] = found.unreadable.get(name, 0) + 1
    return row
