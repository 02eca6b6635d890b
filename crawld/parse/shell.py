"""Tells a shell: a page that has next to nothing until its scripts have run."""

from turbohtml import Document as Tree
from turbohtml import Element

from crawld.model.noise import squeezed
from crawld.model.parsing import Shell
from crawld.model.selectors import select
from crawld.model.shells import SITE_PARTS, is_loading
from crawld.parse.tags import texts_in

# Characters of text, from which a page is taken to have its content.
ENOUGH = 200
ENOUGH_BESIDE_INLINE_SCRIPTS = 50

_NOT_SHOWN = frozenset(("script", "style", "template", "noscript", "iframe", "svg"))
_NOT_SHOWN_SELECTOR = ",".join(sorted(_NOT_SHOWN))
_NOT_CONTENT = _NOT_SHOWN.union(SITE_PARTS)
_SCRIPT_TYPES = ("", "module", "text/javascript", "application/javascript")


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
