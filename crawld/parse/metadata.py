"""What a page says of itself: its title, description, language, canonical URL, rules and dates."""

from typing import TypeGuard

from turbohtml import Document as Tree
from turbohtml import Element

from crawld.model.dates import date_in
from crawld.model.noise import squeezed
from crawld.model.parsing import MAX_FIELD, Options, Parsed, split_field
from crawld.model.profile import ProfileExtract
from crawld.model.robots import directives
from crawld.model.selectors import JSON, XPATH
from crawld.parse.html_urls import rels_of
from crawld.parse.links import Links
from crawld.parse.page_dates import dates_of
from crawld.parse.selecting.source import Source


def read_metadata(tree: Tree, links: Links, agent: str, parsed: Parsed) -> None:
    parsed.title = _title(tree)
    if tree.root:
        parsed.language = as_field(tree.root.attr("lang") or tree.root.attr("xml:lang"))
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
    parsed.description = as_field(said.get("description"))
    parsed.language = parsed.language or as_field(said.get("content-language"))
    for link in tree.select("link"):
        href = link.attr("href")
        if href and not parsed.canonical and "canonical" in rels_of(link):
            parsed.canonical = as_field(links.steady(links.absolute(href) or ""))
    parsed.published_at, parsed.modified_at = dates_of(tree, said)


def read_selected(source: Source, selectors: Options | ProfileExtract, parsed: Parsed) -> None:
    """The title and the dates, where these selectors find them."""
    if selectors.title:
        titles = map(as_field, source.values(selectors.title))
        parsed.title = next(filter(None, titles), parsed.title)
    if _matches(selectors.published_at, source):
        parsed.published_at = _date(source, selectors.published_at, parsed) or parsed.published_at
    if _matches(selectors.modified_at, source):
        parsed.modified_at = _date(source, selectors.modified_at, parsed) or parsed.modified_at
        parsed.has_own_date = True


def _matches(field: str | None, source: Source) -> TypeGuard[str]:
    return bool(field and source.matches(field if _is_path(field) else split_field(field)[0]))


def _date(source: Source, field: str, parsed: Parsed) -> str | None:
    """What an element says to programs comes before its text."""
    is_whole = _is_path(field) or split_field(field)[1]
    fields = [field] if is_whole else [f"{field}@datetime", f"{field}@content", field]
    values = (value for each in fields for value in source.values(each))
    return next(filter(None, (date_in(value, parsed.language) for value in values)), None)


def _is_path(field: str) -> bool:
    return field.startswith((XPATH, JSON))


def _title(tree: Tree) -> str | None:
    for title in tree.select("title"):
        if not title.closest("svg"):  # a drawing's title is not the page's
            return as_field(title.text)
    return None


def _name_of(meta: Element) -> str:
    name = meta.attr("name") or meta.attr("http-equiv") or meta.attr("property")
    return (name or "").strip().lower()


def as_field(text: str | None) -> str | None:
    return squeezed(text or "")[:MAX_FIELD] or None
