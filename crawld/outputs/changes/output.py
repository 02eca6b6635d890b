"""`changes`: `changes.jsonl`, with a line for each page that was added, changed or removed.

Additions and changes are appended to parts as the run goes. When it ends the parts are joined,
without the lines that are withheld, and the removals follow them.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import msgspec

from crawld.files.reader import read_lines, urls_of
from crawld.files.segment import Appender
from crawld.files.sorter import Sorter
from crawld.model.changes import change_since, is_only_reread
from crawld.model.consuming import Label
from crawld.model.files import FEED, Appended, File, Segment
from crawld.model.job import Job
from crawld.model.parsing import Needs, Parsed
from crawld.model.patterns import any_of
from crawld.model.record import url_id, with_content
from crawld.model.settlement import Settlement
from crawld.model.work import Kind, Result, Run, Task
from crawld.outputs.base import Output
from crawld.outputs.changes import (
    baseline,
    controls,
    detours,
    missed,
    policy,
    successors,
    undecided,
    verdicts,
)
from crawld.outputs.changes.state import NAME, entry_of, progress_of
from crawld.outputs.changes.undecided import Undecided
from crawld.outputs.ending import LINES_AT_ONCE, Ending, FinishedFeed
from crawld.runtime.heartbeat import beat
from crawld.store import retention, segments
from crawld.store.admission import Admission
from crawld.store.consumer_leases import WHOLE_FEED
from crawld.store.database import Tx
from crawld.store.locked_run import LockedRun
from crawld.store.url_rows import Link, key_of

log = logging.getLogger(__name__)

REMOVALS = "removals"  # the kind of segment that is the file's tail


class ChangeFeed(Output):
    """With it, a page's `change` is against what the feed's readers have, in its record too."""

    name = NAME
    needs = Needs(content=True, fingerprint=True)
    source = "changes"
    leasable = (REMOVALS,)
    page_columns = baseline.ENTRY_COLUMNS
    keeps_pages = f"{baseline.IN_FEED} OR leads_to IS NOT NULL"

    def annotate(self, tx: Tx, run: Run, tasks: Sequence[Task]) -> None:
        if run.number > 1:
            baseline.note_entries(tx, run, tasks)
            detours.note_new_pages(tx, run, tasks)

    def needs_page(self, task: Task) -> bool:
        return entry_of(task).fingerprint is not None

    def can_repeat(self, result: Result, parsed: Parsed) -> bool:
        """A 304 brings back no content unless a record has it, and the readers may lack it."""
        past = result.task.past
        assert past and past.known
        entry = entry_of(result.task)
        is_behind = entry.owed or entry.fingerprint != past.fingerprint
        as_read = msgspec.structs.replace(result, parsed=parsed)
        readers_lack_it = is_behind and parsed.readable and policy.belongs_in_feed(as_read)
        return past.known.content is not None or not readers_lack_it

    def judge(self, settlement: Settlement) -> None:
        result = settlement.result
        entry = entry_of(result.task)
        settlement.counted = policy.belongs_in_feed(result)
        if (entry.via_detour and not settlement.counted) or policy.is_unknown_wall(result):
            settlement.change = None  # so that the job does not come to know it
        elif entry.fingerprint and result.task.kind is Kind.ASSET:
            settlement.change = None  # so that it counts as missed, and is found out of scope
        elif settlement.counted and settlement.fingerprint:
            settlement.change = change_since(entry.fingerprint, settlement.fingerprint, result)
            if entry.owed and settlement.change == "unchanged":
                settlement.change = "added"

    def writes(self, settlement: Settlement) -> bool:
        return _reaches_readers(settlement) and settlement.change != "unchanged"

    def segment_name(self, run: Run, place: int) -> str:
        return f".changes-{place:05}"

    def append(self, file: Appender, settlements: Sequence[Settlement]) -> bytes:
        for settlement in settlements:
            file.write_record(_change_line(settlement))
        return b""

    def commit(
        self, run: LockedRun, settlements: Sequence[Settlement], appended: Appended | None
    ) -> None:
        waiting = {each.task.id: page for each in settlements if (page := _undecided(each))}
        undecided.add(run, list(waiting.values()))
        baseline.unmark_gone(run, [page.url for page in waiting.values() if page.change])
        decided = [each for each in settlements if each.change and each.task.id not in waiting]
        _advance_baseline(run, decided)
        _mark_gone(run, [each for each in settlements if policy.is_gone(each.result, each.step)])
        read = [each.result.parsed for each in settlements if each.result.parsed]
        log_outs = {url for page in read for url in page.log_outs}
        baseline.mark_gone(run, list(log_outs), "out_of_scope", baseline.UNREAD)
        progress = progress_of(run)
        for each in settlements:
            baseline.unmark_gone(run, policy.not_gone_after_all(each.result, each.step))
            progress.has_met_403 |= each.step.status == 403 and each.task.id in waiting
            if policy.is_in_feed(each.result) and each.step.was_read:
                progress.excluded += bool(any_of(run.job.changes.exclude)(each.task.url))
            if each.step.was_read and policy.is_unlisted(each.result):
                run.tally.signs.add_unlisted(policy.is_newly_edited(each.result))
            if each.change == "changed" and run.tally.update.is_partial:
                progress.replaced += policy.may_be_a_notice(each.result)
            progress.walled |= policy.is_walled_off(each.result, each.step)
        detours.commit(run, settlements)
        successors.note(run, settlements)

    def further_urls(
        self, run: LockedRun, admission: Admission, settlements: Sequence[Settlement]
    ) -> list[Link]:
        """Where a known page redirects to out of scope, in case that is a page that says 404."""
        dedupes = run.job.changes.dedupe != "none" and run.tally.update.is_partial
        links = controls.duplicates_of(run, settlements) if dedupes else []
        for each in settlements:
            target = each.step.redirect
            may_be_gone = policy.is_in_feed(each.result) and policy.is_temporary_redirect(each.step)
            if target and may_be_gone and admission.scope.refusal(target):
                links += admission.checks([target], each.task.url)
        return links

    def conclude(self, run: LockedRun, complete: bool) -> bool:
        unread = controls if run.tally.update.is_partial else missed
        has_more = complete and (unread.ask_for_some(run) or missed.ask_for_control(run))
        progress_of(run).complete = complete and not has_more
        return has_more

    def decide(self, ending: Ending) -> None:
        while not (tally := ending.store.write(verdicts.step, ending.run)):
            beat()
        ending.manifest.counts.changes = tally.counts.changes

    def finish(self, ending: Ending) -> list[File]:
        with closing(Sorter(ending.scratch)) as removals:
            for rows in baseline.removals(ending.store, ending.run):
                ending.thread.call(removals.add, [_removal_line(ending, *row) for row in rows])
            file = ending.write_from_parts(FEED, self._lines(ending, removals))
        ending.last_steps.append(partial(_announce, file, removals.count, removals.size))
        starts = {0: file.records - removals.count, file.size - removals.size: removals.count}
        labels = ending.thread.call(_first_labels, ending.draft_of(FEED), starts)
        ending.last_steps.append(partial(_note_changes, labels))
        store, job = ending.store, ending.job.name
        ending.feed = FinishedFeed(
            path=ending.draft_of(FEED),
            sha256=file.sha256,
            held=partial(store.read, baseline.some_held, job),
            count_pages=partial(store.read, baseline.count_entries, job),
            lacks=lambda urls: store.read(baseline.not_entries, job, urls),
        )
        return [file]

    def lose(self, run: LockedRun, segments: Sequence[Segment]) -> None:
        baseline.distrust(run)

    def prune(self, tx: Tx, run: int) -> int:
        tables = ("removals", "undecided", "detours", "duplicates", "successors")
        return sum(retention.delete_some(tx, table, run) for table in tables)

    def _lines(self, ending: Ending, removals: Sorter) -> Iterator[list[bytes]]:
        any_withheld = ending.store.read(undecided.any_withheld, ending.run)
        for part in ending.parts(self.name):
            for lines in ending.lines_of(part):
                yield _not_withheld(ending, lines) if any_withheld else lines
        yield from ending.in_slices(removals)


def _reaches_readers(settlement: Settlement) -> bool:
    """Whether the readers have the page's content, once its line is allowed to stand."""
    return settlement.change is not None and policy.belongs_in_feed(settlement.result)


def _mark_gone(run: LockedRun, gone: list[Settlement]) -> None:
    by_reason = defaultdict(list)
    for each in gone:
        by_reason[policy.why_gone(each.result, each.step)].append(each.task.url)
    for reason, urls in by_reason.items():
        baseline.mark_gone(run, urls, reason)


def _advance_baseline(run: LockedRun, read: list[Settlement]) -> None:
    entries = [each for each in read if _reaches_readers(each)]
    progress_of(run).new_entries += sum(not policy.is_in_feed(each.result) for each in entries)
    baseline.advance(run, {each.task.url: each.change for each in entries})
    baseline.forget_duplicate_keys(run, [each.task.url for each in read if each.task.past])


def _undecided(settlement: Settlement) -> Undecided | None:
    """The page's row, if the feed cannot yet decide about it."""
    result, task, change = settlement.result, settlement.task, settlement.change
    if not _reaches_readers(settlement):
        doubt = policy.doubt_about_absence(result, settlement.step)
        return Undecided(key_of(task.url), task.url, None, doubt) if doubt else None
    entry = entry_of(task)
    dedupes = result.run.job.changes.dedupe != "none"
    is_same = entry.fingerprint == settlement.fingerprint or change == "unchanged"
    if is_same and not dedupes:
        return None
    parsed = result.parsed
    assert parsed
    key, precedence = policy.duplicate_key_of(task.url, parsed, result.run.job)
    page = Undecided(key_of(task.url), task.url, change, duplicate_key=key, precedence=precedence)
    if is_same:
        return page
    if not entry.fingerprint and result.is_asset:
        return page._replace(doubt="asset")
    if not entry.fingerprint:
        is_trusted = result.run.number == 1 or (result.run.full and task.kind is Kind.SEED)
        may_be_a_notice = bool(task.chain.hops) and not is_trusted
        doubt = "useless" if settlement.is_useless else None
        doubt = policy.VIA_DETOUR if entry.via_detour else doubt
        if not (doubt or may_be_a_notice or dedupes):
            return None
        return page._replace(doubt=doubt, words_hash=None if is_trusted else parsed.words_hash)
    has_lost = policy.has_collapsed(parsed, entry) or policy.has_only_lost_a_field(result)
    doubt = "collapse" if has_lost else None
    former_hash = entry.words_hash or entry.fingerprint
    return page._replace(doubt=doubt, words_hash=parsed.words_hash, former_hash=former_hash)


def _not_withheld(ending: Ending, lines: list[bytes]) -> list[bytes]:
    urls = ending.thread.call(urls_of, lines)
    withheld = ending.store.read(undecided.withheld_among, ending.run, urls)
    return [line for line, url in zip(lines, urls, strict=True) if url not in withheld]


def _first_labels(feed: Path, starts: dict[int, int]) -> list[Label]:
    """`starts` has how many lines follow each of some places in the file."""
    parts = (read_lines(feed, start, min(count, LINES_AT_ONCE)) for start, count in starts.items())
    return [msgspec.json.decode(line, type=Label) for lines in parts for line in lines]


def _note_changes(labels: list[Label], run: LockedRun) -> None:
    """In place of those that were noted on the way, some of which may have been withheld."""
    run.tally.changed = {}
    for label in labels:
        if label.reason != "private":
            run.tally.note_change(label.change, label.url)


def _announce(feed: File, removals: int, removals_size: int, run: LockedRun) -> None:
    """Consumers get the lines that were published, and the log hears of those that were not."""
    segments.add_tail(run, WHOLE_FEED, feed, 0, feed.records)
    if removals:
        segments.add_tail(run, REMOVALS, feed, feed.size - removals_size, removals)
    held = run.tally.counts.changes.get("held")
    if held:
        log.warning("%s: %d removals are held back; see `crawld approve`", run.job.name, held)
    if run.tally.signs.left_out:
        log.warning("%s: %s", run.job.name, run.tally.signs.about_left_out())


def _change_line(settlement: Settlement) -> bytes:
    result = settlement.result
    parsed = result.parsed
    assert parsed
    line = _line_start(settlement.change, result.task.url, result.run.job, result.run.number)
    before = entry_of(result.task).fingerprint
    is_as_before = before and before in (settlement.fingerprint, result.former_fingerprint)
    is_reread = is_as_before or is_only_reread(result)
    line |= {
        "reason": "reread" if is_reread else None,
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


def _removal_line(ending: Ending, url: str, reason: str, moved_to: str | None) -> bytes:
    line = _line_start("removed", url, ending.job, ending.manifest.run) | {"reason": reason}
    return msgspec.json.encode(line | {"moved_to": moved_to} if moved_to else line) + b"\n"


def _line_start(change: str | None, url: str, job: Job, run: int) -> dict[str, object]:
    return {"change": change, "url": url, "id": url_id(url), "job": job.name, "run": run}
