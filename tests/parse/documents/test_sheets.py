import datetime
import io
import json
import subprocess
import sys

import openpyxl
import pytest

from tests.support.documents import ods, xlsx
from tests.support.drawn import read

CELL = "<table:table-cell><text:p>{}</text:p></table:table-cell>"


def markdown(book):
    file = io.BytesIO()
    book.save(file)
    return json.loads(read(file.getvalue()).content)


def open_row(cells, attributes=""):
    return f"<table:table-row {attributes}>{cells}</table:table-row>"


@pytest.mark.parametrize("epoch", ["CALENDAR_WINDOWS_1900", "CALENDAR_MAC_1904"])
def test_cells_are_as_the_sheet_shows_them(epoch):
    book = openpyxl.Workbook()
    book.epoch = getattr(openpyxl.utils.datetime, epoch)
    book.active.append([None, 0.125, datetime.date(2031, 3, 14), 0.1 + 0.2, 7, True, "<b>"])
    book.active["B1"].number_format = "0.0%"

    assert markdown(book).splitlines()[0] == "| 12.5% | 2031-03-14 | 0.3 | 7 | TRUE | \\<b> |"


def test_collapsed_rows_and_columns_are_read_and_hidden_ones_are_not():
    book = openpyxl.Workbook()
    sheet = book.active
    for name in ("Shown", "Folded", "Hidden"):
        sheet.append([name, 1, 2])
    sheet.row_dimensions.group(2, hidden=True)
    sheet.column_dimensions.group("B", hidden=True)
    sheet.row_dimensions[3].hidden = sheet.column_dimensions["C"].hidden = True
    secret = book.create_sheet()
    secret["A1"], secret.sheet_state = "Secret", "hidden"

    assert markdown(book) == "| Shown | 1 |\n| --- | --- |\n| Folded | 1 |"


def test_an_open_sheet_has_its_collapsed_and_its_repeated_cells():
    twice = CELL.replace(">", ' table:number-columns-repeated="2">', 1)
    collapsed = 'table:visibility="collapse"'
    folded = open_row(CELL.format("Folded"), collapsed)
    rows = [
        open_row(twice.format("a"), 'table:number-rows-repeated="2"'),
        f"<table:table-row-group>{folded}</table:table-row-group>",
        open_row(CELL.format("Hidden"), collapsed),
        open_row("<table:table-cell/>", 'table:number-rows-repeated="1000000"'),
    ]

    assert json.loads(read(ods("".join(rows)), "text").content) == "a a\na a\nFolded"


def test_a_row_that_is_repeated_without_end_is_cut_at_the_limit(monkeypatch):
    monkeypatch.setattr("crawld.parse.documents.sheets.MAX_PAGE", 10_000)

    parsed = read(ods(open_row(CELL.format("a"), 'table:number-rows-repeated="999999999"')))

    assert parsed.partial and 1000 < len(parsed.content) < 20_000


def test_a_large_sheet_takes_little_memory(tmp_path):
    """Read as one tree, these 100,000 cells take 300 MB."""
    (tmp_path / "a").write_bytes(xlsx([[f"r{n}"] * 10 for n in range(10_000)]))
    code = (
        "import sys; from tests.support.drawn import read\n"
        "assert b'r9999 |' in read(open(sys.argv[1], 'rb').read()).content\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )

    assert int(subprocess.check_output([sys.executable, "-c", code, tmp_path / "a"])) < 130_000
