"""Rows of CSV in which whatever came from a site stays text."""

import csv
from collections.abc import Iterable

_FORMULA_STARTS = tuple("=+-@\t\r")


class _Encoder:
    """Stands for a file, so that a CSV writer returns each row's bytes."""

    def write(self, text: str) -> bytes:
        return text.encode()


def csv_row(cells: Iterable[object], quotes_text: bool = False) -> bytes:
    """With `quotes_text`, no program that also splits at semicolons or tabs can part a cell."""
    writer = csv.writer(
        _Encoder(), quoting=csv.QUOTE_NONNUMERIC if quotes_text else csv.QUOTE_MINIMAL
    )
    row: bytes = writer.writerow(map(_defused, cells))
    return row


def _defused(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
