"""CSV files in which whatever came from a site stays text."""

import codecs
import csv
from collections.abc import Callable, Iterable, Iterator

_FORMULA_STARTS = frozenset("=+-@\t\r")


class _Encoder:
    """Stands for a file, so that a CSV writer returns each row's bytes."""

    def write(self, text: str) -> bytes:
        return text.encode()


def csv_file(
    rows: Callable[[], Iterable[Iterable[object]]], header: bytes = b""
) -> Iterator[bytes]:
    """Text is in quotes, so that a program that also splits at semicolons leaves it whole.

    Excel takes a file for UTF-8 only by its byte-order mark. One that is all ASCII needs none.
    """
    if not all("".join([cell for cell in row if type(cell) is str]).isascii() for row in rows()):
        yield codecs.BOM_UTF8
    yield header
    writer = csv.writer(_Encoder(), quoting=csv.QUOTE_NONNUMERIC)
    for row in rows():
        yield writer.writerow(_defused(row))


def _defused(row: Iterable[object]) -> list[object]:
    """A spreadsheet would run a cell that starts like a formula, perhaps once it is trimmed."""
    return [
        f"'{cell}" if type(cell) is str and cell.lstrip(" ")[:1] in _FORMULA_STARTS else cell
        for cell in row
    ]
