"""`jsonl`: one record for each URL of a run, in `pages-*.jsonl`.

Under `changes.dedupe`, which page stands for which is known only when the run has ended. So the
records go to parts, and get their `duplicate_of` as those are copied to the real files.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
from isal.isal_zlib import crc32

from crawld.files.reader import urls_of
from crawld.files.segment import Appender
from crawld.model.files import File, run_folder
from crawld.model.parsing import Needs
from crawld.model.past import Span
from crawld.model.record import AFTER_CONTENT, before_content, record_line
from crawld.model.settlement import Settlement
from crawld.model.work import Run
from crawld.outputs.base import Output
from crawld.outputs.ending import Ending
from crawld.runtime.regex import regex
from crawld.store import pages, segments
from crawld.store.database import Tx, each_of
from crawld.store.url_rows import key_of

# Inside a JSON string each quotation mark is escaped, so these are found only as the record's own.
_CHANGE = regex(rb'"change":"\w+"')
_NO_DUPLICATE = b'"duplicate_of":null'
_ORIGINALS = f"SELECT key, original FROM duplicates WHERE {each_of('duplicates', 'run', 'key')}"


class Records(Output):
    """The records are also where a later run finds the content of a page that answers 304."""

    name = "jsonl"
    needs = Needs(content=True)
    source = "pages"
    leasable = (name,)

    def writes(self, settlement: Settlement) -> bool:
        return settlement.task.kind.has_record and settlement.step.action == "done"

    def segment_name(self, run: Run, place: int) -> str:
        name = f"pages-{place:05}.jsonl"
        return name if run.job.changes.dedupe == "none" else f".{name}"

    def append(self, file: Appender, settlements: Sequence[Settlement]) -> bytes:
        for each in settlements:
            line = each.task.deferred_record
            file.write_record(line or record_line(each.result, each.step, each.at, each.change))
            if each.change:
                _note_spans(file, each)
        return b""

    def finish(self, ending: Ending) -> list[File]:
        files = []
        for part in ending.part_names(self.name):
            file = ending.write_from_parts(part.lstrip("."), self._with_duplicates(ending, part))
            lend = partial(
                segments.add_tail, kind=self.name, file=file, start=0, records=file.records
            )
            ending.last_steps.append(lend)
            files.append(file)
        return files

    def _with_duplicates(self, ending: Ending, part: str) -> Iterator[list[bytes]]:
        """The part's lines. What the job remembers of each page's place moves with them."""
        [path] = [path for path in ending.parts(self.name) if path.name == part]
        folder = run_folder(ending.job.name, ending.manifest.run)
        source, target = str(folder / part), str(folder / part.lstrip("."))
        shift = 0
        for lines in ending.lines_of(path):
            urls = ending.thread.call(urls_of, lines)
            keys = [key_of(url) for url in urls]
            originals = dict(ending.store.read(Tx.rows, _ORIGINALS, ending.run, keys))
            shifts = {}
            for place, (url, key, line) in enumerate(zip(urls, keys, lines, strict=True)):
                if key in originals:
                    lines[place] = _as_duplicate(line, originals[key])
                    shift += len(lines[place]) - len(line)
                shifts[url] = shift
            ending.store.write(pages.move_content, ending.job.name, source, target, shifts)
            yield lines


def _as_duplicate(line: bytes, original: str) -> bytes:
    line = _CHANGE.sub(b'"change":null', line, count=1)
    return line.replace(_NO_DUPLICATE, b'"duplicate_of":' + msgspec.json.encode(original), 1)


def _note_spans(file: Appender, settlement: Settlement) -> None:
    """Where the content and the chunks lie in the line that has just been written."""
    job = settlement.result.run.job
    parsed = settlement.result.parsed
    assert parsed
    content = b"" if job.content == "none" else parsed.content
    settlement.content = _span(file, content, end=file.length - len(AFTER_CONTENT))
    if job.chunks:
        end = settlement.content.offset - len(before_content(job))
        settlement.chunks = _span(file, parsed.chunks, end)


def _span(file: Appender, data: bytes, end: int) -> Span:
    return Span(file.segment.path, end - len(data), len(data), crc32(data))
