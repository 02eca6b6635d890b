"""Finds the links of a page that would do something, rather than lead somewhere."""

import re

from turbohtml import Document as Tree
from turbohtml import Element, parse

from crawld.model.actions import CHANGING_METHODS, SWITCH_VALUES, action_in_label, action_in_url
from crawld.model.parsing import Document, Options, Parsed
from crawld.model.patterns import any_of
from crawld.model.walls import is_log_out_url
from crawld.parse.html_urls import rels_of
from crawld.parse.links import Links
from crawld.runtime.regex import regex

_SAYS_LOG_OUT = regex(
    r"(?:log|sign)[- ]?(?:out|off)(?: \S+| \(.*\))?|abmelden|"
    r"ausloggen|(?:se )?déconne(?:cter|xion)|cerrar sesión"
    r"|uitloggen|выйти|退出登录|ログアウト|로그아웃",
    re.I,
)
# The attributes by which a script is told to send a link by another method, or to ask first.
_METHODS = ("data-method", "data-turbo-method")
_CONFIRMS = ("data-confirm", "data-turbo-confirm", "hx-confirm")
_MARKS = (*_METHODS, *_CONFIRMS, "onclick*=confirm", "rel*=nofollow i")
_MARKED = f"a:is({','.join(f'[{mark}]' for mark in _MARKS)})"
_SWITCHES = ",".join(f'a[href$="={value}"]' for value in SWITCH_VALUES)
_ASKS_FIRST = regex(r"\bconfirm\s*\(")


def set_actions_aside(tree: Tree, links: Links, document: Document, parsed: Parsed) -> None:
    """Move them from the page's `links` to its `actions`."""
    options = document.options
    is_wary = options.has_credentials or parsed.nofollow
    signs = _marked(tree, links.uncounted())
    if options.has_credentials:
        signs |= _switches(tree, links.uncounted())
    signs.pop(document.url, None)  # a script handles such a link, which leads nowhere
    for url in parsed.links if is_wary else [url for url in parsed.links if "?" in url]:
        if sign := action_in_url(url, is_wary):
            signs[url] = sign
    if signs:
        is_allowed = any_of(options.allow_actions)
        found = [url for url in parsed.links if url in signs and not is_allowed(url)]
        parsed.actions = {url: signs[url] for url in found}
        parsed.links = [url for url in parsed.links if url not in parsed.actions]


def add_links(references: list[str], document: Document, parsed: Parsed) -> None:
    """Those that have no markup, and so are actions only by their URLs."""
    links = Links(document.url, document.options.drop_params)
    links.skipped = parsed.skipped
    more = Parsed(links=links.resolve(references), nofollow=parsed.nofollow)
    set_actions_aside(parse(""), links, document, more)
    known = {*parsed.links, *parsed.actions, *parsed.log_outs}
    parsed.links += [url for url in more.links if url not in known]
    parsed.actions |= {url: sign for url, sign in more.actions.items() if url not in known}


def unlink_log_outs(tree: Tree, links: Links, options: Options) -> list[str]:
    """So that nothing follows or checks them. Returns their URLs."""
    unlinked = []
    for anchor in tree.select("a[href],area[href]"):
        href = anchor.attr("href") or ""
        if href.startswith("#"):
            continue
        url = links.absolute(href) or ""
        logs_out = _SAYS_LOG_OUT.fullmatch(_label_of(anchor)) or is_log_out_url(url)
        if logs_out and not any_of(options.allow_actions)(url):
            del anchor.attrs["href"]
            links.skip("logout")
            unlinked.append(href)
    return links.uncounted().resolve(unlinked)


def _marked(tree: Tree, links: Links) -> dict[str, str]:
    """The sign of each URL that its link's markup shows to be an action."""
    signs: dict[str, str] = {}
    by_method: dict[str, str] = {}
    sent = set()
    for anchor in tree.select(_MARKED):
        href = anchor.attr("href")
        for url in links.resolve_one(href) if href else ():
            method = _other_method(anchor)
            if method:
                by_method[url] = method
                sent.add(anchor)
            elif sign := _confirmation(anchor) or _under_nofollow(anchor, url):
                signs[url] = sign
    if by_method:  # GET is another matter then: the link that shows a record has the same URL
        others = (anchor.attr("href") for anchor in tree.select("a") if anchor not in sent)
        for url in links.resolve(filter(None, others)):
            by_method.pop(url, None)
    return signs | by_method


def _switches(tree: Tree, links: Links) -> dict[str, str]:
    return {
        url: sign
        for anchor in tree.select(_SWITCHES)
        for url in links.resolve_one(anchor.attr("href") or "")
        if (sign := action_in_label(url, _label_of(anchor)))
    }


def _label_of(anchor: Element) -> str:
    return anchor.text.strip() or anchor.attr("aria-label") or anchor.attr("title") or ""


def _other_method(anchor: Element) -> str | None:
    for name in _METHODS:
        method = (anchor.attr(name) or "").strip().upper()
        if method in ("POST", *CHANGING_METHODS):
            return f"its link has {name}={method.lower()}"
    return None


def _confirmation(anchor: Element) -> str | None:
    if _ASKS_FIRST.search(anchor.attr("onclick") or ""):
        return "its link asks for confirmation"
    return next((f"its link has {name}" for name in _CONFIRMS if name in anchor.attrs), None)


def _under_nofollow(anchor: Element, url: str) -> str | None:
    return action_in_url(url, True) if "nofollow" in rels_of(anchor) else None
