"""The committer: makes results count, a batch at a time, all or nothing.

A batch is appended to the segments and synced, and then one transaction settles its rows and
records the segments' lengths. After any failure the committer doubts what it knew: it rereads the
lengths, which cuts off what it appended, and drops the results that are stale or already in.
"""

import logging
import time
from collections.abc import Callable

from crawld.model.files import Appended
from crawld.model.settlement import Settlement, settlement_of
from crawld.model.work import Kind, Result, Verdict
from crawld.node.activity import Failed
from crawld.node.node import Node
from crawld.outputs import transactions
from crawld.outputs.open_segments import OpenSegments
from crawld.runtime.queues import Queue
from crawld.stages.feeder import Feeder
from crawld.store import commit
from crawld.store.commit import Stale

log = logging.getLogger(__name__)

BATCH_ITEMS = 500
BATCH_WEIGHT = 8_000_000
BATCH_TIME = 0.05
RETRY_WRITES_EVERY = 1.0


class Committer:
    def __init__(self, node: Node, queue: Queue[Result | None], feeder: Feeder) -> None:
        self.segments = OpenSegments(node.store, node.name, node.settings.output_dir)
        self._beat: Callable[[], None] = lambda: None
        self.more_coming: Callable[[], bool] = lambda: False
        self.on_change: Callable[[], None] = lambda: None  # a run may be ready for its next state
        self._node = node
        self._queue = queue
        self._feeder = feeder
        self._batch: list[Result] = []
        self._unwritten: list[Result] = []  # of runs whose output failed, to be tried again
        self._retry_at = 0.0
        self._doubt = True
        self._reviewing = False

    @property
    def quiet(self) -> bool:
        return not (self._batch or len(self._queue) or self._reviewing)

    def review_soon(self) -> None:
        """There may be segments to seal."""
        self._doubt = True
        if not len(self._queue):
            self._queue.put(None)

    def run(self, beat: Callable[[], None]) -> None:
        self._beat = beat
        while True:
            beat()
            if not self._batch and not self._doubt:
                self._gather()
            if self._unwritten and time.monotonic() >= self._retry_at:
                self._batch, self._unwritten, self._doubt = self._unwritten + self._batch, [], True
            with self._node.store_trouble("committer"):
                try:
                    self._step()
                except Stale:
                    continue

    def _gather(self) -> None:
        queue, weight = self._queue, 0
        if not queue.wait_for_item(RETRY_WRITES_EVERY):
            return
        closes_at = time.monotonic() + BATCH_TIME
        while len(self._batch) < BATCH_ITEMS and weight < BATCH_WEIGHT:
            if not len(queue):
                left = closes_at - time.monotonic()
                if left <= 0 or not self.more_coming() or not queue.wait_for_item(left):
                    return
            if result := queue.get():
                self._batch.append(result)
                weight += result.weight

    def _step(self) -> None:
        doubted, self._doubt = self._doubt, False
        try:
            if doubted:
                self._reviewing = True
                review = self.segments.review(self._node.settings.segment_size, self._beat)
                self._node.vitals.report("sealing", review.problem)
                if review.sealed_any:
                    self.on_change()
                self._drop_stale()
            if self._batch:
                self._commit()
        except Exception:
            self._doubt = True
            raise
        finally:
            self._reviewing = False

    def _drop_stale(self) -> None:
        if not self._batch:
            return
        tasks = [result.task for result in self._batch]
        current = self._node.store.write(commit.current, self._node.name, tasks)
        kept, stale = [], []
        for result in self._batch:
            if current.pop(commit.ticket(result.task), None) is None:
                stale.append(result.task)
            else:
                kept.append(result)
        self._batch = kept
        self._feeder.dropped(stale)

    def _commit(self) -> None:
        node, started = self._node, time.monotonic()
        by_run: dict[int, list[Result]] = {}
        for result in self._batch:
            by_run.setdefault(result.task.run, []).append(result)
        settlements: list[Settlement] = []
        appended: list[Appended] = []
        unwritten: list[Result] = []
        for results in by_run.values():
            run, problem = results[0].run, None
            try:
                settled = [settlement_of(result, time.time()) for result in results]
                appended += self.segments.append(run, settled, self._beat)
                settlements += settled
            except OSError as error:
                # One job's full disk or bad folder must not hold up the others.
                problem = f"cannot write to {node.settings.output_dir}: {error.strerror}"
                unwritten += results
            node.vitals.report(f"output of job {run.job.name}", problem)
            self._feeder.hold(run.id, problem is not None)
        if settlements:
            receipt = node.store.write(transactions.commit_batch, node.name, settlements, appended)
            node.metrics.commit_duration.observe(time.monotonic() - started)
            self.segments.committed(appended)
            self._doubt |= any(a.after.length >= node.settings.segment_size for a in appended)
            self._feeder.committed((s.result.task for s in settlements), receipt.woken)
            self._account(settlements)
            if receipt.runs_changed:
                self.on_change()
        self._batch = []
        if unwritten:
            self._unwritten += unwritten
            self._retry_at = time.monotonic() + RETRY_WRITES_EVERY

    def _account(self, settlements: list[Settlement]) -> None:
        for result, step in ((s.result, s.step) for s in settlements):
            task, job = result.task, result.run.job.name
            if step.action != "done":
                continue
            if task.kind.has_record:
                self._node.metrics.urls[job, step.outcome] += 1
                if step.outcome == "failed":
                    failed = Failed(time.time(), job, task.url, step.error or "", step.detail or "")
                    self._node.metrics.activity.failures.append(failed)
                if step.outcome == "failed" and not isinstance(result.answer, Verdict):
                    log.info("%s: %s failed: %s: %s", job, task.url, step.error, step.detail)
            elif task.kind is Kind.CHECK:
                continue  # the link report has it
            elif step.error or (step.status or 0) >= (500 if step.robots else 400):
                log.warning("%s: cannot read %s: %s", job, task.url, step.detail or step.status)
