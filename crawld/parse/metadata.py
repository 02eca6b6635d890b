"""What a page says of itself: its title, description, language, canonical URL, rules and dates."""

import re

from turbohtml import Document, Element

from crawld.model.dates import read_date
from crawld.model.parsing import MAX_FIELD, Parsed
from crawld.model.robots import directives
from crawld.parse.links import Links
from crawld.parse.references import rels_of

# Names of <meta> in lower case, and of properties in JSON-LD and microdata, the most trusted first.
_PUBLISHED = (
    "article:published_time",
    "datepublished",
    "og:published_time",
    "citation_publication_date",
    "citation_date",
    "dcterms.issued",
    "dc.date.issued",
    "dcterms.created",
    "dc.date.created",
    "pubdate",
    "publishdate",
    "publish_date",
    "published_time",
    "dc.date",
    "dcterms.date",
    "date",
)
_MODIFIED = (
    "article:modified_time",
    "datemodified",
    "og:updated_time",
    "dcterms.modified",
    "dc.date.modified",
    "last-modified",
    "lastmod",
    "revised",
)
# The first of each. Later ones are mostly those of comments, or of other pages.
_IN_JSON_LD = re.compile(r'"(datePublished|dateModified)"\s*:\s*"([^"]{1,60})"')


def read_metadata(tree: Document, links: Links, agent: str, parsed: Parsed) -> None:
    parsed.title = _title(tree)
    if tree.root:
        parsed.language = _field(tree.root.attr("lang") or tree.root.attr("xml:lang"))
    said: dict[str, str] = {}
    for meta in tree.select("meta"):
        name = _name_of(meta)
        content = meta.attr("content")
        if content and name in ("robots", agent):
            noindex, nofollow = directives([content], agent)
            parsed.noindex |= noindex
            parsed.nofollow |= nofollow
        elif content and content.strip():
            said.setdefault(name, content)
    parsed.description = _field(said.get("description"))
    parsed.language = parsed.language or _field(said.get("content-language"))
    for link in tree.select("link"):
        href = link.attr("href")
        if href and not parsed.canonical and "canonical" in rels_of(link):
            parsed.canonical = _field(links.absolute(href))
    said = _dates_in_markup(tree) | said
    parsed.published_at = _first_date(said, _PUBLISHED)
    parsed.modified_at = _first_date(said, _MODIFIED)


def _title(tree: Document) -> str | None:
    for title in tree.select("title"):
        if not title.closest("svg"):  # a drawing's title is not the page's
            return _field(title.text)
    return None


def _name_of(meta: Element) -> str:
    name = meta.attr("name") or meta.attr("http-equiv") or meta.attr("property")
    if not name and (meta.attr("itemprop") or "").startswith("date"):
        name = meta.attr("itemprop")
    return (name or "").strip().lower()


def _dates_in_markup(tree: Document) -> dict[str, str]:
    found: dict[str, str] = {}
    for script in tree.select("script"):
        if script.attr("type") == "application/ld+json":
            for name, value in _IN_JSON_LD.findall(script.text):
                found.setdefault(name.lower(), value)
    for time in tree.select("time"):
        value = time.attr("datetime") or ""
        names = f"{time.attr('itemprop')} {time.attr('class')}".lower().split()
        if time.attr("pubdate") is not None or {"datepublished", "published"}.intersection(names):
            found.setdefault("datepublished", value)
        if {"datemodified", "updated"}.intersection(names):
            found.setdefault("datemodified", value)
    return found


def _first_date(said: dict[str, str], names: tuple[str, ...]) -> str | None:
    dates = (read_date(said[name]) for name in names if name in said)
    return next(filter(None, dates), None)


def _field(text: str | None) -> str | None:
    return " ".join((text or "").split())[:MAX_FIELD] or None
