"""Icons are no words, though a font may draw them from words. In a table they can be values."""

from turbohtml import Element

from crawld.runtime.regex import regex

_FONTS = (
    "[class*=material-]:is([class*=material-icons],[class*=material-symbols]),"
    "[aria-hidden=true][class*=icon]:not(svg)"
)
# A word that such a font shows as a picture.
_IS_A_LIGATURE = regex(r"\s*[a-z\d]*[a-z][a-z\d_]*\s*")


def read_icons(root: Element, tables: list[Element]) -> None:
    for node in root.select(_FONTS):
        if _is_a_mere_icon(node):
            node.clear()
    for table in tables:
        _write_out_icons(table)


def _is_a_mere_icon(node: Element) -> bool:
    """Alone in a cell, its word is the value."""
    word = node.text.strip()
    is_of_a_font = "_" in word or node.matches("i,[class*=material-]")
    if not is_of_a_font or not _IS_A_LIGATURE.fullmatch(word[:100]):
        return False
    cell = node.closest("td,th")
    return not cell or cell.text.strip() != word or node.attr("aria-label") is not None


def _write_out_icons(table: Element) -> None:
    """Where a cell has only a tick or a cross, its label is the value."""
    for node in table.select("[aria-label],svg > title"):
        label = node.attr("aria-label") or node.text
        cell = node.closest("td,th")
        if not cell or not cell.select_one("*"):  # an empty cell's own label names its column
            continue
        if cell.text.strip() in ("", label.strip()) and not cell.select_one("img,a,input"):
            cell.text = label
