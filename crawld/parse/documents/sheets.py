"""Writes the sheets of an xlsx or ods file as HTML, a row at a time.

anydoc holds a whole sheet's XML as a tree, at fifty times its size, so it only formats numbers.
"""

import io
import posixpath
from collections.abc import Iterator
from html import escape
from itertools import groupby, repeat
from zipfile import ZipFile

import anydoc
from lxml import etree

from crawld.model.parsing import MAX_PAGE
from crawld.parse.documents.office_html import Page
from crawld.parse.documents.office_xml import Element, attribute, tree_of
from crawld.runtime.regex import regex

WORKBOOK = "xl/workbook.xml"
MAX_COLUMNS = 16_384  # as in Excel

Row = dict[int, str]  # the HTML of each cell that is filled, by its column
Sheet = tuple[str, Iterator[Row]]

_BATCH = 10_000  # numbers that are formatted at once
_TRUE = ("1", "true")
_ESCAPED = regex(r"_x(00[0-7][0-9A-F])_")
_MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def html_of_sheets(archive: ZipFile) -> Page:
    """Without empty rows and columns, and up to the size of the largest page that is parsed."""
    sheets = _Workbook(archive).sheets() if WORKBOOK in archive.namelist() else _ods_sheets(archive)
    tables = []
    room = MAX_PAGE
    for name, source in sheets:
        rows: list[Row] = []
        columns = set[int]()
        for row in filter(None, source) if room > 0 else ():
            columns.update(row)
            rows.append(row)
            room -= sum(map(len, row.values()))
            if room < len(rows) * len(columns) * len("<td>"):
                room = 0
                break
        room -= len(rows) * len(columns) * len("<td>")
        if rows:
            order = sorted(columns)
            lines = ("<tr><td>" + "<td>".join([row.get(at, "") for at in order]) for row in rows)
            tables.append((f"<h2>{escape(name)}</h2>", f"<table>{''.join(lines)}</table>"))
    html = "".join(title * (len(tables) > 1) + table for title, table in tables)
    return Page(html, bool(tables), room <= 0)


def _streamed(archive: ZipFile, part: str, *tags: str) -> Iterator[Element]:
    """Each of those elements, which is forgotten when the next is asked for."""
    names = [f"{{*}}{tag}" for tag in tags]
    with archive.open(part) as xml:
        for _, node in etree.iterparse(xml, tag=names, resolve_entities=False):
            yield node
            node.clear()
            while node.getprevious() is not None:
                del node.getparent()[0]


def _html(text: str) -> str:
    return escape(text.strip(), quote=False).replace("\n", "<br>")


def _is_hidden(node: Element) -> bool:
    """What is only folded away in an outline opens with a click."""
    return node.get("hidden") in _TRUE and node.get("outlineLevel", "0") == "0"


class _Workbook:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._book = tree_of(archive.read(WORKBOOK))
        self._parts = {}  # by the id of the relation that names it, and by its kind
        for each in tree_of(archive.read("xl/_rels/workbook.xml.rels")).iterfind("*"):
            part = posixpath.normpath(posixpath.join("/xl", each.get("Target", "")))[1:]
            if part in archive.NameToInfo:
                kind = each.get("Type", "").split("/")[-1]
                self._parts[each.get("Id")] = self._parts[kind] = part
        shared = self._parts.get("sharedStrings")
        self._strings = [*map(_string, _streamed(archive, shared, "si"))] if shared else []

    def sheets(self) -> Iterator[Sheet]:
        for sheet in self._book.iterfind(".//{*}sheet"):
            part = self._parts.get(attribute(sheet, "id"))
            if part and sheet.get("state", "visible") == "visible":
                yield sheet.get("name", ""), self._rows(part)

    def _rows(self, part: str) -> Iterator[Row]:
        hidden = set[int]()
        rows: list[Row] = []
        numbers: list[tuple[Row, int, str]] = []  # cells that wait for their formats, with those
        for node in _streamed(self._archive, part, "col", "row"):
            if node.tag.endswith("col"):
                if _is_hidden(node):
                    last = min(int(node.get("max", 0)), MAX_COLUMNS)
                    hidden.update(range(max(int(node.get("min", 1)), 1), last + 1))
            elif not _is_hidden(node):
                rows.append(row := {})
                column = 0
                for cell in node.iterchildren("{*}c"):
                    column = _column(cell.get("r", "")) or column + 1
                    if column not in hidden and len(cell) and (value := self._value(cell)):
                        row[column] = value
                        style = cell.get("s", "0")
                        if cell.get("t", "n") == "n" and ("." in value or style != "0"):
                            numbers.append((row, column, style))
            if max(len(numbers), len(rows)) >= _BATCH:
                self._format(numbers)
                yield from rows
                rows, numbers = [], []
        self._format(numbers)
        yield from rows

    def _value(self, cell: Element) -> str:
        kind = cell.get("t")
        if kind == "inlineStr":
            return "".join(map(_string, cell.iterchildren("{*}is")))
        value = next((each.text or "" for each in cell.iterchildren("{*}v")), "")
        if kind == "s":
            is_known = value.isdecimal() and int(value) < len(self._strings)
            return self._strings[int(value)] if is_known else ""
        return ("TRUE" if value in _TRUE else "FALSE") if kind == "b" and value else _html(value)

    def _format(self, numbers: list[tuple[Row, int, str]]) -> None:
        """As the sheet shows them: by a workbook that has these alone, and the same styles."""
        distinct = dict.fromkeys((style, row[column]) for row, column, style in numbers)
        if not distinct:
            return
        cells = (f'<row><c><v>0</v></c><c s="{int(s)}"><v>{v}</v></c></row>' for s, v in distinct)
        dates = self._book.find("{*}workbookPr")
        is_1904 = dates is not None and dates.get("date1904") in _TRUE
        file = io.BytesIO()
        with ZipFile(file, "w") as book:
            book.writestr(
                WORKBOOK,
                f'<workbook xmlns="{_MAIN}" xmlns:r="{_RELATIONS}">'
                f'<workbookPr date1904="{is_1904:d}"/>'
                '<sheets><sheet name="s" sheetId="1" r:id="s"/></sheets></workbook>',
            )
            book.writestr(
                "xl/_rels/workbook.xml.rels",
                '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
                f'<Relationship Id="s" Type="{_RELATIONS}/worksheet" Target="s.xml"/>'
                f'<Relationship Id="t" Type="{_RELATIONS}/styles" Target="styles.xml"/>'
                "</Relationships>",
            )
            sheet = f"<sheetData>{''.join(cells)}</sheetData>"
            book.writestr("xl/s.xml", f'<worksheet xmlns="{_MAIN}">{sheet}</worksheet>')
            if styles := self._parts.get("styles"):
                book.writestr("xl/styles.xml", self._archive.read(styles))
        [table] = [block.table for block in anydoc.to_document(file.getvalue(), "xlsx").blocks]
        shown = dict(zip(distinct, map(_shown, table.grid if table else ()), strict=True))
        for row, column, style in numbers:
            row[column] = shown[style, row[column]]


def _shown(row: list[anydoc.CellSlot]) -> str:
    blocks = [block for slot in row[1:] if slot.cell for block in slot.cell.blocks]
    return _html("".join(each.text or "" for block in blocks for each in block.content or ()))


def _string(node: Element) -> str:
    """Without the readings that Japanese text may carry."""
    runs = (each for each in node.iter("{*}t") if not each.getparent().tag.endswith("rPh"))
    text = "".join(each.text or "" for each in runs)
    return _html(_ESCAPED.sub(lambda code: chr(int(code[1], 16)), text))


def _column(reference: str) -> int:
    number = 0
    for letter in reference.rstrip("0123456789")[:3]:
        number = number * 26 + ord(letter.upper()) - 64
    return number


def _ods_sheets(archive: ZipFile) -> Iterator[Sheet]:
    """Each sheet's rows must be read before the next is asked for."""
    hidden = set[str]()
    nodes = _streamed(archive, "content.xml", "table-properties", "table-row")
    for table, rows in groupby(nodes, lambda node: next(node.iterancestors("{*}table"), None)):
        if table is None:
            styles = (each.getparent() for each in rows if attribute(each, "display") == "false")
            hidden.update(attribute(style, "name") for style in styles)
        elif attribute(table, "style-name") not in hidden:
            yield attribute(table, "name"), (row for node in rows for row in _ods_rows(node))


def _ods_rows(node: Element) -> Iterator[Row]:
    is_in_outline = node.getparent().tag.endswith("group")
    if attribute(node, "visibility") in ("collapse", "filter") and not is_in_outline:
        return
    row: Row = {}
    column = 0
    for cell in node.iterchildren("{*}table-cell", "{*}covered-table-cell"):
        end = min(column + int(attribute(cell, "number-columns-repeated") or 1), MAX_COLUMNS)
        if text := "<br>".join(filter(None, map(_ods_text, cell.iterchildren("{*}p", "{*}h")))):
            row |= dict.fromkeys(range(column, end), text)
        column = end
    yield from repeat(row, int(attribute(node, "number-rows-repeated") or 1) if row else 0)


def _ods_text(paragraph: Element) -> str:
    for gap in paragraph.iter("{*}s", "{*}tab", "{*}line-break"):
        gap.text = " "
    text = _html("".join(paragraph.itertext()))
    link = paragraph.find("{*}a")
    return text if link is None else f'<a href="{escape(attribute(link, "href"))}">{text}</a>'
