"""This node's segments: which are open, appending a batch to them, and sealing them.

Only the committer calls this, so a segment is never sealed while it is being written.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from crawld.files import segment as segment_files
from crawld.files.durable import unfinished
from crawld.files.segment import SegmentLost
from crawld.model.files import Appended, Segment
from crawld.model.settlement import Settlement
from crawld.model.work import Run
from crawld.node.current_settings import CurrentSettings
from crawld.outputs import transactions
from crawld.outputs.base import Output
from crawld.outputs.table import NAMES, outputs_of
from crawld.runtime.thread import Thread
from crawld.store import segments
from crawld.store.commit import Stale
from crawld.store.database import Database

log = logging.getLogger(__name__)


class Review(NamedTuple):
    """What came of looking over the segments."""

    sealed_any: bool
    problem: str | None  # why one could not be sealed


class OpenSegments:
    """Has at most one open segment for each run and output, at its committed length."""

    def __init__(self, store: Database, node: str, settings: CurrentSettings) -> None:
        self._store = store
        self.node = node
        self.root = settings.get().output_dir
        self._settings = settings
        self._thread = Thread()
        self._open: dict[tuple[int, str], Segment] = {}

    def append(self, run: Run, settlements: Sequence[Settlement]) -> list[Appended]:
        """Have each output write its part, and sync. It counts once the store has the lengths."""
        outputs = outputs_of(run.job)
        for output in outputs:
            for settlement in settlements:
                output.judge(settlement)
        appended = []
        for output in outputs:
            chosen = [settlement for settlement in settlements if output.writes(settlement)]
            if not chosen:
                continue
            segment = self._segment_for(run, output)
            write = partial(output.append, settlements=chosen)
            try:
                appended.append(self._thread.call(segment_files.append, self.root, segment, write))
            except SegmentLost as lost:
                self._give_up(lost)
                raise Stale from None
        return appended

    def committed(self, appended: Sequence[Appended]) -> None:
        for each in appended:
            self._open[each.after.run, each.after.kind] = each.after

    def is_full(self, segment: Segment) -> bool:
        return segment.length >= self._settings.get().segment_size

    def review(self, runs: list[int] | None) -> Review:
        """For these runs or all: reread the committed lengths, and seal what is due or full."""
        unsealed = self._store.write(segments.unsealed, self.node, runs)
        if runs is None:
            keys = list(self._open)
        else:
            keys = [(run, name) for run in runs for name in NAMES if (run, name) in self._open]
        self._delete_strays([self._open[key] for key in keys], unsealed)
        for key in keys:
            del self._open[key]
        sealed_any = False
        problem = None
        for segment, own, due in unsealed:
            final = self.root / segment.path
            try:
                # A file that has its final name was being sealed when the process died.
                if due or self.is_full(segment) or final.exists():
                    self._seal(segment, own)
                    sealed_any = True
                else:
                    self._open[segment.run, segment.kind] = segment
            except OSError as error:
                problem = f"cannot seal {final}: {error.strerror}"
        return Review(sealed_any, problem)

    def close(self) -> None:
        self._thread.close()

    def _segment_for(self, run: Run, output: Output) -> Segment:
        key = (run.id, output.name)
        if key not in self._open:
            name_for = partial(output.segment_name, run)
            new = self._store.write(segments.open_new, self.node, run.id, output.name, name_for)
            if not new:
                raise Stale
            self._open[key] = new
        return self._open[key]

    def _delete_strays(self, were_open: list[Segment], unsealed: list[segments.Unsealed]) -> None:
        """Files that were taken over while empty, and made anew by a write that cannot count."""
        ours = {each.segment.id for each in unsealed}
        for segment in were_open:
            if segment.id not in ours and not self._store.read(segments.is_unsealed, segment.id):
                with suppress(OSError):
                    unfinished(self.root / segment.path).unlink()

    def _seal(self, segment: Segment, own: bool) -> None:
        try:
            sha256 = self._thread.call(segment_files.seal, self.root, segment, own)
        except SegmentLost as lost:
            self._give_up(lost)
        else:
            self._store.write(segments.mark_sealed, segment, sha256)

    def _give_up(self, lost: SegmentLost) -> None:
        final = self.root / lost.segment.path
        if final.exists() and final.stat().st_size == lost.segment.length:
            return  # its writer and the node that took it over were both sealing it
        if self._store.write(transactions.lose_unsealed, lost.segment):
            log.error("%s; the run has failed", lost)
