"""Tells the endless tree that a site makes when it answers every path with the same page.

The page's relative link `shop/` leads to `/shop/`, from there to `/shop/shop/`, and so on. So a
page that leads below itself has a likeness: a hash of what does not depend on its URL. The tree is
cut at a page that has its referrer's likeness, and would take the same step down once more.
"""

from crawld.model.parsing import Parsed
from crawld.model.url import folder_of


def leads_below(url: str, parsed: Parsed) -> bool:
    """Whether the page at `url` refers to something in a folder below its own."""
    folder = folder_of(url)
    start = len(folder)
    found = parsed.links + parsed.assets
    return any("/" in each[start:] and each.startswith(folder) for each in found)


def steps_down_again(referrer: str, url: str, parsed: Parsed) -> bool:
    """Whether the page at `url` lies below its referrer, and repeats the step that led to it."""
    above = folder_of(referrer)
    folder = folder_of(url)
    if folder == above or not folder.startswith(above):
        return False
    again = folder + url.removeprefix(above)
    return again in parsed.links or again in parsed.assets
