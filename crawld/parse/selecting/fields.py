"""Fills in all that a job selects from a page."""

from itertools import islice
from urllib.parse import quote, unquote_plus

import msgspec
from turbohtml import Element

from crawld.model.items import Cursor, unpack_selections
from crawld.model.parsing import MAX_LIST, MAX_PAGE, Document, Options, Parsed
from crawld.model.url import without_fragment
from crawld.parse.selecting.source import Match, Source


def read_selections(source: Source, document: Document, parsed: Parsed) -> None:
    """Once its language is known, and before the tree is altered."""
    options = document.options
    _read_fields(source, options, parsed)
    if options.structured_data and source.is_html:
        parsed.structured_data = msgspec.json.encode(source.data)
    if (items := unpack_selections(options.selections).items) and document.context.succeeded:
        from crawld.parse.selecting.items import read_items

        read_items(source, items, document.url, parsed)


def references_to_follow(source: Source, document: Document) -> list[str]:
    """Those that `scope.follow` finds."""
    found: list[str] = []
    for rule in unpack_selections(document.options.selections).follow:
        if isinstance(rule, Cursor):
            values = (_as_value(match, source) for match in source.matches(rule.select))
            found += (_with(document.url, rule.param, value) for value in values if value)
        else:
            found += filter(None, (_as_link(match, source) for match in source.matches(rule)))
    return found


def _as_link(match: Match, source: Source) -> str:
    return (isinstance(match, Element) and match.attr("href")) or _as_value(match, source)


def _as_value(match: Match, source: Source) -> str:
    return "" if isinstance(match, bool | list | dict) else source.text_of(match).strip()


def _with(url: str, name: str, value: str) -> str:
    """The parameter keeps its place, so that a cursor that repeats gives a URL that is known."""
    path, _, query = without_fragment(url).partition("?")
    pairs = query.split("&") if query else []
    names = [unquote_plus(pair.partition("=")[0]) for pair in pairs]
    place = names.index(name) if name in names else len(pairs)
    pairs[place : place + 1] = [f"{quote(name, safe='[]')}={quote(value, safe='')}"]
    return f"{path}?{'&'.join(pairs)}"


def _read_fields(source: Source, options: Options, parsed: Parsed) -> None:
    """Together they have no more characters than the largest page."""
    room = MAX_PAGE
    for name, selector in (options.fields | options.lists).items():
        is_list = name in options.lists
        values = []
        for value in islice(source.values(selector), MAX_LIST if is_list else 1):
            values.append(value[: max(room, 0)])
            room -= len(value)
        parsed.fields[name] = values if is_list else next(iter(values), None)
    parsed.partial |= room < 0
