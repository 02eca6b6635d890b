"""Finds a page's main content, by the landmarks and the customary names that sites give it."""

from collections.abc import Sequence

from selectolax.lexbor import LexborHTMLParser, LexborNode

# In order of trust. One counts only if the page has exactly one such element, with text in it.
_MAIN = (
    "main:not([hidden])",
    "[role=main]",
    "article",
    "#main-content,#maincontent,#page-content",
    "#content",
    "#main",
    ".main-content",
)
_ASIDE = "aside *,nav *,footer *,dialog *,[hidden] *"
_NEVER_CONTENT = "script,style,template,noscript,iframe,svg,[hidden]:not([hidden=until-found])"
_CHROME = (
    "button:not(:is(h1,h2,h3,h4,h5,h6,dt) *),"
    "nav,footer,dialog,select,[role=navigation],[role=banner],[role=contentinfo],"
    "[role=search],div#footer,div.footer,.breadcrumb,.breadcrumbs,.skip-link,"
    # Sphinx, MkDocs, MediaWiki and Apache's manuals
    "a.headerlink,a.permalink,.mw-editsection,#quickview,.toplang,.bottomlang,div.top"
)
# Within the main content these are a title block or a note, but around it they are the site's.
_SURROUNDINGS = (
    "header:not(article header,section header),aside,[role=complementary],"
    "#header,#page-header,#nav,#navigation,#menu,#sidebar,.sidebar,.navbar"
)


def main_parts(tree: LexborHTMLParser, main: str | None, drop: Sequence[str]) -> list[LexborNode]:
    """The elements that hold the content, with all else taken out of them."""
    if not tree.body:
        return []
    for selector in drop:
        _remove(tree.body, selector)
    parts = _outermost(tree.css(main)) if main else []
    unwanted = _NEVER_CONTENT
    if not parts:
        matches = (tree.css(f":is({selector}):not({_ASIDE})") for selector in _MAIN)
        found = (nodes for nodes in matches if len(nodes) == 1)
        parts = next((nodes for nodes in found if nodes[0].text(strip=True)), [tree.body])
        unwanted += f",{_CHROME}" + (f",{_SURROUNDINGS}" if parts[0].tag == "body" else "")
    for part in parts:
        _remove(part, unwanted)
    return parts


def _remove(root: LexborNode, selector: str) -> None:
    for node in _outermost([n for n in root.css(selector) if n.mem_id != root.mem_id]):
        node.decompose()


def _outermost(nodes: list[LexborNode]) -> list[LexborNode]:
    distinct = {node.mem_id: node for node in nodes}

    def nested(node: LexborNode) -> bool:
        ancestor = node.parent
        while ancestor and ancestor.mem_id not in distinct:
            ancestor = ancestor.parent
        return ancestor is not None

    return [node for node in distinct.values() if not nested(node)]
