"""How two versions of a page differ: by words, and as a unified diff. Pure functions."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import msgspec

from crawld.history.aligning import Stretch, aligned
from crawld.history.file import Version
from crawld.model.noise import masker, squeezed, without_parameters
from crawld.runtime.regex import regex

CONTEXT = 7  # words on each side
NEAR = 3  # those of them that must agree too, for two edits to be the same
MOST_PIECES = 30  # of an edit; a table in which every row has changed is many edits
UNIFIED_CONTEXT = 3  # lines

# In scripts without spaces, each character is a word.
_UNSPACED = "\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
_WORD = regex(rf"(?:[{_UNSPACED}]|[^\s{_UNSPACED}]++) ?")
_SENTENCE_END = regex(r"[.!?:] |。")
_TARGET = regex(r"\]\((<[^>]*+>|(?:[^()\s]|\([^()\s]*+\))*+)\)")
# An escape, a link's or an image's target, or a mark of those, of emphasis, code or a heading.
_MARKUP = regex(rf"\\([!-/:-@\[-`{{-~])|{_TARGET.pattern}|!?\[|[*`]++|(?<!\S)#++ ")

Kind = Literal["same", "old", "new"]


class Edit(NamedTuple):
    """One place at which a page has changed, with the words around it."""

    part: str  # such as `title`; empty for the content
    pieces: list[tuple[Kind, str]]
    lead: str = ""  # a heading or label above it, where its own words are too few to place it

    @property
    def key(self) -> object:
        """What went and came, between the nearest words of its sentence."""
        (_, before), *changed, (_, after) = self.pieces
        before, after = _SENTENCE_END.split(before)[-1], _SENTENCE_END.split(after)[0]
        return self.part, _WORD.findall(before)[-NEAR:], changed, _WORD.findall(after)[:NEAR]

    def shortened(self, most: int) -> "Edit":
        def cut(text: str) -> str:
            return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"

        return self._replace(pieces=[(kind, cut(text)) for kind, text in self.pieces])

    def reading(self, side: Kind) -> str:
        """As it was, or as it is."""
        return squeezed("".join(text for kind, text in self.pieces if kind in ("same", side)))


class Comparer:
    """For one job's content. What is no change to its feed is in no difference."""

    def __init__(self, ignore: tuple[str, ...], drop_params: tuple[str, ...], content: str) -> None:
        self._mask = masker(ignore)
        self._drop_params = drop_params
        self._kind = content

    def edits(self, old: Version, new: Version) -> Iterator[Edit]:
        before, after = self._about(old), self._about(new)
        for part in {**before, **after}:
            yield from _by_words(part, before.get(part, ""), after.get(part, ""))
        ours, theirs = self._lines(old), self._lines(new)
        for is_same, a, b, c, d in aligned(ours, theirs):
            if is_same:
                continue
            above = self._plain(theirs[c - 1]) if c and theirs[c - 1][0] != "|" else ""
            lead = f"{above} /" if 0 < len(_WORD.findall(above)) <= CONTEXT else ""
            for edit in self._in_lines(" ".join(ours[a:b]), " ".join(theirs[c:d])):
                is_bare = sum(len(_WORD.findall(text)) for _, text in edit.pieces) <= CONTEXT
                yield edit._replace(lead=lead) if is_bare and not edit.part else edit

    def prose(self, version: Version) -> set[str]:
        """Its lines without links' targets, which may all change with the page's own URL."""
        return set(map(self._plain, self._lines(version)))

    def unified(self, url: str, old: Version | None, new: Version | None) -> str:
        def lines(version: Version | None) -> list[str]:
            if not version:
                return []
            about = [f"{part}: {text}" for part, text in self._about(version).items() if text]
            return [*about, *([""] if about else []), *self._content(version).splitlines()]

        hunks = "".join(_hunks(lines(old), lines(new)))
        names = (url if old else "/dev/null", url if new else "/dev/null")
        return hunks and "--- {}\n+++ {}\n".format(*names) + hunks

    def _in_lines(self, was: str, now: str) -> list[Edit]:
        """Markup is shown only where nothing else differs."""
        edits = list(_by_words("", self._plain(was), self._plain(now)))
        if was and now and self._kind == "markdown":
            old, new = (" ".join(_TARGET.findall(each)) for each in (was, now))
            edits += _by_words("link", old, new, context=0)
        is_told = any(not each.part for each in edits)
        return edits if is_told else list(_by_words("", was, now))

    def _plain(self, text: str) -> str:
        return _MARKUP.sub(lambda match: match[1] or "", text) if self._kind == "markdown" else text

    def _content(self, version: Version) -> str:
        text = version.content or ""
        steady = text if self._kind == "text" else without_parameters(text, self._drop_params)
        return self._mask(steady)

    def _about(self, version: Version) -> dict[str, str]:
        parts = version.about.items()
        return {part: squeezed(self._mask(_as_text(value))) for part, value in parts}

    def _lines(self, version: Version) -> list[str]:
        return list(filter(None, map(squeezed, self._content(version).splitlines())))


def _as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def _by_words(part: str, was: str, now: str, context: int = CONTEXT) -> Iterator[Edit]:
    """Changes with few words between them are one edit."""
    old, new = _WORD.findall(squeezed(was) + " "), _WORD.findall(squeezed(now) + " ")
    steps = aligned(*([word.strip() for word in words] for words in (old, new)))
    pieces: list[tuple[Kind, str]] = []
    for place, (is_same, a, b, c, d) in enumerate(steps):
        if not is_same:
            sides: list[tuple[Kind, list[str]]] = [("old", old[a:b]), ("new", new[c:d])]
            pieces += [(kind, "".join(words)) for kind, words in sides if words]
        elif 0 < place < len(steps) - 1 and b - a <= 2 * context and len(pieces) < MOST_PIECES:
            pieces.append(("same", "".join(old[a:b])))
        else:
            more = "… " * (b - a > context > 0)
            if pieces:
                yield Edit(part, [*pieces, ("same", "".join(old[a : min(b, a + context)]) + more)])
            pieces = [("same", more + "".join(old[max(a, b - context) : b]))]


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    def span(start: int, end: int) -> str:
        return f"{start + (end > start)},{end - start}"

    hunks: list[list[Stretch]] = []
    for each in (each for each in aligned(old, new) if not each.is_same):
        if not hunks or each.old_start - hunks[-1][-1].old_end > 2 * UNIFIED_CONTEXT:
            hunks.append([])
        hunks[-1].append(each)
    for hunk in hunks:
        (_, a, _, c, _), (_, _, b, _, d) = hunk[0], hunk[-1]
        above, below = min(a, UNIFIED_CONTEXT), min(len(old) - b, UNIFIED_CONTEXT)
        yield f"@@ -{span(a - above, b + below)} +{span(c - above, d + below)} @@\n"
        done = a - above
        for each in hunk:
            yield from (f" {line}\n" for line in old[done : each.old_start])
            yield from (f"-{line}\n" for line in old[each.old_start : each.old_end])
            yield from (f"+{line}\n" for line in new[each.new_start : each.new_end])
            done = each.old_end
        yield from (f" {line}\n" for line in old[done : b + below])
