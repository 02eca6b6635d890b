"""Which URLs belong to a run."""

from collections import Counter
from collections.abc import Iterable

from crawld.model.job import ScopeRules
from crawld.model.patterns import any_of, first_match
from crawld.model.url import authority_of, domain_of, host_of, origin_of, path_of


class Scope:
    """The rules of a job around its roots: the seeds, or where they redirected to."""

    def __init__(self, rules: ScopeRules, seeds: Iterable[str]) -> None:
        self._mode = rules.mode
        self._rules = rules
        self._is_included = any_of(rules.include)
        self._is_excluded = any_of(rules.exclude)
        self._roots: dict[str, Counter[str]] = {}  # site -> folders
        self._beyond: dict[str, tuple[str, ...]] = {}  # site -> patterns
        self._hosts: set[str] = set()  # of the roots, each with and without `www.`
        self._last_met: tuple[str, ...] = ()  # a root's folder; the next link is likely in it too
        for seed in seeds:
            self._add(seed)

    def move(self, source: str, target: str) -> None:
        """A seed redirected: `target` is a root in place of `source`."""
        folders = self._roots.get(self._site(source), Counter())
        folder = self._folder(source)
        folders[folder] -= 1
        if folders[folder] <= 0:
            del folders[folder]
        self._last_met = ()
        self._add(target)

    def widen(self, url: str, pattern: str) -> None:
        """A profile has found that such URLs on the site of `url` belong to its pages."""
        site = self._site(url)
        self._beyond[site] = (*self._beyond.get(site, ()), pattern)

    def lacks(self, url: str, patterns: Iterable[str]) -> list[str]:
        """Those of the patterns for the site of `url` that could widen it."""
        site = self._site(url)
        if self._mode != "prefix" or "/" in self._roots.get(site, "/"):
            return []
        return [each for each in patterns if each not in self._beyond.get(site, ())]

    def refusal(self, url: str) -> str | None:
        """The rule that keeps a link out, if one does."""
        if not self._covers(url):
            return "scope"
        if self._rules.exclude and self._is_excluded(url):
            return "exclude"
        if self._rules.include and not self._is_included(url):
            return "include"
        return None

    def on_site(self, url: str) -> bool:
        """Whether `url` is on a root's site, in scope or not."""
        return self._mode == "any" or bool(self._roots.get(self._site(url)))

    def near_misses(self, urls: Iterable[str]) -> list[str]:
        """Those that are on a root's host, or differ from it by `www.`. Most others are not."""
        return [url for url in urls if authority_of(url) in self._hosts]

    def covers_www_variant(self, url: str) -> bool:
        """Whether `url` would be in scope with `www.` put before its host, or taken from it."""
        scheme, _, rest = url.partition("//")
        variant = rest.removeprefix("www.") if rest.startswith("www.") else f"www.{rest}"
        return self._mode != "domain" and self._covers(f"{scheme}//{variant}")

    def excludes(self, url: str) -> bool:
        return bool(self._is_excluded(url))

    def excluded_by(self, url: str) -> str | None:
        """The first pattern that excludes it, for people to read."""
        return first_match(self._rules.exclude, url)

    def describe(self) -> list[str]:
        if self._mode == "any":
            return ["any URL"]
        lead = "*." if self._mode == "domain" else ""
        return [f"{lead}{site}{path}*" for site, paths in self._roots.items() for path in paths]

    def _covers(self, url: str) -> bool:
        if self._mode == "any" or url.startswith(self._last_met):
            return True
        site = self._site(url)
        folders = self._roots.get(site)
        if not folders:
            return False
        path = "/" if "/" in folders else path_of(url)
        end = 0
        while end := path.find("/", end) + 1:
            if path[:end] in folders:
                self._last_met = (origin_of(url) + path[:end],)
                return True
        return site in self._beyond and bool(any_of(self._beyond[site])(url))

    def _add(self, root: str) -> None:
        self._roots.setdefault(self._site(root), Counter())[self._folder(root)] += 1
        host = authority_of(root)
        self._hosts |= {host, f"www.{host}", host.removeprefix("www.")}

    def _site(self, url: str) -> str:
        return domain_of(host_of(url)) if self._mode == "domain" else authority_of(url)

    def _folder(self, url: str) -> str:
        if self._mode != "prefix":
            return "/"
        path = path_of(url)
        return path[: path.rindex("/") + 1]
