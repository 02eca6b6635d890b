"""Turns a document's references into the URLs that a crawler could ask for."""

import re
from collections.abc import Iterable
from urllib.parse import quote_from_bytes

from crawld.model import url as urls
from crawld.parse import charset

MAX_LINKS = 200_000

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


class Links:
    def __init__(self, base: str, drop_params: tuple[str, ...], encoding: str = "utf-8") -> None:
        self.skipped: dict[str, int] = {}
        self._base = base
        self._clean = urls.cleaner(drop_params)
        self._encoding = "utf-8" if encoding.startswith("utf") else encoding

    def resolve(self, references: Iterable[str], most: int = MAX_LINKS) -> list[str]:
        """Each distinct http or https URL, in order. What is left out is counted, by rule."""
        # Real pages repeat a few targets under many fragments, so cut those off first.
        # A space before a fragment counts, though, and would be trimmed from the end of a URL.
        heads = [r if " #" in r else r.partition("#")[0] for r in references]
        distinct = list(dict.fromkeys(heads))
        if len(distinct) > most:
            self._skip("too_many_links", len(distinct) - most)
        found: dict[str, None] = {}
        for reference in distinct[:most]:
            if not (url := self.absolute(reference)):
                self._skip("invalid")
            elif not url.startswith(urls.WEB):
                self._skip("scheme")
            elif trap := urls.trap_in(url := self._clean(url)):
                self._skip(trap)
            else:
                found[url] = None
        return list(found)

    def absolute(self, reference: str) -> str | None:
        if self._encoding != "utf-8" and not reference.isascii():
            # A browser sends the query in the page's own encoding.
            path, mark, query = reference.partition("?")
            reference = path + mark + _NOT_ASCII.sub(self._escape, query)
        try:
            return urls.resolve(reference, self._base)
        except ValueError:
            return None

    def _escape(self, match: re.Match[str]) -> str:
        try:
            return quote_from_bytes(charset.codec_of(self._encoding).encode(match[0])[0])
        except UnicodeError:
            return f"%26%23{ord(match[0])}%3B"

    def _skip(self, rule: str, count: int = 1) -> None:
        self.skipped[rule] = self.skipped.get(rule, 0) + count
