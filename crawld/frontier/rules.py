"""Applies an origin's robots.txt (RFC 9309, 2.2.2): the longest rule that matches decides.

This runs on the hub for every URL, and a file may have tens of thousands of rules, so each rule is
first tried with a single substring test.
"""

import re
from typing import NamedTuple
from urllib.parse import unquote

from crawld.model.robots import Robots
from crawld.model.url import target_of
from crawld.model.work import Verdict

_KEPT_ESCAPE = re.compile("%(2[Ff5])")  # an escaped slash is not a slash


class _Rule(NamedTuple):
    allows: bool
    pieces: list[str]  # with a wildcard between each two
    anchored: bool
    pattern: str

    def matches(self, path: str) -> bool:
        first, *rest = self.pieces
        if not path.startswith(first):
            return False
        position = len(first)
        for piece in rest[:-1] if self.anchored else rest:
            found = path.find(piece, position)
            if found < 0:
                return False
            position = found + len(piece)
        if not self.anchored:
            return True
        return path.endswith(rest[-1], position) if rest else position == len(path)


class Rules:
    """One robots.txt, made ready for matching."""

    __slots__ = ("_rules", "_unread", "delay")

    def __init__(self, robots: Robots) -> None:
        self.delay = robots.delay
        self._unread = None
        if robots.error:
            refused = robots.error in ("address", "delay")
            self._unread = Verdict("blocked" if refused else "failed", robots.error, robots.detail)
        self._rules: list[tuple[str, _Rule]] = []
        for allows, pattern in sorted(robots.rules, key=lambda r: (len(r[1]), r[0]), reverse=True):
            pieces = [_plain(piece) for piece in pattern.removesuffix("$").split("*")]
            self._rules.append(
                (max(pieces, key=len), _Rule(allows, pieces, pattern.endswith("$"), pattern))
            )

    def verdict(self, url: str) -> Verdict | None:
        """None if `url` may be fetched."""
        return _DISALLOWED if self.disallowing(url) else self._unread

    def disallowing(self, url: str) -> str | None:
        """The pattern of the rule that forbids `url`, if one does."""
        if not self._rules:
            return None
        path = _plain(target_of(url))
        if path == "/robots.txt":
            return None
        for longest_piece, rule in self._rules:
            if longest_piece in path and rule.matches(path):
                return None if rule.allows else rule.pattern
        return None


_DISALLOWED = Verdict("blocked", "robots", "robots.txt disallows it")


def _plain(text: str) -> str:
    """One spelling for all ways of percent-encoding the same octets."""
    if "%" not in text:
        return text
    return unquote(_KEPT_ESCAPE.sub(lambda match: f"%25{match[1].upper()}", text), "latin-1")
