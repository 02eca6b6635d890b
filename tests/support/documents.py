"""Small PDFs and office files, with the parts that their standards require."""

import io
import lzma
import zipfile
from pathlib import Path

DOCX_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
OCTETS = "application/octet-stream"

_SCHEMAS = "http://schemas.openxmlformats.org"
_RELATION = f"{_SCHEMAS}/officeDocument/2006/relationships"
_OPEN = "urn:oasis:names:tc:opendocument:xmlns"
_DC = 'xmlns:dc="http://purl.org/dc/elements/1.1/"'
_WORD = f'xmlns:w="{_SCHEMAS}/wordprocessingml/2006/main" xmlns:r="{_RELATION}"'


def pdf(text="", size=200):
    """Without text it has only a picture, as a scan has."""
    picture = "BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
    stream = f"BT /F 12 Tf 20 99 Td ({text}) Tj ET" if text else picture
    return f"""%PDF-1.4
        1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
        2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
        3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 {size} {size}]/Contents 4 0 R/Resources
            <</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
        4 0 obj <</Length {len(stream)}>>\nstream\n{stream}\nendstream endobj
        trailer <</Root 1 0 R>>""".encode()


def respelled(data, letters):
    """The PDF, with its fonts saying that their A, B, C and so on are these letters."""
    pairs = "".join(f"<{at:x}><{ord(letter):04x}>" for at, letter in enumerate(letters, 65))
    stream = f"{len(letters)} beginbfchar {pairs} endbfchar"
    table = f"99 0 obj <</Length {len(stream)}>>\nstream\n{stream}\nendstream endobj\ntrailer"
    return data.replace(b"/Type1", b"/Type1/ToUnicode 99 0 R").replace(b"trailer", table.encode())


def slow_pdf():
    """Takes many minutes to read, since each of its pages draws the same 100,000 lines."""
    stream = "0 0 m 9 9 l S\n" * 100_000
    return f"""%PDF-1.4
        1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
        2 0 obj <</Type/Pages/Kids[{"3 0 R " * 20_000}]/Count 20000>> endobj
        3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Contents 4 0 R>> endobj
        4 0 obj <</Length {len(stream)}>>\nstream\n{stream}\nendstream endobj
        trailer <</Root 1 0 R>>""".encode()


def archive(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, content in parts.items():
            method = zipfile.ZIP_STORED if name == "mimetype" else zipfile.ZIP_DEFLATED
            file.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def understated(data, name):
    """The archive, with its index saying that this part unpacks to 1,000 bytes."""
    size_at = data.rindex(name.encode()) - 22
    return data[:size_at] + (1000).to_bytes(4, "little") + data[size_at + 4 :]


def paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def docx(body, title="", parts=None):
    document = f"<w:document {_WORD}><w:body>{body}</w:body></w:document>"
    return _package("word/document.xml", document, title, parts or {})


def pptx(text, title=""):
    names = (
        f'xmlns:p="{_SCHEMAS}/presentationml/2006/main" '
        f'xmlns:a="{_SCHEMAS}/drawingml/2006/main" xmlns:r="{_RELATION}"'
    )
    slides = '<p:sldIdLst><p:sldId id="256" r:id="r"/></p:sldIdLst>'
    shape = f"<p:sp><p:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>"
    slide = f"<p:sld {names}><p:cSld><p:spTree>{shape}</p:spTree></p:cSld></p:sld>"
    parts = {
        "ppt/_rels/presentation.xml.rels": _relation("slide", "slides/slide1.xml"),
        "ppt/slides/slide1.xml": slide,
    }
    presentation = f"<p:presentation {names}>{slides}</p:presentation>"
    return _package("ppt/presentation.xml", presentation, title, parts)


def xlsx(rows, title=""):
    names = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{_RELATION}"'
    cell = '<c t="inlineStr"><is><t>{}</t></is></c>'
    data = "".join(f"<row>{''.join(map(cell.format, row))}</row>" for row in rows)
    parts = {
        "xl/_rels/workbook.xml.rels": _relation("worksheet", "worksheets/sheet1.xml"),
        "xl/worksheets/sheet1.xml": f"<worksheet {names}><sheetData>{data}</sheetData></worksheet>",
    }
    sheets = '<sheets><sheet name="Sheet" sheetId="1" r:id="r"/></sheets>'
    return _package("xl/workbook.xml", f"<workbook {names}>{sheets}</workbook>", title, parts)


def odt(body, title="", encrypted=False, styles="", kind="text"):
    names = (
        f'xmlns:office="{_OPEN}:office:1.0" xmlns:text="{_OPEN}:text:1.0" '
        f'xmlns:table="{_OPEN}:table:1.0" xmlns:draw="{_OPEN}:drawing:1.0" {_DC} '
        f'xmlns:svg="{_OPEN}:svg-compatible:1.0" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'xmlns:style="{_OPEN}:style:1.0"'
    )
    text = f"<office:automatic-styles>{styles}</office:automatic-styles>"
    text += f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    meta = f"<office:meta><dc:title>{title}</dc:title></office:meta>"
    cipher = "<m:encryption-data/>" if encrypted else ""
    entry = f'<m:file-entry m:full-path="content.xml">{cipher}</m:file-entry>'
    parts = {
        "mimetype": f"application/vnd.oasis.opendocument.{kind}",
        "content.xml": f"<office:document-content {names}>{text}</office:document-content>",
        "meta.xml": f"<office:document-meta {names}>{meta}</office:document-meta>",
        "META-INF/manifest.xml": f'<m:manifest xmlns:m="{_OPEN}:manifest:1.0">{entry}</m:manifest>',
    }
    return archive(parts)


def ods(rows):
    return odt(f'<table:table table:name="Sheet">{rows}</table:table>', kind="spreadsheet")


def epub(body, title=""):
    container = (
        '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>'
        '<rootfile full-path="book.opf"/></rootfiles></container>'
    )
    book = (
        f'<package xmlns="http://www.idpf.org/2007/opf" {_DC}>'
        f"<metadata><dc:title>{title}</dc:title></metadata>"
        '<manifest><item id="a" href="a.xhtml" media-type="application/xhtml+xml"/></manifest>'
        '<spine><itemref idref="a"/></spine></package>'
    )
    page = f'<html xmlns="http://www.w3.org/1999/xhtml"><body>{body}</body></html>'
    parts = {"META-INF/container.xml": container, "book.opf": book, "a.xhtml": page}
    return archive({"mimetype": "application/epub+zip"} | parts)


def older(suffix):
    """A doc, an xls or a ppt that LibreOffice wrote. The sheet's second row is collapsed."""
    return lzma.decompress((Path(__file__).parent / f"files/report.{suffix}.xz").read_bytes())


def _package(name, main_part, title, parts):
    core = f"<coreProperties {_DC}><dc:title>{title}</dc:title></coreProperties>"
    required = {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types"/>',
        "_rels/.rels": _relation("officeDocument", name),
        "docProps/core.xml": core,
        name: main_part,
    }
    return archive(required | parts)


def _relation(kind, target):
    relation = f'<Relationship Id="r" Type="{_RELATION}/{kind}" Target="{target}"/>'
    names = f'xmlns="{_SCHEMAS}/package/2006/relationships"'
    return f"<Relationships {names}>{relation}</Relationships>"
