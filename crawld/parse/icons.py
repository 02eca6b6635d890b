"""Icons are no words, though a font may draw them from words. In a table they can be values."""

from collections.abc import Callable
from itertools import takewhile

from turbohtml import Element

from crawld.runtime.regex import regex

_FONTS = (
    "[class*=material-]:is([class*=material-icons],[class*=material-symbols]),"
    "[aria-hidden=true][class*=icon]:not(svg)"
)
# A word that such a font shows as a picture.
_IS_A_LIGATURE = regex(r"\s*[a-z\d]*[a-z][a-z\d_]*\s*")


def read_icons(root: Element, tables: list[Element], hides: Callable[[Element], bool]) -> None:
    for node in root.select(_FONTS):
        if _is_a_mere_icon(node):
            node.clear()
    for table in tables:
        _write_out_icons(table, hides)


def _is_a_mere_icon(node: Element) -> bool:
    """Alone in a cell, its word is the value."""
    word = node.text.strip()
    is_of_a_font = "_" in word or node.matches("i,[class*=material-]")
    if not is_of_a_font or not _IS_A_LIGATURE.fullmatch(word[:100]):
        return False
    cell = node.closest("td,th")
    return not cell or cell.text.strip() != word or node.attr("aria-label") is not None


def _write_out_icons(table: Element, hides: Callable[[Element], bool]) -> None:
    """Where a cell has only ticks, crosses or the like, their labels are its value."""
    labels: dict[Element, list[str]] = {}
    for node in table.select("[aria-label],svg > title"):
        cell = node.closest("td,th")
        if not cell or cell.select_one("img,a,input") or not cell.select_one("*"):
            continue  # an empty cell's own label names its column
        around = [] if node == cell else list(takewhile(cell.__ne__, node.ancestors))
        outer = [each for each in around if isinstance(each, Element)]
        is_shown = not any(map(hides, (node, *outer)))
        if is_shown and not any(each.attr("aria-label") for each in outer):
            labels.setdefault(cell, []).append((node.attr("aria-label") or node.text).strip())
    for cell, said in labels.items():
        rest = cell.text
        for text in (*(title.text for title in cell.select("svg > title")), *said):
            rest = rest.replace(text, "", 1)
        if not rest.strip():
            cell.text = said[0] if cell.attr("aria-label") else ", ".join(said)
