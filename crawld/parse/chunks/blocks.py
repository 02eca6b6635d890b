"""Reads marked Markdown or text as a row of blocks: paragraphs, code, tables and headings."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from crawld.parse.chunks import marks
from crawld.runtime.regex import regex

# A fence or a row may stand in a list or a quotation.
_FENCE = regex(r"(?P<indent>(?:[ >]|[-*+] |[0-9]+[.)] )*+)(?P<fence>`{3,}+)[^`]*\Z")
_ROW = regex(r"[ >]*+\|")
_RULE = regex(r"[ >]*+\|[ :|-]++\Z")
_TABLE_AS_LINES = regex(
    f"^([ >]*+[{marks.HEADER_ROW}{marks.ROW}][^{marks.TABLE_END}]*?)^[ >]*+{marks.TABLE_END}.*",
    re.M,
)
_BEFORE_ROW = regex(f"^[ >]*+[{marks.HEADER_ROW}{marks.ROW}].*", re.M)


@dataclass
class Block:
    """Lines that belong together. If they are parted, each part gets `opening` and `closing`."""

    lines: list[str]  # or the rows of a table, each of which may have several
    gap: str = "\n"  # what stands between it and the block before
    opening: list[str] = field(default_factory=list)  # a fence, or a table's header
    closing: list[str] = field(default_factory=list)
    heading: int | None = None  # its place in the list of headings, if it is one
    joint: str = "\n"  # between its lines

    @property
    def text(self) -> str:
        return self.joint.join(self.opening + self.lines + self.closing)


def blocks_of(content: str, is_markdown: bool, most: int) -> Iterator[Block]:
    """A row of a table that is longer than `most` is given as the blocks that it holds."""
    read = _markdown_blocks if is_markdown else _text_blocks
    gap = "\n\n" if is_markdown else "\n"
    for place, part in enumerate(_TABLE_AS_LINES.split(content)):
        yield from _table_blocks(part, read, gap, most) if place % 2 else read(part)


def _table_blocks(
    table: str, read: Callable[[str], Iterator[Block]], gap: str, most: int
) -> Iterator[Block]:
    rows = [row for row in _BEFORE_ROW.split(table) if row.strip()]
    texts = [marks.ANY_MARK.sub("", row).strip("\n") for row in rows]
    header = []
    if marks.HEADER_ROW in table and len(rows) > 1:
        header = [texts.pop(0)]
        del rows[0]
    fitting: list[str] = []
    for row, text in zip(rows, texts, strict=True):
        if len(text) <= most:
            fitting.append(text)
            continue
        if fitting or row is rows[0]:
            yield Block(fitting, gap, header, joint=gap)
        fitting = []
        yield from read(row)
    if fitting:
        yield Block(fitting, gap, header, joint=gap)


def _markdown_blocks(markdown: str) -> Iterator[Block]:
    lines = markdown.split("\n")
    start = 0
    gap = "\n\n"
    while start < len(lines):
        if not lines[start].strip():
            start += 1
            gap = "\n\n"
            continue
        block, start = _markdown_block(lines, start)
        block.gap = gap
        gap = "\n"
        yield block


def _text_blocks(text: str) -> Iterator[Block]:
    """Text has a line for each block, but for code."""
    lines = text.split("\n")
    start = 0
    while start < len(lines):
        line = lines[start]
        end = start + 1
        if marks.CODE_START in line:
            while marks.CODE_END not in lines[end - 1] and end < len(lines):
                end += 1
            yield Block(_plain(lines[start:end]))
        elif line:
            yield Block(_plain([line]), heading=_heading_in(line))
        start = end


def paragraphs(text: str) -> Iterator[Block]:
    """Of a document that has no markup."""
    for paragraph in re.split(r"\n\s*\n", text.replace("\r\n", "\n")):
        if paragraph.strip():
            yield Block(paragraph.strip("\n").split("\n"), gap="\n\n")


def _markdown_block(lines: list[str], start: int) -> tuple[Block, int]:
    """The block that begins there, and the place after its last line."""
    line = lines[start]
    end = start + 1
    fence = _FENCE.match(line)
    if fence:
        while end < len(lines) and lines[end].strip(" >") != fence["fence"]:
            end += 1
        code = Block(lines[start + 1 : end], opening=[line], closing=lines[end : end + 1])
        return code, end + 1
    if _starts_table(lines, start):
        while end < len(lines) and _ROW.match(lines[end]):
            end += 1
        table = _plain(lines[start:end])
        header = 0 if marks.NO_HEADER in line else 2
        return Block(table[header:], opening=table[:header]), end
    heading = _heading_in(line)
    while heading is None and end < len(lines) and not _ends_paragraph(lines, end):
        end += 1
    return Block(_plain(lines[start:end]), heading=heading), end


def _starts_table(lines: list[str], place: int) -> bool:
    is_last = place + 1 >= len(lines)
    return not is_last and bool(_ROW.match(lines[place]) and _RULE.match(lines[place + 1]))


def _ends_paragraph(lines: list[str], place: int) -> bool:
    line = lines[place]
    if not line.strip() or marks.HEADING in line:
        return True
    return bool(_FENCE.match(line)) or _starts_table(lines, place)


def _heading_in(line: str) -> int | None:
    mark = marks.HEADING_MARK.search(line)
    return int(mark[1]) if mark else None


def _plain(lines: list[str]) -> list[str]:
    return [line if line.isascii() else marks.ANY_MARK.sub("", line) for line in lines]
