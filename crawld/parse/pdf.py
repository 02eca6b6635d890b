"""The text of a PDF."""

import pypdfium2

from crawld.model.parsing import MAX_FIELD, MAX_PAGE, Document, Parsed
from crawld.parse.plain import read_plain


def parse_pdf(document: Document) -> Parsed:
    parsed = Parsed(readable=True)
    pages = []
    size = 0
    try:
        with pypdfium2.PdfDocument(document.path or document.data) as pdf:
            parsed.title = _valid(pdf.get_metadata_value("Title")).strip()[:MAX_FIELD] or None
            for page in pdf:
                if size > MAX_PAGE:
                    parsed.partial = True
                    break
                pages.append(_valid(page.get_textpage().get_text_bounded()).strip())
                size += len(pages[-1])
                page.close()
    except pypdfium2.PdfiumError as error:
        return Parsed(error=str(error))
    text = "\n\n".join(filter(None, pages)).replace("\r\n", "\n")
    read_plain(text, document, parsed, is_laid_out=True)
    parsed.warning = None if any(pages) else "empty"
    return parsed


def _valid(text: str) -> str:
    """Without half surrogates, and the marks that PDFium puts for a hyphen at a line's end."""
    return text.encode(errors="replace").decode().replace("\x02", "").replace("\ufffe", "")
