"""Takes out what its markup shows to be no content: controls, menus and what surrounds `main`."""

from itertools import takewhile

from turbohtml import Element

from crawld.parse.main_content.cuts import Cuts
from crawld.parse.tags import ANY_HEADING, MAIN, by_tag, heading_before
from crawld.parse.visible import opens_a_panel

# In order of trust, with the share of the page's text that each must hold. One counts only if the
# page has exactly one such element.
_LANDMARKS = {
    "main": 1 / 3,
    "[role=main]": 1 / 3,
    "article": 1 / 2,  # or it may be a teaser
    "#main-content,#page-content": 1 / 3,
    "#content": 1 / 3,
    "#main": 1 / 3,
}
_MENUS = "nav,footer,[role=navigation],[role=contentinfo],[role=search]"
# Within the main content these are a title block or a note, but around it they are the site's.
_SURROUNDINGS = "header,aside,[role=banner],[role=complementary]"
# A quotation's source, an article's closing notes and the labels of tabs are no menus.
_NOTES = "article footer:has(> p),footer[class*=footnote]"
_NO_MENU = f":is(blockquote,figure) *,{_NOTES},:has(button[role=tab])"
_MOST_FOR_A_NOTICE = 2_000  # characters
_PERMALINK_SIGNS = frozenset("¶#§🔗\uf0c1\u200b")


def cut_furniture(root: Element, cuts: Cuts) -> None:
    """Controls and icons. The label of something that a click reveals is content."""
    found = by_tag(root, ("svg", "select", "button"))
    for node in found["svg"] + found["select"]:
        node.extract()
    cuts.make([button for button in found["button"] if not _is_a_label(button)], "a button")
    for anchor in root.select('a[href*="#"]'):
        text = anchor.text.strip()
        is_furniture = text in _PERMALINK_SIGNS or text[:8].lower() == "skip to "
        if is_furniture and not anchor.closest("pre,code"):
            anchor.extract()


def cut_menus(body: Element, cuts: Cuts) -> None:
    """Those that say what they are. One that was never closed holds the page, and stays."""
    menus = [
        node
        for node in body.select(_MENUS)
        if not node.matches(_NO_MENU) and not node.select_one("main,h1")
    ]
    spared = _with_most_text(menus, body)
    if spared and body.select_one(MAIN):  # outside that, it is a footer with much small print
        spared = [node for node in spared if node.closest(MAIN)]
    menus = [node for node in menus if node not in spared]
    cuts.headings += filter(None, map(heading_before, menus))
    cuts.make(menus, "a menu")


def _with_most_text(parts: list[Element], body: Element) -> list[Element]:
    """Those with most of the page's text, not counting their links, and more than a notice has."""
    long = [part for part in parts if len(part.text) > _MOST_FOR_A_NOTICE < _size_of(part)]
    sizes = {part: size for part in long if (size := unlinked_size(part)) > _MOST_FOR_A_NOTICE}
    half = _size_of(body) / 2 if sizes else 0
    return [part for part, size in sizes.items() if size > half]


def unlinked_size(part: Element) -> int:
    return _size_of(part) - sum(map(_size_of, part.select("a[href]")))


def _size_of(part: Element) -> int:
    return len("".join(part.text.split()))


def by_landmarks(body: Element, cuts: Cuts) -> Element:
    """The content of a page that is not scored: it has little text, no links or too many blocks."""
    around = [node for node in body.select(_SURROUNDINGS) if _surrounds(node)]
    spared = _with_most_text(around, body)
    cuts.make([node for node in around if node not in spared], "around the content")
    size = len(body.to_text())
    titles = [title for title in body.select("h1") if not title.select_one("a")]
    for selector, share in _LANDMARKS.items():
        found = body.select(selector)
        if len(found) != 1 or len(found[0].to_text()) < size * share:
            continue
        if _with_most_text(_beside(found[0], body), body):
            continue
        if not titles or found[0].select_one("h1"):
            return found[0]
    return body


def _beside(part: Element, body: Element) -> list[Element]:
    """The outermost elements of the body that neither hold it nor lie within it."""
    lineage = takewhile(lambda node: node != body, [part, *part.ancestors])
    others = [other for node in lineage for other in (*node.previous_siblings, *node.next_siblings)]
    return [other for other in others if isinstance(other, Element)]


def _is_a_label(button: Element) -> bool:
    is_in_text = button.closest(f"{ANY_HEADING},dt,th,p,li:has(> p)") is not None
    return is_in_text or opens_a_panel(button)


def _surrounds(node: Element) -> bool:
    return not node.closest("main,article,section,[role=main]") and not node.select_one("main,h1")
