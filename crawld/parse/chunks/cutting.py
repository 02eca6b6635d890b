"""Cuts blocks into chunks: at each heading or page, then between blocks, and only then inside one.

A section is cut without regard to any other, so that an edit moves no chunk outside its own.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

import msgspec

from crawld.parse.chunks.blocks import Block
from crawld.parse.chunks.marks import Heading
from crawld.runtime.regex import regex

_BREAKS = (". ", "? ", "! ", "。", " ")  # in order of preference
_LEADS_IN = regex(r" *`[^`\n]+`|[^\n]*:")
_SAFE_IN_FRAGMENT = "!$&'()*+,/:;=?@"


class Chunk(msgspec.Struct):
    """An entry of a record's `chunks`."""

    id: str
    url: str
    headings: list[str]  # those that it stands under, from the top
    text: str


def chunks_of(
    blocks: Iterable[Block],
    headings: Sequence[Heading],
    url: str,
    max_chars: int,
    is_markdown: bool = False,
) -> list[Chunk]:
    page = hashlib.sha256(url.encode()).hexdigest()
    repeats = Counter[bytes]()  # a page may say the same twice under the same headings
    chunks = []
    for path, page_anchor, section in _sections(blocks, headings):
        names = [heading.text for heading in path]
        for part in _texts(section, max_chars):
            text = _unindented(part) if is_markdown and part.startswith(" ") else part
            identity = msgspec.json.encode([page, names, text])
            digest = hashlib.sha256(identity + b"%d" % repeats[identity]).hexdigest()
            repeats[identity] += 1
            chunks.append(Chunk(digest, _with_anchor(url, path, page_anchor), names, text))
    return chunks


def _sections(
    blocks: Iterable[Block], headings: Sequence[Heading]
) -> Iterator[tuple[list[Heading], str | None, list[Block]]]:
    """A heading that only leads to those below it is no section: their chunks name it."""
    path: list[Heading] = []
    page = None
    section: list[Block] = []
    for block in blocks:
        if block.heading is None or block.heading >= len(headings):
            section.append(block)
            continue
        heading = headings[block.heading]
        is_bare = len(section) == 1 and section[0].heading is not None
        if not heading.level:
            if section and not is_bare:
                yield path, page, section
                section = []
            page = heading.anchor
            continue
        only_leads_on = is_bare and bool(path) and heading.level > path[-1].level
        if section and not only_leads_on:
            yield path, page, section
        path = [above for above in path if above.level < heading.level] + [heading]
        section = [block]
    if section:
        yield path, page, section


def _with_anchor(url: str, path: list[Heading], page: str | None) -> str:
    anchor = next((heading.anchor for heading in reversed(path) if heading.anchor), page)
    if not anchor or "#" in url:  # a route has taken the fragment
        return url
    return f"{url}#{quote(anchor, safe=_SAFE_IN_FRAGMENT)}"


def _texts(section: list[Block], most: int) -> Iterator[str]:
    pieces = [(block.gap, piece) for block in section for piece in _pieces(block, most)]
    texts = [text for text in _packed(_with_lead_ins(pieces, most), most) if text.strip()]
    first = section[0]
    if len(texts) > 1 and first.heading is not None and texts[0] == first.text:
        del texts[0]  # the heading alone, because the next block had no room beside it
    return (text.strip("\n") for text in texts)


def _with_lead_ins(pieces: list[tuple[str, str]], most: int) -> list[tuple[str, str]]:
    """A signature, or a line that ends in a colon, is joined to what follows it if that fits."""
    joined: list[tuple[str, str]] = []
    leads_in = False
    for gap, piece in pieces:
        if leads_in and len(joined[-1][1]) + len(gap) + len(piece) <= most:
            gap_before, lead_in = joined.pop()
            joined.append((gap_before, lead_in + gap + piece))
        else:
            joined.append((gap, piece))
        leads_in = _LEADS_IN.fullmatch(piece) is not None
    return joined


def _unindented(markdown: str) -> str:
    """A chunk that begins deep in a list would else be read as code."""
    lines = markdown.split("\n")
    indent = len(lines[0]) - len(lines[0].lstrip(" "))
    for place, line in enumerate(lines):
        if line.strip():
            indent = min(indent, len(line) - len(line.lstrip(" ")))
            lines[place] = line[indent:]
    return "\n".join(lines)


def _packed(pieces: Iterable[tuple[str, str]], most: int) -> Iterator[str]:
    """Joins as many as fit. Each piece comes with what parts it from the one before."""
    parts: list[str] = []
    size = 0
    for gap, piece in pieces:
        if parts and size + len(gap) + len(piece) > most:
            yield "".join(parts)
            parts = []
            size = 0
        parts.append(gap + piece if parts else piece)
        size += len(parts[-1])
    if parts:
        yield "".join(parts)


def _pieces(block: Block, most: int) -> Iterator[str]:
    """The block if it fits, and else runs of its lines, each with the block's fence or header."""
    whole = block.text
    if len(whole) <= most:
        yield whole
        return
    frame = sum(len(line) + len(block.joint) for line in block.opening + block.closing)
    if frame > most * 3 // 4 or not block.lines:  # too large to repeat
        yield from _runs(block.opening + block.lines + block.closing, block.joint, most, most)
        return
    room = most - frame
    longest = room if block.closing else most  # a row that fits only without its header stays whole
    for run in _runs(block.lines, block.joint, room, longest):
        yield block.joint.join([*block.opening, run, *block.closing]) if len(run) <= room else run


def _runs(lines: list[str], joint: str, room: int, longest: int) -> Iterator[str]:
    """Runs of lines that fit `room`. A line is only cut if it is longer than `longest`."""
    parts = []
    for line in lines:
        cut = [line] if len(line) <= longest else list(_parts_of_line(line, room))
        parts += [(joint, part) for part in cut]
    return _packed(parts, room)


def _parts_of_line(line: str, most: int) -> Iterator[str]:
    """Cut after a sentence if one ends late enough, or else after a word."""
    start = 0
    while len(line) - start > most:
        end = start + most
        for mark in _BREAKS:
            found = line.rfind(mark, start + most // 2, end)
            if found >= 0:
                end = found + len(mark)
                break
        yield line[start:end].rstrip()
        start = end
    yield line[start:]
