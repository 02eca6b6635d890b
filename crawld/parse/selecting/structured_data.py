"""What an HTML page tells programs: its JSON-LD, microdata and Open Graph, as one list."""

from typing import Any

from turbohtml import Document as Tree
from turbohtml import MicrodataItem


def structured_data_of(tree: Tree) -> list[dict[str, Any]]:
    """Each object has a `@type`, if the page gives one. Those of a `@graph` stand on their own."""
    found = [each for block in tree.json_ld() for each in _objects_in(block)]
    found += map(_as_object, tree.microdata())
    if open_graph := {f"og:{name}": value for name, value in tree.opengraph().items()}:
        found.append({"@type": "OpenGraph", **open_graph})
    return found


def _objects_in(block: Any) -> list[dict[str, Any]]:
    if isinstance(block, list):
        return [each for part in block for each in _objects_in(part)]
    if not isinstance(block, dict):
        return []
    return _objects_in(block["@graph"]) if "@graph" in block else [block]


def _as_object(item: MicrodataItem) -> dict[str, Any]:
    """In the form that JSON-LD would have, so that one selector serves both."""
    named = {"@type": item.type and item.type.rpartition("schema.org/")[2], "@id": item.id}
    found: dict[str, Any] = {key: value for key, value in named.items() if value}
    for name, values in item.properties.items():
        read = [" ".join(v.split()) if isinstance(v, str) else _as_object(v) for v in values]
        found[name] = read[0] if len(read) == 1 else read
    return found
