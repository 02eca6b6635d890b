"""Reads an HTML page: its metadata, its links and its content."""

import hashlib

import msgspec
from turbohtml import Document as Tree

from crawld.model import url as urls
from crawld.model.parsing import MAX_PAGE, Document, Parsed
from crawld.model.rendering import without_displays
from crawld.model.repeats import leads_below
from crawld.parse.actions import set_actions_aside, unlink_log_outs
from crawld.parse.content import read_content
from crawld.parse.decoding import decode
from crawld.parse.html_urls import assets_in, feeds_in, links_in
from crawld.parse.imports import add_inline_imports
from crawld.parse.lines import read_lines
from crawld.parse.link_report import read_anchors, read_refs
from crawld.parse.links import Links, Routes
from crawld.parse.login_form import login_form, says_refused
from crawld.parse.metadata import read_metadata, read_selected
from crawld.parse.not_found import says_not_found
from crawld.parse.profiles import apply_profile, moved_to, profile_of, says_missing
from crawld.parse.refresh import page_redirect
from crawld.parse.selecting.fields import read_selections, references_to_follow
from crawld.parse.selecting.source import Source
from crawld.parse.shell import notice_in, shell_of
from crawld.parse.sign_in_page import asks_to_sign_in
from crawld.parse.tree import build_tree
from crawld.runtime.regex import regex

TELLING_STEPS = 50  # so many tell a page from others without its text, which is costly to lay out

# A relative reference that names a folder, and does not climb first.
_STEPS_DOWN = regex(r"\s*+(?:\./)*+(?!\.\./)[^/:?#]++/")
_TIMES = regex(r"[0-9](?<!\d\d)\d*+(?:[.:]\d++)++")  # as in "Made at 10:32:05, in 0.04 s"
_MASKED_EMAIL = "/cdn-cgi/l/email-protection"


def parse_html(data: bytes, document: Document) -> Parsed:
    options = document.options
    rendered_at = document.context.rendered_at
    with_lines = document.kind == "form" or (options.refs and not rendered_at)
    tree = build_tree(data, document.content_type, with_lines)
    encoding = (tree.encoding or "utf-8").lower()
    base = _base(tree, urls.without_fragment(rendered_at or document.url))
    routes = _routes(data, document) if options.renders else ""
    links = Links(base, options.drop_params, encoding, routes)
    if document.kind == "form":
        form = login_form(tree, data, links, document)
        parsed = page_redirect(tree, links, document) or Parsed()
        return msgspec.structs.replace(parsed, form=form, says_refused=says_refused(tree))
    if rendered_at:
        for noscript in tree.select("noscript"):
            noscript.extract()
    redirect = page_redirect(tree, links, document)
    if redirect:
        return redirect
    whole = not document.cut and len(data) < MAX_PAGE
    if document.kind == "anchors":
        return read_anchors(tree, document) if whole else Parsed()
    succeeded = document.context.succeeded
    profile = profile_of(tree, options)
    if profile and succeeded and (target := moved_to(tree, profile, links, document.url)):
        return Parsed(redirect=target, profile=profile.name)
    if _MASKED_EMAIL.encode() in data:
        _unlink_masked_emails(tree)
    log_outs = unlink_log_outs(tree, links, options) if options.has_session else []
    shell = shell_of(tree, encoding, options.click) if options.renders else None
    parsed = Parsed(readable=True, shell=shell)
    if document.context.went_without:
        parsed.notice = notice_in(tree)
    parsed.log_outs = log_outs
    read_metadata(tree, links, options.agent, parsed)
    is_missing = succeeded and (
        says_missing(tree, profile)
        if profile and profile.missing
        else says_not_found(tree, parsed.title, document.url)
    )
    source = Source(tree, links)
    for selectors in (profile.extract, options) if profile else (options,):  # the job's win
        read_selected(source, selectors, parsed)
    written = links_in(tree)
    to_pages = [reference for _, reference in written]
    assets = list(assets_in(tree)) if options.assets else []
    to_assets = [reference for _, reference in assets]
    parsed.links = links.resolve(to_pages + references_to_follow(source, document))
    set_actions_aside(tree, links, document, parsed)
    if document.context.is_seed:
        parsed.feeds = links.uncounted().resolve(feeds_in(tree))
    if profile:
        apply_profile(tree, profile, links, document, parsed)
    if to_assets:
        parsed.assets = links.for_assets().resolve(to_assets)
    if options.imports:
        add_inline_imports(tree, links.for_assets(), parsed)
    if leads_below(document.url, parsed):
        parsed.likeness = _likeness_of(tree, to_pages + to_assets)
    parsed.skipped = links.skipped
    if options.refs:
        read_refs(tree, links.uncounted(), written, assets, whole, parsed)
    if succeeded and asks_to_sign_in(tree, document.url, parsed.title):
        parsed.warning = "login"
        return parsed
    if options.wants_source:
        html = decode(data, encoding)
        parsed.content = msgspec.json.encode(without_displays(html) if rendered_at else html)
    if document.context.wants_lines:
        read_lines(tree, document, parsed)
    read_selections(source, document, parsed)
    read_content(tree, document.url, links, options, profile, parsed)
    if is_missing:
        parsed.warning = "not_found"
    return parsed


def _routes(data: bytes, document: Document) -> Routes:
    """docsify's links are made by its script, so only a rendered page has them."""
    return "docsify" if document.context.rendered_at and b"docsify" in data else "plain"


def _unlink_masked_emails(tree: Tree) -> None:
    """Cloudflare masks addresses with a new key in each response, and its link leads nowhere."""
    for node in tree.select(f'a[href*="{_MASKED_EMAIL}"],[data-cfemail]'):
        node.attrs.pop("href", None)
        node.attrs.pop("data-cfemail", None)


def _base(tree: Tree, url: str) -> str:
    for base in tree.select("base"):
        href = base.attr("href")
        if href is not None:
            try:
                resolved = urls.resolve(href, url)
            except ValueError:
                break
            return url if resolved.startswith(("data:", "javascript:")) else resolved
    return url


def _likeness_of(tree: Tree, references: list[str]) -> str | None:
    """For `model.repeats`. Of its words and steps down, so that times and tokens do not count."""
    steps = list(filter(_STEPS_DOWN.match, references))
    if not steps or not tree.root:
        return None
    titles = [title.text for title in tree.select("title")]
    text = tree.root.to_text() if len(steps) < TELLING_STEPS else ""
    words = "\n".join([*steps, *titles, _TIMES.sub("", text)])
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:16]
