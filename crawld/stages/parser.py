"""The parser pool's handler, and the fork in the road before it."""

import logging
from pathlib import Path

import msgspec

from crawld.frontier.frontier import Frontier
from crawld.model import policy, sniffing
from crawld.model.dates import read_date
from crawld.model.http import Failure, Response
from crawld.model.job import Job
from crawld.model.listings import may_be_listing
from crawld.model.parsing import (
    HTML_TYPES,
    Context,
    Document,
    DocumentKind,
    Options,
    Parsed,
    has_content,
)
from crawld.model.robots import directives, product_token
from crawld.model.work import Kind, Result
from crawld.node.current_settings import CurrentSettings
from crawld.outputs.base import Needs
from crawld.outputs.table import needs_of, outputs_of
from crawld.runtime.child import ChildDied, Children
from crawld.runtime.pool import Overrun, size_of
from crawld.runtime.queues import Queue

log = logging.getLogger(__name__)

CHILD_MODULE = "crawld.parse"  # a child runs `answer` in crawld/parse/__main__.py

LARGE = 256_000  # bytes of a body; a sitemap or a PDF of a few megabytes takes seconds
LARGE_PAGE = 4_000_000  # HTML is quick to read
LARGE_ARCHIVE = 50_000  # an office file unpacks to many times its size

_DOCUMENT_KINDS: dict[Kind, DocumentKind] = {Kind.ROBOTS: "robots", Kind.SITEMAP: "sitemap"}

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Parsed).decode


class Parser:
    """Every result passes here on its way to the committer, parsed or not.

    Large bodies wait in a queue of their own, and leave one parser to the others.
    """

    def __init__(
        self,
        children: Children,
        large_queue: Queue[Result],
        parse_queue: Queue[Result],
        commit_queue: Queue[Result | None],
        frontier: Frontier,
        settings: CurrentSettings,
    ) -> None:
        self._children = children
        self._large_queue = large_queue
        self._parse_queue = parse_queue
        self._commit_queue = commit_queue
        self._frontier = frontier
        self._settings = settings
        self._output_dir = settings.get().output_dir
        self._large_let_in = 0  # that are in the parse queue, or being parsed

    def accept(self, result: Result) -> None:
        """Send a result on: by way of a parser if it has a body worth reading."""
        if not policy.wants_parsing(result):
            self._commit_queue.put(result)
        elif not _needs_child(result) and not _may_lead_on(result):
            self._pass_on(result, Parsed())
        elif _is_large(result):
            self._large_queue.put(result)
            self._let_large_in()
        else:
            self._parse_queue.put(result)

    def handle(self, result: Result) -> Parsed:
        return ask(self._children, result, needs_of(result.run.job), self._output_dir)

    def finish(self, result: Result, outcome: Parsed | BaseException) -> None:
        if isinstance(outcome, Overrun) and not result.overran:  # the machine may have been busy
            result.overran = True
            self._parse_queue.put(result)
            return
        if _is_large(result):
            self._large_let_in -= 1
            self._let_large_in()
        self._pass_on(result, outcome)

    def _let_large_in(self) -> None:
        most = max(1, size_of(self._settings.get().pools.parser.size) - 1)
        while len(self._large_queue) and self._large_let_in < most:
            self._large_let_in += 1
            self._parse_queue.put(self._large_queue.get())

    def _pass_on(self, result: Result, outcome: Parsed | BaseException) -> None:
        if isinstance(outcome, OSError):
            result.answer = Failure("local", f"cannot start a parser: {outcome.strerror}")
        elif isinstance(outcome, Parsed | Overrun | Exception):
            result.parsed = with_headers(_parsed(result, outcome), result)
        else:  # it was called off
            self._frontier.dropped(result.task)
            return
        self._commit_queue.put(result)


def ask(children: Children, result: Result, needs: Needs, output_dir: Path) -> Parsed:
    """Have a child read the response, or read back what earlier runs left in `output_dir`."""
    url = result.task.url
    options = _options(result.run.job, needs)
    known = result.recalled
    if known:
        span = known.content if known.content and known.content.length else None
        path = str(output_dir / span.path) if span else None
        document = Document(
            "recall", url, "", known.memo, path, options, span=span, chunks_span=known.chunks
        )
    else:
        response = _response(result)
        kind = _DOCUMENT_KINDS.get(result.task.kind, "page")
        has_validator = "etag" in response.headers or "last-modified" in response.headers
        document = Document(
            kind=kind if _needs_child(result) else "file",
            url=url,
            content_type=response.content_type,
            data=response.body.data,
            path=response.body.path,
            options=options,
            cut=response.truncated,
            remember=has_validator or result.task.lastmod is not None,
            context=_context(result),
        )
    return _decode(children.ask(_encode(document), _is_large(result)))


def with_headers(parsed: Parsed, result: Result) -> Parsed:
    """Add what the response's status and headers say about the page."""
    job = result.run.job
    response = _response(result)
    headers = response.headers
    known = result.recalled
    if response.status >= 400:  # the status already says that this is not the page
        parsed.warning = None
    if known:  # a 304 need not repeat them
        parsed.noindex = known.noindex
        parsed.nofollow = known.nofollow
        parsed.language = known.language
        parsed.lost |= not all(output.can_repeat(result, parsed) for output in outputs_of(job))
    if "x-robots-tag" in headers:
        noindex, nofollow = directives(headers["x-robots-tag"], product_token(job.fetch.user_agent))
        parsed.noindex |= noindex
        parsed.nofollow |= nofollow
    if not parsed.modified_at and result.task.kind.has_record:
        stated = headers["last-modified"][0] if "last-modified" in headers else None
        modified = stated or (known.modified if known else None)
        parsed.modified_at = read_date(modified) if modified else None
    if not parsed.language and "content-language" in headers:
        parsed.language = headers["content-language"][0][:100] or None
    return parsed


def _options(job: Job, needs: Needs) -> Options:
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
        part=job.extract.part,
        lists=job.extract.lists,
        markdown_links=job.markdown.links,
        markdown_images=job.markdown.images,
        explain=needs.explain,
        chunk_chars=job.chunks.max_chars if job.chunks and needs.content else 0,
        lastmods=job.recrawl.trust_lastmod,
    )


def _needs_child(result: Result) -> bool:
    known = result.recalled
    if known:
        return bool(known.memo)
    response = _response(result)
    return not result.task.kind.has_record or has_content(response.media_type, response.body.start)


def _may_lead_on(result: Result) -> bool:
    """Whether a file without content may still name other URLs."""
    if result.recalled:
        return False
    response = _response(result)
    if "link" in response.headers or "refresh" in response.headers:
        return True
    job = result.run.job
    wants_assets = job.scope.assets or needs_of(job).assets
    is_seed = result.task.kind is Kind.SEED
    return may_be_listing(result.task.url, response.media_type, is_seed, wants_assets)


def _context(result: Result) -> Context:
    response = _response(result)
    kind = result.task.kind
    if not kind.has_record:
        return Context()
    succeeded = 200 <= response.status < 300
    return Context(
        link=", ".join(response.headers.get("link", [])),
        refresh=response.header("refresh") or "",
        succeeded=succeeded,
        is_seed=succeeded and kind is Kind.SEED,
    )


def _is_large(result: Result) -> bool:
    """A sitemap always counts, since a small one may be gzipped."""
    if result.task.kind is Kind.SITEMAP:
        return True
    response = _response(result)
    body = response.body
    if body.size <= LARGE_ARCHIVE:
        return False
    if sniffing.may_be_office_file(body.start):
        return True
    is_page = response.media_type in HTML_TYPES and not sniffing.is_pdf(body.start)
    return body.size > (LARGE_PAGE if is_page and result.task.kind.has_record else LARGE)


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
