"""Reads an HTML page: its metadata, its links and its content."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from crawld.model import url as urls
from crawld.model.parsing import MAX_FIELD, MAX_PAGE, Document, Options, Parsed
from crawld.model.robots import directives
from crawld.parse import charset
from crawld.parse.content import read_content
from crawld.parse.css import css_references
from crawld.parse.links import Links
from crawld.parse.refs import page_refs
from crawld.parse.skim import skim

_REFRESH = re.compile(r"""\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""", re.I)
_SRCSET = re.compile(r"[\s,]*+(\S++)(?:(?<=,)|[^,]*+)")
_ASSET_RELS = {"stylesheet", "icon", "apple-touch-icon", "manifest", "preload", "modulepreload"}
_ASSETS = (
    "img,source,script[src],link[href],style,[style],video,audio,track,embed,object,image,"
    "input[src],[background]"
)


def parse_html(data: bytes, document: Document) -> Parsed:
    options = document.options
    encoding = charset.of_html(data, document.content_type)
    source = charset.decode(data, encoding)
    skimmed = None if _needs_tree(options) else skim(source)
    references, markup = skimmed or ([], source)
    tree = LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)
    base = _base(tree, document.url)
    links = Links(base, options.drop_params, encoding)
    parsed = Parsed(title=_title(tree), language=_language(tree), readable=True)

    references += [a.attrs.get("href") or "" for a in tree.css("a[href]")]
    for tag, attribute in (("area", "href"), ("frame", "src"), ("iframe", "src")):
        references += filter(None, [node.attrs.get(attribute) for node in tree.tags(tag)])
    for meta in tree.tags("meta"):
        references += _read_meta(meta, parsed, options.agent)
    for link in tree.tags("link"):
        if "canonical" in _rels(link) and (href := link.attrs.get("href")):
            parsed.canonical = parsed.canonical or _field(links.absolute(href))
    parsed.links = links.resolve(references)
    if options.assets:
        parsed.assets = links.resolve(r for r in _assets(tree) if r and not r.startswith("data:"))
    parsed.skipped = links.skipped

    if options.refs:
        whole = not document.cut and len(data) < MAX_PAGE
        parsed.refs = page_refs(tree, Links(base, options.drop_params, encoding), parsed, whole)
    read_content(tree, source, base, options, parsed)
    return parsed


def _needs_tree(options: Options) -> bool:
    chosen = options.main or options.drop or options.fields or options.fingerprint
    return bool(chosen) or options.assets or options.content in ("text", "markdown")


def _base(tree: LexborHTMLParser, url: str) -> str:
    for base in tree.tags("base"):
        if "href" in base.attrs:
            try:
                resolved = urls.resolve(base.attrs.get("href") or "", url)
            except ValueError:
                break
            return url if resolved.startswith(("data:", "javascript:")) else resolved
    return url


def _title(tree: LexborHTMLParser) -> str | None:
    for title in tree.tags("title"):
        ancestor = title.parent
        while ancestor and ancestor.tag != "svg":  # a drawing's title is not the page's
            ancestor = ancestor.parent
        if not ancestor:
            return _field(title.text())
    return None


def _language(tree: LexborHTMLParser) -> str | None:
    attributes = tree.root.attributes if tree.root else {}
    return _field(attributes.get("lang") or attributes.get("xml:lang"))


def _field(text: str | None) -> str | None:
    return " ".join(text.split())[:MAX_FIELD] or None if text else None


def _read_meta(meta: LexborNode, parsed: Parsed, agent: str) -> list[str]:
    """Note what a <meta> says about the page, and return the link in it, if any."""
    attributes = meta.attributes
    content = attributes.get("content")
    if not content:
        return []
    name = (attributes.get("name") or attributes.get("http-equiv") or "").strip().lower()
    if name == "description":
        parsed.description = parsed.description or _field(content)
    elif name == "content-language":
        parsed.language = parsed.language or _field(content)
    elif name in ("robots", agent):
        noindex, nofollow = directives([content], agent)
        parsed.noindex |= noindex
        parsed.nofollow |= nofollow
    elif name == "refresh" and (match := _REFRESH.match(content)):
        return list(filter(None, match.groups()))
    return []


def _rels(link: LexborNode) -> list[str]:
    return (link.attrs.get("rel") or "").lower().split()


def _assets(tree: LexborHTMLParser) -> Iterator[str | None]:
    for node in tree.css(_ASSETS):
        get = node.attributes.get
        yield from css_references(node.text() if node.tag == "style" else get("style") or "")
        yield get("background")
        if node.tag == "link":
            yield get("href") if _ASSET_RELS.intersection(_rels(node)) else None
        elif node.tag == "image":
            yield get("href") or get("xlink:href")
        elif node.tag not in ("iframe", "frame"):
            yield from (get("src"), get("poster"), get("data") if node.tag == "object" else None)
            yield from (url.rstrip(",") for url in _SRCSET.findall(get("srcset") or ""))
