"""Which stretches of two sequences are the same, in time that grows little faster than they do."""

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

EASY = 40_000  # pairs of pieces, old by new, that difflib compares at once
MOST_PAIRS = 4_000_000  # more with nothing to split them by are taken as replaced whole


class Stretch(NamedTuple):
    """Where it starts and ends in each."""

    is_same: bool
    old_start: int
    old_end: int
    new_start: int
    new_end: int


def aligned(old: Sequence[str], new: Sequence[str]) -> list[Stretch]:
    """They are the same and different by turns. The first and last are the same, if only empty."""
    stretches = [Stretch(True, 0, 0, 0, 0)]
    for is_same, went, came in _sizes(old, new):
        last = stretches[-1]
        old_end, new_end = last.old_end + went, last.new_end + came
        if is_same == last.is_same:
            stretches[-1] = Stretch(is_same, last.old_start, old_end, last.new_start, new_end)
        elif went or came:
            stretches.append(Stretch(is_same, last.old_end, old_end, last.new_end, new_end))
    ending = Stretch(True, len(old), len(old), len(new), len(new))
    return stretches if stretches[-1].is_same else [*stretches, ending]


def _sizes(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[bool, int, int]]:
    start = _common(old, new)
    end = _common(old[start:][::-1], new[start:][::-1])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    yield True, start, start
    pairs = len(old) * len(new)
    if pairs > EASY and (anchor := _anchor(old, new)):
        yield from _sizes(old[: anchor[0]], new[: anchor[1]])
        yield from _sizes(old[anchor[0] :], new[anchor[1] :])
    elif pairs > MOST_PAIRS:
        yield False, len(old), len(new)
    else:
        for tag, a, b, c, d in difflib.SequenceMatcher(None, old, new).get_opcodes():
            yield tag == "equal", b - a, d - c
    yield True, end, end


def _anchor(old: Sequence[str], new: Sequence[str]) -> tuple[int, int] | None:
    """The places of a piece that each has once, near the middle, and that has not moved far."""
    ours, theirs = Counter(old), Counter(new)
    places = {each: place for place, each in enumerate(new) if theirs[each] == ours[each] == 1}
    pairs = [(place, places[each]) for place, each in enumerate(old) if each in places]
    middle = pairs[max(0, len(pairs) // 2 - 4) :][:9]
    return sorted(middle, key=lambda pair: pair[1] - pair[0])[len(middle) // 2] if pairs else None


def _common(old: Sequence[str], new: Sequence[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(old), len(new)))
