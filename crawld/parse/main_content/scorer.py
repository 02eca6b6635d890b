"""The block scorer: small decision trees whose votes add up. `scripts/fit-scorer` fits it."""

import math
from functools import cache
from importlib import resources

import msgspec
from turbohtml import Document as Tree

from crawld.parse.main_content.blocks import Block
from crawld.parse.main_content.features import Features, features_of

FILE = "scorer.json"


class Split(msgspec.Struct, array_like=True):
    """A fork in a tree. A number in place of a branch is that leaf's vote."""

    feature: int
    limit: float
    up_to: "Split | float"
    above: "Split | float"


class Scorer(msgspec.Struct):
    """Votes and the weights of names are log-odds for content."""

    features: list[str]  # their names, in the order that the trees number them
    names: dict[str, float]
    base: float
    trees: list[Split]

    def chances(self, tree: Tree, blocks: list[Block]) -> dict[Block, float]:
        """For each block with text of its own, the chance that this is main content."""
        described = features_of(tree, blocks, self.names)
        return {block: self._chance(features) for block, features in described}

    def _chance(self, features: Features) -> float:
        odds = self.base
        node: Split | float
        for node in self.trees:
            while isinstance(node, Split):
                node = node.up_to if features[node.feature] <= node.limit else node.above
            odds += node
        return 1 / (1 + math.exp(-odds))


@cache
def shipped_scorer() -> Scorer:
    data = resources.files(__package__).joinpath(FILE).read_bytes()
    return msgspec.json.decode(data, type=Scorer)
