"""Turns a document's references into the URLs that a crawler could ask for."""

import re
from collections.abc import Iterable
from typing import Literal
from urllib.parse import quote_from_bytes

import webencodings
from ada_url import join_url

from crawld.model import url as urls
from crawld.model.actions import without_tokens
from crawld.runtime.regex import regex

MAX_LINKS = 200_000

# Whether `#/guide` is a page of its own. docsify names a place in one as `#/guide?id=place`.
Routes = Literal["", "plain", "docsify"]

# The web's encodings are supersets of the Python codecs that have their names.
_SUPERSETS = {"shift_jis": "cp932", "euc-kr": "cp949", "gbk": "gb18030", "big5": "big5hkscs"}
_PLAIN_FRAGMENT = regex(r"[\w.~:/-]*", re.A)
_DOCSIFY_PLACE = regex(r"[?&]id=[^&]*\Z")
_MAY_MATTER = regex(r"#(?:[/!]|(?<= #))")  # a route, or a fragment after a space
_ANY_ROUTE = regex(r"#[/!]")
_NOT_ASCII = regex(r"[^\x00-\x7f]")
# Paths with nothing to escape, and no dot segments after their steps up (group 1).
_PLAIN_PATH = regex(r"((?:\.\./)*+)((?:[\w~-][\w.~-]*+/?)++)", re.A)
# Likewise with a query, after a host name that needs no conversion (group 1), or from the root.
_PLAIN_URL = regex(
    r"(https?://(?:[a-z\d]{1,30}(?:-[a-z\d]{1,30}){0,2}\.){1,2}[a-z]{2,20}|(?!//))"
    r"(?:/(?!\.|%2[eE])[\w.~%+,=@:-]*+)++(?:\?[\w.~%+,=&/:@-]++)?",
    re.A,
)
# References that mean the same anywhere on an origin (group 1), or else anywhere in a folder.
_SHAREABLE = regex(r"(/|https?://)|[\w.%-][^:]*\Z")


class _Recent:
    """What references resolved to lately. A site's pages repeat most of each other's links."""

    BUDGET = 4_000_000  # bytes

    def __init__(self) -> None:
        self._tables: dict[object, dict[str, str]] = {}
        self._size = 0

    def table(self, base: str, rules: object) -> dict[str, str]:
        if self._size > self.BUDGET:
            self._tables = {}
            self._size = 0
        if (base, rules) not in self._tables:
            self._size += len(base) + 300
        return self._tables.setdefault((base, rules), {})

    def remember(self, table: dict[str, str], reference: str, url: str) -> None:
        if self._size <= self.BUDGET:
            table[reference] = url
            self._size += len(reference) + len(url) + 150


_recent = _Recent()


class Links:
    """Resolves the references of one document, and counts those that it leaves out."""

    def __init__(
        self, base: str, drop_params: tuple[str, ...], encoding: str = "utf-8", routes: Routes = ""
    ) -> None:
        self.skipped: dict[str, int] = {}
        self._routes = routes
        self._base = base
        self._clean = urls.cleaner(drop_params)
        self._encoding = "utf-8" if encoding.startswith("utf") else encoding
        self._heads: dict[str, str] = {}
        self._stems: tuple[str, str] | None = None
        self._known: tuple[dict[str, str], dict[str, str]] = ({}, {})
        if base and base.startswith(urls.WEB):
            folder = urls.folder_of(base)
            origin = urls.origin_of(base)
            rules = (drop_params, self._encoding)
            self._stems = (origin, folder)
            self._known = (_recent.table(origin, rules), _recent.table(folder, rules))

    @property
    def has_routes(self) -> bool:
        return bool(self._routes)

    def uncounted(self) -> "Links":
        """Its like, for references that this one has counted already."""
        links = object.__new__(Links)
        vars(links).update(vars(self), skipped={})
        return links

    def for_assets(self) -> "Links":
        """Its like that drops no parameter, since a replayed page asks for the URL as written."""
        assets = Links(self._base, (), self._encoding)
        assets.skipped = self.skipped
        return assets

    def resolve(self, references: Iterable[str], most: int = MAX_LINKS) -> list[str]:
        """Each distinct http or https URL, in order. What is left out is counted, by rule."""
        # Real pages repeat a few targets under many fragments, so cut those off first.
        # A space before a fragment counts, though, and would be trimmed from the end of a URL.
        references = list(references)
        if self._routes and _ANY_ROUTE.search("".join(references)):
            heads = [r if _MAY_MATTER.search(r) else r.partition("#")[0] for r in references]
        else:
            heads = [r if " #" in r else r.partition("#")[0] for r in references]
        distinct = list(dict.fromkeys(heads))
        if len(distinct) > most:
            self.skip("too_many_links", len(distinct) - most)
        by_origin, by_folder = self._known
        found = [by_origin.get(r) or by_folder.get(r) or self._one(r) for r in distinct[:most]]
        return list(dict.fromkeys(filter(None, found)))

    def resolve_one(self, reference: str) -> list[str]:
        """The same for one reference, and quicker if it has been met before."""
        head = reference if reference.endswith(" #") else reference.removesuffix("#")
        url = self._known[0].get(head) or self._known[1].get(head)
        return [url] if url else self.resolve([reference])

    def _route_in(self, reference: str) -> str:
        """Its fragment with the `#`, if that makes it a page of its own."""
        route = urls.route_in(reference) if self._routes else ""
        return _DOCSIFY_PLACE.sub("", route) if self._routes == "docsify" else route

    def _one(self, reference: str) -> str | None:
        url = self.absolute(reference)
        if not url:
            self.skip("invalid")
            return None
        if not url.startswith(urls.WEB):
            self.skip("scheme")
            return None
        if self._routes or "?" in url or "@" in url or ";" in url:
            url = self._clean(url + self._route_in(reference))
        trap = urls.trap_in(url)
        if trap:
            self.skip(trap)
            return None
        shareable = _SHAREABLE.match(reference)
        if shareable and "#" not in reference:
            by_origin, by_folder = self._known
            _recent.remember(by_origin if shareable[1] else by_folder, reference, url)
        return url

    def absolute(self, reference: str) -> str | None:
        plain = self._plainly_joined(reference)
        if plain:
            return plain
        if self._encoding != "utf-8" and not reference.isascii():
            # A browser sends the query in the page's own encoding.
            path, mark, query = reference.partition("?")
            reference = path + mark + _NOT_ASCII.sub(self._escape, query)
        try:
            return urls.resolve(reference, self._base)
        except ValueError:
            return None

    def whole(self, reference: str) -> str:
        """The URL that a reader would be sent to, with its fragment. Else the reference itself."""
        head, mark, fragment = reference.partition("#")
        if mark and (not _PLAIN_FRAGMENT.fullmatch(fragment) or head.endswith(" ")):
            return self._joined(reference)
        url = self._heads.get(head)
        if url is None:
            url = self._heads[head] = self._joined(head)
        return url + mark + fragment

    def steady(self, url: str) -> str:
        """A URL of the page's own site without dropped parameters and tokens, which may vary."""
        may_have_some = "?" in url or ";" in url
        if not may_have_some or not self._stems or not url.startswith(f"{self._stems[0]}/"):
            return url
        head, mark, fragment = url.partition("#")
        return without_tokens(self._clean(head)) + mark + fragment

    def _joined(self, reference: str) -> str:
        try:
            return self.steady(self._plainly_joined(reference) or join_url(self._base, reference))
        except ValueError:
            return reference

    def _plainly_joined(self, reference: str) -> str | None:
        if not self._stems:
            return None
        origin, folder = self._stems
        if plain := _PLAIN_URL.fullmatch(reference):
            return reference if plain[1] else origin + reference
        if not (plain := _PLAIN_PATH.fullmatch(reference)):
            return None
        for _ in range(len(plain[1]) // len("../")):
            folder = folder[: max(len(origin), folder.rindex("/", 0, -1)) + 1]
        return folder + plain[2]

    def _escape(self, match: re.Match[str]) -> str:
        try:
            return quote_from_bytes(match[0].encode(codec_of(self._encoding)))
        except UnicodeError:
            return f"%26%23{ord(match[0])}%3B"

    def skip(self, rule: str, count: int = 1) -> None:
        self.skipped[rule] = self.skipped.get(rule, 0) + count


def codec_of(encoding: str) -> str:
    """The Python codec that writes one of the web's encodings."""
    return _SUPERSETS.get(encoding) or str(webencodings.lookup(encoding).codec_info.name)
