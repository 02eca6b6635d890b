"""The committer: makes results count, a batch at a time, all or nothing.

A batch is appended to the segments and synced, and then one transaction settles its rows and
records the segments' lengths. After any failure the committer doubts what it knew: it rereads the
lengths, which cuts off what it appended, and drops the results that are stale or already in.

A batch that meets a bug is halved until the result that causes it stands alone, and that one is
given up. So a bug costs a page, and not the process. One that the database refuses twice is halved
too.
"""

import itertools
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from gevent.event import Event

from crawld.frontier.frontier import Frontier
from crawld.model.errors import Fatal
from crawld.model.files import Appended
from crawld.model.policy import Step
from crawld.model.settlement import Settlement, settlement_of
from crawld.model.work import GUESSED, Kind, Result, Verdict
from crawld.node.metrics import Metrics
from crawld.node.problems import Problems, Subject, Topic
from crawld.node.stage import Stage
from crawld.node.wakeups import Wakeups
from crawld.outputs import transactions
from crawld.outputs.open_segments import OpenSegments
from crawld.runtime.clock import Clock
from crawld.runtime.pool import Pool
from crawld.runtime.queues import Queue
from crawld.store import commit
from crawld.store.commit import Stale, TaskKey
from crawld.store.database import Database, Unavailable

log = logging.getLogger(__name__)

BATCH_ITEMS = 500
BATCH_WEIGHT = 8_000_000
BATCH_RUNS = 50  # each costs a sync
SEAL_AT_ONCE = 20  # runs
BATCH_TIME = 0.05
RETRY_WRITES_EVERY = 1.0

# How often a result that stands alone may meet a bug before each remedy.
GIVE_UP_AFTER = 2
WITHOUT_OUTPUT_AFTER = 3


@dataclass(eq=False, repr=False)
class Committer(Stage):
    """A result that it takes is committed once, or dropped for its row to be claimed again."""

    name = "committer"

    _store: Database
    _queue: Queue[Result | None]
    _segments: OpenSegments
    _frontier: Frontier
    _pools: Sequence[Pool[Any, Any]]
    _metrics: Metrics
    _problems: Problems
    _wakeups: Wakeups
    _clock: Clock = time.monotonic

    def __post_init__(self) -> None:
        self.wake = Event()
        self._batch: list[Result] = []
        self._halves: list[list[Result]] = []  # of batches that met a bug; the last goes first
        self._bugs: Counter[TaskKey] = Counter()
        self._unwritten: list[Result] = []  # of runs whose output failed, to be tried again
        self._blocked: dict[int, Topic] = {}  # those runs
        self._to_seal: dict[int, None] = {}  # runs, in their order
        self._failures = 0  # of this batch's transaction
        self._retry_at = 0.0
        self._doubt = True
        self._reviewing = False

    @property
    def quiet(self) -> bool:
        return not (self._batch or self._halves or len(self._queue) or self._reviewing)

    def seal_soon(self, runs: Iterable[int]) -> None:
        """These runs may have segments to seal."""
        self._to_seal.update(dict.fromkeys(runs))
        if self._to_seal and not len(self._queue):
            self._queue.put(None)

    def step(self) -> float:
        """Try one batch. Raises Unavailable, and then keeps the batch for the next step."""
        if not self._batch:
            self._fill_batch()
        try:
            if self._doubt:
                self._doubt = False
                self._review(None)
                self._drop_stale()
            if self._batch:
                self._commit_or_split()
            if self._to_seal and not self._doubt:
                self._seal_some()
        except Stale:
            self._doubt = True
        except Unavailable:
            self._doubt = True
            raise
        self._unblock_outputs()
        return RETRY_WRITES_EVERY if self.quiet and not self._doubt and not self._to_seal else 0.0

    def rest(self, seconds: float) -> None:
        if seconds:
            self._queue.wait_for_item(seconds)

    def _fill_batch(self) -> None:
        if self._halves:
            self._batch = self._halves.pop()
        elif self._unwritten and self._clock() >= self._retry_at:
            self._batch, self._unwritten = self._unwritten, []
            self._doubt = True
        else:
            self._gather()

    def _gather(self) -> None:
        weight = 0
        runs: set[int] = set()
        closes_at = self._clock() + BATCH_TIME
        while len(self._batch) < BATCH_ITEMS and weight < BATCH_WEIGHT and len(runs) < BATCH_RUNS:
            if not len(self._queue) and not self._more_comes_by(closes_at):
                return
            result = self._queue.get()
            if result:
                self._batch.append(result)
                weight += result.weight
                runs.add(result.task.run)

    def _more_comes_by(self, deadline: float) -> bool:
        """A larger batch saves syncs, but is not worth waiting for when nothing is on its way."""
        now = self._clock()
        if not self._batch or now >= deadline:
            return False
        about_to_fetch = self._frontier.is_about_to_fetch(now)
        if not about_to_fetch and all(pool.quiet for pool in self._pools):
            return False
        return self._queue.wait_for_item(deadline - now)

    def _review(self, runs: list[int] | None) -> None:
        self._reviewing = True
        try:
            review = self._segments.review(runs)
        finally:
            self._reviewing = False
        self._problems.report(Topic(Subject.SEALING), review.problem)
        if review.sealed_any:
            self._wakeups.publisher.set()

    def _seal_some(self) -> None:
        some = list(itertools.islice(self._to_seal, SEAL_AT_ONCE))
        for run in some:
            del self._to_seal[run]
        self._review(some)

    def _drop_stale(self) -> None:
        if not self._batch:
            return
        tasks = [result.task for result in self._batch]
        current = self._store.write(commit.current, self._segments.node, tasks)
        kept = []
        for result in self._batch:
            if current.pop(commit.task_key(result.task), None) is None:
                self._frontier.dropped(result.task)
            else:
                kept.append(result)
        self._batch = kept

    def _commit_or_split(self) -> None:
        try:
            self._commit()
        except (Stale, Fatal):
            raise
        except Unavailable:
            self._failures += 1
            if self._failures >= 2:  # the batch itself may be more than the database will take
                self._halve()
            raise
        except Exception as bug:
            self._doubt = True
            if len(self._batch) == 1:
                self._blame(self._batch[0], bug)
            else:
                self._halve()
        else:
            self._batch = []
            self._bugs.clear()
            self._failures = 0

    def _halve(self) -> None:
        middle = len(self._batch) // 2
        if middle:
            self._halves.append(self._batch[middle:])
            del self._batch[middle:]

    def _commit(self) -> None:
        started_at = self._clock()
        settlements, appended = self._append()
        if not settlements:
            return
        committed = self._store.write(
            transactions.commit_batch, self._segments.node, settlements, appended
        )
        self._segments.committed(appended)
        self._metrics.commit_duration.observe(self._clock() - started_at)
        self._account(settlements, committed)
        full = [each.after.run for each in appended if self._segments.is_full(each.after)]
        if full:
            self._review(full)

    def _append(self) -> tuple[list[Settlement], list[Appended]]:
        """Write each run's part of the batch. A run whose output fails leaves the batch."""
        by_run = defaultdict(list)
        now = time.time()
        for result in self._batch:
            by_run[result.task.run].append(settlement_of(result, now))
        settlements = []
        appended = []
        for of_run in by_run.values():
            try:
                appended += self._segments.append(of_run[0].result.run, of_run)
            except OSError as error:
                self._block_output([each.result for each in of_run], error)
            else:
                settlements += of_run
        return settlements, appended

    def _account(self, settlements: list[Settlement], committed: transactions.Committed) -> None:
        for settlement in settlements:
            self._frontier.committed(settlement.task)
            for loaded in settlement.result.loaded:
                loaded.is_committed = loaded.capture is not None
            if settlement.step.action == "done":
                self._metrics.count_outcome(settlement)
                _log_failure(settlement)
        if not all(isinstance(each.result.answer, Verdict) for each in settlements):
            self._frontier.crash_log.note_progress()
        self._frontier.note_lanes(committed.woken, certain=True)
        self._wakeups.sweep_soon(committed.may_be_over)
        if committed.any_stopped:
            self._wakeups.survey_now()
        if committed.any_backlog:
            self._wakeups.admitter.set()

    def _blame(self, result: Result, bug: Exception) -> None:
        """Try it again; then give it up; and if even that record cannot be written, go without."""
        key = commit.task_key(result.task)
        self._bugs[key] += 1
        verdict = Verdict("failed", "internal", f"it cannot be committed: {type(bug).__name__}")
        given_up = Result(result.task, result.run, verdict)
        if self._bugs[key] == GIVE_UP_AFTER:
            log.error("bug while committing %s", result, exc_info=bug)
            self._batch = [given_up]
        elif self._bugs[key] >= WITHOUT_OUTPUT_AFTER:
            log.error("%s can have no record; the run has failed", result, exc_info=bug)
            bare = Settlement(given_up, Step("done", 0, "failed", None, "internal", verdict.detail))
            self._account(
                [bare], self._store.write(transactions.commit_bare, self._segments.node, bare)
            )
            self._batch = []

    def _block_output(self, results: list[Result], error: OSError) -> None:
        """One job's full disk or bad folder must not hold up the others."""
        run = results[0].run
        self._batch = [result for result in self._batch if result.task.run != run.id]
        self._unwritten += results
        self._retry_at = self._clock() + RETRY_WRITES_EVERY
        for result in results:
            self._frontier.set_aside(result.task)
        self._blocked[run.id] = Topic(Subject.OUTPUT, run.job.name)
        cause = f"cannot write to {self._segments.root}: {error.strerror}"
        self._problems.report(self._blocked[run.id], cause)
        self._frontier.block_output(self._blocked)

    def _unblock_outputs(self) -> None:
        """A run is blocked only while results of it wait here, however they come to leave."""
        if not self._blocked or self._batch or self._halves:
            return
        for run in self._blocked.keys() - {result.task.run for result in self._unwritten}:
            self._problems.report(self._blocked.pop(run), None)
            self._frontier.block_output(self._blocked)
            self._wakeups.survey_now()


def _log_failure(settlement: Settlement) -> None:
    result = settlement.result
    task = result.task
    step = settlement.step
    job = result.run.job
    if task.kind.has_record:
        if step.error == "render":
            log.warning("%s: cannot render %s: %s", job.name, task.url, step.detail)
        elif step.outcome == "failed" and not isinstance(result.answer, Verdict):
            log.info("%s: %s failed: %s: %s", job.name, task.url, step.error, step.detail)
    elif task.kind is not Kind.CHECK and task.depth != GUESSED:  # a report has the checks
        least_bad_status = 500 if step.robots else 400  # a site need have no robots.txt
        if step.error or step.wall or (step.status or 0) >= least_bad_status:
            log.warning("%s: cannot read %s: %s", job.name, task.url, step.detail or step.status)
