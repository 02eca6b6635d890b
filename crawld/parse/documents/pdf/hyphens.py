"""Joins lines, and tells a hyphen that only breaks a word from one that belongs to it."""

import re
from collections import Counter
from collections.abc import Iterable

from crawld.runtime.regex import regex

_WORD = regex(r"[^\W\d_]++(?:[-\u2010][^\W\d_]++)*+")
# These two begin with a plain character, so that the search skips quickly to it.
_BROKEN = regex(r"[-\u2010\xad]\n(?<=[^\W\d_].\n)(?=([^\W\d_]++))")
_UNSPACED = r"[\u0e00-\u0e7f\u3000-\u9fff\uff00-\uffef]"
_NO_SPACE = regex(
    rf"\n(?:(?<=\w[-\u2010/\u2013\u2014]\n)(?!(?:and|or|und|oder) )"
    rf"|(?<={_UNSPACED}\n)(?={_UNSPACED}))"
)
_START = regex(r"[^\W\d_]++\Z")
_BEFORE_A_SECOND = ("and", "or", "und", "oder")  # as in "pre- and post-war"
# English words that start or end a compound far more often than they are a syllable.
_FIRST = regex(
    "all|cross|eight|first|five|four|fourth|full|half|high|large|long|low|non|one|real|second|"
    "self|seven|short|six|small|third|three|twenty|thirty|two|well|."
)
_LAST = regex(
    "based|class|dependent|driven|free|friendly|known|level|like|making|operated|oriented|owned|"
    "party|related|scale|sized|specific|term|wide|year"
)


class Hyphens:
    """Goes by how the document spells its words elsewhere."""

    def __init__(self, texts: Iterable[str]) -> None:
        text = "\n".join(texts).lower()
        breaks = [_halves(broken) for broken in _BROKEN.finditer(text)]
        words = Counter(_WORD.findall(text.replace("\u2010", "-")))
        self._words = set(words - Counter(half for halves in breaks for half in halves))
        soft = sum(start + end in self._words for start, end in breaks)
        # In a long text that breaks words, some of them also stand whole.
        self._breaks_words = soft * 8 > len(breaks) or len(self._words) < 400

    def rejoined(self, lines: str) -> str:
        """With each broken word whole, on one line."""
        return _NO_SPACE.sub("", _BROKEN.sub(self._joint, lines)).replace("\xad", "")

    def _joint(self, broken: re.Match[str]) -> str:
        start, end = _halves(broken)
        first, last = start.lower(), end.lower()
        if "\xad" in broken[0]:
            return ""
        if f"{first}-{last}" in self._words:
            return "-"
        if first + last in self._words:
            return ""
        if last in _BEFORE_A_SECOND:
            return "- "
        is_name = end.istitle() or end[0].isupper() != start[-1].isupper()
        are_words = min(len(first), len(last)) > 2 and {first, last} <= self._words
        is_compound = is_name or are_words or _FIRST.fullmatch(first) or _LAST.fullmatch(last)
        return "-" if is_compound or not self._breaks_words else ""


def _halves(broken: re.Match[str]) -> tuple[str, str]:
    start = _START.search(broken.string, max(broken.start() - 40, 0), broken.start())
    return start[0] if start else "", broken[1]
