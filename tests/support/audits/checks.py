"""How a check fails."""

from collections import Counter

SHOWN = 5
LONGEST = 200  # characters, of each difference that is shown


class Failed(Exception):
    """Something that crawld promises did not hold."""


def require(condition, message):
    if not condition:
        raise Failed(message)


def require_same(found, expected, what):
    """They have the same elements, and each as often. Names a few of the differences."""
    found, expected = Counter(iter(found)), Counter(iter(expected))
    for wrong, word in ((expected - found, "missing"), (found - expected, "too many")):
        some = "; ".join(sorted(str(each)[:LONGEST] for each in wrong)[:SHOWN])
        require(not wrong, f"{what}: {wrong.total()} {word}, such as {some}")
