"""`warc`: each request and response of a run, and `index.cdxj`.

A batch's index lines wait in the table `captures` until the run ends and they can be sorted.
"""

from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from cachetools import LRUCache
from msgspec.structs import replace

from crawld.files import durable
from crawld.files.segment import Appender
from crawld.files.sorter import Sorter
from crawld.model.files import Appended, File, Segment
from crawld.model.http import Response
from crawld.model.parsing import Needs
from crawld.model.past import Capture
from crawld.model.policy import is_transient
from crawld.model.settlement import Settlement
from crawld.model.url import without_fragment
from crawld.model.work import HARMS, Kind, Run
from crawld.outputs.base import Output
from crawld.outputs.ending import Ending
from crawld.outputs.warc.index import INDEX, REVISIT, Line
from crawld.runtime.heartbeat import beating
from crawld.store import retention
from crawld.store.database import Tx
from crawld.store.locked_run import LockedRun, add_count
from crawld.store.states import PARKED

if TYPE_CHECKING:
    from crawld.outputs.warc.writer import WarcWriter

# By run and URL: those that a page has named, since its assets may have them under no name.
_TOKENS: LRUCache[tuple[int, str | None], set[bytes]] = LRUCache(20_000, len)


class Archive(Output):
    """A page that is as it was is stored as a revisit of its response in an earlier run."""

    name = "warc"
    needs = Needs(loaded=True)

    def writes(self, settlement: Settlement) -> bool:
        answered = isinstance(settlement.result.answer, Response)
        is_last_attempt = settlement.step.action != "retry"
        return answered and is_last_attempt and settlement.task.kind is not Kind.CHECK

    def segment_name(self, run: Run, place: int) -> str:
        return f"{run.job.name}-{run.number:06}-{place:05}.warc.gz"

    def append(self, file: Appender, settlements: Sequence[Settlement]) -> bytes:
        """The note is the batch's lines of the index."""
        from crawld.outputs.warc.writer import WarcWriter  # most runs never need it

        writer = WarcWriter(file, settlements[0].result.run)
        written: set[int] = set()
        for settlement in settlements:
            task = settlement.task
            inherited = _TOKENS.get((task.run, task.referrer), ()) if task.embedded else ()
            writer.named_tokens = set(inherited)
            settlement.capture = _write(writer, settlement, written)
            if 0 < len(writer.named_tokens) <= _TOKENS.maxsize:
                _TOKENS[task.run, task.url] = writer.named_tokens
        return b"".join(line.encode() for line in writer.index)

    def commit(
        self, run: LockedRun, settlements: Sequence[Settlement], appended: Appended | None
    ) -> None:
        if run.job.render.when != "always":
            readings = filter(None, (each.result.parsed for each in settlements))
            run.tally.skip({"computed_import": sum(each.has_computed_import for each in readings)})
        for cause in filter(None, map(_why_missing, settlements)):
            add_count(run.tally.counts.missing_assets, cause)
        if not appended:
            return
        row = (run.id, appended.before.id, appended.note)
        run.tx.insert("captures (run, segment, lines)", [row])
        retention.note_originals(run, [each.capture for each in settlements if each.capture])

    def conclude(self, run: LockedRun, complete: bool) -> bool:
        sql = f"SELECT COUNT(*) FROM urls WHERE run = ? AND state = {PARKED} AND kind = ?"
        if run.job.assets and run.cut_short() and (n := run.tx.value(sql, run.id, int(Kind.ASSET))):
            run.tally.counts.missing_assets["max_pages"] = n
        return False

    def finish(self, ending: Ending) -> list[File]:
        sql = "SELECT id, lines FROM captures WHERE run = ? AND id > ? ORDER BY id LIMIT 100"
        with closing(Sorter(ending.scratch)) as sorter:
            for rows in ending.store.in_slices(sql, ending.run):
                lines = [line for _, batch in rows for line in batch.splitlines(keepends=True)]
                ending.thread.call(sorter.add, lines)
            return [ending.write(INDEX, sorter, sorter.count)]

    def lose(self, run: LockedRun, segments: Sequence[Segment]) -> None:
        sql = "DELETE FROM captures WHERE run = ? AND segment IN ?"
        run.tx.run(sql, run.id, [segment.id for segment in segments])

    def prune(self, tx: Tx, run: int) -> int:
        return retention.delete_some(tx, "captures", run)

    def thin(self, folder: Path, names: Sequence[str]) -> list[str]:
        """The index goes on to list the responses that are left, since replay finds them by it."""
        draft = durable.unfinished(folder / f"{INDEX}.{uuid4().hex}")  # any node may be at it
        with suppress(FileNotFoundError, ValueError), open(folder / INDEX, "rb") as index:
            lines = (text for text in beating(index) if _is_response_in(names, text))
            durable.write_whole(folder / INDEX, lines, draft)
        return [INDEX]


def _why_missing(settlement: Settlement) -> str | None:
    """Of an asset that a visitor would get. One that is gone from the site is no gap."""
    step = settlement.step
    if not settlement.task.embedded or step.action != "done" or step.error in HARMS:
        return None
    if step.error == "robots":
        return "robots"
    if step.outcome == "expired":
        return "expired"
    if step.status in (401, 403) or step.wall:
        return "refused"
    return "failed" if not step.status or is_transient(step.status) else None


def _is_response_in(names: Sequence[str], text: bytes) -> bool:
    entry = Line.read(text).entry
    return entry.filename in names and entry.mime != REVISIT


def _write(writer: "WarcWriter", settlement: Settlement, written: set[int]) -> Capture | None:
    """With what it has loaded, unless that is in `written` or in an earlier batch.

    Returns where its payload is.
    """
    result = settlement.result
    url = without_fragment(result.task.url)
    response = result.answer
    assert isinstance(response, Response)
    writer.begin_page(url, response, result.loaded, result.is_asset)
    for loaded in result.loaded:
        if not loaded.is_committed and id(loaded) not in written:
            written.add(id(loaded))
            loaded.capture = writer.response(loaded.request.url, loaded.response, loaded.request)
    for loaded in result.loaded:
        if loaded.response is response:
            return loaded.capture
    known = result.revalidated
    if known and known.capture:
        if not response.asked:  # the server's sitemap has said that it is as it was
            response = replace(response, fetched_at=settlement.at)
        writer.not_modified(url, response, known.capture, known.status)
        return known.capture
    if not response.asked:
        return None
    past = result.task.past
    compares_bodies = result.run.job.warc.revisits == "digest" and settlement.step.was_read
    return writer.response(url, response, last=past.capture if past and compares_bodies else None)
