"""Collects what the link report needs of a page: each link's text and line, and its anchors."""

import re
from collections.abc import Iterable
from itertools import islice
from urllib.parse import unquote

from turbohtml import Document as Tree
from turbohtml import Element

from crawld.model.parsing import Document, Options, Parsed, Refs, pack, unpack
from crawld.model.url import WEB
from crawld.parse.css import located_references
from crawld.parse.html_urls import Written, mentions_in
from crawld.parse.links import MAX_LINKS, Links
from crawld.parse.sign_in_page import asks_to_sign_in

MAX_TEXT = 200
MAX_FAULTY = 500  # characters of a reference that can lead nowhere

# Any other scheme may be that of some program, like `mailto` or `vscode`.
_FAULTY_SCHEMES = (
    (re.compile(r"file:|[a-z]:[/\\]"), "it names a file on its author's computer"),
    (re.compile(r"(?!ssh:)[htps]{3,7}:|(?:mailt|mailo|maito|malto|mialto):"), "a misspelt scheme"),
    (
        re.compile(r"(?:localhost|[\w-]+\.[\w.-]+):\d{1,5}(?:[/?]|\Z)"),
        "it lacks http:// or https://",
    ),
)


class _Edges:
    """A page's links. One that a line has several times counts with the first text that it has."""

    def __init__(self) -> None:
        self.faults: dict[str, str] = {}
        self._found: dict[tuple[str, str, int | None], str] = {}  # the text of each

    def add(self, written: Iterable[Written], links: Links, is_strict: bool = True) -> list[str]:
        """Returns their URLs. Unless `is_strict`, those that can lead nowhere are left out."""
        resolved: dict[str, list[str]] = {}
        for node, reference in islice(written, MAX_LINKS):
            head, fragment = _split(reference, links) if "#" in reference else (reference, "")
            if head not in resolved:
                resolved[head] = links.resolve_one(head)
                if is_strict and not resolved[head]:
                    resolved[head] = self._as_fault(head, links)
            for url in resolved[head]:
                edge = (url, "" if url in self.faults else fragment, node.source_line)
                if not self._found.get(edge):
                    self._found[edge] = _label(node)
        return list(dict.fromkeys(url for urls in resolved.values() for url in urls))

    def as_refs(self) -> Refs:
        edges = [(url, fragment, text) for (url, fragment, _), text in self._found.items()]
        return Refs(edges, lines=[line for _, _, line in self._found], faults=self.faults)

    def _as_fault(self, reference: str, links: Links) -> list[str]:
        cause = _fault_in(links.absolute(reference))
        if not cause:
            return []
        written = reference.removesuffix("#").strip()[:MAX_FAULTY]
        self.faults[written] = cause
        return [written]


def read_refs(
    tree: Tree,
    links: Links,
    written: list[Written],
    assets: list[Written],
    whole: bool,
    parsed: Parsed,
) -> None:
    """Fill in `refs` and `mentions`. `whole` says that no part of the page is missing."""
    edges = _Edges()
    names = _names_in(tree)
    # Half of a manual's links lead to a place on their own page, and need no edge if it is there.
    sound = set() if tree.select_one("base") else {f"#{name}" for name in names}
    edges.add([each for each in written if each[1] not in sound], links)
    # An asset's fragment names no anchor of a page.
    edges.add(((node, each.partition("#")[0]) for node, each in assets), links.for_assets())
    parsed.mentions = edges.add(mentions_in(tree), links, is_strict=False)
    refs = edges.as_refs()
    if whole:
        refs.anchors = _as_anchors(names)
    parsed.refs = pack(refs)


def read_anchors(tree: Tree, document: Document) -> Parsed:
    """Of a page that is only checked. A sign-in form's are not its own, and a script's unknown."""
    title = tree.select_one("title")
    lacks_rendering = document.options.renders and tree.select_one("script")
    if lacks_rendering or asks_to_sign_in(tree, document.url, title.text if title else None):
        return Parsed()
    return Parsed(refs=pack(Refs(anchors=_as_anchors(_names_in(tree)), has_links=False)))


def style_refs(css: str, links: Links) -> bytes:
    uses: list[tuple[str, int]] = []
    line = 1
    counted_to = 0
    for reference, position in islice(located_references(css), MAX_LINKS):
        line += css.count("\n", counted_to, position)
        counted_to = position
        uses += [(url, line) for url in links.resolve_one(reference)]
    return pack(Refs([(url, "", "") for url, _ in uses], lines=[line for _, line in uses]))


def plain_refs(urls: list[str], options: Options) -> bytes:
    return pack(Refs([(url, "", "") for url in urls])) if options.refs else b""


def with_edges(packed: bytes, urls: list[str]) -> bytes:
    """The same, with links to those of these URLs that it lacks."""
    if not urls:
        return packed
    refs = unpack(packed, Refs) if packed else Refs()
    named = {url for url, _, _ in refs.edges}
    refs.edges += [(url, "", "") for url in urls if url not in named]
    return pack(refs)


def _names_in(tree: Tree) -> list[str]:
    ids = [node.attr("id") or "" for node in tree.select("[id]")]
    return ids + [node.attr("name") or "" for node in tree.select("a[name]")]


def _as_anchors(names: list[str]) -> list[str]:
    return [unquote(name) if "%" in name else name for name in names]


def _split(reference: str, links: Links) -> tuple[str, str]:
    """What names the page, and the place in it."""
    fragment = reference.partition("#")[2]
    if not fragment or (fragment[0] in "/!" and links.has_routes):
        return reference, ""
    return reference.removesuffix(fragment), unquote(fragment.rstrip())


def _fault_in(url: str | None) -> str | None:
    """Why no reader can follow it, if none can."""
    if url is None:
        return "it is not a valid URL"
    if url.startswith(WEB):
        return None
    return next((cause for scheme, cause in _FAULTY_SCHEMES if scheme.match(url)), None)


def _label(node: Element) -> str:
    if node.tag != "a":
        if node.tag == "source":
            node = node.closest("picture") or node
        if node.tag not in ("area", "img", "picture"):
            return ""
    words = node.text.split() or (_alt_of(node) or node.attr("aria-label") or "").split()
    return " ".join(words)[:MAX_TEXT]


def _alt_of(node: Element) -> str | None:
    image = node if node.attr("alt") else node.select_one("[alt]")
    return image.attr("alt") if image else None
