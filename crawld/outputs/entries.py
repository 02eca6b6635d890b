"""Turns one run's results into lines and captures, writes them, and says what to commit."""

import time
from collections.abc import Sequence

from isal.isal_zlib import crc32
from msgspec.structs import replace

from crawld.model import changes, policy
from crawld.model.files import Appended
from crawld.model.http import Response
from crawld.model.past import Capture, Span
from crawld.model.record import AFTER_CONTENT, change_line, record_line
from crawld.model.work import Kind, Result
from crawld.outputs.open_segments import OpenSegments
from crawld.store.commit import Settlement
from crawld.store.pages import Sighting


class _Entry:
    """One result, on its way into the files."""

    __slots__ = ("capture", "change", "fed", "held", "line", "result", "span", "step")

    def __init__(self, result: Result, now: float) -> None:
        self.result = result
        self.step = step = policy.next_step(result)
        self.change = changes.change_of(result, step)
        self.fed = self.change is not None and changes.belongs_in_feed(result)
        self.held = self.line = None
        self.span: Span | None = None
        self.capture: Capture | None = None
        task = result.task
        if task.kind.has_record and step.action == "follow":
            self.held = record_line(result, step, now)
        elif task.kind.has_record and step.action == "done" and "jsonl" in result.run.job.outputs:
            self.line = task.held or record_line(result, step, now, self.change)

    @property
    def archived(self) -> bool:
        answered = isinstance(self.result.answer, Response) and self.step.action != "retry"
        return answered and self.result.task.kind is not Kind.CHECK

    def settlement(self) -> Settlement:
        result, step, sighting = self.result, self.step, None
        if self.change and (fingerprint := changes.fingerprint_of(result, step)):
            if known := changes.known_from(result, step):
                known = replace(known, content=self.span, capture=self.capture)
            sighting = Sighting(result.task, fingerprint, self.fed, known)
        return Settlement(result, step, self.held, self.change, sighting)


def write(
    segments: OpenSegments, results: Sequence[Result]
) -> tuple[list[Settlement], list[Appended]]:
    run, now, appended = results[0].run, time.time(), []
    entries = [_Entry(result, now) for result in results]
    if lines := [entry.line for entry in entries if entry.line]:
        appended.append(segments.append_lines(run, "jsonl", lines))
        _locate_content(entries, appended[-1])
    if news := [
        change_line(entry.result, entry.change)
        for entry in entries
        if entry.fed and entry.change and entry.change != "unchanged"
    ]:
        appended.append(segments.append_lines(run, "changes", news))
    if "warc" in run.job.outputs and (archived := [entry for entry in entries if entry.archived]):
        part, captures = segments.append_captures(run, [entry.result for entry in archived])
        appended.append(part)
        for entry, capture in zip(archived, captures, strict=True):
            entry.capture = capture
    return [entry.settlement() for entry in entries], appended


def _locate_content(entries: list[_Entry], appended: Appended) -> None:
    end = appended.before.length
    for entry in entries:
        end += len(entry.line or b"")
        if entry.line and entry.change and (parsed := entry.result.parsed):
            content = b"" if entry.result.run.job.content == "none" else parsed.content
            start = end - len(AFTER_CONTENT) - len(content)
            entry.span = Span(appended.before.path, start, len(content), crc32(content))
