"""When a page says that it was published and modified. Its comments' dates are not its own."""

import json
from collections.abc import Iterator
from typing import Any

from turbohtml import Document as Tree

from crawld.model.dates import read_date
from crawld.model.selectors import select

# Names of <meta> in lower case, and of properties in JSON-LD and microdata, the most trusted first.
_PUBLISHED = (
    "article:published_time",
    "datepublished",
    "og:published_time",
    "citation_publication_date",
    "citation_date",
    "dcterms.issued",
    "dc.date.issued",
    "dcterms.created",
    "dc.date.created",
    "pubdate",
    "publishdate",
    "publish_date",
    "published_time",
    "dc.date",
    "dcterms.date",
    "date",
)
_MODIFIED = (
    "article:modified_time",
    "datemodified",
    "og:updated_time",
    "dcterms.modified",
    "dc.date.modified",
    "last-modified",
    "lastmod",
    "revised",
)
_PROPERTIES = ("datePublished", "dateModified")
_IN_A_REMARK = '[itemtype$="/Comment"],[itemprop=comment],[itemprop=review]'


def dates_of(tree: Tree, metas: dict[str, str]) -> tuple[str | None, str | None]:
    """`metas` has the content of each `meta` element, by its name in lower case."""
    in_markup: dict[str, str] = {}
    for name, value in (*_in_json_ld(tree), *_in_elements(tree)):
        in_markup.setdefault(name.lower(), value)
    said = in_markup | metas
    return _first_date(said, _PUBLISHED), _first_date(said, _MODIFIED)


def _in_json_ld(tree: Tree) -> Iterator[tuple[str, str]]:
    for script in tree.select("script"):
        if script.attr("type") != "application/ld+json" or '"date' not in script.text:
            continue
        try:
            subjects = list(_subjects(json.loads(script.text, strict=False)))
        except (ValueError, RecursionError):
            continue
        for subject in subjects:
            for name in _PROPERTIES:
                if isinstance(subject.get(name), str):
                    yield name, subject[name]


def _subjects(data: Any) -> Iterator[dict[str, Any]]:
    """What the page is about, without the things that this has or lists."""
    if isinstance(data, list):
        for each in data:
            yield from _subjects(each)
    elif isinstance(data, dict) and data.get("@type") != "Comment":
        yield data
        yield from _subjects([data.get("@graph"), data.get("mainEntity")])


def _in_elements(tree: Tree) -> Iterator[tuple[str, str]]:
    for node in select(tree, "time,[itemprop]"):
        value = node.attr("datetime") or node.attr("content")
        if not value or node.closest(_IN_A_REMARK):
            continue
        names = f"{node.attr('itemprop')} {node.attr('class')}".lower().split()
        if node.attr("pubdate") is not None or {"datepublished", "published"}.intersection(names):
            yield "datepublished", value
        if {"datemodified", "updated"}.intersection(names):
            yield "datemodified", value


def _first_date(said: dict[str, str], names: tuple[str, ...]) -> str | None:
    dates = (read_date(said[name]) for name in names if name in said)
    return next(filter(None, dates), None)
