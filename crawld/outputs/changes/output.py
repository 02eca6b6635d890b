"""`changes`: `changes.jsonl`, with a line for each page that was added, changed or removed.

Additions and changes are appended to parts as the run goes. When it ends the parts are joined, and
the removals follow them.
"""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial

import msgspec

from crawld.files import durable
from crawld.files.segment import Appender
from crawld.files.sorter import Sorter
from crawld.model.changes import change_since
from crawld.model.files import Appended, File, Segment
from crawld.model.parsing import Parsed
from crawld.model.record import url_id, with_content
from crawld.model.settlement import Settlement
from crawld.model.work import Result, Run
from crawld.outputs.base import Needs, Output
from crawld.outputs.changes import baseline, policy
from crawld.outputs.ending import Ending
from crawld.store import retention, segments
from crawld.store.database import Tx
from crawld.store.locked_run import LockedRun

log = logging.getLogger(__name__)

FILE = "changes.jsonl"
REMOVALS = "removals"  # the kind of segment that is the file's tail


class ChangeFeed(Output):
    """With it, a page's `change` is against what the feed's readers have, in its record too."""

    name = "changes"
    needs = Needs(content=True, fingerprint=True)
    leasable = (REMOVALS,)

    def can_repeat(self, result: Result, parsed: Parsed) -> bool:
        """A 304 brings back no content unless a record has it, and the readers may lack it."""
        past = result.task.past
        assert past and past.known
        readers_lack_it = past.fed != past.fingerprint and parsed.readable and not parsed.noindex
        return past.known.content is not None or not readers_lack_it

    def judge(self, settlement: Settlement) -> None:
        result = settlement.result
        settlement.counted = policy.belongs_in_feed(result)
        if settlement.counted and settlement.fingerprint:
            before = policy.fed_before(result)
            settlement.change = change_since(before, settlement.fingerprint, result)

    def writes(self, settlement: Settlement) -> bool:
        return _is_fed(settlement) and settlement.change != "unchanged"

    def segment_name(self, run: Run, place: int) -> str:
        return f".changes-{place:05}"

    def append(
        self, file: Appender, settlements: Sequence[Settlement], beat: Callable[[], None]
    ) -> bytes:
        for settlement in settlements:
            file.write_record(_change_line(settlement))
        return b""

    def commit(
        self, run: LockedRun, settlements: Sequence[Settlement], appended: Appended | None
    ) -> None:
        fed = [each for each in settlements if _is_fed(each)]
        run.tally.newly_fed += sum(not policy.fed_before(each.result) for each in fed)
        baseline.mark_fed(run, [each.task.url for each in fed])
        gone = [each.task.url for each in settlements if policy.is_gone(each.result, each.step)]
        baseline.mark_gone(run, gone)
        for each in settlements:
            baseline.unmark_gone(run, policy.not_gone_after_all(each.result, each.step))

    def add_last_urls(self, run: LockedRun) -> bool:
        return baseline.ask_for_missed(run)

    def conclude(self, run: LockedRun, complete: bool) -> None:
        counts = run.tally.counts
        if complete:
            counts.changes["removed"] = baseline.release_removals(run)
        counts.changes["held"] = baseline.count_held(run)
        for name in ("added", "changed", "unchanged", "removed"):
            counts.changes.setdefault(name, 0)

    def finish(self, ending: Ending) -> list[File]:
        released = ending.folder / FILE
        lines = _LineCounter()
        with closing(Sorter(ending.scratch)) as removals:
            for urls in baseline.removals(ending.store, ending.run):
                ending.thread.call(removals.add, [_removal_line(url) for url in urls])
            chunks: Iterable[bytes]
            if released.exists():  # before a crash; its parts may have been deleted since
                chunks = durable.read_chunks(released, ending.beat)
            else:
                parts = [durable.read_chunks(part, ending.beat) for part in ending.parts(self.name)]
                chunks = itertools.chain(*parts, removals)
            file = ending.write(FILE, lines.counting(chunks), 0)
        file = msgspec.structs.replace(file, records=lines.count)
        ending.last_steps.append(partial(_announce_removals, file, removals.count, removals.size))
        return [file]

    def lose(self, run: LockedRun, segments: Sequence[Segment]) -> None:
        baseline.distrust(run)

    def prune(self, tx: Tx, run: int) -> int:
        return retention.delete_some(tx, "removals", run)


class _LineCounter:
    def __init__(self) -> None:
        self.count = 0

    def counting(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.count += chunk.count(b"\n")
            yield chunk


def _is_fed(settlement: Settlement) -> bool:
    """Whether the readers have the page's content once its batch is committed."""
    return settlement.change is not None and policy.belongs_in_feed(settlement.result)


def _announce_removals(feed: File, count: int, size: int, run: LockedRun) -> None:
    """Consumers get those that were released, and the log hears of those that were not."""
    if count:
        segments.add_tail(run, REMOVALS, feed, feed.size - size, count)
    counts = run.tally.counts
    held = counts.changes.get("held")
    if held:
        log.warning("%s: %d removals are held back; see `crawld approve`", run.job.name, held)


def _change_line(settlement: Settlement) -> bytes:
    result = settlement.result
    parsed = result.parsed
    assert parsed
    line = {
        "change": settlement.change,
        "url": result.task.url,
        "id": url_id(result.task.url),
        "warning": parsed.warning,
        "title": parsed.title,
        "description": parsed.description,
        "language": parsed.language,
        "canonical": parsed.canonical,
        "published_at": parsed.published_at,
        "modified_at": parsed.modified_at,
        "fields": parsed.fields,
    }
    return with_content(msgspec.json.encode(line), result.run.job, parsed)


def _removal_line(url: str) -> bytes:
    return msgspec.json.encode({"change": "removed", "url": url, "id": url_id(url)}) + b"\n"
