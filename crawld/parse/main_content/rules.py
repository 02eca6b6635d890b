"""All the rules about main content that were written, as opposed to fitted."""

from collections import defaultdict
from collections.abc import Iterator

from turbohtml import Document as Tree
from turbohtml import Element

from crawld.parse.main_content.blocks import Block
from crawld.parse.main_content.cuts import Cuts
from crawld.parse.main_content.features import PRICE
from crawld.parse.tags import by_tag
from crawld.parse.visible import opens_a_panel

# Where documentation generators put a page's content, and the menus that they put inside that.
# Each selector on the left is peculiar to its generator.
_GENERATED = {
    "div.body[role=main]": "nav",  # Sphinx, and its themes Read the Docs, Furo and PyData
    "div.document[role=main]": "nav",
    "article#furo-main-content": "nav",
    "article.bd-article": "nav",
    "article.md-content__inner": "nav",  # MkDocs Material
    "main > div.vp-doc": "nav",  # VitePress
    "div.theme-doc-markdown": "nav",  # Docusaurus
    "body#docContent": "div.navheader,div.navfooter",  # DocBook, as PostgreSQL uses it
    # The Apache manual
    "body:has(> div#page-header + div.up + div#path)": (
        "body > :is(#page-header,.up,#path,.bottomlang,#footer),#quickview,.toplang,div.top"
    ),
    # The SQLite manual
    "body:has(> div.nosearch > div.mainmenu)": (
        "body > div.nosearch:has(> .mainmenu),.fancy_toc,button"
    ),
}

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
# A quotation's source, an article's closing note and the labels of tabs are no menus.
_NO_MENU = ":is(blockquote,figure) *,article footer:has(> p),:has(button[role=tab])"
_LEAST_FOR_A_SERIES = 3  # blocks
_MOST_FOR_A_LEAD = 5
_PERMALINK_SIGNS = frozenset("¶#§🔗\u200b")


def generated_content(tree: Tree, cuts: Cuts) -> Element | None:
    """The content of a page that a well-known generator has made."""
    for selector, menus in _GENERATED.items():
        found = tree.select(selector)
        if len(found) == 1:
            cuts.make(found[0].select(menus), "a menu")
            return found[0]
    return None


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
    cuts.make(menus, "a menu")


def by_landmarks(body: Element, cuts: Cuts) -> Element:
    """The content of a page that is not scored: it has little text, no links or too many blocks."""
    around = [node for node in body.select(_SURROUNDINGS) if _surrounds(node)]
    cuts.make(around, "around the content")
    size = len(body.to_text())
    titles = [title for title in body.select("h1") if not title.select_one("a")]
    for selector, share in _LANDMARKS.items():
        found = body.select(selector)
        if len(found) != 1 or len(found[0].to_text()) < size * share:
            continue
        if not titles or found[0].select_one("h1"):
            return found[0]
    return body


def never_lost(blocks: list[Block], kept: set[Block]) -> list[Block]:
    """What stays whatever its score, unless it is mostly links. `kept` must have some text."""
    texts = [block for block in blocks if block.chars]
    title = _title(texts, kept)
    spared = [*_structure(texts, kept), *_like_those_kept(texts, kept)]
    if title:
        spared += [title, *_lead(texts[texts.index(title) :], kept), *_in_article_of(title, texts)]
    return [block for block in spared if block not in kept and not _is_links(block)]


def _title(texts: list[Block], kept: set[Block]) -> Block | None:
    """The first `h1` that is kept, or else the last before the end of what is."""
    end = max(block.start for block in kept if block.chars)
    titles = [block for block in texts if block.has_title and block.start <= end]
    unlinked = [block for block in reversed(titles) if not _is_links(block)]
    return next((block for block in titles if block in kept), unlinked[0] if unlinked else None)


def _structure(texts: list[Block], kept: set[Block]) -> Iterator[Block]:
    """Code, and the headings, tables, figures and notes among what is kept."""
    places = [number for number, block in enumerate(texts) if block in kept]
    for number, block in enumerate(texts):
        is_among = places[0] < number < places[-1]
        is_in_prose = block.parent in kept and block.parent.prose > 0
        is_code = block.code > block.chars / 2
        is_table = block.element.tag == "table" and is_among
        is_note = block.element.tag in ("aside", "figure") and is_in_prose
        is_heading = block.heading == block.chars and is_among and texts[number + 1] in kept
        if is_code or is_table or is_note or is_heading:
            yield block


def _like_those_kept(texts: list[Block], kept: set[Block]) -> Iterator[Block]:
    """The rest of a series that is mostly kept, such as the short posts of a thread."""
    series = defaultdict(list)
    for block in texts:
        names = block.element.attr("class")
        if names and block.parent and not _is_links(block):
            series[block.depth, names, block.parent.element.attr("class")].append(block)
    for members in series.values():
        if len(kept.intersection(members)) >= max(_LEAST_FOR_A_SERIES, len(members) / 2):
            yield from members


def _lead(from_title: list[Block], kept: set[Block]) -> Iterator[Block]:
    """The few lines between a title and its text, such as a byline, and the first price."""
    near = from_title[: _MOST_FOR_A_LEAD + 1]
    starts = [number for number, block in enumerate(near) if block in kept and block.prose]
    if starts:
        yield from near[: starts[-1]]
    prices = [block for block in near if PRICE.search(" ".join(block.pieces))]
    yield from prices[:1]


def _in_article_of(title: Block, texts: list[Block]) -> Iterator[Block]:
    """Its own prose, notes and figures. An article within it is a comment or a teaser."""
    article = title.element.closest("article")
    if not article:
        return
    for block in texts:
        is_prose = block.prose > block.chars / 2
        is_wanted = is_prose or block.element.closest("article :is(aside,figure)")
        if is_wanted and block.element.closest("article") == article:
            yield block


def _is_links(block: Block) -> bool:
    return block.linked > block.chars / 2


def _is_a_label(button: Element) -> bool:
    is_in_text = button.closest("h1,h2,h3,h4,h5,h6,dt,th,p,li:has(> p)") is not None
    return is_in_text or opens_a_panel(button)


def _surrounds(node: Element) -> bool:
    return not node.closest("main,article,section,[role=main]") and not node.select_one("main,h1")
