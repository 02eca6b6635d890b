"""Appends one run's part of a batch to its segments."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from crawld.files.segment import Appender
from crawld.model.files import Appended, Segment
from crawld.model.http import Response
from crawld.model.past import Capture
from crawld.model.work import Result, Run
from crawld.outputs.warc.writer import WarcWriter


def append_records(root: Path, segment: Segment, lines: Sequence[bytes]) -> Appended:
    with Appender(root, segment) as file:
        for line in lines:
            file.write(line)
    records = file.records + len(lines)
    return Appended(segment, replace(segment, length=file.length, records=records))


def append_captures(
    root: Path, segment: Segment, run: Run, results: Sequence[Result], beat: Callable[[], None]
) -> tuple[Appended, list[Capture]]:
    """Also returns, for each result, the record that holds its payload."""
    index, captures = [], []
    with Appender(root, segment) as file:
        writer = WarcWriter(file, run, beat)
        for result in results:
            assert isinstance(result.answer, Response)
            known = result.recalled
            if known and known.capture:
                capture = known.capture
                line = writer.revisit(result.task.url, result.answer, capture, known.status)
            else:
                line, capture = writer.response(result.task.url, result.answer)
            index.append(line)
            captures.append(capture)
    after = replace(segment, length=file.length, records=file.records)
    return Appended(segment, after, "".join(index).encode()), captures
