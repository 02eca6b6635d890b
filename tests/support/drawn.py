"""PDFs whose every line and rule is placed by the test, in points from the top left."""

import json
import textwrap

from crawld.model.parsing import Document, Options
from crawld.parse.document import parse

URL = "http://site.test/report"
_FONTS = {"R": "Helvetica", "B": "Helvetica-Bold", "M": "Courier"}


def text(x, y, words, size=10, font="R"):
    return f"BT /{font} {size} Tf {x} {800 - y} Td ({_escaped(words)}) Tj ET\n"


def raised(x, y, before, mark, after=""):
    script = f"/R 6 Tf 4 Ts ({mark}) Tj /R 10 Tf 0 Ts"
    return f"BT /R 10 Tf {x} {800 - y} Td ({before}) Tj {script} ({after}) Tj ET\n"


def lines(x, y, each, size=10, font="R"):
    """A list, so that a test can draw them in any order."""
    return [text(x, y + at * size * 1.2, line, size, font) for at, line in enumerate(each)]


def prose(x, y, words, width=90, size=10):
    return lines(x, y, textwrap.wrap(words, width, break_on_hyphens=False), size)


def rule(x, y, to_x, to_y):
    return f"{x} {800 - y} m {to_x} {800 - to_y} l S\n"


def table(y, rows, across=True, down=True, height=18, width=120):
    """Cell by cell. A cell may have several lines."""
    drawn = [
        "".join(lines(54 + column * width, y + 12 + number * height, cell.split("\n")))
        for number, row in enumerate(rows)
        for column, cell in enumerate(row)
    ]
    xs = [50 + at * width for at in range(len(rows[0]) + 1)]
    ys = [y + at * height for at in range(len(rows) + 1)]
    drawn += [rule(xs[0], each, xs[-1], each) for each in ys if across]
    return drawn + [rule(each, ys[0], each, ys[-1]) for each in xs if down]


def field(x, y, entries):
    box = f"[{x} {796 - y} {x + 150} {810 - y}]"
    return f"<</Type/Annot/Subtype/Widget/Rect{box}/T(f{x}-{y})/DA(/R 10 Tf){entries}>>"


def pdf(*pages, title="()", fields=()):
    """A page is a list of what it draws, or None for one that is missing. Fields are on each."""
    fonts = "".join(
        f"/{key}<</Type/Font/Subtype/Type1/BaseFont/{name}/Encoding/WinAnsiEncoding>>"
        for key, name in _FONTS.items()
    )
    objects = ["", "", f"<</Title{title}>>", *fields]
    widgets = " ".join(f"{number} 0 R" for number in range(4, len(objects) + 1))
    kids = []
    for page in pages:
        stream = "".join(page or ())
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
        own = f"/Contents {len(objects)} 0 R/Resources<</Font<<{fonts}>>>>/Annots[{widgets}]"
        whole = f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]{own}>>"
        objects.append("null" if page is None else whole)
        kids.append(f"{len(objects)} 0 R")
    form = f"/AcroForm<</Fields[{widgets}]>>" if fields else ""
    objects[0] = f"<</Type/Catalog/Pages 2 0 R{form}>>"
    objects[1] = f"<</Type/Pages/Kids[{' '.join(kids)}]/Count {len(kids)}>>"
    body = "".join(f"{number} 0 obj {each} endobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer <</Root 1 0 R/Info 3 0 R>>".encode("cp1252")


def read(data, content="markdown", **options):
    return parse(Document("page", URL, "", data, None, Options(content=content, **options)))


def content(*pages, kind="markdown", **keys):
    return json.loads(read(pdf(*pages, **keys), kind).content)


def _escaped(words):
    return words.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)")
