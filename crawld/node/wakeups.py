"""How one stage tells another that there is something to do, without knowing it."""

from collections.abc import Iterable

from gevent.event import Event


class Wakeups:
    """A stage clears its event, does a step, and waits for the event or for its own next time."""

    def __init__(self) -> None:
        self.dispatcher = Event()
        self.feeder = Event()
        self.starter = Event()
        self.sweeper = Event()
        self.publisher = Event()
        self.pruner = Event()
        self.notifier = Event()
        self.deliverer = Event()
        self.renewer = Event()
        self.lapse_watcher = Event()
        self.admitter = Event()
        self.survey = Event()  # set with `feeder`: it should read the runs again
        self.foreground = Event()
        self.runs_to_sweep: set[int] = set()  # for the sweeper, ahead of their turn
        self.jobs_to_tidy: dict[str, None] = {}  # for the pruner, in their order

    def survey_now(self) -> None:
        self.survey.set()
        self.feeder.set()

    def sweep_soon(self, runs: Iterable[int]) -> None:
        """These runs may be ready for their next state."""
        self.runs_to_sweep.update(runs)
        if self.runs_to_sweep:
            self.sweeper.set()

    def jobs_changed(self) -> None:
        """A command may have started, edited, stopped or removed something."""
        self.survey_now()
        self.starter.set()
        self.sweeper.set()
        self.admitter.set()
        self.publisher.set()
        self.pruner.set()

    def jobs_started(self) -> None:
        self.survey_now()
        self.admitter.set()

    def run_ended(self, job: str) -> None:
        self.jobs_to_tidy[job] = None
        self.pruner.set()
        self.starter.set()  # another may have been waiting for that
        self.sweeper.set()
        self.notifier.set()
        self.deliverer.set()
        self.foreground.set()

    def run_delivered(self, job: str) -> None:
        """So `keep_runs` may let it go."""
        self.jobs_to_tidy[job] = None
        self.pruner.set()
