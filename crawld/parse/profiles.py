"""Finds the profile whose marks a page bears, and reads the page by its rules."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from turbohtml import Document as Tree
from turbohtml import Element

from crawld.model.parsing import Document, Options, Parsed
from crawld.model.patterns import first_match
from crawld.model.profile import Profile, unpack_profiles
from crawld.model.selectors import select
from crawld.model.url import WEB, authority_of, origin_of
from crawld.model.values import compile_pattern
from crawld.parse.links import Links
from crawld.parse.main_content.furniture import unlinked_size

LEAST_INTRODUCTION = 400  # characters outside links, spaces aside

_TIME_ZONES = 14 * 3600  # the most by which a date without one is off


def profile_of(tree: Tree, options: Options) -> Profile | None:
    """A job that names one needs no marks, which some sites hide."""
    profiles = unpack_profiles(options.profiles).values()
    marked = (each for each in profiles if options.names_profile or _found(tree, each.marks))
    return next(marked, None)


def moved_to(tree: Tree, profile: Profile, links: Links, url: str) -> str | None:
    """Where the page says that it now is, if that is elsewhere on its own site."""
    found = select(tree, profile.moved) if profile.moved else []
    for target in links.uncounted().resolve(_hrefs(found)) if found else ():
        if target != url and authority_of(target) == authority_of(url):
            return target
    return None


def apply_profile(
    tree: Tree, profile: Profile, links: Links, document: Document, parsed: Parsed
) -> None:
    """Once the page's metadata and links have been read, and before its content is."""
    url = document.url
    links = links.uncounted()
    parsed.profile = profile.name
    parsed.unwanted = _unwanted(tree, profile, links, url, parsed.links)
    if not document.context.is_seed:  # the user's own word
        parsed.left_out = _why_left_out(tree, profile, url)
    if profile.sitemaps or document.context.is_seed:
        base = _base(tree, profile, links, url)
        parsed.sitemaps = links.resolve(base + each for each in profile.sitemaps)
        if document.context.is_seed:
            parsed.base = base
            parsed.feeds = links.resolve(base + each for each in profile.feeds) or parsed.feeds
    delay = profile.changes.noindex_after_edit
    if delay and parsed.noindex and parsed.modified_at and not parsed.left_out:
        edited_at = datetime.fromisoformat(parsed.modified_at).timestamp()
        parsed.noindex_until = edited_at + delay + _TIME_ZONES


def says_missing(tree: Tree, profile: Profile) -> bool:
    return _found(tree, profile.missing) is not None


def mend_red_links(tree: Tree, profile: Profile, links: Links, url: str) -> None:
    """Have them name their page, so that its deletion changes none of those that link to it."""
    if not profile.extract.red_links:
        return
    search = compile_pattern(profile.extract.red_links).search
    base = None
    for anchor in tree.select('a[href*="?"]'):
        if red := search(anchor.attr("href")):
            base = base or _base(tree, profile, links, url)
            anchor.attrs["href"] = base + (red[1] or "")


def _unwanted(
    tree: Tree, profile: Profile, links: Links, url: str, found: list[str]
) -> dict[str, str]:
    """The rule for each link to the page's own site that is not worth a request."""
    scope = profile.scope
    selectors = (*scope.skip_links, *scope.dead_links)
    if not scope.exclude and not selectors:
        return {}
    site = authority_of(url)
    own = [each for each in found if authority_of(each) == site]
    # Whoever wants a page that a pattern matches wants its next page too.
    patterns = tuple(each for each in scope.exclude if not first_match((each,), url))
    by_place = _linked_only_from(tree, selectors, links)
    rules = {}
    for link in own:
        if pattern := first_match(patterns, link):
            rules[link] = profile.rule("scope.exclude", pattern)
        elif link in by_place:
            key = "dead_links" if by_place[link] in scope.dead_links else "skip_links"
            rules[link] = profile.rule(f"scope.{key}", by_place[link])
    return rules


def _linked_only_from(tree: Tree, selectors: Iterable[str], links: Links) -> dict[str, str]:
    """The URLs to which only these anchors lead, each with its selector."""
    anchors = {selector: select(tree, selector) for selector in selectors}
    skipped = {anchor for some in anchors.values() for anchor in some}
    if not skipped:
        return {}
    others = set(links.resolve(_hrefs(a for a in tree.select("a") if a not in skipped)))
    return {
        url: selector
        for selector, some in anchors.items()
        for url in links.resolve(_hrefs(some))
        if url not in others
    }


def _why_left_out(tree: Tree, profile: Profile, url: str) -> str | None:
    selector = _found(tree, profile.changes.listings)
    introduction = profile.changes.introduction
    written = select(tree, introduction) if selector and introduction else []
    if selector and sum(map(unlinked_size, written)) < LEAST_INTRODUCTION:
        return profile.rule("changes.listings", selector)
    pattern = first_match(profile.changes.exclude, url)
    return pattern and profile.rule("changes.exclude", pattern)


def _base(tree: Tree, profile: Profile, links: Links, url: str) -> str:
    """Failing all else, the root of the site."""
    if profile.base and profile.base.link:
        for link in map(links.absolute, _hrefs(select(tree, profile.base.link))):
            end = link and compile_pattern(profile.base.without).search(link)
            if link and end and link.startswith(WEB) and end.start() >= len(origin_of(link)):
                return link[: end.start()]
    return f"{origin_of(url)}/"


def _found(tree: Tree, selectors: Iterable[str]) -> str | None:
    return next((each for each in selectors if select(tree, each)), None)


def _hrefs(elements: Iterable[Element]) -> Iterator[str]:
    return filter(None, (element.attr("href") for element in elements))
