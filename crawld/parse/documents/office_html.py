"""Writes anydoc's model of an office file as HTML, from which text and Markdown are made."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from html import escape
from typing import NamedTuple

import anydoc

from crawld.model.parsing import MAX_PAGE
from crawld.parse.documents.office_xml import LEVEL, LOWERED, RAISED
from crawld.runtime.regex import regex

_SCRIPT = regex(  # of one run or of several, or else a mark that has lost its pair
    f"([{RAISED}{LOWERED}])((?:[^<>{RAISED}-{LEVEL}]|{LEVEL}\\1)*+){LEVEL}|[{RAISED}-{LEVEL}]"
)


class Page(NamedTuple):
    """An office file as a web page."""

    html: str
    has_text: bool  # a picture's description, which is often its file name, does not count
    is_cut: bool


def html_of(document: anydoc.Document) -> Page:
    """Up to the size of the largest page that is parsed."""
    notes = document.notes
    writer = _Writer({note.id: number for number, note in enumerate(notes, 1)})
    with suppress(_Full):
        writer.blocks(document.blocks)
        for note in notes:
            writer.note(note)
    return writer.page()


class _Full(Exception):
    """The page has reached its limit. HTML's parser closes the elements that are open."""


class _Writer:
    """All that comes from the file is escaped, so it can never be taken for markup."""

    def __init__(self, note_numbers: dict[str, int]) -> None:
        self._note_numbers = note_numbers
        self._pieces: list[str] = []
        self._room = MAX_PAGE
        self._has_text = False

    def page(self) -> Page:
        return Page(_SCRIPT.sub(_script, "".join(self._pieces)), self._has_text, self._room <= 0)

    def blocks(self, blocks: list[anydoc.Block]) -> None:
        for block in blocks:
            self._block(block)

    def note(self, note: anydoc.Note) -> None:
        with self._element("div"):
            self._write(f"[{self._note_numbers[note.id]}] ")
            self._contents(note.blocks)

    def _block(self, block: anydoc.Block) -> None:
        match block.kind:
            case "heading" | "paragraph":
                with self._element(f"h{block.level}" if block.level else "p"):
                    self._inlines(block.content or [])
            case "list" if block.list:
                self._list(block.list)
            case "table" if block.table:
                self._table(block.table)
            case "block_quote":
                with self._element("blockquote"):
                    self.blocks(block.blocks or [])
            case "code_block":
                language = _attribute("class", f"language-{block.lang}") if block.lang else ""
                with self._element("pre"), self._element("code", language):
                    self._text(block.text)
            case "math":
                with self._element("p"):
                    self._formula(block.text)
            case "rule":
                self._write("<hr>")

    def _contents(self, blocks: list[anydoc.Block]) -> None:
        """Of a cell, an item or a note, whose first paragraph needs no block of its own."""
        if blocks and blocks[0].kind == "paragraph":
            self._inlines(blocks[0].content or [])
            blocks = blocks[1:]
        self.blocks(blocks)

    def _list(self, items: anydoc.List) -> None:
        tag = "ul" if items.marker == "bullet" else "ol"
        with self._element(tag, _attribute("start", str(items.start))):
            for item in items.items:
                with self._element("li"):
                    if item.marker_label:
                        self._write(f"{escape(item.marker_label)} ")
                    self._contents(item.blocks)

    def _table(self, table: anydoc.Table) -> None:
        """A place that another cell spans is left empty."""
        if table.kind == "layout":
            for cell in (slot.cell for row in table.grid for slot in row):
                self.blocks(cell.blocks if cell else [])
            return
        with self._element("table"):
            for number, row in enumerate(table.grid):
                start = "<th>" if number < table.header_rows else "<td>"
                self._write("<tr>")
                for cell in (slot.cell for slot in row):
                    self._write(start)
                    self._contents(cell.blocks if cell else [])

    def _inlines(self, inlines: list[anydoc.Inline]) -> None:
        for inline in inlines:
            match inline.kind:
                case "text":
                    self._styled(inline)
                case "link":
                    self._link(inline)
                case "image":
                    url = inline.source.url if inline.source else None
                    source = _attribute("src", url) if url else ""
                    self._write(f"<img{source}{_attribute('alt', inline.alt or '')}>")
                case "note_ref" if inline.note_id in self._note_numbers:
                    self._write(f"[{self._note_numbers[inline.note_id]}]")
                case "line_break":
                    self._write("<br>")
                case "math":
                    self._formula(inline.text)
                case "checkbox":
                    self._write("☑ " if inline.checked else "☐ ")

    def _styled(self, inline: anydoc.Inline) -> None:
        tags = _tags_of(inline.style) if inline.style else []
        for tag in tags:
            self._write(f"<{tag}>")
        self._text(inline.text)
        for tag in reversed(tags):
            self._write(f"</{tag}>")

    def _link(self, link: anydoc.Inline) -> None:
        """One to a place in the same file keeps only its words, since no URL leads there."""
        target = link.target
        href = _attribute("href", target.value) if target and target.kind != "anchor" else ""
        with self._element("a", href):
            self._inlines(link.content or [])

    def _formula(self, tex: str | None) -> None:
        with self._element("math"), self._element("annotation", ' encoding="application/x-tex"'):
            self._text(tex)

    @contextmanager
    def _element(self, tag: str, attributes: str = "") -> Iterator[None]:
        self._write(f"<{tag}{attributes}>")
        yield
        self._write(f"</{tag}>")

    def _text(self, text: str | None) -> None:
        if text:
            self._has_text = self._has_text or not text.isspace()
            self._write(escape(text[: self._room], quote=False))

    def _write(self, html: str) -> None:
        self._pieces.append(html)
        self._room -= len(html)
        if self._room <= 0:
            raise _Full


def _script(marked: re.Match[str]) -> str:
    tag = "sup" if marked[1] == RAISED else "sub"
    return f"<{tag}>{marked[2].replace(LEVEL + marked[1], '')}</{tag}>" if marked[2] else ""


def _tags_of(style: anydoc.Style) -> list[str]:
    tags = {"strong": style.bold, "em": style.italic, "del": style.strike, "code": style.code}
    return [tag for tag, is_set in tags.items() if is_set]


def _attribute(name: str, value: str) -> str:
    return f' {name}="{escape(value)}"'
