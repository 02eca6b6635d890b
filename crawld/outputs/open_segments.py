"""This node's segments: which are open, appending a batch to them, and sealing them.

Only the committer calls this, so a segment is never sealed while it is being written.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from crawld.files.durable import unfinished
from crawld.files.segment import SegmentLost, seal
from crawld.model.files import Appended, Segment, SegmentKind
from crawld.model.past import Capture
from crawld.model.work import Result, Run
from crawld.node.node import Node
from crawld.outputs import batch
from crawld.runtime.thread import Thread
from crawld.store import segments
from crawld.store.commit import Stale

log = logging.getLogger(__name__)


class OpenSegments:
    def __init__(self, node: Node) -> None:
        self.beat: Callable[[], None] = lambda: None
        self._node = node
        self._root = node.settings.output_dir
        self._thread = Thread()
        self._open: dict[tuple[int, SegmentKind], Segment] = {}

    def append_lines(self, run: Run, kind: SegmentKind, lines: Sequence[bytes]) -> Appended:
        """Write and sync. None of it counts until the store has the new length."""
        with self._losses():
            return self._thread.call(batch.append_records, self._root, self._for(run, kind), lines)

    def append_captures(
        self, run: Run, results: Sequence[Result]
    ) -> tuple[Appended, list[Capture]]:
        with self._losses():
            warc = self._for(run, "warc")
            return self._thread.call(
                batch.append_captures, self._root, warc, run, results, self.beat
            )

    def committed(self, appended: Sequence[Appended]) -> bool:
        """Says whether a segment is now full."""
        for _, after, _ in appended:
            self._open[after.run, after.kind] = after
        return any(self._full(after) for _, after, _ in appended)

    def review(self) -> bool:
        """Reread the committed lengths, and seal what is due. Says whether anything was."""
        node, sealed, problem = self._node, False, None
        unsealed = node.store.write(segments.unsealed, node.name)
        ours = {each.segment.id for each in unsealed}
        for segment in self._open.values():
            # Taken over while it was empty, and then made anew by a write that cannot count.
            if segment.id not in ours and not node.store.read(segments.is_unsealed, segment.id):
                with suppress(OSError):
                    unfinished(self._root / segment.path).unlink()
        self._open.clear()
        for segment, own, due in unsealed:
            try:
                # A file that has its final name was being sealed when the process died.
                if not (due or self._full(segment) or (self._root / segment.path).exists()):
                    self._open[segment.run, segment.kind] = segment
                    continue
                sha256 = self._thread.call(seal, self._root, segment, own, self.beat)
                node.store.write(segments.mark_sealed, segment, sha256)
            except SegmentLost as lost:
                self._give_up(lost)
            except OSError as error:
                problem = f"cannot seal {self._root / segment.path}: {error.strerror}"
                continue
            sealed = True
        node.vitals.report("sealing", problem)
        return sealed

    def close(self) -> None:
        self._thread.close()

    def _full(self, segment: Segment) -> bool:
        return segment.length >= self._node.settings.segment_size

    def _for(self, run: Run, kind: SegmentKind) -> Segment:
        if (run.id, kind) not in self._open:
            if not (
                new := self._node.store.write(segments.open_new, self._node.name, run.id, kind)
            ):
                raise Stale
            self._open[run.id, kind] = new
        return self._open[run.id, kind]

    @contextmanager
    def _losses(self) -> Iterator[None]:
        try:
            yield
        except SegmentLost as lost:
            self._give_up(lost)
            raise Stale from None

    def _give_up(self, lost: SegmentLost) -> None:
        final = self._root / lost.segment.path
        if final.exists() and final.stat().st_size == lost.segment.length:
            return  # its writer and the node that took it over were both sealing it
        if self._node.store.write(segments.mark_lost, lost.segment):
            log.error("%s; the run has failed", lost)
