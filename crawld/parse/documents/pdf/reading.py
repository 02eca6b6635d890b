"""The title and content of a PDF."""

from contextlib import closing, suppress

import pypdfium2

from crawld.model.parsing import MAX_PAGE, Document, Parsed
from crawld.parse.digests import note_fingerprint, note_source
from crawld.parse.documents.content import write_content
from crawld.parse.documents.pdf.drawing import page_of, plain_page_of, printable
from crawld.parse.documents.pdf.margins import remove_running_lines
from crawld.parse.documents.pdf.markup import Markup, usual_size
from crawld.parse.documents.pdf.paragraphs import Block, add_blocks
from crawld.parse.documents.pdf.phrases import phrases_of
from crawld.parse.documents.pdf.ruled import with_ruled_tables
from crawld.parse.documents.pdf.spans import Page, share
from crawld.parse.metadata import as_field

MAX_LAID_OUT = 2_000_000  # characters; more would not be done in the time that a parser has


def parse_pdf(document: Document) -> Parsed:
    parsed = Parsed(readable=True)
    try:
        with pypdfium2.PdfDocument(document.path or document.data) as pdf:
            with suppress(UnicodeError):
                parsed.title = as_field(printable(pdf.get_metadata_value("Title")))
            pages = _pages(pdf, parsed)
    except pypdfium2.PdfiumError as error:
        return Parsed(error=str(error))
    spans = [span for page in pages.values() for span in page.spans]
    remove_running_lines(pages, usual_size(spans))
    has_code = share(span.is_mono for span in spans) < 0.9
    blocks: list[Block] = []
    for number, page in pages.items():
        add_blocks(blocks, number, page, has_code)
    markup = Markup(blocks)
    html = "".join(markup.html(numbers_items=document.options.content == "markdown"))
    write_content(html, document, parsed)
    parsed.warning = None if blocks else "empty"
    if document.options.fingerprint:  # a pattern of `changes.ignore` ends with its printed line
        lines = markup.lines()
        note_source(parsed, lines, document.options)
        note_fingerprint(parsed, lines, document.options, is_laid_out=True)
    return parsed


def _pages(pdf: pypdfium2.PdfDocument, parsed: Parsed) -> dict[int, Page]:
    """By their numbers. One that cannot be read is left out, unless none can."""
    if pdf.get_formtype() == pypdfium2.raw.FORMTYPE_ACRO_FORM:
        pdf.init_forms()
    pages = {}
    size = 0
    for index in range(len(pdf)):
        if size > MAX_PAGE:
            break
        with suppress(pypdfium2.PdfiumError), closing(pdf[index]) as source:
            page = page_of(source) if size < MAX_LAID_OUT else plain_page_of(source)
            page.spans[:] = phrases_of(page)
            size += sum(len(span.text) for span in page.spans)
            page.spans[:] = with_ruled_tables(page)
            pages[index + 1] = page
    parsed.partial = len(pages) < len(pdf)
    if not pages:
        raise pypdfium2.PdfiumError("none of its pages can be read")
    return pages
