"""Collects what the link report needs of a page: its links with their texts, and its anchors."""

from urllib.parse import unquote

from turbohtml import Document, Element

from crawld.model.parsing import Options, Parsed, Refs, pack, unpack
from crawld.parse.links import MAX_LINKS, Links
from crawld.parse.references import image_source

MAX_TEXT = 200


def plain_refs(urls: list[str], options: Options) -> bytes:
    return pack(Refs([(url, "", "") for url in urls])) if options.refs else b""


def page_refs(tree: Document, links: Links, parsed: Parsed, whole: bool) -> bytes:
    edges: dict[tuple[str, str], str] = {}
    assets = links.for_assets()
    for node in tree.select("a[href],area[href],img")[:MAX_LINKS]:
        if node.tag == "img":
            source = image_source(node)
            urls = assets.resolve([source]) if source else []
            fragment = ""
        else:
            reference = node.attr("href") or ""
            urls = links.resolve([reference])
            fragment = unquote(reference.strip().partition("#")[2])
        for url in urls:
            if not edges.get((url, fragment)):
                edges[url, fragment] = _label(node)
    named = {url for url, _ in edges}
    edges |= {(url, ""): "" for url in parsed.links + parsed.assets if url not in named}
    anchors = [node.attr("id") or "" for node in tree.select("[id]")]
    anchors += [node.attr("name") or "" for node in tree.select("a[name]")]
    found = [(url, fragment, text) for (url, fragment), text in edges.items()]
    return pack(Refs(found, [unquote(anchor) for anchor in anchors] if whole else None))


def with_edges(packed: bytes, urls: list[str]) -> bytes:
    """The same, with links to those of these URLs that it lacks."""
    refs = unpack(packed, Refs) if packed else Refs()
    named = {url for url, _, _ in refs.edges}
    refs.edges += [(url, "", "") for url in urls if url not in named]
    return pack(refs)


def _label(node: Element) -> str:
    image = node if node.attr("alt") else node.select_one("[alt]")
    text = node.text.strip() or (image and image.attr("alt")) or node.attr("aria-label")
    return " ".join((text or "").split())[:MAX_TEXT]
