"""Edits an office file before anydoc reads it, since that keeps what is hidden and levels scripts.

Hidden text and slides are taken out. Raised and lowered text is put between marks.
"""

import io
import re
from contextlib import suppress
from typing import Any
from zipfile import ZipFile

from lxml import etree

from crawld.runtime.regex import regex

Element = Any  # lxml's stubs make a parent and a tag harder to use than they are

RAISED, LOWERED, LEVEL = "\ufde0", "\ufde1", "\ufde2"  # noncharacters

_OFF = ("0", "false", "off")
_TEXT_PART = regex(r"word/(?:document\d*|footnotes|endnotes)\.xml|ppt/slides/[^/]+|content\.xml")
_SLIDE_RELATIONS = regex(r"(ppt/slides/)_rels/(.+)\.rels")
_SCRIPT_TAG = regex(rb"(<su([pb])(?: [^<>]*)?(?<!/)>)([^<]+)(?=</su)")  # in an e-book
_NEEDS_EDIT = regex(
    rb"vanish|vertAlign|[rp]Style|baseline=|show=|text-position|display=|visibility="
)
_RTF_RUN = regex(rb"(?<!\\)\{([^{}]{0,400}?(?<!\\)\\(v|super|sub)1?(?![a-z0-9]) ?)([^{}]*+)\}")
# A row's record in an xls, up to the flags of one that is folded away in an outline.
_FOLDED_ROW = regex(
    rb"(\x08\x02\x10\x00.{12})([\x21-\x27\x31-\x37\x61-\x67\x71-\x77\xa1-\xa7\xe1-\xe7])\x01", re.S
)


def tree_of(xml: bytes) -> Element:
    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False, huge_tree=True))


def attribute(node: Element, name: str) -> str:
    """In whichever namespace."""
    return next((str(value) for key, value in node.items() if key.endswith("}" + name)), "")


def edited_archive(archive: ZipFile) -> bytes:
    """Without its pictures and the like, which are not read."""
    names = archive.namelist()
    looks: dict[str, Looks] = {}
    for name in {"word/styles.xml", "styles.xml"}.intersection(names):
        with suppress(etree.XMLSyntaxError):
            looks = _looks_by_style(tree_of(archive.read(name)))
    file = io.BytesIO()
    with ZipFile(file, "w") as copy:
        for name in dict.fromkeys(names):
            data = archive.read(name) if is_read(name) else b""
            if _TEXT_PART.fullmatch(name) and _NEEDS_EDIT.search(data):
                root = tree_of(data)
                _edit(root, looks | _looks_by_style(root))
                data = etree.tostring(root, encoding="utf-8")
            elif name.endswith("html"):
                data = _SCRIPT_TAG.sub(_with_mark, data)
            elif slide := _SLIDE_RELATIONS.fullmatch(name):
                is_hidden = tree_of(archive.read(slide[1] + slide[2])).get("show") in _OFF
                data = b"<Relationships/>" if is_hidden else data  # or its notes would stay
            copy.writestr(name, data)
    return file.getvalue()


def is_read(name: str) -> bool:
    """Whether a part of that name may hold text."""
    return name.endswith((".xml", ".rels", ".xhtml", ".html", ".htm", ".opf", ".css", "mimetype"))


def _with_mark(tag: re.Match[bytes]) -> bytes:
    opening = ord(RAISED if tag[2] == b"p" else LOWERED)
    return b"%b&#%d;%b&#%d;" % (tag[1], opening, tag[3], ord(LEVEL))


def edited_rtf(data: bytes) -> bytes:
    def edited(run: re.Match[bytes]) -> bytes:
        if run[2] == b"v":
            return b"{}"
        opening = ord(RAISED if run[2] == b"super" else LOWERED)
        return rb"{%b{\uc0\u%d}%b{\uc0\u%d}}" % (run[1], opening, run[3], ord(LEVEL))

    return _RTF_RUN.sub(edited, data)


def edited_xls(data: bytes) -> bytes:
    return _FOLDED_ROW.sub(lambda row: row[1] + bytes([row[2][0] & ~0x20, 1]), data)


Looks = dict[str, str]  # what properties say of `hidden` and `script`; empty for no


def _looks(holder: Element) -> Looks:
    """Of a style or a run, by its own properties."""
    looks = {}
    for node in holder.iterchildren("{*}rPr", "{*}text-properties", "{*}drawing-page-properties"):
        if attribute(node, "display") == "none" or attribute(node, "visibility") == "hidden":
            looks["hidden"] = "yes"
        for vanish in node.iterchildren("{*}vanish"):
            looks["hidden"] = "" if attribute(vanish, "val") in _OFF else "yes"
        places = [attribute(each, "val") for each in node.iterchildren("{*}vertAlign")]
        if place := "".join(places) or node.get("baseline") or attribute(node, "text-position"):
            mark = LOWERED if place.startswith(("sub", "-")) else RAISED
            looks["script"] = "" if place.startswith(("0", "baseline")) else mark
    return looks


def _looks_by_style(root: Element) -> dict[str, Looks]:
    styles = root.iter("{*}style")
    return {attribute(each, "styleId") or attribute(each, "name"): _looks(each) for each in styles}


def _edit(root: Element, styles: dict[str, Looks]) -> None:
    if root.get("show") in _OFF:
        for shapes in list(root.iter("{*}spTree")):
            shapes.clear()
    for node in list(root.iter("{*}r", "{*}span", "{*}p", "{*}h", "{*}page")):
        names = [attribute(node, "style-name")]
        if node.tag.endswith("}r"):
            paragraph = next(node.iterancestors("{*}p"), node)
            named = (paragraph.find("{*}pPr/{*}pStyle"), node.find("{*}rPr/{*}rStyle"))
            names = [attribute(each, "val") for each in named if each is not None]
        looks = {key: value for name in names for key, value in styles.get(name, {}).items()}
        looks |= _looks(node)
        if looks.get("hidden"):
            node.clear(keep_tail=True)
        elif script := looks.get("script"):
            for text in (node, *node.iterchildren("{*}t")):
                if text.text and text.text.strip():
                    text.text = f"{script}{text.text}{LEVEL}"
