"""What is asked of a parser child, and what it answers."""

from typing import Literal

import msgspec

from crawld.model.robots import Robots

HTML_TYPES = ("text/html", "application/xhtml+xml")
VAGUE_TYPES = (None, "unknown/unknown", "application/unknown")


class Options(msgspec.Struct, frozen=True, array_like=True):
    """The parts of a job that parsing depends on."""

    content: str = "text"
    assets: bool = False
    drop_params: tuple[str, ...] = ()
    agent: str = "crawld"  # the product token that robots rules are addressed to


class Document(msgspec.Struct, frozen=True, array_like=True):
    kind: Literal["page", "robots", "sitemap"]
    url: str
    content_type: str
    data: bytes
    path: str | None  # where a large body is, in place of `data`
    options: Options
    cut: bool = False


class Parsed(msgspec.Struct, array_like=True):
    error: str | None = None
    title: str | None = None
    description: str | None = None
    language: str | None = None
    canonical: str | None = None
    noindex: bool = False
    nofollow: bool = False
    partial: bool = False  # the body was longer than a parser reads
    content: bytes = b"null"  # already JSON, so that the daemon only copies it
    links: list[str] = []
    assets: list[str] = []
    sitemaps: list[str] = []
    skipped: dict[str, int] = {}
    robots: Robots | None = None


def has_content(media_type: str | None) -> bool:
    """Whether a parser could make anything of a page of this type."""
    return media_type in (*HTML_TYPES, *VAGUE_TYPES) or str(media_type).startswith("text/")
