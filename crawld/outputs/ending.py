"""The files that are made when a run ends: the index, the change feed and the link report.

Each may be made again after a crash, with the same result. They are drafts until `release`, so
that a node which has lost the run meanwhile can throw its own away.
"""

import itertools
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from crawld.files import durable
from crawld.model.files import File, run_folder
from crawld.model.links import Problem
from crawld.model.record import removal_line
from crawld.node.node import Node
from crawld.outputs.warc.cdxj import Sorter
from crawld.runtime.thread import Thread
from crawld.store import pages, reports, segments
from crawld.store.runs import Ended


class Summaries:
    def __init__(self, node: Node, ended: Ended, thread: Thread, beat: Callable[[], None]) -> None:
        self.open_problems: list[Problem] = []
        self._node = node
        self._ended = ended
        self._call = thread.call
        self._beat = beat
        self._folder = node.settings.output_dir / run_folder(ended.job.name, ended.manifest.run)
        self._parts = [node.settings.output_dir / part for part in ended.feed_parts]
        self._drafts: dict[str, Path] = {}

    def write(self) -> list[File]:
        self._call(durable.make_folder, self._folder)
        makers = {"warc": self._index, "changes": self._feed, "links": self._links}
        outputs = self._ended.job.outputs
        return [file for output, make in makers.items() if output in outputs for file in make()]

    def release(self) -> None:
        for name, draft in self._drafts.items():
            self._call(durable.rename, draft, self._folder / name)
        # Every segment is sealed, so whatever else is open was left by a node that died.
        for leftover in (*self._parts, *self._folder.glob(f"*{durable.OPEN}")):
            leftover.unlink(missing_ok=True)

    def discard(self) -> None:
        for draft in self._drafts.values():
            with suppress(OSError):
                draft.unlink()

    def _index(self) -> list[File]:
        with closing(Sorter(self._node.settings.scratch_dir)) as sorter:
            for lines in segments.index_lines(self._node.store, self._ended.run):
                self._beat()
                self._call(sorter.add, lines)
            return [self._file("index.cdxj", sorter, sorter.count)]

    def _feed(self) -> list[File]:
        node, path, records = self._node, self._folder / "changes.jsonl", 0
        # Its parts are deleted once it has been released.
        sources = [path] if path.exists() else self._parts
        if missing := [source for source in sources if not source.exists()]:
            raise FeedLost(missing[0])

        def counted(chunks: Iterable[bytes]) -> Iterator[bytes]:
            nonlocal records
            for chunk in chunks:
                records += chunk.count(b"\n")
                yield chunk

        with closing(Sorter(node.settings.scratch_dir)) as removals:
            for urls in pages.removals(node.store, self._ended.run) if sources != [path] else ():
                self._call(removals.add, [removal_line(url) for url in urls])
            read = (durable.read_prefix(source, 2**62, self._beat) for source in sources)
            file = self._file(path.name, counted(itertools.chain(*read, removals)), 0)
        return [replace(file, records=records)]

    def _links(self) -> list[File]:
        from crawld.outputs.links import formats
        from crawld.outputs.links.report import LinkReport

        store, (run, manifest, job, _) = self._node.store, self._ended
        complete = manifest.state == "finished" and not manifest.reason
        try:
            with closing(LinkReport(job, self._node.settings.scratch_dir, self._beat)) as report:
                for fates in reports.fates(store, run):
                    self._call(report.add_fates, fates)
                for refs in reports.refs(store, run):
                    self._call(report.add_pages, refs)
                history = store.read(reports.history, job.name)
                found, self.open_problems = self._call(
                    report.problems, history, manifest.started_at, complete
                )
        except sqlite3.OperationalError as error:
            raise OSError(0, str(error), str(self._node.settings.scratch_dir)) from None
        manifest.counts.links = formats.tally(found)
        rows = sum(len(problem.referrers) or 1 for problem in found)
        return [
            self._file("links.jsonl", formats.as_jsonl(found), len(found)),
            self._file("links.csv", formats.as_csv(found), rows),
            self._file("links.html", formats.as_html(found, manifest), len(found)),
        ]

    def _file(self, name: str, chunks: Iterable[bytes], records: int) -> File:
        chunks = durable.beating(chunks, self._beat)
        draft = self._drafts[name] = self._folder / f"{name}.{self._node.home}{durable.OPEN}"
        return File(name, *self._call(durable.write_draft, draft, chunks), records)


class FeedLost(Exception):
    """A sealed part of the feed was deleted before it could be published."""
