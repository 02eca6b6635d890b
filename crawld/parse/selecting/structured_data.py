"""What an HTML page tells programs: its JSON-LD, microdata and Open Graph, as one list."""

from collections import defaultdict
from typing import Any

import msgspec
from turbohtml import Document as Tree
from turbohtml import MicrodataItem

from crawld.runtime.regex import regex

_OPEN_GRAPH = ("og:", "article:", "book:", "music:", "product:", "profile:", "video:")
_BLOCK = regex(r"(?s)(?:\{|\[\s*\{).*[}\]]")  # which may stand in a comment, or in CDATA
_CDATA = regex(r"\A\W*CDATA\[|(?:(?://|/\*)\s*)?\]\]>\s*(?:\*/\s*)?\Z")


def structured_data_of(tree: Tree, base: str) -> list[dict[str, Any]]:
    """Each object has a `@type`, if the page gives one. Those of a `@graph` stand on their own."""
    scripts = tree.select('script[type^="application/ld+json" i]')
    found = [each for script in scripts for each in _objects_in(_read(script.text))]
    found += map(_as_object, tree.microdata(base))
    tags = defaultdict(list)
    for meta in tree.select("meta[property][content]"):
        if (name := meta.attr("property") or "").startswith(_OPEN_GRAPH):
            tags[name].append(meta.attr("content"))
    return found + [{"@type": "OpenGraph", **_single(tags)}] * bool(tags)


def _read(script: str) -> Any:
    """Pages put line breaks in strings, which JSON forbids."""
    block = _BLOCK.search(_CDATA.sub("", " ".join(script.split())))
    try:
        return block and msgspec.json.decode(block[0])
    except (ValueError, RecursionError):
        return None


def _objects_in(block: Any) -> list[dict[str, Any]]:
    if isinstance(block, list):
        return [each for part in block for each in _objects_in(part)]
    if not isinstance(block, dict):
        return []
    graph = block.pop("@graph", None)
    return [block] * (graph is None or "@type" in block) + _objects_in(graph)


def _as_object(item: MicrodataItem) -> dict[str, Any]:
    """In the form that JSON-LD would have, so that one selector serves both."""
    named = {"@type": item.type and item.type.rpartition("schema.org/")[2], "@id": item.id}
    properties = {
        name: [" ".join(v.split()) if isinstance(v, str) else _as_object(v) for v in values]
        for name, values in item.properties.items()
    }
    return {key: value for key, value in named.items() if value} | _single(properties)


def _single(lists: dict[str, list[Any]]) -> dict[str, Any]:
    """A value stands in a list only if there are several."""
    return {name: values[0] if len(values) == 1 else values for name, values in lists.items()}
