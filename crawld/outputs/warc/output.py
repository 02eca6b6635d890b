"""`warc`: each request and response of a run, and `index.cdxj`.

A batch's index lines wait in the table `captures` until the run ends and they can be sorted.
"""

from collections.abc import Callable, Sequence
from contextlib import closing

from crawld.files.segment import Appender
from crawld.files.sorter import Sorter
from crawld.model.files import Appended, File, Segment
from crawld.model.http import Response
from crawld.model.settlement import Settlement
from crawld.model.url import without_fragment
from crawld.model.work import Kind, Run
from crawld.outputs.base import Needs, Output
from crawld.outputs.ending import Ending
from crawld.outputs.warc.writer import WarcWriter
from crawld.store import retention
from crawld.store.database import Tx
from crawld.store.locked_run import LockedRun


class Archive(Output):
    """A page that answers 304 is stored as a revisit of its response in an earlier run."""

    name = "warc"
    needs = Needs(loaded=True)

    def writes(self, settlement: Settlement) -> bool:
        answered = isinstance(settlement.result.answer, Response)
        is_last_attempt = settlement.step.action != "retry"
        return answered and is_last_attempt and settlement.task.kind is not Kind.CHECK

    def segment_name(self, run: Run, place: int) -> str:
        return f"{run.job.name}-{run.number:06}-{place:05}.warc.gz"

    def append(
        self, file: Appender, settlements: Sequence[Settlement], beat: Callable[[], None]
    ) -> bytes:
        """The note is the batch's lines of the index."""
        writer = WarcWriter(file, settlements[0].result.run, beat)
        index = _write_loaded(writer, settlements)
        for settlement in settlements:
            url = without_fragment(settlement.task.url)
            response = settlement.result.answer
            known = settlement.result.recalled
            assert isinstance(response, Response)
            shared = [each for each in settlement.result.loaded if each.response is response]
            if shared:
                settlement.capture = shared[0].capture
                continue
            if known and not response.asked:  # there is no exchange to record
                settlement.capture = known.capture
                continue
            if known and known.capture:
                line = writer.revisit(url, response, known.capture, known.status)
                settlement.capture = known.capture
            else:
                line, settlement.capture = writer.response(url, response)
            index.append(line)
        return "".join(index).encode()

    def commit(
        self, run: LockedRun, settlements: Sequence[Settlement], appended: Appended | None
    ) -> None:
        if not appended:
            return
        row = (run.id, appended.before.id, appended.note)
        run.tx.insert("captures (run, segment, lines)", [row])
        referred_to = {each.capture.run for each in settlements if each.capture} - {run.number}
        run.tally.needs = sorted(referred_to.union(run.tally.needs))

    def finish(self, ending: Ending) -> list[File]:
        sql = "SELECT id, lines FROM captures WHERE run = ? AND id > ? ORDER BY id LIMIT 100"
        with closing(Sorter(ending.scratch)) as sorter:
            for rows in ending.store.in_slices(sql, ending.run):
                ending.beat()
                lines = [line for _, batch in rows for line in batch.splitlines(keepends=True)]
                ending.thread.call(sorter.add, lines)
            return [ending.write("index.cdxj", sorter, sorter.count)]

    def lose(self, run: LockedRun, segments: Sequence[Segment]) -> None:
        sql = "DELETE FROM captures WHERE run = ? AND segment IN ?"
        run.tx.run(sql, run.id, [segment.id for segment in segments])

    def prune(self, tx: Tx, run: int) -> int:
        return retention.delete_some(tx, "captures", run)


def _write_loaded(writer: WarcWriter, settlements: Sequence[Settlement]) -> list[str]:
    """What rendered pages have loaded, unless an earlier batch has it. Returns the index lines."""
    distinct = {id(each): each for settlement in settlements for each in settlement.result.loaded}
    index = []
    for loaded in distinct.values():
        if not loaded.is_committed:
            request = loaded.request
            line, loaded.capture = writer.response(request.url, loaded.response, request)
            index.append(line)
    return index
