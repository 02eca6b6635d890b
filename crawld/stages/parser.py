"""The parser pool's handler, and the fork in the road before it."""

import logging
from collections.abc import Callable, Iterable

import msgspec

from crawld.model import policy
from crawld.model.http import Failure, Response
from crawld.model.parsing import Document, Options, Parsed, has_content
from crawld.model.robots import directives, product_token
from crawld.model.work import Kind, Result, Task
from crawld.runtime.black_box import BlackBox
from crawld.runtime.child import ChildDied, Children
from crawld.runtime.pool import Overrun
from crawld.runtime.queues import Queue

log = logging.getLogger(__name__)

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Parsed).decode


class Parser:
    def __init__(self, parse: Queue[Result], commit: Queue[Result | None], box: BlackBox) -> None:
        self.children = Children("crawld.parse")
        self.on_dropped: Callable[[Iterable[Task]], None] = lambda _: None
        self._parse = parse
        self._commit = commit
        self._black_box = box

    def accept(self, result: Result) -> None:
        """Send a result on: by way of a parser if it has a body worth reading."""
        if not policy.wants_parsing(result):
            self._pass_on(result)
        elif result.task.kind.has_record and not has_content(_response(result).media_type):
            self.finish(result, Parsed())
        else:
            self._parse.put(result)

    def handle(self, result: Result) -> Parsed:
        return _decode(self.children.ask(_encode(document_for(result))))

    def finish(self, result: Result, outcome: Parsed | BaseException) -> None:
        if isinstance(outcome, OSError):  # no child could be started
            result.answer = Failure("local", f"cannot start a parser: {outcome.strerror}")
        elif isinstance(outcome, Parsed | Overrun | Exception):
            result.parsed = with_headers(_parsed(result, outcome), result)
        else:
            self._black_box.leave(result.task.id)
            self.on_dropped([result.task])
            return
        self._pass_on(result)

    def _pass_on(self, result: Result) -> None:
        self._black_box.leave(result.task.id)
        self._commit.put(result)


def document_for(result: Result) -> Document:
    task, job, response = result.task, result.run.job, _response(result)
    options = Options(
        content=job.content if "jsonl" in job.outputs else "none",
        assets=job.scope.assets,
        drop_params=job.scope.drop_params,
        agent=product_token(job.fetch.user_agent),
    )
    return Document(
        "robots"
        if task.kind is Kind.ROBOTS
        else "sitemap"
        if task.kind is Kind.SITEMAP
        else "page",
        task.url,
        response.content_type,
        response.body.data,
        response.body.path,
        options,
        response.truncated,
    )


def with_headers(parsed: Parsed, result: Result) -> Parsed:
    """Add what the response's headers say about the page."""
    headers = _response(result).headers
    if tags := headers.get("x-robots-tag"):
        noindex, nofollow = directives(tags, product_token(result.run.job.fetch.user_agent))
        parsed.noindex |= noindex
        parsed.nofollow |= nofollow
    if not parsed.language and (languages := headers.get("content-language")):
        parsed.language = languages[0][:100] or None
    return parsed


def _parsed(result: Result, outcome: Parsed | BaseException) -> Parsed:
    if isinstance(outcome, Parsed):
        return outcome
    if isinstance(outcome, Overrun):
        return Parsed(error="the parser ran out of time")
    if isinstance(outcome, ChildDied):
        return Parsed(error="the parser died, perhaps for lack of memory")
    log.error("bug while parsing %s", result, exc_info=outcome)
    return Parsed(error=type(outcome).__name__)


def _response(result: Result) -> Response:
    assert isinstance(result.answer, Response)
    return result.answer
