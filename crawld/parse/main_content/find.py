"""The steps from a page to its main content."""

from collections.abc import Iterable

from turbohtml import Element

from crawld.parse.main_content import rules
from crawld.parse.main_content.blocks import Block, blocks_of
from crawld.parse.main_content.claims import Claims
from crawld.parse.main_content.cuts import Cuts
from crawld.parse.main_content.furniture import by_landmarks, cut_furniture, cut_menus
from crawld.parse.main_content.scorer import shipped_scorer

LEAST_TO_SCORE = 500  # characters
MOST_TO_SCORE = 50_000  # blocks, which take about a second
LIKELY = 0.3
WORTH_KEEPING = 0.42  # under a half, since losing content is worse than keeping a menu


def find_main(body: Element, claims: Claims, has_links: bool, cuts: Cuts) -> Element:
    """The element that holds it, with all else taken out. Without links a page has no menus."""
    blocks = blocks_to_score(body, cuts)
    if blocks[0].all_chars < LEAST_TO_SCORE or len(blocks) > MOST_TO_SCORE or not has_links:
        root = by_landmarks(body, cuts)
    elif kept := choose(blocks, shipped_scorer().chances(blocks, claims), claims):
        unwanted = [block for block in blocks if block.parent in kept and block not in kept]
        cuts.make([block.element for block in unwanted], "scored as not content")
        cuts.headings += [block.follows for block in unwanted if block.follows]
        root = _smallest_holder([block for block in blocks if block in kept])
    else:
        root = body
    cuts.cut_bare_headings(root)
    return root


def blocks_to_score(body: Element, cuts: Cuts) -> list[Block]:
    cut_menus(body, cuts)
    cut_furniture(body, cuts)
    return blocks_of(body)


def choose(blocks: list[Block], chances: dict[Block, float], claims: Claims) -> set[Block]:
    """The blocks to keep, with all that lie around them. Any other is cut with what is in it."""
    kept = _worth_keeping(blocks, chances)
    if kept:
        texts = list(chances)
        kept |= _with_holders(rules.bulk_of(blocks[0], texts, kept))
        kept |= _with_holders(rules.never_lost(texts, kept, claims))
    return kept


def _worth_keeping(blocks: list[Block], chances: dict[Block, float]) -> set[Block]:
    """Those that, with the best of what they hold, bring more content than clutter."""
    least = WORTH_KEEPING * _certainty(chances)
    gains = dict.fromkeys(blocks, 0.0)
    for block, chance in chances.items():
        gains[block] = block.chars * (chance - least)
    gainful = []
    for block in reversed(blocks):
        if (gain := gains[block]) > 0:
            gainful.append(block)
            if block.parent:
                gains[block.parent] += gain
    kept = {blocks[0]}
    for block in reversed(gainful):
        if block.parent in kept:
            kept.add(block)
    return kept if any(block.chars for block in kept) else set()


def _certainty(chances: dict[Block, float]) -> float:
    """The F1 that the likely blocks can expect. The lower it is, the more a doubtful one adds."""
    content = chosen = both = 0.0
    for block, chance in chances.items():
        content += block.chars * chance
        if chance > LIKELY:
            chosen += block.chars
            both += block.chars * chance
    return max(2 * both / (content + chosen), LIKELY)


def _with_holders(blocks: Iterable[Block | None]) -> set[Block]:
    found: set[Block] = set()
    for block in blocks:
        while block and block not in found:
            found.add(block)
            block = block.parent
    return found


def _smallest_holder(kept: list[Block]) -> Element:
    """They are in the order of the page, so those that hold all the others come first."""
    first = next(place for place, block in enumerate(kept) if block.chars)
    depth = min((block.depth - 1 for block in kept[first + 1 :]), default=first)
    return kept[min(first, depth)].element
