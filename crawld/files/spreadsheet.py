"""CSV files in which whatever came from a site stays text."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator

from crawld.runtime.batches import batched

ROWS_AT_ONCE = 100

_FORMULA_STARTS = frozenset("=+-@\t\r")


def csv_file(
    rows: Iterable[Iterable[object]], as_json: Iterable[bytes], header: bytes = b""
) -> Iterator[bytes]:
    """Text is in quotes, so that a program that also splits at semicolons leaves it whole.

    Excel takes a file for UTF-8 only by its byte-order mark. One that is all ASCII needs none,
    which `as_json`, the same text in UTF-8, shows much sooner than the rows would.
    """
    if not all(map(bytes.isascii, as_json)):
        yield codecs.BOM_UTF8
    yield header
    for some in batched(map(_defused, rows), ROWS_AT_ONCE):
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(some)
        yield text.getvalue().encode()


def _defused(row: Iterable[object]) -> list[object]:
    """A spreadsheet would run a cell that starts like a formula, perhaps once it is trimmed."""
    return [
        f"'{cell}" if type(cell) is str and cell.lstrip(" ")[:1] in _FORMULA_STARTS else cell
        for cell in row
    ]
