"""Has a parser child read a result, with the options that its job and its outputs call for."""

from pathlib import Path

import msgspec

from crawld.model import sniffing
from crawld.model.dates import read_date
from crawld.model.folder import Folder
from crawld.model.http import Response
from crawld.model.items import Selections
from crawld.model.parsing import (
    DOCUMENT_TYPES,
    HTML_TYPES,
    Context,
    Document,
    DocumentKind,
    Needs,
    Options,
    Parsed,
    has_content,
    is_data,
)
from crawld.model.profile import AUTO
from crawld.model.robots import directives, product_token
from crawld.model.url_patterns import is_variants
from crawld.model.work import Kind, Result, Run
from crawld.runtime.child import Children

LARGE = 256_000  # bytes of a body; a sitemap or a PDF of a few megabytes takes seconds
LARGE_PAGE = 4_000_000  # HTML is quick to read
LARGE_ARCHIVE = 50_000  # an office file unpacks to many times its size

_RENDERED_TYPE = "text/html; charset=utf-8"
_DOCUMENT_KINDS: dict[Kind, DocumentKind] = {Kind.ROBOTS: "robots", Kind.SITEMAP: "sitemap"}

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Parsed).decode


def ask(
    children: Children, result: Result, needs: Needs, output_dir: Path, is_form: bool = False
) -> Parsed:
    """Have a child read the response, or read back what earlier runs left in `output_dir`."""
    url = result.task.url
    options = _options(result.run, needs)
    known = None if is_form else result.remembered
    if known:
        span = known.content if known.content and known.content.length else None
        path = str(output_dir / span.path) if span else None
        document = Document(
            "memo", url, "", known.memo, path, options, span=span, chunks_span=known.chunks
        )
    elif result.rendered:
        html = result.rendered.html
        missed = bool(result.rendering and result.rendering.missed)
        context = msgspec.structs.replace(
            _context(result), rendered_at=result.rendered.url, went_without=missed
        )
        document = Document("page", url, _RENDERED_TYPE, html, None, options, context=context)
    else:
        response = response_of(result)
        is_one_off = result.run.job.folder is not None  # no later run will ask
        kind = "form" if is_form else _DOCUMENT_KINDS.get(result.task.kind, "page")
        kind = "anchors" if result.task.wants_anchors else kind
        document = Document(
            kind=kind if needs_child(result) else "file",
            url=url,
            content_type=response.content_type,
            data=response.body.data,
            path=response.body.path,
            options=options,
            cut=response.truncated,
            remember=result.task.kind.has_record and response.status == 200 and not is_one_off,
            context=_context(result),
        )
    return _decode(children.ask(_encode(document), is_large(result)))


def with_headers(parsed: Parsed, result: Result) -> Parsed:
    """Add what the response's status and headers say about the page."""
    job = result.run.job
    response = response_of(result)
    headers = response.headers
    known = result.revalidated
    if response.status >= 400:  # the status already says that this is not the page
        parsed.warning = None
    if known:  # a 304 need not repeat them
        parsed.noindex = known.noindex
        parsed.nofollow = known.nofollow
        parsed.language = known.language
    if "x-robots-tag" in headers:
        noindex, nofollow = directives(headers["x-robots-tag"], product_token(job.fetch.user_agent))
        parsed.noindex |= noindex
        parsed.noindex_until *= not noindex
        parsed.nofollow |= nofollow
    if not parsed.modified_at and not parsed.has_own_date and result.task.kind.has_record:
        stated = headers["last-modified"][0] if "last-modified" in headers else None
        modified = stated or (known.modified if known else None)
        parsed.modified_at = read_date(modified) if modified else None
    if not parsed.language and "content-language" in headers:
        parsed.language = headers["content-language"][0][:100] or None
    return _in_folder(parsed, job.folder, job.links.external) if job.folder else parsed


def _in_folder(parsed: Parsed, folder: Folder, checks_outside: bool) -> Parsed:
    """Have its links lead where they would if the folder were published."""
    parsed.nofollow = False  # it is meant for other people's crawlers
    if not folder.base:
        return parsed
    if not checks_outside:
        parsed.skipped["outside_base"] = sum(map(folder.is_beside, parsed.links + parsed.assets))
    parsed.redirect = parsed.redirect and folder.place(parsed.redirect)
    parsed.links = list(map(folder.place, parsed.links))
    parsed.assets = list(map(folder.place, parsed.assets))
    parsed.mentions = list(map(folder.place, parsed.mentions))
    parsed.actions = {folder.place(url): sign for url, sign in parsed.actions.items()}
    return parsed


def _options(run: Run, needs: Needs) -> Options:
    job = run.job
    login = job.fetch.login
    items, follow = job.extract.items, job.scope.follow
    return Options(
        content=job.content if needs.content else "none",
        assets=bool(job.assets) or needs.assets,
        imports=bool(job.assets),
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
        renders=job.renders,
        click=job.render.click,
        has_session=job.fetch.has_session,
        has_credentials=job.fetch.has_credentials,
        allow_actions=job.scope.allow_actions,
        logged_out=login.logged_out if login else None,
        form=login.form if login else None,
        form_fields=tuple(login.fields) if login else (),
        title=job.extract.title,
        published_at=job.extract.published_at,
        modified_at=job.extract.modified_at,
        profiles=run.profiles,
        names_profile=job.profile != AUTO,
        dates=job.updates,
        ignore=job.changes.ignore,
        plugins=run.plugins,
        wants_items=job.writes_items,
        structured_data=job.extract.structured_data,
        selections=_encode(Selections(items, follow)) if items or follow else b"",
    )


def needs_child(result: Result) -> bool:
    known = result.revalidated
    if known:
        return bool(known.memo)
    response = response_of(result)
    job = result.run.job
    selects = job.extract.items or job.scope.follow or job.plugins
    if selects and (response.media_type or "").endswith(("+xml", "javascript")):
        return True  # a feed, or JSON by a wrong type
    return not result.task.kind.has_record or has_content(response.media_type, response.body.start)


def _context(result: Result) -> Context:
    response = response_of(result)
    kind = result.task.kind
    if not kind.has_record:
        return Context(succeeded=result.task.wants_anchors)
    succeeded = 200 <= response.status < 300
    is_text = response.media_type in DOCUMENT_TYPES or is_data(response.media_type)
    may_be_page = not result.is_asset or (is_text and kind is not Kind.ASSET)  # by a later link
    is_for_plugins = bool(result.run.plugins) and may_be_page
    headers = response.headers if is_for_plugins else {}
    return Context(
        is_for_plugins=is_for_plugins,
        status=response.status,
        headers={name: ", ".join(values) for name, values in headers.items()},
        link=", ".join(response.headers.get("link", [])),
        refresh=response.header("refresh") or "",
        succeeded=succeeded,
        is_seed=succeeded and kind is Kind.SEED,
        wants_lines=succeeded and result.task.is_examined,
        is_variant=is_variants(result.task.pattern or ""),
    )


def is_large(result: Result) -> bool:
    """A sitemap always counts, since a small one may be gzipped."""
    if result.task.kind is Kind.SITEMAP:
        return True
    if result.rendered:
        return len(result.rendered.html) > LARGE_PAGE
    response = response_of(result)
    body = response.body
    if body.size <= LARGE_ARCHIVE:
        return False
    if sniffing.may_be_office_file(body.start):
        return True
    is_page = response.media_type in HTML_TYPES and not sniffing.is_pdf(body.start)
    return body.size > (LARGE_PAGE if is_page and result.task.kind.has_record else LARGE)


def response_of(result: Result) -> Response:
    assert isinstance(result.answer, Response)
    return result.answer
