"""A page as selectors see it. They are CSS, or begin with `xpath:` or `json:`."""

import copy
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import msgspec
from turbohtml import Comment, Element, ProcessingInstruction
from turbohtml import Document as Tree

from crawld.model.noise import squeezed
from crawld.model.parsing import split_field
from crawld.model.selectors import JSON, XPATH, json_path, select, xpath
from crawld.parse.links import Links
from crawld.parse.text import make_plain, text_of
from crawld.parse.visible import remove_unseen

# An element, the text of an attribute, or a value of JSON.
Match = Any

_URL_ATTRIBUTES = ("href", "src")
_TABLE_PARTS = ("td", "th", "tr", "thead", "tbody", "tfoot", "caption")


class Source:
    """HTML and XML have a tree. `json:` sees what `read_data` gives, or HTML's structured data."""

    def __init__(
        self, tree: Tree | None, links: Links, read_data: Callable[[], Any] | None = None
    ) -> None:
        self.is_html = read_data is None
        self.tree = tree
        self.links = links
        self._read_data = read_data

    @cached_property
    def data(self) -> Any:
        if self._read_data:
            return self._read_data()
        from crawld.parse.selecting.structured_data import structured_data_of

        return structured_data_of(self.tree, self.links.absolute("") or "") if self.tree else []

    def matches(self, selector: str, within: Match = None) -> list[Match]:
        """A selector of another kind than `within` sees the whole page. None is no match."""
        is_element = isinstance(within, Element)
        if selector.startswith(JSON):
            data = self.data if within is None or is_element else within
            return [each for each in json_path(selector).find(data).values() if each is not None]
        root = within if is_element else self.tree
        if root is None:
            return []
        if selector.startswith(XPATH):
            found = xpath(selector)(root)
            return list(map(_plain, found if isinstance(found, list) else [found] * (found != "")))
        css, attribute = split_field(selector)
        elements = (css and select(root, css)) or _itself(root, css)
        if not attribute:
            return elements
        values = [value for each in elements if (value := each.attr(attribute)) is not None]
        return list(map(self.links.whole, values)) if attribute in _URL_ATTRIBUTES else values

    def values(self, selector: str) -> Iterator[str]:
        return map(self.text_of, self.matches(selector))

    def text_of(self, match: Match) -> str:
        if not isinstance(match, Element):
            return match if isinstance(match, str) else msgspec.json.encode(match).decode()
        return _text(match) if self.is_html else squeezed(" ".join(match.strings))


def _itself(root: Tree | Element, css: str) -> list[Element]:
    """So that an item that is a link has `a@href`, or just `@href`."""
    is_standard = ":" not in css and "||" not in css
    is_own = isinstance(root, Element) and (not css or (is_standard and root.matches(css)))
    return [root] if is_own and isinstance(root, Element) else []


def _plain(result: Any) -> Match:
    """XPath counts in floats, and also finds nodes that are not elements."""
    if isinstance(result, Tree):
        return result.root
    if isinstance(result, Comment | ProcessingInstruction):
        return result.data
    return int(result) if isinstance(result, float) and result.is_integer() else result


def _text(node: Element) -> str:
    if node.tag in ("script", "style", "title") or not node.select_one("*"):
        return squeezed(node.text)
    own = copy.copy(node)
    remove_unseen(own)
    holder = Element("div", None, [own])
    if own.tag in _TABLE_PARTS:
        own.wrap(Element("table"))
    elif own.tag in ("del", "s", "strike"):  # whoever selects an old price knows that it is one
        own.tag = "span"
    make_plain(holder)
    return squeezed(text_of(holder))
