"""Takes out of a tree what no reader sees. What a click reveals stays."""

import re
from functools import lru_cache
from itertools import islice

from turbohtml import Element, Text

from crawld.model.rendering import DISPLAY
from crawld.parse.icons import read_icons
from crawld.parse.main_content.cuts import Cuts
from crawld.parse.tags import all_of, by_tag, first_element, outermost_in
from crawld.runtime.regex import regex

_NOT_FOR_READING = ("script", "style", "iframe", "noembed", "noframes", "title", "datalist")
_SHOWS_ITS_OWN_PAGE = '[srcdoc]:not([width="0"],[height="0"])'
_STYLED = f'[hidden],[style*="display" i],[style*="hidden" i],[role$=dialog],[{DISPLAY}]'
_BLOCK_STYLE = regex(r"(?<![\w-])display\s*:\s*(?:block|flex|grid|table|list-item)", re.I)
HIDING_STYLE = regex(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_PANEL_NAME = regex(
    r"(?<![a-z])(?:tab(?:s|content|pane|panel)?|more)(?![a-z])|accordion|collaps|spoiler|answer|faq",
    re.I,
)
_HOLDS_PANELS = regex(
    r"(?<![a-z])tab(?!le)|accordion|carousel|slide|swiper|faq|toggle|more|code-group", re.I
)
_NEVER_REVEALED = regex(r"modal|popup|cookie|consent|tooltip|mobile|sold|stock", re.I)
_PARTS_OF_A_SERIES = "dd,li,tr,blockquote,:has(h2,h3,pre,table)"
_MOST_FOR_A_NOTICE = 80  # characters
_STRUCTURE = "p,pre,table,li,h2,h3,h4"
_NOTICE_NAME = regex(r"notice|error|alert|message|empty|no-?results", re.I)
_CLICK_HANDLERS = ("onclick", "@click", "x-on:click", "v-on:click")
_OPENERS = '[aria-controls],[data-target],[data-bs-target],a[href^="#"]'
_SITE_PARTS = "noscript,nav,header,footer"
_POINTERS = ("aria-controls", "data-target", "data-bs-target")
_MOST_FOR_A_SHELL = 100  # characters, as in "Loading" or a site's name


def remove_unseen(root: Element, cuts: Cuts | None = None) -> None:
    """Below `root`, which stays even if it is hidden itself."""
    found = by_tag(root, (*_NOT_FOR_READING, "dialog", "noscript", "video", "audio", "table"))
    read_icons(root, found["table"], _hides)
    styled = root.select(_STYLED)
    for node in all_of(found, _NOT_FOR_READING):
        if node.tag == "iframe" and node.matches(_SHOWS_ITS_OWN_PAGE):
            node.tag = "div"
            del node.attrs["srcdoc"]
        elif not is_tex(node):
            node.extract()
    for player in found["video"] + found["audio"]:
        _remove_fallback(player)
    hidden = []
    for node in styled + found["dialog"]:
        if not node.parent:  # as a script or a frame, which has gone already
            continue
        if _hides(node):
            hidden.append(node)
        elif _is_a_block(node) and not node.closest("pre,code"):
            node.insert_before(Text(" "))
            node.insert_after(Text(" "))
    revealed = _revealed_by_clicks(root) if hidden else set()
    titles = len((root.closest("body") or root).select("h1")) if hidden else 0
    unseen = [
        node
        for node in hidden
        if not _is_panel(node, revealed) and not _wraps_the_page(node, titles)
    ]
    (cuts or Cuts(root, explain=False)).make(unseen, "hidden")
    if found["noscript"]:
        _settle_noscript(root)


def is_tex(node: Element) -> bool:
    """MathJax shows these scripts as formulas."""
    return node.tag == "script" and (node.attr("type") or "").startswith("math/tex")


def opens_a_panel(button: Element) -> bool:
    """It says so, has an accordion's name, asks a question, or has a script and a hidden block."""
    if button.matches("[aria-expanded],[aria-controls],[role=tab]"):
        return True
    if _names_a_panel(button.attr("class")) or button.text.rstrip().endswith(("?", "\uff1f")):
        return True
    after = first_element(button.next_siblings)
    return any(map(button.attr, _CLICK_HANDLERS)) and after is not None and _hides(after)


def _is_a_block(node: Element) -> bool:
    """By its style, though not by its tag."""
    if node.attr(DISPLAY) == "block":
        return True
    return node.tag != "div" and _BLOCK_STYLE.search(node.attr("style") or "") is not None


def _remove_fallback(player: Element) -> None:
    """What only a browser that cannot play it would show."""
    for child in list(player.children):
        if not isinstance(child, Element) or child.tag not in ("source", "track"):
            child.extract()


def _hides(node: Element) -> bool:
    hidden = node.attr("hidden")
    if hidden is not None or _is_dialog(node) or node.attr(DISPLAY) == "none":
        return hidden != "until-found"
    return bool(HIDING_STYLE.search(node.attr("style") or ""))


def _is_dialog(node: Element) -> bool:
    return node.tag == "dialog" or node.attr("role") in ("dialog", "alertdialog")


def _revealed_by_clicks(root: Element) -> set[str]:
    """The ids of the elements that buttons, tabs and links open."""
    ids = set()
    for opener in root.select(_OPENERS):
        for name in (*_POINTERS, "href"):
            ids.update((opener.attr(name) or "").replace("#", " ").split())
    return ids


def _is_panel(node: Element, revealed: set[str]) -> bool:
    if _is_dialog(node):
        return False
    if node.attr("role") in ("tabpanel", "region") or node.attr("id") in revealed:
        return True
    classes = node.attr("class")
    if _NOTICE_NAME.search(classes or "") and not node.matches("[class*=accordion]"):
        return False
    if _names_a_panel(classes) or (node.attr(DISPLAY) and _may_be_revealed(node)):
        return True
    opener = first_element(node.previous_siblings)
    if opener is None:
        return False
    is_closed = opener.attr("aria-expanded") == "false"
    return is_closed or (opener.tag == "button" and opens_a_panel(opener))


def _may_be_revealed(node: Element) -> bool:
    """Of what a style sheet hides. Markup seldom says so, and only a notice is taken not to be."""
    if _NEVER_REVEALED.search(f"{node.attr('class')} {node.attr('id')}"):
        return False
    if len(node.text.strip()) > _MOST_FOR_A_NOTICE or node.matches(_PARTS_OF_A_SERIES):
        return True
    around = [each for each in (node, *islice(node.ancestors, 3)) if isinstance(each, Element)]
    if any(_HOLDS_PANELS.search(f"{each.attr('class')} {each.attr('id')}") for each in around):
        return True
    before, after = map(first_element, (node.previous_siblings, node.next_siblings))
    if before and (before.tag == "label" or before.select_one("[aria-expanded]")):
        return True
    beside = [_first_class(each) for each in (before, after) if each]
    return (_first_class(node) or None) in beside and node.select_one(_STRUCTURE) is not None


def _first_class(node: Element) -> str:
    return (node.attr("class") or "").strip().partition(" ")[0]


@lru_cache(maxsize=1000)
def _names_a_panel(classes: str | None) -> bool:
    return _PANEL_NAME.search(classes or "") is not None


def _wraps_the_page(node: Element, titles: int) -> bool:
    """Some sites hide everything until a script has run. `titles` counts the page's `h1`s."""
    if _is_dialog(node):
        return False
    if node.select_one("main"):
        return True
    has_every_title = titles > 0 and len(node.select("h1")) == titles
    return node.tag == "div" and has_every_title and node.select_one("p") is not None


def _settle_noscript(root: Element) -> None:
    """It is read only where the page has next to nothing else, apart from its menus."""
    noscripts = root.select("noscript")
    within = sum(len(node.to_text()) for node in noscripts)
    outside = _size_of_own_text(root) if within else 0
    is_a_shell = outside <= _MOST_FOR_A_SHELL and within > 2 * outside
    for node in noscripts:
        if is_a_shell and not _only_asks_for_scripts(node):
            node.tag = "div"
        else:
            node.extract()


def _size_of_own_text(root: Element) -> int:
    paragraphs = islice(root.iter_elements("p"), 20)  # which spare most pages the rest
    size = sum(len(each.to_text()) for each in paragraphs if not each.closest(_SITE_PARTS))
    if size > _MOST_FOR_A_SHELL:
        return size
    parts = outermost_in(root, _SITE_PARTS)
    return max(0, len(root.to_text()) - sum(len(part.to_text()) for part in parts))


def _only_asks_for_scripts(noscript: Element) -> bool:
    text = noscript.to_text()
    is_short = len(text) < 300 and not noscript.select_one("article")
    return is_short and "javascript" in text.lower()
