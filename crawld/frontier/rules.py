"""Applies an origin's robots.txt (RFC 9309, 2.2.2): the longest rule that matches decides.

This runs on the hub for every URL, and a file may have tens of thousands of rules, so each rule is
first tried with a single substring test.
"""

from crawld.model.robots import Robots, plain
from crawld.model.url import target_of
from crawld.model.work import Verdict

_DISALLOWED = Verdict("blocked", "robots", "robots.txt disallows it")


class Rules:
    """One robots.txt, made ready for matching."""

    def __init__(self, robots: Robots) -> None:
        self.delay = robots.delay
        self._unread = None
        if robots.error:
            refused = robots.error in ("address", "delay")
            self._unread = Verdict("blocked" if refused else "failed", robots.error, robots.detail)
        self._patterns = robots.patterns.split("\n") if robots.patterns else []
        self._needles = robots.needles.split("\n") if robots.patterns else []
        self.count = len(self._patterns)

    def verdict(self, url: str) -> Verdict | None:
        """None if `url` may be fetched."""
        return _DISALLOWED if self.disallowing(url) else self._unread

    def disallowing(self, url: str) -> str | None:
        """The pattern of the rule that forbids `url`, if one does."""
        if not self._patterns:
            return None
        path = plain(target_of(url))
        if path == "/robots.txt":
            return None
        for needle, signed in zip(self._needles, self._patterns, strict=True):
            if needle in path and _matches(signed[1:], path):
                return signed[1:] if signed[0] == "-" else None
        return None


def _matches(pattern: str, path: str) -> bool:
    anchored = pattern.endswith("$")
    first, *rest = map(plain, pattern.removesuffix("$").split("*"))
    if not path.startswith(first):
        return False
    position = len(first)
    for piece in rest[:-1] if anchored else rest:
        found = path.find(piece, position)
        if found < 0:
            return False
        position = found + len(piece)
    if not anchored:
        return True
    return path.endswith(rest[-1], position) if rest else position == len(path)
