"""Reads sitemaps (XML, index or text) and feeds (RSS, Atom), gzipped or not.

The XML is streamed, no entity is expanded and nothing is fetched. Namespaces are ignored,
because sites get them wrong.
"""

import contextlib
import re
from itertools import chain, islice

from lxml import etree

from crawld.model import sitemaps
from crawld.model.dates import seconds_in
from crawld.model.parsing import Options, Parsed
from crawld.model.url import MAX_LENGTH, resolve
from crawld.parse.body import gunzipped
from crawld.parse.decoding import text_of_body
from crawld.parse.link_report import plain_refs
from crawld.parse.links import Links
from crawld.runtime.regex import regex

MAX_LASTMOD = 50  # characters

_DATED = ("item", "entry", "sitemap")
_DATES = ("lastmod", "updated", "modified", "published", "pubdate", "date")
_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_ROOT = regex(rb"<!--.*?(?:-->|\Z)|<(?:[\w.-]+:)?(urlset|sitemapindex|rss|feed|RDF)[\s>/]", re.S)
_URL_LINE = regex(r"^[ \t]*(https?://[^\r\n]+)", re.I | re.M)
# Sites forget to escape the & in queries. Escaping it also turns any entity into plain text.
_LOOSE_AMPERSAND = regex(
    rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});)",
    re.S,
)


def parse_sitemap(data: bytes, url: str, options: Options) -> Parsed:
    data = text_of_body(gunzipped(data, sitemaps.MAX_SIZE)).encode().lstrip()
    found = _Entries(url)
    # From the root on: without its DOCTYPE a document has no entities, and sites put junk first.
    root = next((match for match in _ROOT.finditer(data) if match[1]), None)
    if root:
        _read_xml(data[root.start() :], found)
    elif data.startswith(b"<"):
        return Parsed(error="not a sitemap or a feed")
    else:
        found.pages = _URL_LINE.findall(data.decode(errors="replace").replace("\r", "\n"))
    links = Links(url, options.drop_params)
    pages = links.resolve([*found.pages, *found.translations], sitemaps.MAX_URLS)
    wanted = islice(found.lastmods.items(), sitemaps.MAX_URLS if options.lastmods else 0)
    uncounted = links.uncounted()
    lastmods = {page: date for loc, date in wanted for page in uncounted.resolve([loc])}
    dates = _dates_of(found, uncounted) if options.dates else {}
    found.pages = []  # lxml keeps its target until the next full collection
    found.translations = {}
    found.lastmods = {}
    found.dates = []
    return Parsed(
        links=pages,
        refs=plain_refs(pages, options),
        sitemaps=links.resolve(found.sitemaps, sitemaps.MAX_URLS),
        skipped=links.skipped,
        is_sitemap=True,
        lastmods=lastmods,
        is_feed=root is not None and root[1] not in (b"urlset", b"sitemapindex"),
        dates=dates,
    )


def _dates_of(found: "_Entries", links: Links) -> dict[str, int]:
    """The latest for each URL."""
    dates: dict[str, int] = {}
    for reference, text in islice(chain(found.lastmods.items(), found.dates), sitemaps.MAX_URLS):
        seconds = int(seconds_in(text) or 0)
        for url in links.resolve_one(reference) if seconds > 0 else ():
            dates[url] = max(seconds, dates.get(url, 0))
    return dates


def _read_xml(data: bytes, found: "_Entries") -> None:
    data = _LOOSE_AMPERSAND.sub(lambda match: match[1] or b"&amp;", data)
    parser = etree.XMLParser(
        target=found,  # type: ignore[arg-type]
        encoding="utf-8",
        recover=True,
        resolve_entities=False,
        no_network=True,
        load_dtd=False,
    )
    with contextlib.suppress(etree.XMLSyntaxError):  # keep what came before the fault
        etree.fromstring(data, parser)


def _unescaped(attribute: str) -> str:
    """While entities are off, libxml2 leaves each & of an attribute escaped, in just this way."""
    return attribute.replace("&#38;", "&")


def _joined(reference: str, base: str) -> str:
    try:
        return resolve(reference, base) if base else reference
    except ValueError:
        return reference


class _Entries:
    """An lxml parser target that collects the URLs."""

    def __init__(self, url: str) -> None:
        self._url = url
        self.pages: list[str] = []
        self.translations: dict[str, None] = {}  # each is listed under all the others
        self.sitemaps: list[str] = []
        self.lastmods: dict[str, str] = {}
        self.dates: list[tuple[str, str]] = []  # of a feed's pages, and of an index's sitemaps
        self._dates: list[str] = []  # of the current one
        self._first = 0  # its first place in `pages`
        self._entry: dict[str, str] = {}  # the current `url`'s `loc` and `lastmod`
        self._path = [""]
        self._bases = [""]  # the `xml:base` in force at each step of the path, if any
        self._text: list[str] = []
        self._linked = False  # the current feed item has a link
        self._guid = ""
        self._permalink = True

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition("}")[2].rpartition(":")[2].lower()
        base = self._bases[-1]
        if _XML_BASE in attributes:
            with contextlib.suppress(ValueError):
                base = resolve(_unescaped(attributes[_XML_BASE]), base or self._url)[:MAX_LENGTH]
        self._bases.append(base)
        href = _joined(_unescaped(attributes["href"]), base) if "href" in attributes else ""
        if name in _DATED:
            self._dates = []
            self._first = len(self.sitemaps if name == "sitemap" else self.pages)
        if name == "item":
            self._linked = False
            self._guid = ""
        elif name == "guid":
            self._permalink = attributes.get("isPermaLink") != "false"
        elif (self._path[-1], name) == ("entry", "link") and "href" in attributes:
            alternate = attributes.get("rel", "alternate") == "alternate"
            self.pages += [href] if alternate else []
        elif (self._path[-1], name) == ("url", "link") and {"href", "hreflang"} <= set(attributes):
            self.translations[href] = None
        self._path.append(name)
        self._text.clear()

    def data(self, text: str) -> None:
        self._text.append(text)

    def end(self, tag: str) -> None:
        name = self._path.pop()
        base = self._bases.pop()
        text = "".join(self._text).strip()
        if text and name in ("link", "loc"):
            text = _joined(text, base)
        self._text.clear()
        place = (self._path[-1], name)
        if text and place in (("url", "loc"), ("url", "lastmod")):
            self._entry[name] = text
        elif name == "url":
            if "loc" in self._entry and "lastmod" in self._entry:
                self.lastmods[self._entry["loc"]] = self._entry["lastmod"][:MAX_LASTMOD]
            self._entry = {}
        if text and place in (("sitemap", "loc"), ("sitemapindex", "sitemap")):
            self.sitemaps.append(text)
        elif text and place in (("url", "loc"), ("item", "link")):
            self.pages.append(text)
            self._linked = True
        elif place == ("item", "guid") and self._permalink and text.startswith("http"):
            self._guid = text
        elif name == "item" and self._guid and not self._linked:
            self.pages.append(self._guid)
        if place[0] in _DATED and name in _DATES and len(self._dates) < len(_DATES):
            self._dates.append(text[:MAX_LASTMOD])
        elif name in _DATED:
            urls = (self.sitemaps if name == "sitemap" else self.pages)[self._first :]
            self.dates += [(url, date) for url in urls for date in self._dates]
            self._dates = []

    def close(self) -> None:
        pass
