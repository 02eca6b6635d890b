"""The steps from a page to its main content."""

from turbohtml import Document as Tree
from turbohtml import Element

from crawld.parse.main_content import rules
from crawld.parse.main_content.blocks import Block, blocks_of
from crawld.parse.main_content.cuts import Cuts
from crawld.parse.main_content.pruning import prune
from crawld.parse.main_content.scorer import shipped_scorer

LEAST_TO_SCORE = 500  # characters
MOST_TO_SCORE = 20_000  # blocks, which take about a second


def find_main(tree: Tree, body: Element, cuts: Cuts) -> Element:
    """The element that holds it, with all else taken out of that."""
    generated = rules.generated_content(tree, cuts)
    if generated:
        rules.cut_furniture(generated, cuts)
        return generated
    is_bare = tree.select_one("a[href]") is None  # a page without links has no menus or teasers
    blocks = blocks_to_score(body, cuts)
    if blocks[0].all_chars < LEAST_TO_SCORE or len(blocks) > MOST_TO_SCORE or is_bare:
        return rules.by_landmarks(body, cuts)
    return prune(blocks, shipped_scorer().chances(tree, blocks), cuts)


def blocks_to_score(body: Element, cuts: Cuts) -> list[Block]:
    rules.cut_furniture(body, cuts)
    rules.cut_menus(body, cuts)
    return blocks_of(body)
