import io
import json

import docx
import pptx
import pytest
from docx.enum.style import WD_STYLE_TYPE

from tests.support.documents import epub, odt
from tests.support.drawn import read


def text_of(file):
    if not isinstance(file, bytes):
        file.save(buffer := io.BytesIO())
        file = buffer.getvalue()
    return json.loads(read(file, "text").content)


def word():
    file = docx.Document()
    file.styles.add_style("Unseen", WD_STYLE_TYPE.CHARACTER).font.hidden = True
    paragraph = file.add_paragraph("About 10")
    for digit in "12":
        paragraph.add_run(digit).font.superscript = True
    paragraph.add_run(" secret").font.hidden = True
    paragraph.add_run(" styled", "Unseen")
    paragraph.add_run(" cells", "Unseen").font.hidden = False
    return file


def open_text():
    style = '<style:style style:name="{}"><style:text-properties {}/></style:style>'
    styles = style.format("R", 'style:text-position="super 58%"')
    styles += style.format("H", 'text:display="none"')
    span = '<text:span text:style-name="{}">{}</text:span>'
    body = f"<text:p>About 10{span.format('R', 12)}{span.format('H', ' secret')} cells</text:p>"
    return odt(body, styles=styles)


@pytest.mark.parametrize(
    "make",
    [
        word,
        open_text,
        lambda: rb"{\rtf1\ansi About 10{\super 12}{\b\v  secret}{\v0  cells}\par}",
        lambda: epub("<p>About 10<sup>12</sup> cells</p>"),
    ],
    ids=["docx", "odt", "rtf", "epub"],
)
def test_a_power_stays_one_and_hidden_text_is_left_out(make):
    assert text_of(make()) == "About 10^12 cells"


def test_a_hidden_slide_is_left_out_with_its_notes():
    file = pptx.Presentation()
    for name in ("First", "Hidden", "Last"):
        slide = file.slides.add_slide(file.slide_layouts[5])
        slide.shapes.title.text = name
        slide.notes_slide.notes_text_frame.text = f"Notes on {name}"
    file.slides[1].element.set("show", "0")

    assert text_of(file) == "First\nNotes on First\nLast\nNotes on Last"
