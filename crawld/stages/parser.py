"""The parser pool's handler, and the fork in the road before it."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec

from crawld.model import policy
from crawld.model.http import Failure, Response
from crawld.model.job import Job
from crawld.model.parsing import Document, Options, Parsed, has_content
from crawld.model.robots import directives, product_token
from crawld.model.work import Kind, Result, Task
from crawld.outputs.table import needs_of, outputs_of
from crawld.runtime.child import ChildDied, Children
from crawld.runtime.in_flight import InFlightLog
from crawld.runtime.pool import Overrun
from crawld.runtime.queues import Queue

log = logging.getLogger(__name__)

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Parsed).decode


class Parser:
    def __init__(
        self, parse: Queue[Result], commit: Queue[Result | None], box: InFlightLog, output: Path
    ) -> None:
        self.children = Children("crawld.parse")
        self.on_dropped: Callable[[Iterable[Task]], None] = lambda _: None
        self._parse = parse
        self._commit = commit
        self._in_flight = box
        self._output = output

    def accept(self, result: Result) -> None:
        """Send a result on: by way of a parser if it has a body worth reading."""
        if not policy.wants_parsing(result):
            self._pass_on(result)
        elif not _needs_child(result):
            self.finish(result, Parsed())
        else:
            self._parse.put(result)

    def handle(self, result: Result) -> Parsed:
        return ask(self.children, result, self._output)

    def finish(self, result: Result, outcome: Parsed | BaseException) -> None:
        if isinstance(outcome, OSError):  # no child could be started
            result.answer = Failure("local", f"cannot start a parser: {outcome.strerror}")
        elif isinstance(outcome, Parsed | Overrun | Exception):
            result.parsed = with_headers(_parsed(result, outcome), result)
        else:
            self._in_flight.leave(result.task.id)
            self.on_dropped([result.task])
            return
        self._pass_on(result)

    def _pass_on(self, result: Result) -> None:
        self._in_flight.leave(result.task.id)
        self._commit.put(result)


def ask(children: Children, result: Result, output: Path) -> Parsed:
    """`output` is where earlier runs' records are."""
    task, response, options = result.task, _response(result), _options(result.run.job)
    if known := result.recalled:
        span = known.content if known.content and known.content.length else None
        path = str(output / span.path) if span else None
        document = Document("recall", task.url, "", known.memo, path, options, span=span)
    else:
        kind: Any = {Kind.ROBOTS: "robots", Kind.SITEMAP: "sitemap"}.get(task.kind, "page")
        body, remember = response.body, bool({"etag", "last-modified"} & response.headers.keys())
        what = (task.url, response.content_type, body.data, body.path)
        document = Document(kind, *what, options, response.truncated, remember)
    return _decode(children.ask(_encode(document)))


def _options(job: Job) -> Options:
    needs = needs_of(job)
    return Options(
        content=job.content if needs.content else "none",
        assets=job.scope.assets or needs.assets,
        drop_params=job.scope.drop_params,
        agent=product_token(job.fetch.user_agent),
        main=job.extract.main,
        drop=job.extract.drop,
        fields=job.extract.fields,
        fingerprint=needs.fingerprint,
        refs=needs.refs,
    )


def _needs_child(result: Result) -> bool:
    known = result.recalled
    if known:
        return bool(known.memo)
    return not result.task.kind.has_record or has_content(_response(result).media_type)


def with_headers(parsed: Parsed, result: Result) -> Parsed:
    """Add what the response's headers say about the page."""
    headers = _response(result).headers
    if known := result.recalled:  # a 304 need not repeat them
        parsed.noindex, parsed.nofollow = known.noindex, known.nofollow
        parsed.language = known.language
        parsed.lost |= not all(o.can_repeat(result, parsed) for o in outputs_of(result.run.job))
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
