"""A page's content as the job wants it: text, Markdown or HTML, whole or only its main part."""

import contextlib
import hashlib
import re
from html import escape

import msgspec
from ada_url import join_url
from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawld.model.parsing import MAX_FIELD, Options, Parsed, split_field
from crawld.parse.main_content import main_parts
from crawld.parse.text import text_of

_ESCAPE = "\ufdd2"  # stands for a backslash, which the converter would double
_URL_ATTRIBUTES = ("href", "src")


def read_content(
    tree: LexborHTMLParser, source: str, base: str, options: Options, parsed: Parsed
) -> None:
    """Fill in the fields, the content and, for a feed, its fingerprint. Alters the tree."""
    for name, field in options.fields.items():
        value = _field(tree, field, base)
        parsed.fields[name] = value and value[:MAX_FIELD]
    parsed.main_missing = bool(options.main and not tree.css_first(options.main))
    kind = options.content
    chosen = bool(options.main or options.drop)
    parts = [tree.body] if tree.body else []
    if chosen or options.fingerprint or kind == "markdown":
        parts = main_parts(tree, options.main, options.drop)
    if kind == "markdown":
        parsed.content = msgspec.json.encode(_markdown(parts, base) or _text(parts))
    elif kind == "text":
        parsed.content = msgspec.json.encode(_text(parts))
    else:
        if kind == "html":
            html = "\n".join(part.html or "" for part in parts) if chosen else source
            parsed.content = msgspec.json.encode(html)
        if options.fingerprint:
            main = "".join(part.html or "" for part in parts) if kind == "html" else _text(parts)
            parsed.fingerprint = fingerprint(parsed, main.encode())


def fingerprint(parsed: Parsed, content: bytes) -> str:
    """Of what the change feed compares."""
    about = (parsed.title, parsed.description, parsed.language, parsed.canonical, parsed.fields)
    return hashlib.sha256(msgspec.json.encode(about) + content).hexdigest()[:32]


def _text(parts: list[LexborNode]) -> str:
    return "\n".join(filter(None, map(text_of, parts)))


def _field(tree: LexborHTMLParser, field: str, base: str) -> str | None:
    selector, attribute = split_field(field)
    for node in tree.css(selector):
        if attribute is None:
            return " ".join(text_of(node.clone()).split())
        if attribute in node.attrs:
            value = node.attrs.get(attribute) or ""
            return _absolute(value, base) if attribute in _URL_ATTRIBUTES else value
    return None


def _absolute(reference: str, base: str) -> str:
    with contextlib.suppress(ValueError):
        return join_url(base, reference)
    return reference


def _markdown(parts: list[LexborNode], base: str) -> str:
    from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

    for part in parts:
        for node in part.css("a[href],img[src]"):
            name = "href" if node.tag == "a" else "src"
            url = _absolute(node.attrs.get(name) or "", base)
            if url.startswith(("data:", "javascript:")):
                del node.attrs[name]
            else:
                node.attrs[name] = url
            if "title" in node.attrs:
                del node.attrs["title"]
        _mark_code(part)
    options = ConversionOptions(
        escape_asterisks=True,
        extract_metadata=False,
        compact_tables=True,
        autolinks=False,
        preprocessing=PreprocessingOptions(enabled=False),  # `main_parts` has chosen already
    )
    texts = (convert(_as_prose(_whole(part)), options).content or "" for part in parts)
    return "\n\n".join(filter(None, map(str.strip, texts))).replace(_ESCAPE, "\\")


def _mark_code(root: LexborNode) -> None:
    """Say in plain HTML what documentation generators say with classes."""
    for node in root.css("dt.sig"):
        node.inner_html = f"<code>{escape(node.text().strip())}</code>"
    for node in root.css("div[class^=highlight-]"):
        language = (node.attrs.get("class") or "").split()[0].removeprefix("highlight-")
        for pre in node.css("pre") if language not in ("default", "none", "text") else ():
            pre.attrs["class"] = f"language-{language}"


def _whole(node: LexborNode) -> str:
    """Its HTML, in a form that means the same on its own."""
    in_table = node.tag in ("thead", "tbody", "tfoot", "tr")
    return f"<table>{node.html}</table>" if in_table else node.html or ""


def _as_prose(html: str) -> str:
    """Outside code, line breaks mean nothing, and text must not turn into a tag or a link."""
    pieces = re.split(r"(<pre\b.*?</pre>|<code\b.*?</code>)", html, flags=re.S)
    for place, piece in enumerate(pieces):
        if not piece.startswith("<pre"):
            piece = re.sub(r"\s*\n\s*", " ", piece)
        pieces[place] = (
            piece if place % 2 else re.sub(r"&lt;[A-Za-z/!]|\]\(", _ESCAPE + r"\g<0>", piece)
        )
    return "".join(pieces)
