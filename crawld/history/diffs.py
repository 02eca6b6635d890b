"""How two versions of a page differ: by words, and as a unified diff. Pure functions."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec

from crawld.history.file import Version
from crawld.model.noise import masker, squeezed
from crawld.runtime.regex import regex

CONTEXT = 7  # words on each side
MOST_PAIRS = 10_000_000  # of pieces, old by new; more are not compared, since that takes seconds
MOST_SHOWN = 400  # characters of what went, or came

# In scripts without spaces, each character is a word.
_UNSPACED = "\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
_WORD = regex(rf"(?:[{_UNSPACED}]|[^\s{_UNSPACED}]++) ?")
_SENTENCE_END = regex(r"(?<=[.!?:;]) |(?<=。)")
# An escape, a link or an image with its target, or a mark of emphasis, code or a heading.
_MARKUP = regex(
    r"\\([!-/:-@\[-`{-~])|\]\((?:<[^>]*+>|(?:[^()\s]|\([^()\s]*+\))*+)\)|!?\[|[*`]++|(?<!\S)#++ "
)

Kind = Literal["same", "old", "new"]


class Edit(NamedTuple):
    """One place at which a page has changed, with the words around it."""

    part: str  # such as `title`; empty for the content
    pieces: list[tuple[Kind, str]]

    def reading(self, side: Kind) -> str:
        """As it was, or as it is."""
        return squeezed("".join(text for kind, text in self.pieces if kind in ("same", side)))


class Comparer:
    """For one job's content. What `changes.ignore` matches is in no difference."""

    def __init__(self, ignore: tuple[str, ...], content: str) -> None:
        self._mask = masker(ignore)
        self._is_markdown = content == "markdown"

    def edits(self, old: Version, new: Version) -> Iterator[Edit]:
        before, after = self._about(old), self._about(new)
        for part in {**before, **after}:
            yield from _by_words(part, before.get(part, ""), after.get(part, ""))
        for was, now in _unlike(self._lines(old), self._lines(new)):
            is_long = was.count(" ") * now.count(" ") > MOST_PAIRS  # as a PDF that is wrapped anew
            parts = _unlike(*map(_SENTENCE_END.split, (was, now))) if is_long else [(was, now)]
            for texts in parts:
                plain = list(_by_words("", *map(_plain, texts))) if self._is_markdown else []
                yield from plain or _by_words("", *texts)  # perhaps only a link's target differs

    def prose(self, version: Version) -> set[str]:
        """Its lines without links' targets, which may all change with the page's own URL."""
        return set(map(_plain, self._lines(version)) if self._is_markdown else self._lines(version))

    def unified(self, url: str, old: Version | None, new: Version | None) -> str:
        def lines(version: Version | None) -> list[str]:
            if not version:
                return []
            about = [f"{part}: {text}" for part, text in self._about(version).items() if text]
            content = self._mask(version.content or "").splitlines()
            return [f"{line}\n" for line in (*about, *([""] if about else []), *content)]

        names = (url if old else "/dev/null", url if new else "/dev/null")
        return "".join(difflib.unified_diff(lines(old), lines(new), *names))

    def _about(self, version: Version) -> dict[str, str]:
        return {
            part: squeezed(self._mask(_as_text(value))) for part, value in version.about.items()
        }

    def _lines(self, version: Version) -> list[str]:
        return list(filter(None, map(squeezed, self._mask(version.content or "").splitlines())))


def _as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def _plain(markdown: str) -> str:
    return _MARKUP.sub(lambda match: match[1] or "", markdown)


def _unlike(old: Sequence[str], new: Sequence[str]) -> list[tuple[str, str]]:
    """Each run of pieces that differs, as it was and as it is."""
    steps = _steps(old, new, lambda each: each)
    return [(" ".join(old[a:b]), " ".join(new[c:d])) for same, a, b, c, d in steps if not same]


def _steps(
    old: Sequence[str], new: Sequence[str], key: Callable[[str], str]
) -> list[tuple[bool, int, int, int, int]]:
    """Whether each stretch is the same, and where it lies in both. The common ends go first."""
    ours, theirs = list(map(key, old)), list(map(key, new))
    start = _common(ours, theirs)
    end = _common(ours[start:][::-1], theirs[start:][::-1])
    ours, theirs = ours[start : len(old) - end], theirs[start : len(new) - end]
    if len(ours) * len(theirs) > MOST_PAIRS and len(set(ours)) < len(ours) / 2:
        middle = [("replace", 0, len(ours), 0, len(theirs))]
    else:
        middle = list(difflib.SequenceMatcher(None, ours, theirs).get_opcodes())
    steps = [
        (tag == "equal", a + start, b + start, c + start, d + start) for tag, a, b, c, d in middle
    ]
    ends = (len(old) - end, len(old), len(new) - end, len(new))
    return [(True, 0, start, 0, start), *steps, (True, *ends)]


def _common(ours: list[str], theirs: list[str]) -> int:
    pairs = enumerate(zip(ours, theirs, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(ours), len(theirs)))


def _by_words(part: str, was: str, now: str) -> Iterator[Edit]:
    """Changes with few words between them are one edit."""
    old, new = _WORD.findall(squeezed(was) + " "), _WORD.findall(squeezed(now) + " ")
    steps = _steps(old, new, str.strip) if was != now else []
    pieces: list[tuple[Kind, str]] = []
    for place, (is_same, a, b, c, d) in enumerate(steps):
        if not is_same:
            sides: list[tuple[Kind, list[str]]] = [("old", old[a:b]), ("new", new[c:d])]
            pieces += [(kind, _cut("".join(words))) for kind, words in sides if words]
        elif place and place < len(steps) - 1 and b - a <= 2 * CONTEXT:
            pieces.append(("same", "".join(old[a:b])))
        else:
            more = "… " * (b - a > CONTEXT)
            if any(kind != "same" for kind, _ in pieces):
                yield Edit(part, [*pieces, ("same", "".join(old[a:b][:CONTEXT]) + more)])
            pieces = [("same", more + "".join(old[a:b][-CONTEXT:]))]


def _cut(text: str) -> str:
    half = MOST_SHOWN // 2
    return text if len(text) <= MOST_SHOWN else f"{text[:half]} … {text[-half:]}"
