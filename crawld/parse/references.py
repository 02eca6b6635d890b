"""What a page refers to, as it is written there: the pages that it links to, and its assets."""

import re
from collections.abc import Iterator

from turbohtml import Document, Element

from crawld.parse.css import css_references

_REFRESH = re.compile(r"""\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""", re.I)
_SRCSET = re.compile(r"[\s,]*+(\S++)(?:(?<=,)|[^,]*+)")
_ASSET_RELS = {"stylesheet", "icon", "apple-touch-icon", "manifest", "preload", "modulepreload"}
_ASSETS = (
    "img,source,script[src],link[href],style,[style],video,audio,track,embed,object,image,"
    "input[src],[background]"
)


def link_references(tree: Document) -> list[str]:
    hrefs = [anchor.attr("href") for anchor in tree.select("a")]
    references = [href for href in hrefs if href is not None]
    for tag, attribute in (("area", "href"), ("frame", "src"), ("iframe", "src")):
        references += filter(None, [node.attr(attribute) for node in tree.select(tag)])
    for meta in tree.select("meta"):
        name = meta.attr("name") or meta.attr("http-equiv") or ""
        refresh = name.strip().lower() == "refresh" and _REFRESH.match(meta.attr("content") or "")
        if refresh:
            references += filter(None, refresh.groups())
    return references


def asset_references(tree: Document) -> Iterator[str]:
    for node in tree.select(_ASSETS):
        for reference in _assets_of(node):
            if reference and not reference.startswith("data:"):
                yield reference


def image_source(image: Element) -> str | None:
    return image.attr("src")


def rels_of(link: Element) -> list[str]:
    return (link.attr("rel") or "").lower().split()


def _assets_of(node: Element) -> Iterator[str | None]:
    get = node.attr
    yield from css_references(node.text if node.tag == "style" else get("style") or "")
    yield get("background")
    if node.tag == "link":
        yield get("href") if _ASSET_RELS.intersection(rels_of(node)) else None
    elif node.tag == "image":
        yield get("href") or get("xlink:href")
    elif node.tag not in ("iframe", "frame"):
        yield from (get("src"), get("poster"), get("data") if node.tag == "object" else None)
        yield from (url.rstrip(",") for url in _SRCSET.findall(get("srcset") or ""))
