"""Collects what the link report needs of a page: its links with their texts, and its anchors."""

from collections.abc import Iterator
from itertools import islice
from urllib.parse import unquote

from turbohtml import Document as Tree
from turbohtml import Element

from crawld.model.parsing import Options, Parsed, Refs, pack, unpack
from crawld.parse.links import MAX_LINKS, Links
from crawld.parse.references import image_source

MAX_TEXT = 200


def plain_refs(urls: list[str], options: Options) -> bytes:
    return pack(Refs([(url, "", "") for url in urls])) if options.refs else b""


def page_refs(tree: Tree, links: Links, parsed: Parsed, whole: bool) -> bytes:
    edges: dict[tuple[str, str], str] = {}
    for node, url, fragment in islice(_targets(tree, links), MAX_LINKS):
        if not edges.get((url, fragment)):
            edges[url, fragment] = _label(node)
    named = {url for url, _ in edges}
    edges |= {(url, ""): "" for url in parsed.links + parsed.assets if url not in named}
    anchors = [node.attr("id") or "" for node in tree.select("[id]")]
    anchors += [node.attr("name") or "" for node in tree.select("a[name]")]
    found = [(url, fragment, text) for (url, fragment), text in edges.items()]
    return pack(Refs(found, [unquote(anchor) for anchor in anchors] if whole else None))


def _targets(tree: Tree, links: Links) -> Iterator[tuple[Element, str, str]]:
    """Each link and image, with its URL and fragment."""
    assets = links.for_assets()
    resolved: dict[str, list[str]] = {}
    for node in tree.iter_elements(("a", "area", "img")):
        if node.tag == "img":
            source = image_source(node)
            for url in assets.resolve([source] if source else []):
                yield node, url, ""
        elif (reference := node.attr("href")) is not None:
            fragment = reference.partition("#")[2]
            if links.has_routes and fragment.startswith(("/", "!")):
                head = reference
                fragment = ""
            else:
                head = reference.removesuffix(fragment)
            if head not in resolved:
                resolved[head] = links.resolve([head])
            for url in resolved[head]:
                yield node, url, unquote(fragment.rstrip())


def with_edges(packed: bytes, urls: list[str]) -> bytes:
    """The same, with links to those of these URLs that it lacks."""
    refs = unpack(packed, Refs) if packed else Refs()
    named = {url for url, _, _ in refs.edges}
    refs.edges += [(url, "", "") for url in urls if url not in named]
    return pack(refs)


def _label(node: Element) -> str:
    text = node.text.strip() or _alt_of(node) or node.attr("aria-label") or ""
    return " ".join(text.split())[:MAX_TEXT]


def _alt_of(node: Element) -> str | None:
    image = node if node.attr("alt") else node.select_one("[alt]")
    return image.attr("alt") if image else None
