"""Finds a page's encoding as the HTML standard does, and decodes as the Encoding standard does.

Encodings go by the standard's lower-case names.
"""

import codecs
import re
from functools import cache

import webencodings

PRESCAN = 64 * 1024  # the standard asks for 1 KiB, but a browser heeds a later <meta> as well

_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_BE, "utf-16be"),
    (codecs.BOM_UTF16_LE, "utf-16le"),
)
# The web's encodings are supersets of the Python codecs that have their names.
_CODECS = {
    "shift_jis": "cp932",
    "euc-kr": "cp949",
    "gbk": "gb18030",
    "big5": "big5hkscs",
    "iso-2022-jp": "iso2022_jp_ext",
}
_C1 = "".join(bytes([b]).decode("cp1252", "ignore") or chr(b) for b in range(256))

_HEADER = re.compile(r""";\s*charset\s*=\s*["']?([^\s"';,]+)""", re.I)
_DECLARED = re.compile(rb"""<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]+)|@charset "([\w.:-]+)";""")
_MARKUP = re.compile(rb"<(?:(!--)|(meta)[\s/]|(/?[a-z][^\s>]*+)|[!/?])", re.I)
_ATTRIBUTE = re.compile(
    rb"""[\s/]*+([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|([^\s>]*+)))?"""
)
_IN_CONTENT = re.compile(rb"""charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;"'][^\s;]*))?""", re.I)
_TEXT_ELEMENTS = (b"script", b"style", b"textarea", b"title", b"xmp")


def of_html(data: bytes, content_type: str = "") -> str:
    stated = _stated(data, content_type)
    return stated or _prescan(data[:1024]) or _prescan(data[:PRESCAN]) or _fallback(data)


def of_text(data: bytes, content_type: str = "") -> str:
    return _stated(data, content_type) or _fallback(data)


def decode(data: bytes, encoding: str) -> str:
    if encoding == "windows-1252":
        return codecs.charmap_decode(data, "strict", _C1)[0]
    return codec_of(encoding).decode(data, "replace")[0].removeprefix("\ufeff")


@cache
def codec_of(encoding: str) -> codecs.CodecInfo:
    if encoding in _CODECS:
        return codecs.lookup(_CODECS[encoding])
    return webencodings.lookup(encoding).codec_info  # type: ignore[no-any-return]


def by_bom(data: bytes) -> str | None:
    return next((name for bom, name in _BOMS if data.startswith(bom)), None)


def _stated(data: bytes, content_type: str) -> str | None:
    header = _HEADER.search(content_type)
    return by_bom(data) or (_named(header[1]) if header else None)


def _named(label: str) -> str | None:
    encoding = webencodings.lookup(label)
    return encoding.name if encoding and encoding.name != "replacement" else None


def _named_within(label: bytes) -> str | None:
    """A label that could be read as ASCII cannot be right about UTF-16."""
    name = _named(label.decode("latin-1"))
    if name in ("utf-16be", "utf-16le"):
        return "utf-8"
    return "windows-1252" if name == "x-user-defined" else name


def _fallback(data: bytes) -> str:
    match = _DECLARED.match(data[:1024])
    if match and (name := _named_within(match[1] or match[2])):
        return name
    if data.isascii():
        return "windows-1252"
    try:
        codecs.utf_8_decode(data, "strict", False)  # not final: the body may have been cut
    except UnicodeDecodeError:
        return "windows-1252"
    return "utf-8"


def _prescan(data: bytes) -> str | None:
    """The HTML standard's "prescan a byte stream to determine its encoding"."""
    lowered = data.lower()
    last = lowered.rfind(b"charset")
    position = 0
    while position <= last and (markup := _MARKUP.search(lowered, position)):
        comment, meta, tag = markup.groups()
        position = markup.end()
        if meta or tag:
            attributes: dict[bytes, bytes] = {}
            while attribute := _ATTRIBUTE.match(lowered, position):
                attributes.setdefault(attribute[1], b"".join(attribute.groups(b"")[1:]))
                position = attribute.end()
            if meta and position < len(lowered) and (name := _from_meta(attributes)):
                return name
            # Past the prescan proper, only a real element counts, not one in a script.
            if tag not in _TEXT_ELEMENTS or position < 1024:
                continue
        end = b"-->" if comment else b"</" + tag if tag else b">"
        position = lowered.find(end, position - 2 if comment else position)
        if position < 0:
            break
    return None


def _from_meta(attributes: dict[bytes, bytes]) -> str | None:
    if b"charset" in attributes:
        return _named_within(attributes[b"charset"])
    if attributes.get(b"http-equiv") != b"content-type":
        return None
    match = _IN_CONTENT.search(attributes.get(b"content", b""))
    return _named_within(b"".join(match.groups(b""))) if match else None
