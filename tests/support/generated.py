"""One report in each office format, written by the libraries that people make such files with."""

import io

import docx
import openpyxl
import pptx
from odf import dc, draw, table, text
from odf.opendocument import OpenDocumentPresentation, OpenDocumentSpreadsheet, OpenDocumentText
from PIL import Image

TITLE = "Annual report"
HEADING = "Results"
PROSE = "Grüße aus 東京"
ROWS = [["Region", "Sales"], ["North", 1250]]


def word(chapters=1):
    file = docx.Document()
    file.core_properties.title = TITLE
    for number in range(1, chapters + 1):
        file.add_heading(f"{HEADING} {number}", 1)
        file.add_paragraph(PROSE)
        grid = file.add_table(0, 2)
        for row in ROWS:
            for cell, value in zip(grid.add_row().cells, row, strict=True):
                cell.text = str(value)
    return _saved(file)


def slides(chapters=1):
    file = pptx.Presentation()
    file.core_properties.title = TITLE
    for number in range(1, chapters + 1):
        slide = file.slides.add_slide(file.slide_layouts[1])
        slide.shapes.title.text = f"{HEADING} {number}"
        slide.placeholders[1].text = PROSE
        grid = slide.shapes.add_table(len(ROWS), 2, 0, 5_000_000, 4_000_000, 800_000).table
        for cells, row in zip(grid.rows, ROWS, strict=True):
            for cell, value in zip(cells.cells, row, strict=True):
                cell.text = str(value)
    return _saved(file)


def workbook(chapters=1):
    file = openpyxl.Workbook()
    file.properties.title = TITLE
    file.active.title = "Notes"
    file.active.append([PROSE])
    for number in range(1, chapters + 1):
        sheet = file.create_sheet(f"{HEADING} {number}")
        for row in ROWS:
            sheet.append(row)
    return _saved(file)


def open_text(chapters=1):
    file = OpenDocumentText()
    file.meta.addElement(dc.Title(text=TITLE))
    for number in range(1, chapters + 1):
        file.text.addElement(text.H(outlinelevel=1, text=f"{HEADING} {number}"))
        file.text.addElement(text.P(text=PROSE))
        grid = table.Table()
        grid.addElement(table.TableColumn(numbercolumnsrepeated=2))
        for row in ROWS:
            cells = table.TableRow()
            for value in row:
                cell = table.TableCell()
                cell.addElement(text.P(text=str(value)))
                cells.addElement(cell)
            grid.addElement(cells)
        file.text.addElement(grid)
    return _saved(file)


def open_sheet():
    file = OpenDocumentSpreadsheet()
    cell = _inside(file.spreadsheet, table.Table(), table.TableRow(), table.TableCell())
    cell.addElement(text.P(text=PROSE))
    return _saved(file)


def open_slides():
    file = OpenDocumentPresentation()
    box = _inside(file.presentation, draw.Page(masterpagename="M"), draw.Frame(), draw.TextBox())
    box.addElement(text.P(text=PROSE))
    return _saved(file)


REPORTS = {"docx": word, "pptx": slides, "xlsx": workbook, "odt": open_text}
OTHER_OPEN_FILES = {"ods": open_sheet, "odp": open_slides}


def scan(kind):
    """A picture of a page, in the format `PDF` or `PNG`."""
    buffer = io.BytesIO()
    Image.new("L", (200, 300), "white").save(buffer, kind)
    return buffer.getvalue()


def scan_in_word():
    file = docx.Document()
    file.add_picture(io.BytesIO(scan("PNG")))
    return _saved(file)


def _inside(parent, *elements):
    """Nests each element in the one before, and returns the innermost."""
    for element in elements:
        parent.addElement(element)
        parent = element
    return parent


def _saved(file):
    buffer = io.BytesIO()
    file.save(buffer)
    return buffer.getvalue()
