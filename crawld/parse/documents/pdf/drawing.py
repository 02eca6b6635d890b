"""Asks PDFium what a page draws: its words, its rules, and what is filled into its form."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import PdfMatrix as Matrix
from pypdfium2 import raw

from crawld.parse.documents.pdf.spans import Page, Rule, Span, on_one_line
from crawld.runtime.regex import regex

MAX_SEGMENTS = 50_000  # of a page's paths; what has more is a picture

_THIN = 3  # points
_FIXED_PITCH = 1  # among a font's flags
# PDFium puts \x02 for a hyphen that ends a line. TeX's bitmap fonts give only a ligature's code.
_WORD = regex(r"(?:[^\s\x02]+|[\x1c-\x1f])++\x02?|\x02")
_CODES = str.maketrans({"\x02": "-", "\x1b": "ff", "\x1c": "fi", "\x1d": "fl", "\x1e": "ffi"})
_UNPRINTABLE = regex(r"[\x00-\x1f\x7f-\x9f\ufdd0-\ufdef\ufffe\uffff]")
_DOWNWARDS = regex(r"[\u3000-\ud7ff\uff00-\uffef]")  # the scripts that may be written so
_BOLD = regex(rb"bold|black|heavy|demi|-medi|cmb|sfbx", re.I)
_MONO = regex(rb"mono(?!type)|courier|consol|menlo|monl|typewriter|cms?l?tt|sftt|txtt", re.I)

Box = tuple[float, float, float, float]  # two opposite corners


class _Style(NamedTuple):
    """What the letters of one of a page's text objects have in common."""

    size: float
    is_bold: bool
    is_mono: bool
    turn: int  # quarters to the left
    is_slanted: bool  # it runs at some other angle
    base: float  # once it is made level


def page_of(page: pypdfium2.PdfPage) -> Page:
    """Turned so that most of its text is level."""
    words = list(_Words(page.get_textpage()))
    turns = Counter(word[1].turn for word in words)
    turn = max(turns, key=turns.__getitem__, default=0)
    left, top, right, bottom = _upright(page.get_bbox(), turn)
    spans = []
    for text, (size, is_bold, is_mono, own_turn, is_slanted, base), box, is_spaced in words:
        x, y, end, foot = _upright(box, turn)
        if end >= left and x <= right and foot >= top and y <= bottom:
            is_turned = is_slanted or own_turn != turn
            if not is_turned:
                y, foot = base - size * 0.7, base
            style = (is_bold, is_mono, is_turned, is_spaced)
            spans.append(Span(text, x, end, y - top, foot - top, size, 0, *style))
    for text, box in _entries(page):
        x, y, end, foot = _upright(box, turn)
        size = max(min(foot - y, 10), 1)
        base = min((y + foot + size * 0.7) / 2, y + size * 1.5) - top
        end = min(end, x + len(text) * size / 2)
        _insert(Span(text, x, end, base - size * 0.7, base, size), spans)
    across, down = [], []
    for box in _lines(page) if spans else ():
        x, y, end, foot = _upright(box, turn)
        if foot - y <= _THIN < end - x:
            across.append(Rule((y + foot) / 2 - top, x, end))
        elif end - x <= _THIN < foot - y:
            down.append(Rule((x + end) / 2, y - top, foot - top))
    return Page(spans, _merged(across), _merged(down), bottom - top)


def plain_page_of(page: pypdfium2.PdfPage) -> Page:
    """Its text as it is drawn, as one span that takes no part in the layout. This is quick."""
    lines = page.get_textpage().get_text_bounded().replace("\x02", "-\n").splitlines()
    text = "\n".join(filter(None, (printable(line).strip() for line in lines)))
    return Page([Span(text, 0, 0, 0, 0, 1, is_turned=True)] if text else [], [], [], 1)


def printable(text: str) -> str:
    """With each pair of surrogates as one character, and no half of one."""
    if not text.isprintable():
        text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        text = _UNPRINTABLE.sub("", " ".join(text.split()))
    return text


def _upright(box: Box, turn: int) -> Box:
    """From PDF's coordinates, which run upwards."""
    x, y, end, foot = box
    for _ in range(turn):
        x, y, end, foot = y, -x, foot, -end
    if end < x:
        x, end = end, x
    return (x, -y, end, -foot) if y > foot else (x, -foot, end, -y)


class _Words:
    """Each with its style, its box and whether a space precedes it. Calls are dear, so few."""

    def __init__(self, text: pypdfium2.PdfTextPage) -> None:
        self._owner = text
        self._text = text.raw
        self._styles: dict[bytes, _Style] = {}
        self._name = ctypes.create_string_buffer(128)

    def __iter__(self) -> Iterator[tuple[str, _Style, Box, bool]]:
        letters = self._letters()
        one, other = raw.FS_RECTF(), raw.FS_RECTF()
        get_box = raw.FPDFText_GetLooseCharBox
        for word in _WORD.finditer(letters):
            start, end = word.span()
            style = self._style(start)
            get_box(self._text, start, one)
            get_box(self._text, end - 1, other)
            text = word[0]
            is_plain = text.isalpha() and one.top == other.top and one.bottom == other.bottom
            if is_plain and one.left <= other.left:  # as most are
                box = (one.left, one.bottom, other.right, one.top)
                yield text, style, box, letters[start - 1] == " "
                continue
            if not style.turn and other.top < one.bottom + 1 and _DOWNWARDS.match(text):
                style = style._replace(is_slanted=True)
            is_even = style.is_slanted or self._style(end - 1) is style
            for first, after in [(start, end)] if is_even else self._pieces(start, end):
                if not is_even:
                    style = self._style(first)
                    get_box(self._text, first, one)
                    get_box(self._text, after - 1, other)
                xs = sorted((one.left, one.right, other.left, other.right))
                ys = sorted((one.top, one.bottom, other.top, other.bottom))
                if text := printable(letters[first:after].translate(_CODES)):
                    yield text, style, (xs[0], ys[0], xs[3], ys[3]), letters[first - 1] == " "

    def _letters(self) -> str:
        """One for each that PDFium counts. Its own text leaves some out."""
        count = self._owner.count_chars()
        buffer = (ctypes.c_ushort * (count * 2 + 1))()
        if raw.FPDFText_GetText(self._text, 0, count, buffer) == count + 1:
            return "".join(map(chr, buffer[:count])).replace("\ufffe", "\x02")
        codes = map(raw.FPDFText_GetUnicode, repeat(self._text), range(count))
        return "".join([chr(code) if code < 0x110000 else "\ufffd" for code in codes])

    def _pieces(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """A word is cut where it leaves its line, as for a footnote's mark."""
        steps = enumerate(pairwise(map(self._style, range(start, end))), start + 1)
        cuts = [at for at, (one, other) in steps if abs(one.base - other.base) > one.size * 0.1]
        return pairwise([start, *cuts, end])

    def _style(self, at: int) -> _Style:
        key = bytes(raw.FPDFText_GetTextObject(self._text, at))
        return self._styles.get(key) or self._styles.setdefault(key, self._read_style(at))

    def _read_style(self, at: int) -> _Style:
        matrix, x, y = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
        raw.FPDFText_GetMatrix(self._text, at, matrix)
        raw.FPDFText_GetCharOrigin(self._text, at, x, y)
        flags = ctypes.c_int()
        if not raw.FPDFText_GetFontInfo(self._text, at, self._name, len(self._name), flags):
            self._name.value = b""
        size = abs(raw.FPDFText_GetFontSize(self._text, at)) * math.hypot(matrix.c, matrix.d)
        if not 2 < size < 1000:  # as in a font of bitmaps, which has a scale of its own
            _, bottom, _, top = self._owner.get_charbox(at, loose=True)
            size = max(2, top - bottom)
        quarters = math.atan2(matrix.b, matrix.a) / math.pi * 2
        turn = round(quarters) % 4
        base = (-y.value, x.value, y.value, -x.value)[turn]
        is_slanted = abs(quarters - round(quarters)) > 0.06
        return _Style(size, *_face(self._name.value, flags.value), turn, is_slanted, base)


@lru_cache(maxsize=256)
def _face(font: bytes, flags: int) -> tuple[bool, bool]:
    """Whether it is bold, and whether of fixed width."""
    name = font.rpartition(b"+")[2]
    return bool(_BOLD.search(name)), bool(_MONO.search(name) or flags & _FIXED_PITCH)


def _entries(page: pypdfium2.PdfPage) -> Iterator[tuple[str, Box]]:
    """The values of a form's fields, and text that was typed onto the page."""
    form = page.formenv
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, number)
        kind, text = raw.FPDFAnnot_GetSubtype(note), ""
        if raw.FPDFAnnot_GetFlags(note) & (raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW):
            pass
        elif kind == raw.FPDF_ANNOT_FREETEXT:
            text = _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
        elif kind == raw.FPDF_ANNOT_WIDGET and form:
            text = _value(form, note)
        rect = raw.FS_RECTF()
        if text and raw.FPDFAnnot_GetRect(note, rect):
            yield text, (rect.left, rect.bottom, rect.right, rect.top)
        raw.FPDFPage_CloseAnnot(note)


def _value(form: Any, field: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, field)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return "☑" if raw.FPDFAnnot_IsChecked(form, field) else "☐"
    if raw.FPDFAnnot_GetFormFieldFlags(form, field) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    options = range(raw.FPDFAnnot_GetOptionCount(form, field))
    chosen = [each for each in options if raw.FPDFAnnot_IsOptionSelected(form, field, each)]
    labels = [_string(raw.FPDFAnnot_GetOptionLabel, form, field, each) for each in chosen]
    return ", ".join(labels) or _string(raw.FPDFAnnot_GetFormFieldValue, form, field)


def _string(getter: Any, *arguments: object) -> str:
    size = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    getter(*arguments, buffer, size)
    return printable(bytes(buffer).decode("utf-16-le", "replace")).strip()


def _insert(entry: Span, spans: list[Span]) -> None:
    """Beside its label: after the words before it on its line, or else after those above it."""
    beside = [(at, span) for at, span in enumerate(spans) if on_one_line(span, entry)]
    before = [(span.left, at + 1) for at, span in beside if span.left < entry.left]
    if beside and not before:
        spans.insert(beside[0][0], entry)
        return
    above = ((span.base, at + 1) for at, span in enumerate(spans) if span.base < entry.base)
    spans.insert(max(before or above, default=(0, 0))[1], entry)


def _lines(page: pypdfium2.PdfPage) -> Iterator[Box]:
    """Each straight stroke and each filled shape. The thin ones are rules."""
    room = MAX_SEGMENTS
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    for path, outer in _paths(page.raw):
        count = raw.FPDFPath_CountSegments(path)
        raw.FPDFPath_GetDrawMode(path, fill, stroke)
        if count < 7 and not stroke.value and not outer:  # one shape, so one call will do
            raw.FPDFPageObj_GetBounds(path, left, bottom, right, top)
            yield left.value, bottom.value, right.value, top.value
            continue
        for points in _shapes(path, min(count, room), _matrix(path, outer)):
            room -= len(points)
            if stroke.value:
                yield from ((*start, *end) for start, end in pairwise(points))
            elif len(points) > 3:
                xs, ys = zip(*points, strict=True)
                yield min(xs), min(ys), max(xs), max(ys)


def _shapes(path: Any, count: int, matrix: Matrix) -> list[list[tuple[float, float]]]:
    """Its runs of lines that are level or upright, until it turns out to be a curve."""
    x, y = ctypes.c_float(), ctypes.c_float()
    shapes: list[list[tuple[float, float]]] = [[]]
    last, bends = (0.0, 0.0), 0
    for number in range(count):
        segment = raw.FPDFPath_GetPathSegment(path, number)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        kind, point = raw.FPDFPathSegment_GetType(segment), matrix.on_point(x.value, y.value)
        is_square = min(abs(point[0] - last[0]), abs(point[1] - last[1])) < 0.2
        if kind != raw.FPDF_SEGMENT_LINETO:
            shapes.append([])
        bends += kind == raw.FPDF_SEGMENT_BEZIERTO or (bool(shapes[-1]) and not is_square)
        if bends > max(12, number / 2):  # round corners have twelve
            return []
        shapes[-1].append(last := point)
    return shapes


def _paths(holder: Any, outer: Matrix | None = None) -> Iterator[tuple[Any, Matrix | None]]:
    """Those of a page, or of a form that `outer` places on it."""
    count = raw.FPDFFormObj_CountObjects if outer else raw.FPDFPage_CountObjects
    get = raw.FPDFFormObj_GetObject if outer else raw.FPDFPage_GetObject
    for drawn in map(get, repeat(holder), range(count(holder))):
        kind = raw.FPDFPageObj_GetType(drawn)
        if kind == raw.FPDF_PAGEOBJ_PATH:
            yield drawn, outer
        elif kind == raw.FPDF_PAGEOBJ_FORM:
            yield from _paths(drawn, _matrix(drawn, outer))


def _matrix(drawn: Any, outer: Matrix | None) -> Matrix:
    own = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(drawn, own)
    return Matrix.from_raw(own).multiply(outer) if outer else Matrix.from_raw(own)


def _merged(rules: list[Rule]) -> list[Rule]:
    """A rule is often drawn cell by cell, or twice. They come sorted."""
    levels: list[list[Rule]] = []
    for rule in sorted(rules):
        if not levels or rule.at - levels[-1][0].at > _THIN:
            levels.append([])
        levels[-1].append(rule)
    merged = []
    for level in levels:
        at = level[0].at
        start, end = min((rule.start, rule.end) for rule in level)
        for rule in sorted(level, key=lambda rule: rule.start):
            if rule.start > end + _THIN:
                merged.append(Rule(at, start, end))
                start = rule.start
            end = max(end, rule.end)
        merged.append(Rule(at, start, end))
    return merged
