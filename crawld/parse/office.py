"""The title and content of an office file: a zip archive of XML, from Office or OpenDocument.

anydoc is asked only for its document model, which is built in this process. Its functions that
can send a file to a hosted OCR service are never called.
"""

import io
import re
import zipfile
from typing import Literal
from xml.etree import ElementTree

import msgspec

from crawld.model import sniffing
from crawld.model.http import media_type_of
from crawld.model.parsing import OFFICE_TYPES, PDF_TYPE, Context, Document, Options, Parsed
from crawld.parse.body import body_of
from crawld.parse.digests import note_fingerprint
from crawld.parse.html import parse_html
from crawld.parse.metadata import as_field
from crawld.runtime.regex import regex

Format = Literal["docx", "pptx", "xlsx", "odt", "odp", "ods"]

MAX_XML = 50_000_000  # bytes, unpacked; anydoc takes up to fifty times that in memory
MAX_PROPERTIES = 1_000_000  # bytes of the part that has the title

_BY_FOLDER: dict[str, Format] = {"word": "docx", "ppt": "pptx", "xl": "xlsx"}
_BY_MIMETYPE: dict[bytes, Format] = {
    b"application/vnd.oasis.opendocument.text": "odt",
    b"application/vnd.oasis.opendocument.presentation": "odp",
    b"application/vnd.oasis.opendocument.spreadsheet": "ods",
}
# A cut archive has lost its list of parts, but the name of the first one follows 30 bytes in.
_FIRST_PART = regex(
    rb"PK.{28}(?:\[Content_Types]\.xml|_rels/|docProps/|word/|ppt/|xl/|"
    rb"mimetypeapplication/vnd\.oasis\.opendocument)",
    re.S,
)
_ENCRYPTED_PART = "EncryptedPackage".encode("utf-16-le")
_PROPERTIES = ("docProps/core.xml", "meta.xml")
_TITLE = ".//{http://purl.org/dc/elements/1.1/}title"
_ENCRYPTED = "the document is encrypted"


def parse_office(start: bytes, document: Document) -> Parsed:
    """An archive of another kind has no content and no error, unless its type promised more."""
    is_promised = media_type_of(document.content_type) in (*OFFICE_TYPES, PDF_TYPE)
    not_office = Parsed(error="the file is not what its type says" if is_promised else None)
    if sniffing.is_compound_file(start):
        return Parsed(error=_ENCRYPTED) if _ENCRYPTED_PART in body_of(document) else not_office
    try:
        with zipfile.ZipFile(document.path or io.BytesIO(document.data)) as archive:
            kind = _format_of(archive)
            if not kind:
                return not_office
            unpacked = sum(part.file_size for part in archive.infolist() if _is_xml(part))
            title = _title(archive)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return Parsed(error="the archive is damaged") if _FIRST_PART.match(start) else not_office
    if unpacked > MAX_XML:
        return Parsed(error=f"the document unpacks to more than {MAX_XML // 10**6} MB of XML")
    return _convert(document, kind, title)


def _convert(document: Document, kind: Format, title: str | None) -> Parsed:
    import anydoc  # slow to load, and most archives do not get this far

    from crawld.parse.office_html import html_of

    try:
        page = html_of(anydoc.to_document(body_of(document), kind))
    except anydoc.EncryptedError:
        return Parsed(error=_ENCRYPTED)
    except anydoc.ConvertError as error:
        return Parsed(error=str(error)[:200])
    parsed = Parsed(readable=True, title=title, partial=page.is_cut)
    parsed.warning = None if page.has_text else "empty"
    as_page = _as_page(page.html, document)
    parsed.exact_hash = as_page.exact_hash
    parsed.words_hash = as_page.words_hash
    parsed.length, parsed.ends = as_page.length, as_page.ends
    parsed.source_hash = as_page.source_hash
    parsed.chunks = as_page.chunks
    as_text = msgspec.structs.replace(document.options, content="text")
    note_fingerprint(parsed, msgspec.json.decode(as_page.content), as_text)
    if document.options.content in ("text", "markdown"):
        parsed.content = as_page.content
    return parsed


def _as_page(html: str, document: Document) -> Parsed:
    """Its content, written as a web page's would be. The job's selectors do not apply."""
    wanted = document.options
    options = Options(
        content="markdown" if wanted.content == "markdown" else "text",
        part="page",
        markdown_links=wanted.markdown_links,
        markdown_images=wanted.markdown_images,
        fingerprint=wanted.fingerprint,
        chunk_chars=wanted.chunk_chars,
        ignore=wanted.ignore,
    )
    page = msgspec.structs.replace(
        document, content_type="text/html; charset=utf-8", options=options, context=Context()
    )
    return parse_html(html.encode(), page)


def _format_of(archive: zipfile.ZipFile) -> Format | None:
    names = archive.namelist()
    if "[Content_Types].xml" in names:
        folders = {name.partition("/")[0] for name in names}
        return next((kind for folder, kind in _BY_FOLDER.items() if folder in folders), None)
    mimetype = _part(archive, "mimetype", 100)
    return _BY_MIMETYPE.get(mimetype.strip().removesuffix(b"-template"))


def _title(archive: zipfile.ZipFile) -> str | None:
    """Properties that cannot be read cost the title alone."""
    for name in _PROPERTIES:
        try:
            title = ElementTree.fromstring(_part(archive, name, MAX_PROPERTIES)).findtext(_TITLE)
        except (ElementTree.ParseError, LookupError, ValueError):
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


def _is_xml(part: zipfile.ZipInfo) -> bool:
    return part.filename.endswith((".xml", ".rels"))
