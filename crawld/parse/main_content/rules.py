"""All the rules about main content that were written, as opposed to fitted."""

from collections.abc import Iterator

from turbohtml import Element

from crawld.parse.main_content.blocks import Block
from crawld.parse.main_content.cuts import Cuts

# Where documentation generators put a page's content. Each selector is peculiar to its generator.
_GENERATED = (
    "div.body[role=main]",  # Sphinx, and its themes Read the Docs, Furo and PyData
    "div.document[role=main]",
    "article#furo-main-content",
    "article.bd-article",
    "article.md-content__inner",  # MkDocs Material
    "main > div.vp-doc",  # VitePress
    "div.theme-doc-markdown",  # Docusaurus
    "body#docContent",  # DocBook, as PostgreSQL uses it
    "body:has(> div#page-header + div.up + div#path)",  # the Apache manual
    "body:has(> div.nosearch > div.mainmenu)",  # the SQLite manual
)
_ANY_GENERATED = ",".join(_GENERATED)
# What those generators put inside it.
_GENERATED_MENUS = (
    "nav",
    "div.navheader,div.navfooter",  # DocBook
    "body > :is(#page-header,.up,#path,.bottomlang,#footer),#quickview,.toplang,div.top",  # Apache
    "body > div.nosearch:has(> .mainmenu),.fancy_toc",  # SQLite
)

# In order of trust. One counts only if the page has exactly one such element.
_LANDMARKS = ("main", "[role=main]", "article", "#main-content,#page-content", "#content", "#main")
_MENUS = "nav,footer,[role=navigation],[role=contentinfo],[role=search]"
# Within the main content these are a title block or a note, but around it they are the site's.
_SURROUNDINGS = "header,aside,[role=banner],[role=complementary]"
_QUOTED = "blockquote,figure"
_PERMALINK_SIGNS = "¶#§🔗\u200b"


def generated_content(body: Element, cuts: Cuts) -> Element | None:
    """The content of a page that a well-known generator has made."""
    found = [body] if body.matches(_ANY_GENERATED) else body.select(_ANY_GENERATED)
    if len(found) != 1:
        return None
    cuts.make(found[0].select(",".join(_GENERATED_MENUS)), "a menu")
    return found[0]


def cut_furniture(root: Element, cuts: Cuts) -> None:
    """Controls and icons. The label of something that a click reveals is content."""
    for node in root.select("svg") + root.select("select"):
        node.extract()
    buttons = [button for button in root.select("button") if not _is_a_label(button)]
    cuts.make(buttons, "a button")
    for anchor in root.select('a[href*="#"]'):
        text = anchor.text.strip()
        is_permalink = len(text) == 1 and text in _PERMALINK_SIGNS
        if (is_permalink or text.lower().startswith("skip to ")) and not anchor.closest("pre,code"):
            anchor.extract()


def cut_menus(body: Element, cuts: Cuts) -> None:
    """Those that say what they are. One that was never closed holds the page, and stays."""
    menus = [
        node
        for node in body.select(_MENUS)
        if not node.closest(_QUOTED) and not node.select_one("main,h1")
    ]
    cuts.make(menus, "a menu")


def by_landmarks(body: Element, cuts: Cuts) -> Element:
    """The content of a page that has too little text for the scorer to go by."""
    around = [node for node in body.select(_SURROUNDINGS) if _surrounds(node)]
    cuts.make(around, "around the content")
    size = len(body.to_text())
    titles = [title for title in body.select("h1") if not title.select_one("a")]
    for selector in _LANDMARKS:
        found = body.select(selector)
        if len(found) != 1 or len(found[0].to_text()) < size / 3:
            continue
        if not titles or found[0].select_one("h1"):
            return found[0]
    return body


def never_lost(blocks: list[Block], kept: set[Block]) -> Iterator[Block]:
    """Whatever their score: the title, code, and the headings and tables among what is kept."""
    texts = [block for block in blocks if block.chars]
    places = [number for number, block in enumerate(texts) if block in kept]
    if not any(block.has_title for block in kept):
        titles = [block for block in texts[: places[-1]] if block.has_title]
        yield from [block for block in titles if block.linked < block.chars / 2][-1:]
    for number, block in enumerate(texts):
        is_among = places[0] < number < places[-1]
        if block in kept or block.linked > block.chars / 2:
            continue
        is_code = block.code > block.chars / 2
        is_table = block.element.tag == "table" and is_among
        is_heading = block.heading == block.chars and is_among and texts[number + 1] in kept
        if is_code or is_table or is_heading:
            yield block


def _is_a_label(button: Element) -> bool:
    opens_something = button.matches("[aria-expanded],[aria-controls],[role=tab]")
    return opens_something or button.closest("h1,h2,h3,h4,h5,h6,dt,th,p,li:has(> p)") is not None


def _surrounds(node: Element) -> bool:
    return not node.closest("main,article,section,[role=main]") and not node.select_one("main,h1")
