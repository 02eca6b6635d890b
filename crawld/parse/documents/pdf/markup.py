"""Writes a PDF's blocks as HTML, and says which are headings, items and code."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator
from html import escape
from itertools import pairwise

from crawld.parse.chunks.marks import PAGE
from crawld.parse.documents.pdf.hyphens import Hyphens
from crawld.parse.documents.pdf.paragraphs import Block, ends_sentence
from crawld.parse.documents.pdf.spans import CAPTION, RAISED, SCRIPT, Span, marker_of
from crawld.runtime.regex import regex

_SECTION = regex(r"(?:\d{1,2}|[A-Z](?=\.\d))((?:\.\d{1,2})*)\.? +\w")
_NOTE = regex(f"{RAISED}?(\\d{{1,3}}|[a-z*†‡])\\b")
_WORD = regex(r"[^\W\d_]{2}")
_UNIT = regex(r"(?:\b10|(?<![^\W\d_])[^\W\d_]|\b[kcmd]m|\bft)\Z")  # what is raised to a power


def usual_size(spans: Iterable[Span]) -> float:
    sizes = Counter[float]()
    for span in spans:
        sizes[round(span.size, 1)] += 0 if span.is_turned else len(span.text)
    return max(+sizes, key=sizes.__getitem__, default=10)


class Markup:
    """All that comes from the file is escaped, so it can never be taken for markup."""

    def __init__(self, blocks: list[Block]) -> None:
        self._blocks = blocks
        self._hyphens = Hyphens(map(_lines_of, blocks))
        self._size = usual_size(line for b in blocks if not b.is_code for line in b.lines)
        self._notes = {
            (block.page, note[1])
            for block in blocks
            if block.first.text.startswith(RAISED) or block.first.size < self._size * 0.95
            if (note := _NOTE.match(block.first.text))
        }

    def lines(self) -> str:
        """The text, in the lines in which it is printed."""
        return SCRIPT.sub(r" \2", self._hyphens.rejoined("\n".join(map(_lines_of, self._blocks))))

    def html(self, numbers_items: bool) -> Iterator[str]:
        """Unless its reader `numbers_items`, a numbered item is a paragraph with its number."""
        ranks = [self._rank(*pair) for pair in pairwise([*self._blocks, None])]
        levels = sorted(rank for rank, _ in Counter(filter(None, ranks)).most_common(6))
        lists: list[tuple[float, str, int]] = []  # those that are open: indent, tag, next number
        page = 0
        for block, rank in zip(self._blocks, ranks, strict=True):
            first = block.first
            may_be_item = not rank and not block.is_code and " " in first.text
            marker = marker_of(first.text) if may_be_item else None
            tag = {"bullet": "ul", "number": "ol" if numbers_items else ""}.get(marker or "", "")
            number = int(first.text.partition(".")[0]) if tag == "ol" else 0
            may_go_on = tag and page == block.page
            while lists and not (may_go_on and _admits(lists[-1], first, tag, number)):
                yield f"</{lists.pop()[1]}>"
            if page != block.page:
                page = block.page
                yield f"<{PAGE} anchor='page={page}'></{PAGE}>"
            text = "" if first.rows or block.is_code else self._inline(_lines_of(block), page)
            if tag:
                if lists and first.left < lists[-1][0] + 4:
                    lists.pop()
                else:
                    yield f"<{tag} start={number}>"
                lists.append((first.left, tag, number + (tag == "ol")))
                yield f"<li>{text.partition(' ')[2]}"
            elif first.rows:
                yield from self._table(first, page)
            elif block.is_code:
                yield f"<pre>{escape(_code(block.lines))}</pre>"
            elif rank:
                level = bisect(levels, rank) or 1
                yield f"<h{level}>{text}</h{level}>"
            else:
                yield f"<p>{text}</p>"

    def _rank(self, block: Block | None, after: Block | None) -> tuple[float, int] | None:
        """Of a heading. A higher one sorts first: by its size, then by the depth of its number."""
        if not block or block.first.rows or block.first.is_turned or len(block.lines) > 3:
            return None
        first, text = block.first, _lines_of(block)
        scale = first.size / self._size
        if len(text) > 200 or not _WORD.search(text) or CAPTION.match(text):
            return None
        is_sentence = text.endswith((".", ",", ";")) or marker_of(text) == "bullet"
        section = _SECTION.match(text)
        stands_out = first.is_bold and scale > 0.95 and not text[0].islower() and len(text) < 120
        leads = after is not None and (section or not after.first.is_bold or after.first.rows)
        is_large = scale > 1.13 and (
            scale > 1.4 or not ends_sentence(block.lines[-1]) or "?" in text
        )
        if is_large or (stands_out and leads and not is_sentence and not block.is_code):
            return -round(first.size), section[1].count(".") if section else 0
        return None

    def _table(self, table: Span, page: int) -> Iterator[str]:
        yield "<table>"
        for number, row in enumerate(table.rows):
            start = "<td>" if number else "<th>"
            yield "<tr>" + "".join(start + self._inline(cell, page) for cell in row)
        yield "</table>"

    def _inline(self, lines: str, page: int) -> str:
        def script(found: re.Match[str]) -> str:
            if found[1] != RAISED:
                return f"<sub>{found[2]}</sub>"
            is_power = _UNIT.search(found.string[max(found.start() - 4, 0) : found.start()])
            if (page, found[2]) in self._notes and not is_power:
                return f"[{found[2]}]" + " " * found.string[found.end() :][:1].isalnum()
            return f"<sup>{found[2]}</sup>"

        text = self._hyphens.rejoined(lines) if "\n" in lines or "\xad" in lines else lines
        return SCRIPT.sub(script, escape(text.replace("\n", " "), quote=False))


def _admits(open_list: tuple[float, str, int], item: Span, tag: str, number: int) -> bool:
    """Whether the item is the list's next, or starts a list within it."""
    indent = item.left - open_list[0]
    return indent >= 4 or (indent > -4 and open_list[1:] == (tag, number))


def _lines_of(block: Block) -> str:
    rows = (" ".join(row) for row in block.first.rows)
    return "\n".join(rows if block.first.rows else (line.text for line in block.lines))


def _code(lines: list[Span]) -> str:
    """With the spaces that put each part of a line in its place."""
    left = min(line.left for line in lines)
    longest = max((part for line in lines for part in _parts(line)), key=lambda p: len(p.text))
    width = max((longest.right - longest.left) / len(longest.text), 2)
    code = []
    for line in lines:
        text = ""
        for part in _parts(line):
            text = f"{text} " if text else ""
            text = text.ljust(min(round((part.left - left) / width), 200)) + part.text
        code.append(text)
    return SCRIPT.sub(r"\2", "\n".join(code))


def _parts(span: Span) -> list[Span]:
    return [each for part in span.parts for each in _parts(part)] or [span]
