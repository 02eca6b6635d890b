"""The renderer pool's handler: one page's time in the browser."""

from dataclasses import dataclass

from crawld.browsing.rendering import note_failure, render
from crawld.frontier.frontier import Frontier
from crawld.model.url import origin_of
from crawld.model.work import Result
from crawld.node.problems import Problems, Subject, Topic
from crawld.outputs.table import needs_of
from crawld.render.browsers import Browsers
from crawld.render.process import CannotStart
from crawld.requesting.resources import RunResources
from crawld.runtime.pool import CalledOff, Overrun
from crawld.stages.parser import Parser


@dataclass(eq=False, repr=False)
class Renderer:
    """Every page that it is given goes on to a parser, rendered or not, or else is put back."""

    _browsers: Browsers
    _resources: RunResources
    _frontier: Frontier
    _parser: Parser
    _problems: Problems

    def handle(self, result: Result) -> None:
        lane = self._frontier.lanes.get(result.task.lane)
        if not lane or not lane.active_run.fetching:
            raise CalledOff
        client = self._resources.client_of(lane.run)
        if lane.rules and not lane.has_large_robots:
            client.known_rules.add(origin_of(result.task.url), lane.rules)
        render(result, needs_of(result.run.job), self._resources, self._browsers)
        self._problems.report(Topic(Subject.BROWSER), None)

    def finish(self, result: Result, outcome: BaseException | None) -> None:
        if isinstance(outcome, CannotStart):
            self._problems.report(Topic(Subject.BROWSER), str(outcome))
        if isinstance(outcome, Overrun | Exception):
            note_failure(result, outcome)
        elif outcome is not None:
            self._frontier.dropped(result.task)
            return
        self._parser.accept(result)
