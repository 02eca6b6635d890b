"""Reads refreshes, from a header or a `meta`, and tells those that are redirects."""

import re
from typing import NamedTuple

from turbohtml import Document as Tree

from crawld.model import url as urls
from crawld.model.parsing import Document, Parsed
from crawld.parse.links import Links
from crawld.runtime.regex import regex

MAX_NOTICE = 250  # bytes of text, less its URLs, that may just say "this page has moved"

_REFRESH = regex(
    r"""\s*+(?P<delay>[\d.]++)(?:\Z|(?=[;,\s])\s*+[;,]?\s*+(?:url\s*+=\s*+)?
        (?:"([^"]*)|'([^']*)|(.*)))""",
    re.I | re.S | re.X | re.A,
)
_URL = regex(r"https?://\S+")


class Refresh(NamedTuple):
    """Where a browser goes by itself."""

    is_immediate: bool
    reference: str  # empty for the page itself
    line: int | None = None


def read_refresh(value: str) -> Refresh | None:
    """As the HTML standard does, which ignores the fractions of a second."""
    match = _REFRESH.match(value)
    if not match:
        return None
    seconds = match["delay"].partition(".")[0]
    return Refresh(not seconds.strip("0"), (match[2] or match[3] or match[4] or "").strip())


def header_refresh(document: Document) -> Refresh | None:
    header = document.context.refresh
    return read_refresh(urls.from_header(header)) if header else None


def page_redirect(tree: Tree, links: Links, document: Document) -> Parsed | None:
    """The page as a redirect, if its first refresh is one. A `meta` counts only on a notice."""
    refresh = header_refresh(document)
    if refresh:
        return as_redirect(refresh, Links(document.url, ()), document)  # it knows no `base`
    parsed = as_redirect(_meta_refresh(tree), links, document)
    return parsed if parsed and _is_only_a_notice(tree, links, parsed.redirect) else None


def as_redirect(refresh: Refresh | None, links: Links, document: Document) -> Parsed | None:
    """What the refresh would make of the document, if that had no content of its own."""
    if not refresh or not refresh.is_immediate or not document.context.succeeded:
        return None
    target = links.absolute(refresh.reference) if refresh.reference else None
    if not target or not target.startswith(urls.WEB):
        return None
    clean = urls.cleaner(document.options.drop_params)
    if clean(target) == clean(document.url):
        return None
    fragment = urls.fragment_in(refresh.reference)
    return Parsed(redirect=target, redirect_fragment=fragment, redirect_line=refresh.line)


def _meta_refresh(tree: Tree) -> Refresh | None:
    for meta in tree.select("meta"):
        name = meta.attr("http-equiv")
        if name and name.strip().lower() == "refresh" and not meta.closest("noscript"):
            refresh = read_refresh(meta.attr("content") or "")
            if refresh:
                return refresh._replace(line=meta.source_line)
    return None


def _is_only_a_notice(tree: Tree, links: Links, target: str | None) -> bool:
    """It may have one link to somewhere else, which is mostly the target under another name."""
    body = tree.select_one("body")
    if not body:
        return True
    linked = {links.absolute(anchor.attr("href") or "") for anchor in body.select("a[href]")}
    text = " ".join(_URL.sub("", body.to_text()).split())
    return len(linked - {target}) <= 1 and len(text.encode(errors="replace")) <= MAX_NOTICE
