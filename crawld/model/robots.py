"""What an origin's robots.txt told one crawler, and how that crawler is named in it."""

import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import unquote

import msgspec

from crawld.runtime.regex import regex

FRESH_FOR = 86400.0  # RFC 9309, 2.4
MAX_SIZE = 512 * 1024  # RFC 9309 asks for at least 500 KiB
MAX_REDIRECTS = 5

_KEPT_ESCAPE = regex("%(2[Ff5])")  # an escaped slash is not a slash


class Robots(msgspec.Struct, frozen=True, omit_defaults=True):
    """The part of one robots.txt that speaks to this crawler, or why there is none.

    A file may have tens of thousands of rules. They are kept as two texts with a line for each,
    which cost next to nothing to pass on, store and load. `pack_rules` makes them.
    """

    patterns: str = ""  # in the order of precedence, each after "+" if it allows, or else "-"
    needles: str = ""  # a text that each pattern's paths must contain
    delay: float | None = None
    sitemaps: tuple[str, ...] = ()
    error: str | None = None  # it could not be read, so nothing may be fetched
    detail: str | None = None


def pack_rules(rules: Iterable[tuple[bool, str]]) -> tuple[str, str]:
    """The patterns and needles of `Robots`, from whether each rule allows, and its pattern."""
    ordered = sorted(set(rules), key=lambda rule: (len(rule[1]), *rule), reverse=True)
    patterns = ["+" + pattern if allows else "-" + pattern for allows, pattern in ordered]
    needles = [_needle(pattern) for _, pattern in ordered]
    return "\n".join(patterns), "\n".join(needles)


def plain(text: str) -> str:
    """One spelling for all ways of percent-encoding the same octets."""
    if "%" not in text:
        return text
    return unquote(_KEPT_ESCAPE.sub(lambda match: f"%25{match[1].upper()}", text), "latin-1")


def _needle(pattern: str) -> str:
    longest_piece = max(pattern.removesuffix("$").split("*"), key=len)
    return plain(longest_piece).partition("\n")[0]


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
