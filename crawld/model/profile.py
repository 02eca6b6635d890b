"""A profile: what is known of one product that many sites run, such as MediaWiki.

Its keys have the names of a job's where they do the same. docs/sites.md says what each means.
"""

from functools import lru_cache
from typing import Annotated

import msgspec

from crawld.model import values as v
from crawld.model.keys import Internal, Section

AUTO = "auto"
NONE = "none"


class Base(Section, frozen=True):
    """Gives what the URLs of the site's pages start with: a link, less its end."""

    link: v.Selector | None = None
    without: v.Pattern | None = None

    def __post_init__(self) -> None:
        if not self.link or not self.without:
            raise ValueError("give a link of each page, and a pattern for the end to take off it")


class ProfileScope(Section, frozen=True):
    """Which links of its pages to their own site are worth a request."""

    exclude: tuple[v.Pattern, ...] = ()
    skip_links: tuple[v.Selector, ...] = ()
    dead_links: tuple[v.Selector, ...] = ()  # to pages that do not exist
    also: tuple[v.Pattern, ...] = ()  # beyond the seed's folder


class ProfileExtract(Section, frozen=True):
    """Where its pages have their content, title and dates."""

    main: v.Selector | None = None
    also: tuple[v.Selector, ...] = ()  # beside `main`
    drop: tuple[v.Selector, ...] = ()
    title: v.Field | None = None
    published_at: v.Field | None = None
    modified_at: v.Field | None = None
    red_links: v.Pattern | None = None  # its first group, after `base`, is the page that is meant

    def __post_init__(self) -> None:
        if self.also and not self.main:
            raise ValueError("also has no effect without main; set that")
        if self.red_links and not v.compile_pattern(self.red_links).groups:
            raise ValueError("red_links needs a group in brackets, for the page's name")


class ProfileChanges(Section, frozen=True):
    """Which of its pages are no entries of the feed."""

    exclude: tuple[v.Pattern, ...] = ()
    listings: tuple[v.Selector, ...] = ()
    introduction: v.Selector | None = None  # a listing with a long one is a page too
    noindex_after_edit: v.Duration | None = None


class Profile(Section, frozen=True):
    """A profile's file."""

    name: Annotated[str, Internal] = ""  # the file's stem
    about: v.Text = ""
    marks: tuple[v.Selector, ...] = ()
    missing: tuple[v.Selector, ...] = ()
    moved: v.Selector | None = None
    base: Base | None = None
    sitemaps: tuple[v.Text, ...] = ()
    feeds: tuple[v.Text, ...] = ()  # of recent changes, in place of those that its pages name
    feed_entries: v.Pattern | None = None  # its first group, after `base`, is an entry's page
    scope: ProfileScope = ProfileScope()
    extract: ProfileExtract = ProfileExtract()
    changes: ProfileChanges = ProfileChanges()

    def __post_init__(self) -> None:
        if self.feed_entries and not v.compile_pattern(self.feed_entries).groups:
            raise ValueError("feed_entries needs a group in brackets, for the page's name")

    def rule(self, key: str, value: str) -> str:
        """For people to read. `parts_of_rule` takes it apart."""
        return f"{key} of the profile {self.name}: {value}"


def parts_of_rule(rule: str) -> tuple[str, str]:
    """The profile's name, and the key."""
    key, _, name = rule.partition(": ")[0].partition(" of the profile ")
    return name, key


def marks_a_dead_link(rule: str) -> bool:
    return parts_of_rule(rule)[1] == "scope.dead_links"


@lru_cache(maxsize=32)
def unpack_profiles(packed: bytes) -> dict[str, Profile]:
    """By name, in the order in which they are tried."""
    return msgspec.msgpack.decode(packed, type=dict[str, Profile]) if packed else {}
