"""The title and content of an office file or an e-book.

anydoc is asked only for its document model, which is built in this process. Its functions that
can send a file to a hosted OCR service are never called.
"""

import io
import re
import zipfile
import zlib

import anydoc
from lxml import etree

from crawld.model import sniffing
from crawld.model.http import media_type_of
from crawld.model.parsing import OFFICE_TYPES, PDF_TYPE, Document, Parsed
from crawld.parse.body import body_of
from crawld.parse.documents import office_xml
from crawld.parse.documents.content import write_content
from crawld.parse.documents.office_html import Page, html_of
from crawld.parse.documents.sheets import WORKBOOK, html_of_sheets
from crawld.parse.metadata import as_field
from crawld.runtime.regex import regex

MAX_XML = 50_000_000  # bytes, unpacked; anydoc takes up to fifty times that in memory
MAX_PROPERTIES = 1_000_000  # bytes of the part that has the title

_BY_FOLDER: "dict[str, anydoc.Format]" = {"word": "docx", "ppt": "pptx", "xl": "xlsx"}
_BY_MIMETYPE: "dict[bytes, anydoc.Format]" = {
    b"application/vnd.oasis.opendocument.text": "odt",
    b"application/vnd.oasis.opendocument.presentation": "odp",
    b"application/vnd.oasis.opendocument.spreadsheet": "ods",
    b"application/epub+zip": "epub",
}
# A cut archive has lost its list of parts, but the name of the first one follows 30 bytes in.
_FIRST_PART = regex(
    rb"PK.{28}(?:\[Content_Types]\.xml|_rels/|docProps/|word/|ppt/|xl/|"
    rb"mimetypeapplication/(?:vnd\.oasis\.opendocument|epub))",
    re.S,
)
# Servers also give these types to HTML and to CSV, so they count only for other bytes.
_OLDER = ("application/msword", "application/vnd.ms-excel", "application/vnd.ms-powerpoint")
_ENCRYPTED_PART = "EncryptedPackage".encode("utf-16-le")
_PROPERTIES = ("docProps/core.xml", "meta.xml")
_TITLE = ".//{http://purl.org/dc/elements/1.1/}title"
_ENCRYPTED = "the document is encrypted"


def parse_office(start: bytes, document: Document) -> Parsed:
    """A file of another kind has no content and no error, unless its type promised more."""
    parsed = Parsed(readable=True)
    try:
        page = _of_archive(document, parsed) if sniffing.is_zip(start) else _of_file(document)
    except anydoc.EncryptedError:
        return Parsed(error=_ENCRYPTED)
    except anydoc.ConvertError as error:
        return Parsed(error=str(error)[:200])
    except etree.XMLSyntaxError as error:
        return Parsed(error=f"a part is malformed: {error.msg}"[:200])
    except (zipfile.BadZipFile, zlib.error, NotImplementedError, LookupError, ValueError):
        if _FIRST_PART.match(start):
            return Parsed(error="the archive is damaged")
        page = None
    if not page:
        is_promised = media_type_of(document.content_type) in (*OFFICE_TYPES, *_OLDER, PDF_TYPE)
        return Parsed(error="the file is not what its type says" if is_promised else None)
    write_content(page.html, document, parsed)
    parsed.partial, parsed.warning = page.is_cut, None if page.has_text else "empty"
    return parsed


def _of_archive(document: Document, parsed: Parsed) -> Page | None:
    with zipfile.ZipFile(document.path or io.BytesIO(document.data)) as archive:
        kind = _format_of(archive)
        if not kind:
            return None
        parts = [part for part in archive.infolist() if office_xml.is_read(part.filename)]
        if sum(part.file_size for part in parts) > MAX_XML:
            raise anydoc.ConvertError(f"it unpacks to more than {MAX_XML // 10**6} MB of XML")
        if b"encryption-data" in _part(archive, "META-INF/manifest.xml", MAX_PROPERTIES):
            raise anydoc.EncryptedError
        parsed.title = _title(archive)
        if kind == "ods" or WORKBOOK in archive.NameToInfo:
            return html_of_sheets(archive)
        data = body_of(document) if kind == "xlsx" else office_xml.edited_archive(archive)
    return html_of(anydoc.to_document(data, kind))


def _of_file(document: Document) -> Page | None:
    """An rtf, or a doc, an xls or a ppt."""
    data = body_of(document)
    if sniffing.is_compound_file(data) and _ENCRYPTED_PART in data:
        raise anydoc.EncryptedError
    kind = anydoc.format_from_bytes(data)
    if kind in ("rtf", "xlsx"):
        data = office_xml.edited_rtf(data) if kind == "rtf" else office_xml.edited_xls(data)
    return html_of(anydoc.to_document(data, kind)) if kind and kind != "pdf" else None


def _format_of(archive: zipfile.ZipFile) -> "anydoc.Format | None":
    names = archive.namelist()
    if "[Content_Types].xml" in names:
        folders = {name.partition("/")[0] for name in names}
        return next((kind for folder, kind in _BY_FOLDER.items() if folder in folders), None)
    mimetype = _part(archive, "mimetype", 100)
    return _BY_MIMETYPE.get(mimetype.strip().removesuffix(b"-template"))


def _title(archive: zipfile.ZipFile) -> str | None:
    """Properties that cannot be read cost the title alone."""
    for name in (*_PROPERTIES, *(each for each in archive.namelist() if each.endswith(".opf"))):
        try:
            title = office_xml.tree_of(_part(archive, name, MAX_PROPERTIES)).findtext(_TITLE)
        except etree.XMLSyntaxError:
            continue
        return as_field(title)
    return None


def _part(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    """Its first bytes; none if it is missing, damaged or encrypted."""
    try:
        with archive.open(name) as part:
            return part.read(limit)
    except Exception:  # each method of compression has errors of its own
        return b""
