"""Turns the bytes of a seed file into URLs: a list with one on each line, or a table's column."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import dropwhile, islice, takewhile

from crawld.config.binder import Binder
from crawld.config.credentials import may_hold_one
from crawld.config.tree import Malformed, text_of_file
from crawld.model.units import quoting
from crawld.model.values import parse_seed
from crawld.runtime.regex import regex

HEADER_WITHIN = 30  # rows

_DELIMITERS = "\t;,|"
_END = "\x1a"  # as a last line, it shows whether a cell has swallowed the rest
_TABLE_NAMES = (".csv", ".tsv")
# The names of a column of URLs, the likeliest first.
_HEADERS = (
    re.compile(r"(?:page|seed)?[ _-]?(?:url|uri)s?", re.I),
    re.compile(r"address|links?|loc|seeds?|href|pages?|web ?site", re.I),
    re.compile(r"[\w ]*[ _]urls?|url[ _][\w ]*", re.I),
)
_IS_URL = regex(r"https?://", re.I)

_Row = tuple[int, list[str]]  # with its line


def read_seeds(data: bytes, source: str) -> tuple[str, ...]:
    """`source` is the file's name. Raises Invalid with each line that is wrong."""
    binder = Binder(source)
    seeds: dict[str, None] = {}
    try:
        text = text_of_file(data, "CSV or as text", "replace")  # only its URLs must be UTF-8
        lines = text.split("\n")
        above_urls = takewhile(lambda line: not _IS_URL.match(line), lines[:HEADER_WITHIN])
        has_private_column = any(may_hold_one(line) for line in above_urls if line[:1] != "#")
        for line, entry in _entries(text, source):
            is_private = has_private_column or may_hold_one(lines[line - 1]) or "\n" in entry
            try:
                with quoting(not is_private):
                    seeds[_url_of(entry)] = None
            except ValueError as error:
                binder.problem("", str(error), line)
    except Malformed as error:
        binder.problem("", str(error), error.line)
    except (ValueError, csv.Error) as error:
        binder.problem("", str(error))
    binder.raise_problems()
    if not seeds:
        binder.problem("", "it has no URL; put one on each line, or in a column named url")
    binder.raise_problems()
    return tuple(seeds)


def _url_of(text: str) -> str:
    if "\ufffd" in text:
        raise ValueError("it is not UTF-8 text; save the file as UTF-8")
    return parse_seed(text)


def _entries(text: str, source: str) -> Iterator[tuple[int, str]]:
    """What should each be a URL, with its line. Blank lines and comments are left out."""
    is_named_a_table = source.lower().endswith(_TABLE_NAMES)
    found = _named_column(text) or _column_of_urls(text, is_named_a_table)
    if found:
        rows, column = found
        cells = [(line, _cell(row, column, line)) for line, row in rows if _counts(row)]
    else:
        lines = enumerate(text.split("\n"), 1)
        cells = [
            (line, cell) for line, cell in lines if _column_in_header([cell.strip('"')]) is None
        ]
    for line, cell in cells:
        entry = re.sub(r"(?:\A|\s)#(?:\s.*|\Z)", "", cell).strip().strip('"')
        if entry and not entry.startswith("#"):
            yield line, entry


def _has_url(row: list[str]) -> bool:
    return any(_IS_URL.match(cell.strip()) for cell in row)


def _cell(row: list[str], column: int, line: int) -> str:
    if column >= len(row) and _has_url(row):
        raise Malformed(line, "this row has too few columns; put its URL in the seeds' column")
    return row[column] if column < len(row) else ""


def _named_column(text: str) -> tuple[Iterable[_Row], int] | None:
    """The rows below a header that names the URLs, and the column that it names."""
    for delimiter in _delimiters_of(text):
        rows = _rows(text, delimiter)
        for _, row in islice(rows, HEADER_WITHIN):
            column = _column_in_header(row)
            if column is not None and len(row) == 1:  # its URLs may have commas, so it is a list
                return None
            if column is not None:
                return (each for each in rows if each[1] != row), column
            if _has_url(row):
                break
    return None


def _column_in_header(row: list[str]) -> int | None:
    if _has_url(row):
        return None
    for header in _HEADERS:
        columns = [place for place, cell in enumerate(row) if header.fullmatch(cell.strip())]
        if len(columns) > 1:
            names = " and ".join(f'"{row[place].strip()}"' for place in columns[:2])
            raise ValueError(f"both {names} may be the seeds; name just one column url")
        if columns:
            return columns[0]
    return None


def _column_of_urls(text: str, is_named_a_table: bool) -> tuple[Iterable[_Row], int] | None:
    """In a table without such a header, the one column that has URLs. None for a plain list."""
    for delimiter in _delimiters_of(text):
        first = [row for _, row in islice(_rows(text, delimiter), HEADER_WITHIN) if _counts(row)]
        columns = {i for row in first for i, cell in enumerate(row) if _IS_URL.match(cell.strip())}
        with_urls = [row for row in first if _has_url(row)]
        # A URL in a list may have a comma or a semicolon of its own.
        is_ragged = len({len(row) for row in first}) > 1
        may_be_a_list = columns == {0} and delimiter != "\t" and (is_ragged or not is_named_a_table)
        if not with_urls or min(map(len, with_urls)) < 2 or may_be_a_list:
            continue
        if len(columns) > 1:
            raise ValueError("several columns have URLs; give the seeds' column the header url")
        column = columns.pop()
        return dropwhile(partial(_lacks_url, column), _rows(text, delimiter)), column
    return None


def _lacks_url(column: int, row: _Row) -> bool:
    cells = row[1]
    return column >= len(cells) or not _IS_URL.match(cells[column].strip())


def _delimiters_of(text: str) -> list[str]:
    """The likeliest first: that which parts the most of the first lines."""
    lines = text.split("\n", HEADER_WITHIN)[:HEADER_WITHIN]
    return sorted(_DELIMITERS, key=lambda mark: -sum(mark in line for line in lines))


def _rows(text: str, delimiter: str) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text + "\n" + _END), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if row == [_END]:
            return
        if row and row[-1].endswith(_END):
            raise ValueError("a quotation mark is never closed, so the rows after it would be lost")
        yield reader.line_num, row


def _counts(row: list[str]) -> bool:
    return bool(row) and not re.match(r"\s*#(?:\s|https?:)", row[0])
