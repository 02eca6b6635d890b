"""What an origin's robots.txt told one crawler, and how that crawler is named in it."""

import re
from collections.abc import Iterable
from functools import lru_cache

import msgspec

MAX_SIZE = 512 * 1024  # RFC 9309 asks for at least 500 KiB
MAX_REDIRECTS = 5


class Robots(msgspec.Struct, frozen=True, omit_defaults=True):
    """The part of one robots.txt that speaks to this crawler, or why there is none."""

    rules: tuple[tuple[bool, str], ...] = ()  # our group's: whether each allows, and its pattern
    delay: float | None = None
    sitemaps: tuple[str, ...] = ()
    error: str | None = None  # it could not be read, so nothing may be fetched
    detail: str | None = None


@lru_cache(maxsize=256)
def product_token(user_agent: str) -> str:
    """`mybot` for `MyBot/1.0`, and for `Mozilla/5.0 (compatible; MyBot/1.0)`."""
    for pattern in (r"compatible;\s*([A-Za-z_-]+)", r"^(?!Mozilla/)([A-Za-z_-]+)"):
        match = re.search(pattern, user_agent)
        if match:
            return match[1].lower()
    return "crawld"


def directives(values: Iterable[str], agent: str) -> tuple[bool, bool]:
    """Whether X-Robots-Tag or robots <meta> values say noindex, and nofollow, to `agent`."""
    words: set[str] = set()
    for value in values:
        addressed = True
        for part in value.lower().split(","):
            name, colon, rest = (piece.strip() for piece in part.partition(":"))
            if colon and not name.startswith(("max-", "unavailable_after")) and " " not in name:
                addressed = name == agent
                part = rest
            if addressed and ":" not in part:
                words.update(re.split(r"[\s;]+", part))
    return bool(words & {"noindex", "none"}), bool(words & {"nofollow", "none"})
