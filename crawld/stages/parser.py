"""The parser pool's handler, and the forks in the road before and after it."""

import copy
import logging
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from crawld.frontier.frontier import Frontier
from crawld.login.manager import LoginManager
from crawld.model import changes, policy, shells
from crawld.model.errors import Fatal
from crawld.model.http import Failure
from crawld.model.parsing import HTML_TYPES, Parsed
from crawld.model.url_files import is_script, may_be_url_file
from crawld.model.work import Kind, Result
from crawld.node.current_settings import CurrentSettings
from crawld.node.queues import Queues
from crawld.outputs.table import needs_of, outputs_of
from crawld.requesting.reading import ask, is_large, needs_child, response_of, with_headers
from crawld.runtime.child import ChildDied, Children
from crawld.runtime.pool import Overrun, size_of
from crawld.runtime.vitals import Vitals

log = logging.getLogger(__name__)


@dataclass(eq=False, repr=False)
class Parser:
    """Every result passes here on its way to the committer, parsed or not.

    Large bodies wait in a queue of their own, and leave one parser to the others. A page that
    needs a browser passes twice: as it was fetched, and as it was rendered.
    """

    _children: Children
    _queues: Queues
    _logins: LoginManager
    _frontier: Frontier
    _settings: CurrentSettings
    _vitals: Vitals

    def __post_init__(self) -> None:
        self._output_dir = self._settings.get().output_dir
        self._large_let_in = 0  # that are in the parse queue, or being parsed

    def accept(self, result: Result) -> None:
        """Send a result on: by way of a parser if it has a body worth reading."""
        if not policy.wants_parsing(result) or shells.has_nothing_new(result):
            self._hand_over(result)
        elif not needs_child(result) and not _may_lead_on(result):
            self._pass_on(result, Parsed())
        elif is_large(result):
            self._queues.parse_large.put(result)
            self._let_large_in()
        else:
            self._queues.parse.put(result)

    def handle(self, result: Result) -> Parsed:
        parsed = self._read(result)
        former = result.task.former_job
        # A page that has been slow to read gets all of its time for the reading that counts.
        if former and not result.overran and changes.may_differ_by_rules_alone(result, parsed):
            as_before = replace(result, run=replace(result.run, job=former))
            with suppress(ChildDied):
                result.former_fingerprint = self._read(as_before).fingerprint
        return parsed

    def finish(self, result: Result, outcome: Parsed | BaseException) -> None:
        if isinstance(outcome, Overrun) and not result.overran:  # the machine may have been busy
            result.overran = True
            self._queues.parse.put(result)
            return
        if result.remembered and not result.revalidated and not _will_do(result, outcome):
            result.must_parse = True
            self._queues.parse.put(result)
            return
        if is_large(result):
            self._large_let_in -= 1
            self._let_large_in()
        self._pass_on(result, outcome)

    def _read(self, result: Result) -> Parsed:
        return ask(self._children, result, needs_of(result.run.job), self._output_dir)

    def _let_large_in(self) -> None:
        most = max(1, size_of(self._settings.get().pools.parser.size) - 1)
        while len(self._queues.parse_large) and self._large_let_in < most:
            self._large_let_in += 1
            self._queues.parse.put(self._queues.parse_large.get())

    def _pass_on(self, result: Result, outcome: Parsed | BaseException) -> None:
        if isinstance(outcome, PermissionError | FileNotFoundError):  # which waiting would not mend
            cause = f"cannot start a parser: {outcome.filename}: {outcome.strerror}"
            self._vitals.fail(Fatal(cause))
        if isinstance(outcome, OSError):
            result.answer = Failure("local", f"cannot start a parser: {outcome.strerror}")
        elif isinstance(outcome, Parsed | Overrun | Exception):
            parsed = with_headers(_parsed(result, outcome), result)
            if result.revalidated:
                parsed.lost |= not _can_repeat(result, parsed)
            shells.take_reading(result, parsed)
        else:  # it was called off
            self._frontier.dropped(result.task)
            return
        self._hand_over(result)

    def _hand_over(self, result: Result) -> None:
        if shells.wants_rendering(result):
            self._queues.render.put(result)
        elif self._logins.turns_back(result):
            self._frontier.dropped(result.task)
        else:
            self._queues.commit.put(result)


def _can_repeat(result: Result, parsed: Parsed) -> bool:
    return all(output.can_repeat(result, parsed) for output in outputs_of(result.run.job))


def _will_do(result: Result, outcome: Parsed | BaseException) -> bool:
    """Whether what was remembered of a body spares its parsing. A failure is dealt with later."""
    if not isinstance(outcome, Parsed):
        return True
    is_html = response_of(result).media_type in HTML_TYPES
    lacks_lines = is_html and result.task.is_examined and outcome.lines is None
    if outcome.lost or outcome.error or lacks_lines:
        return False
    return _can_repeat(result, with_headers(copy.copy(outcome), result))


def _may_lead_on(result: Result) -> bool:
    """Whether a file without content may still name other URLs."""
    if result.revalidated:
        return False
    response = response_of(result)
    if "link" in response.headers or "refresh" in response.headers:
        return True
    job = result.run.job
    if job.assets and is_script(response.media_type):
        return True
    wants_assets = bool(job.assets) or needs_of(job).assets
    is_seed = result.task.kind is Kind.SEED
    return may_be_url_file(result.task.url, response.media_type, is_seed, wants_assets)


def _parsed(result: Result, outcome: Parsed | BaseException) -> Parsed:
    if isinstance(outcome, Parsed):
        return outcome
    has_plugins = bool(result.run.plugins) and result.task.kind in (Kind.SEED, Kind.PAGE)
    if isinstance(outcome, Overrun):
        return Parsed(error="the parser ran out of time", blames_plugin=has_plugins)
    if isinstance(outcome, ChildDied):
        return Parsed(
            error="the parser died, perhaps for lack of memory", blames_plugin=has_plugins
        )
    log.error("bug while parsing %s", result, exc_info=outcome)
    return Parsed(error=type(outcome).__name__)
