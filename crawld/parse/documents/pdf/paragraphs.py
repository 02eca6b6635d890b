"""Gathers a page's lines into paragraphs, and joins those that a column or a page cuts in two."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from crawld.parse.documents.pdf.columns import columns_in
from crawld.parse.documents.pdf.spans import RAISED, SCRIPT, Page, Span, marker_of
from crawld.runtime.regex import regex

_SENTENCE_END = regex(r"[.!?:。\uff01\uff1f][\"'”\u2019)\]]*\Z")
_RUNS_ON = regex(r"\(?[^\W\d_]|[\d.,%]+ [a-z]")
_LOOK_BACK = 8  # blocks, such as footnotes or a box, that may stand in the middle of a sentence
_MOST_MOVED = 10  # lines that count as on the page before


@dataclass
class Block:
    """The lines of a paragraph, an item or a heading, or else one table."""

    page: int
    lines: list[Span]
    is_code: bool = False

    @property
    def first(self) -> Span:
        return self.lines[0]


def add_blocks(blocks: list[Block], number: int, page: Page, has_code: bool) -> None:
    """Those of the next page. Type of fixed width is code, unless all is set in it."""
    level = [span for span in page.spans if not span.is_turned]
    columns = [lines for lines in columns_in(level, page.across) if lines]
    steps = [round((b.base - a.base) / b.size, 1) for each in columns for a, b in pairwise(each)]
    usual = Counter(step for step in steps if 0.9 < step < 2.6)
    pitch = min((step for step in usual if usual[step] * 4 > usual.total()), default=1.2)
    pitch = pitch if usual[pitch] > 2 else min(pitch, 1.5)
    found = [
        Block(number, lines, has_code and all(line.is_mono for line in lines))
        for column in columns
        for lines in _paragraphs(column, pitch, has_code)
    ]
    for block in list(_as_drawn(found)):
        _add(blocks, block)
    turned = sorted((span for span in page.spans if span.is_turned), key=lambda span: span.order)
    blocks += [Block(number, turned)] if turned else []


def ends_sentence(line: Span) -> bool:
    return _SENTENCE_END.search(SCRIPT.sub("", line.text)) is not None


def _paragraphs(column: list[Span], pitch: float, has_code: bool) -> Iterator[list[Span]]:
    lines = column[:1]
    for at, line in enumerate(column[1:], 1):
        about = column[max(at - 3, 0) : at + 2]
        edge = max(each.right for each in about if each is line or not each.rows)
        if has_code and line.is_mono and all(each.is_mono for each in (lines[0], lines[-1])):
            is_new = not 0 < line.base - lines[-1].base < line.size * 3
        else:
            is_new = _starts_anew(lines, line, pitch, edge)
        if is_new:
            yield lines
            lines = []
        lines.append(line)
    yield lines


def _starts_anew(lines: list[Span], line: Span, pitch: float, edge: float) -> bool:
    """`edge` is where the lines about it end."""
    last = lines[-1]
    step = (line.base - last.base) / line.size
    runs_on = line.text[:1].islower() and not ends_sentence(last)
    if runs_on or (last.is_bold and last.text.isupper() and line.text.isupper()):
        pitch = max(pitch, 2.1 if runs_on else 1.6)
    elif len(lines) > 1 and (own := (last.base - lines[-2].base) / line.size) > 0.9:
        pitch = own
    if last.rows or line.rows or not -1.5 < step < pitch + 0.25:
        return True
    is_emphasis = runs_on and abs(last.size / line.size - 1) < 0.15
    if not _are_alike(last, line) and not (is_emphasis and (len(lines) > 1 or not last.is_bold)):
        return True
    spare = (edge - last.right) / line.size - len(line.text.partition(" ")[0][:20]) * 0.55
    if marker := marker_of(line.text):
        is_in_list = marker_of(lines[0].text) and line.left < lines[0].left + line.size
        is_plain = marker == "bullet" and line.text[0] not in "-*\u2013\u2014\u2212"
        if is_plain or is_in_list or ends_sentence(last) or spare > 1 or last.text.endswith(";"):
            return True
    if runs_on or step < 0.8:
        is_alone = len(lines) == 1 and spare > 15 and " " in last.text and last.text[-1].isalnum()
        return is_alone or ((line.is_mono or last.is_mono) and spare > 3)
    if line.text.startswith(RAISED):
        return True
    indent = (line.left - last.left) / line.size
    if ends_sentence(last):
        hangs = len(lines) == 1 and marker_of(last.text)
        return spare > 1 or (indent > 0.7 and not hangs) or (indent < -0.7 and len(lines) > 1)
    is_title = line.is_bold or line.size > 14
    is_a_word = " " not in last.text and last.text.isascii() and last.text[-1] != "-"
    is_short = spare > max(3, (edge - last.left) / line.size / 5)
    return is_short or (is_a_word and not is_title and last.right - last.left < line.size * 8)


def _are_alike(one: Span, other: Span) -> bool:
    return abs(one.size / other.size - 1) < 0.07 and one.is_bold == other.is_bold


def _as_drawn(blocks: list[Block]) -> Iterator[Block]:
    """A column goes on below a picture that spans the page, if that is what is drawn next."""
    drawn = sorted(range(len(blocks)), key=lambda at: blocks[at].first.order)
    following = dict(pairwise(drawn))
    done = set()
    for at in range(len(blocks)):
        while at not in done:
            done.add(at)
            yield blocks[at]
            last, after = blocks[at].lines[-1], following.get(at, at)
            first = blocks[after].first
            is_below = first.base > last.base and abs(first.left - last.left) < last.size * 2
            if is_below and _are_alike(first, last) and len(blocks[after].lines) > 1:
                at = after


def _add(blocks: list[Block], block: Block) -> None:
    first = block.first
    is_prose = bool(_RUNS_ON.match(first.text)) and not (block.is_code or marker_of(first.text))
    is_next = True  # but for notes
    for before in reversed(blocks[-_LOOK_BACK:] if is_prose else []):
        last = before.lines[-1]
        if last.rows or before.is_code or last.is_turned or not _are_alike(last, first):
            is_next = is_next and last.size < first.size and not last.rows
            continue
        is_elsewhere = before.page < block.page or first.base < last.top or first.left > last.right
        width = max(line.right - line.left for line in (*before.lines[-2:], *block.lines[:2]))
        is_full = last.right - last.left > max(width * 0.7, last.size * 8)
        is_open = is_full and not ends_sentence(last) and before.page >= block.page - 1
        runs_on = not first.text[0].isupper() or (len(before.lines) > 1 and is_next)
        is_around = _flows_around(before, block, is_full or before is not blocks[-1])
        are_single = len(before.lines) == len(block.lines) == 1
        is_heading = last.is_bold or (are_single and not ends_sentence(first))
        if is_around or (is_open and runs_on and is_elsewhere and not is_heading):
            moved = len(block.lines)
            if before.page < block.page and moved > _MOST_MOVED:
                ends = (at for at, line in enumerate(block.lines, 1) if ends_sentence(line))
                moved = min(next(ends, moved), _MOST_MOVED)
            before.lines += block.lines[:moved]
            del block.lines[:moved]
        break
    blocks += [block] if block.lines else []


def _flows_around(before: Block, block: Block, is_cut: bool) -> bool:
    """Lines beside a box are shorter, and so seem to end their paragraph."""
    last, first = before.lines[-1], block.first
    is_next = before.page == block.page and 0 < first.base - last.base < first.size * 1.7
    is_even = len(before.lines) > 1 and abs(before.lines[-2].right - last.right) < last.size * 3
    is_open = not (ends_sentence(last) or first.is_mono)
    runs_on = first.text[0].islower() and (is_cut or len(before.lines) > 1)
    return is_next and is_open and (is_even or runs_on)
