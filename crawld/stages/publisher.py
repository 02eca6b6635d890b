"""The publisher: writes a sealed run's last files, ends the run, and clears away older ones.

Every step may be repeated, so after a crash it simply starts over.
"""

import logging
from collections.abc import Callable
from functools import partial

import gevent
from gevent.event import Event
from msgspec.structs import replace

from crawld.files import durable, manifest
from crawld.node.node import Node
from crawld.outputs import transactions
from crawld.outputs.ending import Ending, PartsLost
from crawld.outputs.table import LEASABLE, outputs_of
from crawld.runtime.thread import Thread
from crawld.store import retention, runs

log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, node: Node) -> None:
        self.wake = Event()
        self.on_ended: Callable[[], None] = lambda: None
        self.tidy = False  # nothing is left to clear away
        self._node = node
        self._thread = Thread()

    def run(self, beat: Callable[[], None]) -> None:
        node = self._node
        while True:
            beat()
            self.wake.clear()
            with node.store_trouble("publisher"):
                if ended := node.store.write(runs.claim_sealed, node.name, node.only):
                    self._publish(ended, beat)
                elif node.store.write(transactions.prune):
                    gevent.sleep(0.001)
                else:
                    if not self.tidy:
                        self._delete_expired(beat)
                        self.tidy = True
                    self.wake.wait(10)

    def close(self) -> None:
        self._thread.close()

    def _publish(self, ended: runs.Sealed, beat: Callable[[], None]) -> None:
        node, what = self._node, ended.manifest
        topic, summaries = (
            f"manifest of job {what.job}",
            Ending(ended, node.store, node.settings, node.home, self._thread, beat),
        )
        ours = partial(node.store.write, runs.is_publishing, node.name, ended.run)
        try:
            self._thread.call(durable.make_folder, summaries.folder)
            made = [f for o in outputs_of(ended.job) for f in o.finish(summaries)]
            what = replace(what, files=what.files + made)
            if not ours():  # what was read may have been pruned by then
                return
            summaries.release()
            self._thread.call(manifest.publish, node.settings.output_dir, what)
        except PartsLost as lost:
            if ours():
                log.error("%s was deleted before it was published; the run has failed", lost)
                node.store.write(transactions.lose_output, ended.run, lost.parts)
            return
        except OSError as error:
            problem = f"cannot write {error.filename or ''}: {error.strerror}"
            node.vitals.report(topic, problem if ours() else None)
            gevent.sleep(1)
            return
        finally:
            summaries.discard()
        node.vitals.report(topic, None)
        self.tidy = False
        node.store.write(transactions.end_run, ended.run, what, summaries.last_steps)
        counts = ", ".join(f"{n} {outcome}" for outcome, n in what.counts.outcomes.items() if n)
        reason = f" ({what.reason})" if what.reason else ""
        log.info("%s: run %d %s%s: %s", what.job, what.run, what.state, reason, counts or "no URLs")
        self.on_ended()

    def _delete_expired(self, beat: Callable[[], None]) -> None:
        node = self._node
        for run, job, number in node.store.read(retention.expired, LEASABLE):
            beat()
            try:
                self._thread.call(manifest.delete_run, node.settings.output_dir, job, number)
            except OSError as error:
                log.warning("%s: cannot delete run %d: %s", job, number, error)
            else:
                node.store.write(retention.drop, run)
