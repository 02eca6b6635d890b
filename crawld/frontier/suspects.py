"""Finds the URL that kills the process, without blaming one for a kill from outside.

Each row that was under way in a crash has that counted, and goes to the back of its lane. From its
second crash it is a suspect. Suspects are tried one at a time, so that they stop sharing each
other's crashes, and from the third with nothing else under way, so that a crash is its own.

A row is given up only when the process has shown that it lives without it:

- No trial starts until this process is older than the last one was when it died. So something that
  kills crawld every so often finds no suspect under way.
- Some other fetch must have been committed since the row's first crash. So something that kills
  crawld at any request costs no page. Where there is no other fetch to make, nothing can tell the
  two apart; the run must end, and so the row is given up after many more crashes.
"""

from collections import deque

from crawld.frontier.lane import Lane, Waiter
from crawld.model.work import Task, Verdict
from crawld.runtime.in_flight import InFlightLog

SUSPECT_AFTER = 2  # crashes
ALONE_AFTER = 3
GIVE_UP_AFTER = 7
GIVE_UP_UNPROVEN_AFTER = 20
OUTLIVE_BY = 0.25  # seconds
LONGEST_PROBATION = 60.0


class Suspects:
    """The suspects that are in hand: those that wait for a trial, and the one on trial."""

    def __init__(self, log: InFlightLog, started_at: float) -> None:
        self._log = log
        self._started_at = started_at
        self._trials_from = started_at + min(log.died_at_age + OUTLIVE_BY, LONGEST_PROBATION)
        self._waiting: deque[Waiter] = deque()
        self._on_trial: Task | None = None

    @property
    def any_in_hand(self) -> bool:
        return bool(self._waiting or self._on_trial)

    @property
    def one_is_alone(self) -> bool:
        """Whether nothing else may start, because of the one on trial."""
        return self._on_trial is not None and goes_alone(self._on_trial)

    def note_alive(self, now: float) -> None:
        self._log.note_age(now - self._started_at)

    def verdict(self, task: Task) -> Verdict | None:
        """The task's outcome, if it is given up."""
        if task.crashes < GIVE_UP_AFTER:
            return None
        others_got_through = task.crashes > self._log.crashes_since_progress(task.id)
        if others_got_through or task.crashes >= GIVE_UP_UNPROVEN_AFTER:
            return Verdict("failed", "internal", f"crawld died {task.crashes} times while on it")
        return None

    def add(self, waiter: Waiter) -> None:
        self._waiting.append(waiter)

    def next_for_trial(self, now: float) -> Waiter | None:
        if self._waiting and not self._on_trial and now >= self._trials_from:
            return self._waiting[0]
        return None

    def postpone(self) -> None:
        """The next one cannot be tried soon, so another should."""
        self._waiting.rotate(-1)

    def begin_trial(self) -> None:
        self._on_trial = self._waiting.popleft().task

    def end_trial(self, task: Task) -> None:
        """Any task that is no longer under way."""
        if self._on_trial and self._on_trial.id == task.id:
            self._on_trial = None

    def waiting_in(self, lane: Lane) -> list[Waiter]:
        return [waiter for waiter in self._waiting if waiter.lane is lane]

    def release(self, lane: Lane) -> list[Waiter]:
        """Forget those of a lane that still wait."""
        released = self.waiting_in(lane)
        if released:
            self._waiting = deque(waiter for waiter in self._waiting if waiter.lane is not lane)
        return released


def is_suspect(task: Task) -> bool:
    return task.crashes >= SUSPECT_AFTER


def goes_alone(task: Task) -> bool:
    return task.crashes >= ALONE_AFTER
