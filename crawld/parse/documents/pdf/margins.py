"""Takes out running headers, running footers and page numbers."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from crawld.parse.documents.pdf.spans import Band, Page, bands_of, gap_between
from crawld.runtime.regex import regex

_MARGIN = 0.17  # of a page's height
_DIGITS = regex(r"(?<!\d)\d{1,5}(?!\d)")
_ROMAN = regex(r"[ivxl]{1,6}")


def remove_running_lines(pages: dict[int, Page], body_size: float) -> None:
    """Those that recur at one height on nearby pages, the same but for the page's number."""
    found = [
        (number, band, list(_keys(band, number)))
        for number, page in pages.items()
        for band in _outer_bands(page, body_size)
    ]
    places = defaultdict[object, dict[int, float]](dict)
    for number, band, keys in found:
        for key in keys:
            places[key][number] = band[0].base
    needed = 2 if len(pages) < 5 else 3
    for number, band, keys in found:
        near = range(number - 6, number + 7)
        for heights in (places[key] for key in keys):
            if sum(abs(heights.get(each, -9) - band[0].base) < 3 for each in near) >= needed:
                gone = set(map(id, band))
                spans = pages[number].spans
                spans[:] = [span for span in spans if id(span) not in gone]
                break


def _outer_bands(page: Page, body_size: float) -> Iterator[Band]:
    """Up to five lines at the head and the foot, which a gap parts from the body."""
    bands = bands_of(span for span in page.spans if not span.is_turned)
    for inwards in (bands[:6], bands[:-7:-1]):
        waiting = []
        for band, inner in pairwise(inwards):
            gap = max(gap_between(band, inner), gap_between(inner, band))
            is_outer = not _MARGIN < band[0].middle / page.height < 1 - _MARGIN
            if not is_outer or any(span.rows or span.size > body_size * 1.25 for span in band):
                break
            if gap < 2.5 and _are_rows(band, inner):
                break
            waiting.append(band)
            if gap > 1.2:
                yield from waiting
                waiting = []


def _are_rows(band: Band, inner: Band) -> bool:
    """A table's header recurs too. Two columns of prose have longer lines than cells do."""
    is_wide = len(band) > 2 or all(span.is_bold for span in band)
    return 1 < len(band) <= len(inner) and (is_wide or len(inner[-1].text) < 20)


def _keys(band: Band, page: int) -> Iterator[object]:
    """What it has in common with its like on other pages."""
    texts = [span.text for span in sorted(band, key=lambda span: span.left)]
    line = " ".join(texts)
    yield line
    for end in {texts[0], texts[-1]}:  # beside it may stand a title, which changes
        if _DIGITS.fullmatch(end) and len(texts) < 4:
            yield int(end) - page
        elif _ROMAN.fullmatch(end):
            yield "roman"
    if len(line) < 200 and (len(texts) > 1 or not (band[0].is_bold or line.endswith("."))):
        for digits in _DIGITS.finditer(line):
            yield line[: digits.start()], int(digits[0]) - page, line[digits.end() :]
