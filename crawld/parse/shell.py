"""Tells a page that has next to nothing of its own: before its scripts have run, or after."""

import re

from turbohtml import Document as Tree
from turbohtml import Element

from crawld.model.loading import SITE_PARTS, is_loading
from crawld.model.noise import squeezed
from crawld.model.parsing import Notice, Shell
from crawld.model.selectors import select
from crawld.parse.tags import texts_in
from crawld.runtime.regex import regex

# Characters of text, from which a page is taken to have its content.
ENOUGH = 200
ENOUGH_BESIDE_INLINE_SCRIPTS = 50
# Characters of a page's own text, which is what its menus, links and controls leave.
MOST_FOR_A_NOTICE = 150
MOST_BESIDE_A_FAILURE = 1000

_NOT_SHOWN = frozenset(("script", "style", "template", "noscript", "iframe", "svg"))
_NOT_SHOWN_SELECTOR = ",".join(sorted(_NOT_SHOWN))
_NOT_CONTENT = _NOT_SHOWN.union(SITE_PARTS)
_SCRIPT_TYPES = ("", "module", "text/javascript", "application/javascript")
_NOT_ITS_OWN = (
    "script,style,template,noscript,iframe,svg,nav,header,footer,aside,a,button,select,[hidden],"
    '[role=navigation],[role=banner],[role=contentinfo],[style*="display:none"],'
    '[style*="display: none"]'
)
_SAYS_IT_FAILED = regex(
    r"went wrong|\b(?:failed|unable|could ?n[o'\u2019]t|can ?n?[o'\u2019]t) (?:to |be )?"
    r"(?:load|fetch|connect|retriev|reach)|error (?:has )?occurred|\btry again\b|\boops\b"
    r"|(?:network|server|unexpected|application) error|error (?:loading|fetching)|\A\s*error\b",
    re.I,
)


def shell_of(tree: Tree, encoding: str, click: tuple[str, ...]) -> Shell:
    is_clickable = any(select(tree, selector) for selector in click)
    text = _length_of_text(tree)
    body = tree.select_one("body")
    if text >= ENOUGH and body and not shows_a_notice(body, tree):
        return Shell(text, False, encoding, is_clickable)
    scripts = [script for script in tree.select("script") if _type_of(script) in _SCRIPT_TYPES]
    has_little = text < ENOUGH_BESIDE_INLINE_SCRIPTS
    is_empty = any(has_little or _may_bring_more(script) for script in scripts)
    return Shell(text, is_empty, encoding, is_clickable)


def shows_a_notice(root: Element, tree: Tree | None = None) -> bool:
    """Whether all that it has, besides the site's menus, is word that it is loading.

    With a body, give its tree, whose index spares a walk.
    """
    main = (tree or root).select_one("main") or root
    return is_loading(text.data for text in texts_in(main, lambda node: node.tag in _NOT_CONTENT))


def notice_in(tree: Tree) -> Notice | None:
    """Of a rendering that went without something. An alert says "failure" in any language."""
    body = tree.select_one("body")
    if not body or body.closest(_NOT_ITS_OWN):
        return "short"
    length = 0
    has_failed = False
    for text in texts_in(body, lambda node: node.matches(_NOT_ITS_OWN)):
        length += len(squeezed(text.data))
        if length > MOST_BESIDE_A_FAILURE:
            return None
        alert = text.parent and text.parent.closest("[role=alert]:not([id*=announcer])")
        has_failed = has_failed or bool(alert or _SAYS_IT_FAILED.search(text.data))
    if has_failed:
        return "failure"
    return "short" if length <= MOST_FOR_A_NOTICE else None


def _type_of(script: Element) -> str:
    return (script.attr("type") or "").strip().lower()


def _may_bring_more(script: Element) -> bool:
    """It has code from elsewhere, asks for data, or leads on."""
    if script.attr("src") or _type_of(script) == "module":
        return True
    return any(word in script.text for word in ("fetch(", "XMLHttpRequest", "location"))


def _length_of_text(tree: Tree) -> int:
    """Most pages have enough in their first paragraphs, which saves a walk through their menus."""
    length = 0
    for paragraph in tree.select("p")[:20]:
        if not paragraph.closest(_NOT_SHOWN_SELECTOR):
            length += _length_within(paragraph)
        if length >= ENOUGH:
            return length
    body = tree.select_one("body")
    return _length_within(body) if body else 0


def _length_within(root: Element) -> int:
    length = 0
    for text in texts_in(root, lambda node: node.tag in _NOT_SHOWN):
        length += len(squeezed(text.data))
        if length >= ENOUGH:
            break
    return length
