"""Marks a copy of a page's content, so that its text or Markdown still shows what each line was.

The marks are noncharacters, which no page has any use for.
"""

import copy
import re
from typing import NamedTuple

from turbohtml import Element, Node, Text

from crawld.parse import tables

MAX_HEADING = 200  # characters, since each chunk below a heading repeats it

# Around the number of a heading. The others are only for text, where nothing else shows them.
HEADING = "\ufdd2"
CODE_START = "\ufdd3"
CODE_END = "\ufdd4"
HEADER_ROW = "\ufdd5"
ROW = "\ufdd6"

HEADING_MARK = re.compile(f"{HEADING}([0-9]{{1,9}}){HEADING}")
ANY_MARK = re.compile(f"{HEADING}[0-9]+{HEADING} *|[{CODE_START}{CODE_END}]|[{HEADER_ROW}{ROW}] *")

_HEADINGS = "h1,h2,h3,h4,h5,h6"


class Heading(NamedTuple):
    """A heading of the content."""

    level: int
    text: str
    anchor: str | None


def marked_copy(root: Element, for_text: bool) -> tuple[Element, list[Heading]]:
    """Each mark of a heading has its place in the list."""
    twin = copy.deepcopy(root)
    headings: list[Heading] = []
    for original, node in zip(root.select(_HEADINGS), twin.select(_HEADINGS), strict=True):
        text = " ".join(original.text.split())[:MAX_HEADING]
        if text and not node.closest("th,pre"):
            _mark_start(node, f"{HEADING}{len(headings)}{HEADING}")
            headings.append(Heading(int(node.tag[1]), text, _anchor_of(original)))
    if for_text:
        _mark_code_and_rows(twin)
    return twin, headings


def _mark_code_and_rows(root: Element) -> None:
    grids = [table for table in root.select("table") if not tables.is_layout(table)]
    for table in grids:
        for cells in tables.rows_of(table):
            is_header = all(cell.tag == "th" for cell in cells)
            first = next((cell for cell in cells if cell.text.strip()), None)
            if first:
                _mark_start(first, HEADER_ROW if is_header else ROW)
    for pre in root.select("pre"):
        if pre.text.strip():
            pre.text = f"{CODE_START}{pre.text}{CODE_END}"


def _mark_start(node: Element, mark: str) -> None:
    """In its first words, so that the mark gets no line of its own."""
    for each in node.descendants:
        if isinstance(each, Text) and each.data.strip():
            each.replace_with(Text(mark + each.data.lstrip()))
            return


def _anchor_of(heading: Element) -> str | None:
    """Generators put it on the heading, in it, on the section that it opens, or just before it."""
    for node in (heading, *heading.select("[id],a[name]")):
        name = _name_of(node)
        if name:
            return name
    node = heading
    empty_before = None
    while True:
        for sibling in node.previous_siblings:
            if _has_text(sibling):
                return empty_before
            empty_before = empty_before or _name_of(sibling)
        if not isinstance(node.parent, Element) or node.parent.tag == "body":
            return empty_before
        node = node.parent
        if node.attr("id") and (node.tag == "section" or not empty_before):
            return node.attr("id")


def _name_of(node: Node) -> str | None:
    if not isinstance(node, Element):
        return None
    return node.attr("id") or (node.attr("name") if node.tag == "a" else None)


def _has_text(node: Node) -> bool:
    if isinstance(node, Text):
        return bool(node.data.strip())
    return isinstance(node, Element) and bool(node.text.strip())
