"""Marks a copy of a page's content, so that its text or Markdown still shows what each line was.

The marks are noncharacters, which no page has any use for.
"""

import copy
from typing import NamedTuple

from turbohtml import Element, Node, Text

from crawld.model.noise import squeezed
from crawld.parse import tables
from crawld.parse.tags import ANY_HEADING, texts_in
from crawld.runtime.regex import regex

MAX_HEADING = 200  # characters, since each chunk below a heading repeats it

PAGE = "crawld-page"  # an empty element that opens a page of a document, and has its `anchor`

HEADING = "\ufdd2"  # around its number
CODE_START = "\ufdd3"  # these two only in text, where nothing else shows code
CODE_END = "\ufdd4"
# Where a table is written as lines, each of these has a line of its own: before a row, or last.
HEADER_ROW = "\ufdd5"
ROW = "\ufdd6"
TABLE_END = "\ufdd7"
NO_HEADER = "\ufdd8"  # in the first row of a Markdown table, where that is only data

_BOXES = (
    "aside,figure,blockquote,[role=note],"
    "div:is(.note,.tip,.important,.caution,.warning,.example,.admonition,.callout,.alert)"
)

HEADING_MARK = regex(f"{HEADING}([0-9]{{1,9}}){HEADING}")
ANY_MARK = regex(f"{HEADING}[0-9]+{HEADING} *|[{CODE_START}-{NO_HEADER}]")


class Heading(NamedTuple):
    """A heading of the content, or at level 0 the start of a document's page."""

    level: int
    text: str
    anchor: str | None


def marked_copy(root: Element, for_text: bool) -> tuple[Element, list[Heading]]:
    """Each mark of a heading has its place in the list."""
    clone = copy.deepcopy(root)
    headings: list[Heading] = []
    for original, node in zip(root.select(ANY_HEADING), clone.select(ANY_HEADING), strict=True):
        text = _text_of(original)
        if text and not node.closest("th,pre") and not _titles_a_box(node):
            _mark_start(node, f"{HEADING}{len(headings)}{HEADING}")
            headings.append(Heading(int(node.tag[1]), text, _anchor_of(original)))
    for page in clone.select(PAGE):
        page.replace_with(Element("p", None, [Text(f"{HEADING}{len(headings)}{HEADING}")]))
        headings.append(Heading(0, "", page.attr("anchor")))
    for table in clone.select("table:not(table table)"):
        _mark_table(table, for_text)
    for pre in clone.select("pre") if for_text else ():
        if pre.text.strip():
            pre.text = f"{CODE_START}{pre.text}{CODE_END}"
    return clone, headings


def _titles_a_box(heading: Element) -> bool:
    """A note or an example stands within a section, which goes on after it."""
    box = heading.closest(_BOXES) if heading.tag != "h1" else None
    return box is not None and len(box.select(ANY_HEADING)) == 1


def _text_of(heading: Element) -> str:
    parts = []
    for node in heading.descendants:
        if isinstance(node, Text):
            parts.append(node.data)
        elif isinstance(node, Element) and node.tag == "br":
            parts.append(" ")
    return squeezed("".join(parts))[:MAX_HEADING]


def _mark_table(table: Element, for_text: bool) -> None:
    rows = [cells for cells in tables.rows_of(table) if cells]
    if not rows:
        return
    has_header = _is_header(rows[0])
    is_grid = not tables.is_layout(table)
    if is_grid and not for_text:
        if not has_header:
            _mark_start(table.select_one("tr") or table, NO_HEADER)
    elif (is_grid or has_header) and HEADING not in table.text:
        elements = [cells[0].parent for cells in rows if cells[0].parent]
        for row in elements:
            row.insert_before(_row_of(HEADER_ROW if has_header and row == elements[0] else ROW))
        elements[-1].insert_after(_row_of(TABLE_END))


def _is_header(cells: list[Element]) -> bool:
    """Its corner may be an empty cell."""
    filled = [cell for cell in cells if cell.text.strip()]
    return bool(filled) and all(cell.tag == "th" or cell.closest("thead") for cell in filled)


def _row_of(mark: str) -> Element:
    return Element("tr", None, [Element("td", None, [Text(mark)])])


def _mark_start(node: Element, mark: str) -> None:
    """In its first words, so that the mark gets no line of its own."""
    if first := next(texts_in(node), None):
        first.replace_with(Text(mark + first.data.lstrip()))


def _anchor_of(heading: Element) -> str | None:
    """Generators put it on the heading, in it, on the section that it opens, or just before it."""
    for node in (heading, *heading.select("[id],a[name]")):
        if name := _name_of(node):
            return name
    node = heading
    empty_before = None
    while True:
        for sibling in node.previous_siblings:
            if sibling.text.strip():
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
