"""What a page refers to, as it is written there: its links, its assets and what it mentions."""

import re
from collections.abc import Iterable, Iterator

from turbohtml import Document as Tree
from turbohtml import Element

from crawld.model.http import media_type_of
from crawld.model.parsing import DOCUMENT_TYPES
from crawld.parse.css import css_references
from crawld.parse.refresh import read_refresh
from crawld.parse.relations import Relation
from crawld.runtime.regex import regex

Written = tuple[Element, str]  # a reference, and the element that has it

_SRCSET = regex(r"[\s,]*+(\S++)(?:(?<=,)|([^,]*+))")
_SIZE = regex(r"\s*(\d{1,9}(?:\.\d{1,9})?)[wx]")
# Where the scripts that load images lazily keep the real URL. `src` then has a placeholder.
_LAZY_SOURCES = ("data-src", "data-lazy-src", "data-original", "data-lazy")
_LAZY_SRCSETS = ("data-srcset", "data-lazy-srcset")
_LAZY_BACKGROUNDS = ("data-bg", "data-background-image")
_PLACEHOLDER = regex(r"blank|placeholder|spacer|transparent|pixel|1x1")
_MEDIA = ("img", "source", "video", "audio", "track", "embed", "script", "input", "frame", "iframe")
_NAMES_A_DOCUMENT = regex(
    r"[^?#]*\.(?:[sx]?html?|pdf|txt|docx?|pptx?|xlsx?|od[tps]|rtf|epub)\s*(?:[?#]|\Z)", re.I
)
_SHARED_IMAGES = (
    "og:image",
    "og:image:url",
    "og:image:secure_url",
    "twitter:image",
    "twitter:image:src",
)
_SVG_MARKERS = ("marker-start", "marker-mid", "marker-end")
_SVG_PAINTS = ("fill", "stroke", "filter", "mask", "clip-path", *_SVG_MARKERS)
# One tag at a time is looked up in the tree's index. Any other selector walks the whole tree.
_ASSET_TAGS = ("link", "style", *_MEDIA, "object", "meta")
_BACKGROUNDS = (
    'style*="url(" i',
    'style*="image-set(" i',
    r'style*="\\"',
    "background",
    *_LAZY_BACKGROUNDS,
)
_WITH_BACKGROUND = ",".join(f"[{each}]" for each in _BACKGROUNDS)
_FEEDS = 'link[rel~=alternate i][href]:is([type*="rss+xml" i],[type*="atom+xml" i])'
_PAINTED_BY_URL = ",".join(f'[{name}*="url(" i]' for name in _SVG_PAINTS)
_REFERRING = rf"[href],[xlink\:href],{_PAINTED_BY_URL}"


def links_in(tree: Tree) -> list[Written]:
    anchors = [(a, href) for a in tree.select("a") if (href := a.attr("href")) is not None]
    return [*anchors, *_other_links(tree)]


def _other_links(tree: Tree) -> Iterator[Written]:
    """The links that are no `a` of the page itself."""
    for tag, attribute in (("area", "href"), ("frame", "src")):
        for node in tree.select(tag):
            yield from _in(node, [node.attr(attribute)])
    for frame in tree.select("iframe"):
        yield from _in(frame, [frame.attr("src"), _lazy(frame, _LAZY_SOURCES)])
    for tag, attribute in (("embed", "src"), ("object", "data")):
        for node in tree.select(tag):
            sources = _fetchable([node.attr(attribute), _lazy(node, _LAZY_SOURCES)])
            yield from ((node, each) for each in sources if _is_document(node, each))
    for link in tree.select("link"):
        relation = _relation(link)
        if relation.is_page and relation.href:
            yield link, relation.href
    for meta in tree.select("meta"):
        name = meta.attr("http-equiv") or meta.attr("name") or ""
        refresh = name.strip().lower() == "refresh" and read_refresh(meta.attr("content") or "")
        if refresh and refresh.reference:
            yield meta, refresh.reference


def assets_in(tree: Tree) -> Iterator[Written]:
    """A placeholder counts beside its real image, since a replayed page asks for both."""
    for tag in _ASSET_TAGS:
        for node in tree.select(tag):
            yield from _in(node, _fetchable(_assets_of(node)))
    for node in tree.select(_WITH_BACKGROUND):
        yield from _in(node, _fetchable(_backgrounds_of(node)))
    for node in _shapes(tree):
        yield from _in(node, _fetchable(_svg_assets_of(node)))


def mentions_in(tree: Tree) -> Iterator[Written]:
    """What a page names without linking to it, like its canonical URL or a quotation's source."""
    for link in tree.select("link"):
        relation = _relation(link)
        if relation.is_mention:
            yield from _in(link, [relation.href])
    for tag in ("blockquote", "q", "ins", "del"):
        for node in tree.select(tag):
            source = node.attr("cite") or ""
            if "/" in source and " " not in source:  # it is often a name instead
                yield node, source


def feeds_in(tree: Tree) -> list[str]:
    return [link.attr("href") or "" for link in tree.select(_FEEDS)]


def image_source(image: Element) -> str | None:
    """The image that a reader sees once the page's scripts have run."""
    lazy = _lazy(image, _LAZY_SOURCES) or _largest(_lazy(image, _LAZY_SRCSETS))
    if lazy:
        return lazy
    source = image.attr("src")
    if source and _is_fetchable(source) and not _PLACEHOLDER.search(source):
        return source
    return _largest(image.attr("srcset")) or _picture_source(image) or source


def rels_of(link: Element) -> list[str]:
    return (link.attr("rel") or "").lower().split()


def _in(node: Element, references: Iterable[str | None]) -> list[Written]:
    return [(node, reference) for reference in references if reference]


def _is_document(embed: Element, reference: str) -> bool:
    """What says nothing of its kind may be a picture or a film, and so is only an asset."""
    stated = media_type_of(embed.attr("type") or "")
    return stated in DOCUMENT_TYPES if stated else bool(_NAMES_A_DOCUMENT.match(reference))


def _relation(link: Element) -> Relation:
    get = link.attr
    return Relation(get("href") or "", rels_of(link), get("hreflang"), get("as"))


def _assets_of(node: Element) -> Iterator[str | None]:
    get = node.attr
    tag = node.tag
    if tag == "style":
        yield from css_references(node.text)
    elif tag == "link" and _relation(node).is_asset:
        yield get("href")
        yield from _candidates(get("imagesrcset"))
    elif tag == "meta" and (get("property") or get("name") or "").lower() in _SHARED_IMAGES:
        yield get("content")
    elif tag == "object":
        yield get("data")
    elif tag in _MEDIA:
        yield from (get("src"), _lazy(node, _LAZY_SOURCES), get("poster"), get("data-poster"))
        yield from _candidates(get("srcset"))
        yield from _candidates(_lazy(node, _LAZY_SRCSETS))


def _backgrounds_of(node: Element) -> Iterator[str | None]:
    yield from css_references(node.attr("style") or "")
    yield node.attr("background")
    lazy = _lazy(node, _LAZY_BACKGROUNDS)
    if lazy:
        yield from css_references(lazy) if "(" in lazy else [lazy]


def _shapes(tree: Tree) -> Iterator[Element]:
    """Each element inside a drawing that may refer to a file, once."""
    for drawing in tree.select("svg"):
        parent = drawing.parent
        if not isinstance(parent, Element) or not parent.closest("svg"):
            yield from drawing.select(_REFERRING)


def _svg_assets_of(node: Element) -> Iterator[str | None]:
    if node.tag not in ("a", "link", "base"):
        yield node.attr("href") or node.attr("xlink:href")
    for name in _SVG_PAINTS:
        if paint := node.attr(name):
            yield from css_references(paint)


def _fetchable(references: Iterable[str | None]) -> Iterator[str]:
    return (each for each in references if each and _is_fetchable(each))


def _is_fetchable(reference: str) -> bool:
    start = reference.lstrip()[:6].lower()
    return bool(start) and not start.startswith(("#", "data:", "about:"))


def _lazy(node: Element, names: tuple[str, ...]) -> str | None:
    """The first of these attributes that is neither a script's template nor a flag."""
    for name in names:
        value = node.attr(name)
        if value and _is_fetchable(value) and "{" not in value and _may_be_url(value):
            return value
    return None


def _may_be_url(value: str) -> bool:
    return any(mark in value for mark in "./?")


def _candidates(srcset: str | None) -> list[str]:
    return [url.rstrip(",") for url, _ in _SRCSET.findall(srcset or "")]


def _largest(srcset: str | None) -> str | None:
    sizes = {}
    for url, descriptor in _SRCSET.findall(srcset or ""):
        size = _SIZE.match(descriptor)
        sizes[url.rstrip(",")] = float(size[1]) if size else 1.0
    return max(_fetchable(sizes), key=sizes.__getitem__, default=None)


def _picture_source(image: Element) -> str | None:
    picture = image.parent
    if not isinstance(picture, Element) or picture.tag != "picture":
        return None
    source = picture.select_one("source")
    return _largest(_lazy(source, _LAZY_SRCSETS) or source.attr("srcset")) if source else None
