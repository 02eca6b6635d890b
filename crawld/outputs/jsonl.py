"""`jsonl`: one record for each URL of a run, in `pages-*.jsonl`."""

from collections.abc import Callable, Sequence

from isal.isal_zlib import crc32

from crawld.files.segment import Appender
from crawld.model.past import Span
from crawld.model.record import AFTER_CONTENT, record_line
from crawld.model.settlement import Settlement
from crawld.model.work import Run
from crawld.outputs.base import Needs, Output


class Records(Output):
    """The records are also where a later run finds the content of a page that answers 304."""

    name = "jsonl"
    needs = Needs(content=True)
    has_records = True
    leasable = (name,)

    def writes(self, settlement: Settlement) -> bool:
        return settlement.task.kind.has_record and settlement.step.action == "done"

    def segment_name(self, run: Run, place: int) -> str:
        return f"pages-{place:05}.jsonl"

    def append(
        self, file: Appender, settlements: Sequence[Settlement], beat: Callable[[], None]
    ) -> bytes:
        for settlement in settlements:
            file.write_record(settlement.task.deferred_record or _line(settlement))
            if settlement.change:
                settlement.content = _content_of_last_line(file, settlement)
        return b""


def _line(settlement: Settlement) -> bytes:
    return record_line(settlement.result, settlement.step, settlement.at, settlement.change)


def _content_of_last_line(file: Appender, settlement: Settlement) -> Span:
    result = settlement.result
    job = result.run.job
    assert result.parsed
    content = b"" if job.content == "none" else result.parsed.content
    start = file.length - len(AFTER_CONTENT) - len(content)
    return Span(file.segment.path, start, len(content), crc32(content))
