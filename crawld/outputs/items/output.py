"""`items`: `items-NAME.jsonl` and `items-NAME.csv` for each kind of item.

Items are appended to parts as the run goes, each after its kind's name and a tab. They are sorted
into their files when it ends.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import msgspec

from crawld.files.segment import Appender
from crawld.files.spreadsheet import csv_file
from crawld.model.files import Appended, File
from crawld.model.items import PAGE_URL
from crawld.model.settlement import Settlement
from crawld.model.work import Run
from crawld.outputs.base import Output
from crawld.outputs.ending import Ending
from crawld.outputs.items import copies
from crawld.store import retention
from crawld.store.database import Tx
from crawld.store.locked_run import LockedRun, add_count, count_field

_decode = msgspec.json.Decoder(dict[str, object]).decode


class ItemTables(Output):
    """A page's items are remembered with its links, so a 304 repeats them."""

    name = "items"

    def writes(self, settlement: Settlement) -> bool:
        return bool(settlement.items)

    def segment_name(self, run: Run, place: int) -> str:
        return f".items-{place:05}"

    def append(self, file: Appender, settlements: Sequence[Settlement]) -> bytes:
        for settlement in settlements:
            for kind, items in settlement.items.items():
                start = f"{kind}\t".encode()
                for line in items.lines.splitlines(keepends=True):
                    file.write_record(start + line)
        return b""

    def commit(
        self, run: LockedRun, settlements: Sequence[Settlement], appended: Appended | None
    ) -> None:
        counts = run.tally.counts
        for kind, item in run.job.extract.items.items():  # so that what never matches shows as 0
            counts.items.setdefault(kind, 0)
            for name in item.fields:
                counts.fields.setdefault(f"{kind}.{name}", 0)
        pages = copies.originals_among(run, [each for each in settlements if each.items])
        for kind, items in (each for page in pages for each in page.items.items()):
            add_count(counts.items, kind, items.count)
            add_count(counts.incomplete, kind, items.incomplete)
            for total, found in (
                (counts.fields, items.matched),
                (counts.unreadable, items.unreadable),
            ):
                for name, count in found.items():
                    count_field(total, f"{kind}.{name}", count)

    def finish(self, ending: Ending) -> list[File]:
        files = []
        declared = ending.job.extract.items
        for kind in dict.fromkeys([*declared, *ending.manifest.counts.items]):
            name = f"items-{kind}"
            lines = ending.write_from_parts(f"{name}.jsonl", self._lines(ending, kind))
            columns = list(declared[kind].fields) if kind in declared else []
            rows = _rows(
                ending.draft_of(lines.name), columns, may_have_more=bool(ending.job.plugins)
            )
            files += [lines, ending.write(f"{name}.csv", rows, lines.records)]
        return files

    def prune(self, tx: Tx, run: int) -> int:
        return retention.delete_some(tx, "item_pages", run)

    def _lines(self, ending: Ending, kind: str) -> Iterator[list[bytes]]:
        start = f"{kind}\t".encode()
        repeated = ending.store.read(copies.urls_of, ending.run)
        for part in ending.parts(self.name):
            for lines in ending.lines_of(part):
                own = [line[len(start) :] for line in lines if line.startswith(start)]
                yield (
                    [each for each in own if _decode(each)[PAGE_URL] not in repeated]
                    if repeated
                    else own
                )


def _rows(path: Path, columns: list[str], may_have_more: bool) -> Iterator[bytes]:
    """A plug-in's items may each have other fields."""
    with open(path, "rb") as lines:
        names = dict.fromkeys(columns)
        for item in map(_decode, lines) if may_have_more else ():
            names |= item
        names.pop(PAGE_URL, None)
        columns = [*names, PAGE_URL]
        lines.seek(0)
        yield from csv_file(_table(path, columns), chain([msgspec.json.encode(columns)], lines))


def _table(path: Path, columns: list[str]) -> Iterator[Iterable[object]]:
    yield columns
    with open(path, "rb") as lines:
        for item in map(_decode, lines):
            yield map(_as_cell, map(item.get, columns))


def _as_cell(value: object) -> object:
    return msgspec.json.encode(value).decode() if isinstance(value, list | dict) else value
