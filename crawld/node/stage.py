"""The one loop that every stage runs."""

from abc import ABC, abstractmethod

from gevent.event import Event

from crawld.node.problems import Problems
from crawld.runtime.heartbeat import beat


class Stage(ABC):
    """A greenlet that takes a step, and rests until its time is up or its event wakes it."""

    name: str  # in `/healthz`, and if it dies or sticks
    wake: Event

    @abstractmethod
    def step(self) -> float:
        """Returns for how many seconds there is no more to do. A long step must call `beat`.

        If it raises Unavailable, it is taken again until the database is back.
        """

    def rest(self, seconds: float) -> None:
        self.wake.wait(seconds)

    def close(self) -> None:  # noqa: B027
        """End what it has started."""

    def run(self, problems: Problems) -> None:
        try:
            while True:
                beat()
                self.wake.clear()
                seconds = 0.0
                with problems.waiting_out_the_store(self.name):
                    seconds = self.step()
                self.rest(seconds)
        finally:
            self.close()
