"""The publisher: writes a sealed run's index and manifest, ends the run, and prunes older ones.

Every step may be repeated, so after a crash it simply starts over.
"""

import logging
from collections.abc import Callable
from contextlib import closing

import gevent
from gevent.event import Event
from msgspec.structs import replace

from crawld.model.files import File, run_folder
from crawld.output import files, manifest
from crawld.output.cdxj import Sorter
from crawld.runtime.thread import Thread
from crawld.stages.node import Node
from crawld.store import runs, segments

log = logging.getLogger(__name__)

INDEX = "index.cdxj"


class Publisher:
    def __init__(self, node: Node) -> None:
        self.wake = Event()
        self.on_ended: Callable[[], None] = lambda: None
        self._node = node
        self._thread = Thread()

    def run(self, beat: Callable[[], None]) -> None:
        node = self._node
        while True:
            beat()
            self.wake.clear()
            with node.store_trouble("publisher"):
                if ended := node.store.write(runs.claim_ended, node.name, node.only):
                    self._try(ended, beat)
                elif node.store.write(runs.prune):
                    gevent.sleep(0.01)
                else:
                    self.wake.wait(10)

    def close(self) -> None:
        self._thread.close()

    def _try(self, ended: runs.Ended, beat: Callable[[], None]) -> None:
        node, what = self._node, ended.manifest
        topic = f"manifest of job {what.job}"
        try:
            self._publish(ended, beat)
        except OSError as error:
            node.vitals.report(topic, f"cannot write {error.filename or ''}: {error.strerror}")
            gevent.sleep(1)
            return
        node.vitals.report(topic, None)
        node.store.write(runs.mark_ended, ended.run)
        counts = ", ".join(f"{n} {outcome}" for outcome, n in what.counts.outcomes.items() if n)
        reason = f" ({what.reason})" if what.reason else ""
        log.info("%s: run %d %s%s: %s", what.job, what.run, what.state, reason, counts or "no URLs")
        self.on_ended()

    def _publish(self, ended: runs.Ended, beat: Callable[[], None]) -> None:
        node, what, call = self._node, ended.manifest, self._thread.call
        folder = node.settings.output_dir / run_folder(what.job, what.run)
        call(files.make_folder, folder)
        extras = []
        if ended.indexed:
            with closing(Sorter(node.settings.scratch_dir)) as sorter:
                for lines in segments.index_lines(node.store, ended.run):
                    beat()
                    call(sorter.add, lines)
                size, sha256 = call(files.write_whole, folder / INDEX, files.beating(sorter, beat))
                extras.append(File(INDEX, size, sha256, sorter.count))
        call(manifest.publish, node.settings.output_dir, replace(what, files=what.files + extras))
