"""How one stage tells another that there is something to do, without knowing it."""

from gevent.event import Event


class Wakeups:
    """A stage clears its event, does a step, and waits for the event or for its own next time."""

    def __init__(self) -> None:
        self.dispatcher = Event()
        self.feeder = Event()
        self.sweeper = Event()
        self.publisher = Event()
        self.notifier = Event()
        self.renewer = Event()
        self.lapse_watcher = Event()
        self.survey = Event()  # set with `feeder`: it should read the runs again
        self.foreground = Event()

    def survey_now(self) -> None:
        self.survey.set()
        self.feeder.set()

    def runs_changed(self) -> None:
        """A run has started or been edited, or may be ready for its next state."""
        self.survey_now()
        self.sweeper.set()

    def run_ended(self) -> None:
        self.runs_changed()
        self.notifier.set()
        self.foreground.set()
