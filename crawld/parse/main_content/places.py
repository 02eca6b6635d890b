"""Where each block stands in its page, and what its names and those around it say."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from crawld.parse.main_content.blocks import Block

_WORD = re.compile(r"[A-Z]?[a-z]{2,}")
_CHROME = {"<nav>", "<footer>", "<aside>", "[banner]", "[complementary]"}


class Place(NamedTuple):
    """The core is the block with the most prose. Names are scored by their fitted weights."""

    with_title: Block  # the smallest block that holds both this one and the title
    with_core: Block
    repeated: Block  # it, or the block around it that has the most lookalikes beside it
    lookalikes: int = 1
    in_main: bool = False
    in_article: bool = False
    in_chrome: bool = False
    own_names: float = 0.0
    near_names: float = 0.0  # those of each block further out count half as much
    all_names: float = 0.0
    worst_names: float = 0.0
    best_names: float = 0.0


def places_of(
    blocks: list[Block], weights: Mapping[str, float], title: Block, core: Block
) -> dict[Block, Place]:
    body = blocks[0]
    around_title = set(_lineage(title))
    around_core = set(_lineage(core))
    places = {body: Place(body, body, body)}
    for parent in blocks:
        children = [child for child in parent.children if child.all_chars]
        names = [names_of(child) for child in children]
        alike = Counter(names)
        for block, own in zip(children, names, strict=True):
            outer = places[parent]
            score = _weight_of(own, weights) if is_named(block, body) else 0.0
            is_repeated = alike[own] >= max(2, outer.lookalikes)
            places[block] = Place(
                with_title=block if block in around_title else outer.with_title,
                with_core=block if block in around_core else outer.with_core,
                repeated=block if is_repeated else outer.repeated,
                lookalikes=alike[own] if is_repeated else outer.lookalikes,
                in_main=outer.in_main or "<main>" in own or "[main]" in own,
                in_article=outer.in_article or "<article>" in own,
                in_chrome=outer.in_chrome or not _CHROME.isdisjoint(own),
                own_names=score,
                near_names=score + outer.near_names / 2,
                all_names=score + outer.all_names,
                worst_names=min(score, outer.worst_names),
                best_names=max(score, outer.best_names),
            )
    return places


def _weight_of(names: frozenset[str], weights: Mapping[str, float]) -> float:
    """Exact, since a set's order differs between processes, and a page must always read alike."""
    return math.fsum([weights.get(name, 0.0) for name in names])


def names_of(block: Block) -> frozenset[str]:
    """Its tag and role, and the words in its class, id and the like."""
    get = block.element.attr
    said = f"{get('class', '')} {get('id', '')} {get('itemprop', '')} {get('data-testid', '')}"
    return _names(block.element.tag, get("role"), said[:300])


@lru_cache(maxsize=5000)
def _names(tag: str, role: str | None, said: str) -> frozenset[str]:
    words = {word.lower() for word in _WORD.findall(said)}
    return frozenset({f"<{tag}>", f"[{role}]", *words} - {"[None]", "<div>"})


def is_named(block: Block, body: Block) -> bool:
    """The names of a wrapper around the whole page, such as "has-sidebar", say nothing."""
    return block.all_chars < 0.9 * body.all_chars


def _lineage(block: Block | None) -> Iterator[Block]:
    while block:
        yield block
        block = block.parent
