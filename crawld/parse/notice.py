"""Tells whether a rendered page that went without something shows only a notice."""

import re

from turbohtml import Document as Tree

from crawld.model.noise import squeezed
from crawld.model.parsing import Notice
from crawld.parse.tags import texts_in
from crawld.runtime.regex import regex

# Characters of a page's own text, which is what its menus, links and controls leave.
MOST_FOR_A_NOTICE = 150
MOST_BESIDE_A_FAILURE = 1000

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


def notice_in(tree: Tree) -> Notice | None:
    """None if it has content. An alert says that it failed, in whatever language."""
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
