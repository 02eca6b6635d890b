"""What is kept whatever the scorer says. These rules were written, not fitted."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from crawld.parse.main_content.blocks import Block
from crawld.parse.main_content.claims import Claims
from crawld.parse.main_content.features import PRICE
from crawld.parse.tags import MAIN
from crawld.runtime.regex import regex

_LONG = 20_000  # characters, which no teaser or footer has
_NEARLY_ALL = 0.8  # of a page's text
_MANY_SECTIONS = 10
_MANY_ROWS = 100
_LEAST_FOR_A_SERIES = 3  # blocks
_MOST_FOR_A_LEAD = 5
_DEEPEST_NOTE = 4  # blocks within that of the prose
_MOST_BEFORE_A_PRICE = 40  # blocks between a product's title and it
_MOST_WITH_A_PRICE = 300  # characters
_BETWEEN_DIGITS = r"[.,\s]?"
_NOTE = regex(r"caption|footnote|endnote|\breferences\b|ref-?list|biblio")


def bulk_of(body: Block, texts: list[Block], kept: set[Block]) -> Iterator[Block]:
    """What is content by its size alone, unless it is links. The scorer misjudges such sizes.

    That is a very long block, or a block or a series of like ones with most of the page's text.
    """
    size = body.all_chars
    texts = [block for block in texts if not _is_links(block)]
    series = defaultdict(list)
    for block in texts:
        if size / 2 < block.chars <= _LONG and _is_banner(block, texts):
            continue
        if block.chars > min(size / 2, _LONG):
            yield block
        series[_kind_of(block)].append(block)
    for members in series.values():
        if len(members) == 1:
            continue
        if len(members) < _MANY_SECTIONS:  # a few bare divs are alike only if their sizes are
            members = [block for block in members if block.chars > size / _MANY_SECTIONS]
        share = sum(block.chars for block in members) / size
        # Reviews and comments often outweigh what they are about, so half alone is not enough.
        if share > _NEARLY_ALL:
            yield from members
            yield from _dwarfed_by(members, texts)
        elif share > 1 / 2 and len(kept.intersection(members)) >= len(members) / 2:
            yield from members


def _dwarfed_by(series: list[Block], texts: list[Block]) -> Iterator[Block]:
    """The other cells of a long series' rows, and the paragraphs on each side of it in `main`."""
    first, last = texts.index(series[0]), texts.index(series[-1])
    if len(series) >= _MANY_ROWS:
        kinds = {_kind_of(block) for block in texts[first:last]}
        yield from (block for block in texts if _kind_of(block) in kinds)
    main = series[0].element.closest(MAIN)
    for block in [*texts[:first][-1:], *texts[last + 1 :][:1]]:
        if main and block.element.closest(MAIN) == main and block.paragraphs > block.chars / 2:
            yield block


def _is_banner(block: Block, blocks: list[Block]) -> bool:
    """It stands above the `main` that has the page's title."""
    title = next((other for other in blocks if other.has_title), None)
    if not title or block.start + block.all_chars > title.start:
        return False
    return bool(title.element.closest(MAIN)) and not block.element.closest(MAIN)


def never_lost(texts: list[Block], kept: set[Block], claims: Claims) -> list[Block]:
    """What stays whatever its score. `kept` must have some text."""
    title = _title(texts, kept)
    spared = [*_structure(texts, kept), *_like_those_kept(texts, kept)]
    if title:
        lead = _lead(texts[texts.index(title) :], kept)
        spared += [title, *lead, *_in_article_of(title, texts, kept)]
    spared = [block for block in spared if not _is_links(block)]
    return [*spared, *_authors_own(texts, kept), *_price(texts, title, claims)]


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
        if block in kept:
            continue
        is_among = places[0] < number < places[-1]
        is_in_prose = block.parent in kept and block.parent.prose > 0
        is_code = block.code > block.chars / 2
        is_table = block.tag == "table" and is_among
        is_note = block.tag in ("aside", "figure") and is_in_prose
        is_heading = block.heading == block.chars and is_among and texts[number + 1] in kept
        if is_code or is_table or is_note or is_heading:
            yield block


def _authors_own(texts: list[Block], kept: set[Block]) -> Iterator[Block]:
    """What stands in the prose: notes, lists under a heading, and all that has no name.

    A template names its parts, and an author seldom does.
    """
    prose = (block for block in texts if block.prose and block in kept)
    sections = {(block.parent, block.tag, block.classes) for block in prose}
    for block in texts:
        if block in kept or not (around := block.parent):
            continue
        is_listed = block.follows and block.tag in ("ul", "ol")
        if is_listed and (around.parent, around.tag, around.classes) in sections:
            yield block
            continue
        inner, is_note, is_plain = block, False, block.tag == "figure" or not _is_links(block)
        while (holder := inner.parent) and block.depth - holder.depth <= _DEEPEST_NOTE:
            is_note = is_note or _names_a_note(inner.classes)
            is_plain = is_plain and (not inner.classes or inner.tag == "figure")
            if holder in kept and ((is_note and holder.all_prose) or (is_plain and holder.prose)):
                yield block
                break
            inner = holder


@lru_cache(maxsize=2000)
def _names_a_note(classes: str | None) -> bool:
    return classes is not None and _NOTE.search(classes.lower()) is not None


def _price(texts: list[Block], title: Block | None, claims: Claims) -> list[Block]:
    """The first after the title, and the nearest that is what the page tells programs."""
    start = texts.index(title) if title else 0
    reach = _MOST_BEFORE_A_PRICE if claims.is_product else _MOST_FOR_A_LEAD + 1
    near = texts[start : start + reach] if title else []
    found = [block for block in near if PRICE.search(" ".join(block.pieces))][:1]
    if found:  # with the other plans of a price list
        found = [block for block in texts[start:] if _stands_beside(block, found[0])]
    whole = re.sub(r"[.,]\d\d?\Z|\D", "", claims.price or "")[:12]
    if claims.is_product and whole.strip("0"):
        has_it = re.compile(rf"(?<![\d.,]){_BETWEEN_DIGITS.join(whole)}(?!\d)").search
        said = ((block, " ".join(block.pieces)) for block in texts[start:] + texts[:start][::-1])
        same = (block for block, text in said if len(text) < _MOST_WITH_A_PRICE and has_it(text))
        found += islice(same, 2)
    return found


def _stands_beside(block: Block, other: Block) -> bool:
    cards = [each.parent and each.parent.parent for each in (block, other)]
    is_alike = block.classes is not None and _kind_of(block) == _kind_of(other)
    return block is other or (is_alike and cards[0] is cards[1])


def _like_those_kept(texts: list[Block], kept: set[Block]) -> Iterator[Block]:
    """The rest of a series that is mostly kept, such as the short posts of a thread."""
    series = defaultdict(list)
    for block in texts:
        if block.classes and not _is_links(block):
            series[_kind_of(block)].append(block)
    for members in series.values():
        if len(kept.intersection(members)) >= max(_LEAST_FOR_A_SERIES, len(members) / 2):
            yield from members


def _kind_of(block: Block) -> tuple[int, str, str | None, str | None]:
    """What the members of a series have in common."""
    return block.depth, block.tag, block.classes, block.parent.classes if block.parent else None


def _lead(from_title: list[Block], kept: set[Block]) -> Iterator[Block]:
    """The few lines between a title and its text, such as a byline."""
    near = from_title[: _MOST_FOR_A_LEAD + 1]
    starts = [number for number, block in enumerate(near) if block in kept and block.prose]
    if starts:
        yield from near[: starts[-1]]


def _in_article_of(title: Block, texts: list[Block], kept: set[Block]) -> Iterator[Block]:
    """Its own prose, notes and figures. An article within it is a comment or a teaser."""
    article = title.element.closest("article")
    if not article:
        return
    for block in texts:
        if block in kept:
            continue
        is_prose = block.prose > block.chars / 2
        is_wanted = is_prose or block.element.closest("article :is(aside,figure)")
        if is_wanted and block.element.closest("article") == article:
            yield block


def _is_links(block: Block) -> bool:
    return block.linked > block.chars / 2
