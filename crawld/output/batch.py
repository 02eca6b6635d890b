"""Appends one run's part of a batch to its segments."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from crawld.model.files import Appended, Segment
from crawld.model.http import Response
from crawld.model.work import Run
from crawld.output.segment import Appender
from crawld.output.warc import WarcWriter


def append_records(root: Path, segment: Segment, lines: Sequence[bytes]) -> Appended:
    with Appender(root, segment) as file:
        for line in lines:
            file.write(line)
    return Appended(
        segment, replace(segment, length=file.length, records=file.records + len(lines))
    )


def append_captures(
    root: Path,
    segment: Segment,
    run: Run,
    captures: Sequence[tuple[str, Response]],
    beat: Callable[[], None],
) -> Appended:
    with Appender(root, segment) as file:
        writer = WarcWriter(file, run, beat)
        index = "".join(f"{writer.capture(url, response)}\n" for url, response in captures)
    after = replace(segment, length=file.length, records=file.records)
    return Appended(segment, after, index.encode())
