"""Why a run may have found less than its job meant, in words for its summary."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from crawld.model.files import Counts
from crawld.model.shown_urls import shown_url
from crawld.model.units import plural
from crawld.model.url import host_of
from crawld.model.work import HARMS

CANNOT_LOG_IN = "cannot log in: "
MUCH = 0.25  # of a run's pages

_REFUSED = "were refused; `fetch.login` or `fetch.auth` gives credentials"
_FAILED = "failed; a longer `politeness.delay` or `fetch.timeout` may help"
_UNREACHED = "failed, as no connection could be made; see whether the site is up"
_WHY_MISSING = {
    "robots": "that robots.txt forbids; `politeness.robots_for_assets: false` fetches them",
    "refused": "that the site refused; see `fetch.headers`, `fetch.login` and `fetch.auth`",
    "failed": "that could not be fetched; see `fetch.timeout` and `fetch.retries`",
    "max_pages": "that `limits.max_pages` kept out; raise it",
    "expired": "that it ended too early for; see `limits.max_time` and `limits.max_bytes`",
}


class Signs(msgspec.Struct):
    """What a run notes for the sake of its hints. A link on many pages counts many times."""

    links: int = 0
    www_links: int = msgspec.field(default=0, name="twin_links")  # out of scope only by a `www.`
    www_host: str = msgspec.field(default="", name="twin_host")  # of the first of them
    empty_sitemaps: int = 0
    first_empty_sitemap: str = ""
    left_out: int = msgspec.field(default=0, name="strangers")  # new pages, of the feed
    first_left_out: str = msgspec.field(default="", name="first_stranger")
    held_changes: int = 0
    held_sign_ins: int = 0
    unrendered: int = 0
    first_unrendered: str = ""  # with the cause
    login_failure: str = ""
    turned_away: int = 0
    nofollow_pages: int = 0  # whose links were not followed
    unlisted: int = 0  # pages that the feed goes without, for their noindex
    newly_edited: int = 0  # the same, but only for a while
    outside: int = 0  # URLs on a seed's site, but beyond its folder
    first_outside: str = ""
    passing_parameter: str = ""  # whose new value has replaced pages with their copies

    def add_unlisted(self, is_newly_edited: bool) -> None:
        self.newly_edited += is_newly_edited
        self.unlisted += not is_newly_edited

    def add_outside(self, url: str) -> None:
        self.outside += 1
        self.first_outside = self.first_outside or shown_url(url)

    def add_www_link(self, url: str) -> None:
        self.www_links += 1
        self.www_host = self.www_host or host_of(url)

    def add_empty_sitemap(self, url: str) -> None:
        self.empty_sitemaps += 1
        self.first_empty_sitemap = self.first_empty_sitemap or url

    def add_left_out(self, url: str) -> None:
        self.left_out += 1
        self.first_left_out = min(self.first_left_out or url, url)

    def add_unrendered(self, url: str, cause: str | None) -> None:
        self.unrendered += 1
        self.first_unrendered = self.first_unrendered or f"{url}: {cause}"

    def about_left_out(self) -> str:
        more = f" and {self.left_out - 1:,} more" if self.left_out > 1 else ""
        return (
            f"the feed goes without {self.first_left_out}{more}, which a detour or a notice "
            "has brought; if the site has moved for good, make a run with `--full`"
        )


def hints_of(signs: Signs, counts: Counts, read: int, is_partial: bool = False) -> list[str]:
    """`read` is how many pages the run has read."""
    if is_partial:  # its few pages link to as much that is out of scope as a whole run's do
        signs = msgspec.structs.replace(signs, outside=0)
    hints = [*_gaps(signs, counts, read), *missing_assets(counts)]
    if signs.login_failure:
        hints.append(CANNOT_LOG_IN + signs.login_failure)
    elif signs.turned_away:
        hints.append(
            f"{signs.turned_away:,} of the pages still asked for a login; the account may not see "
            "them, or a link logs it out and belongs in scope.exclude"
        )
    if signs.unrendered:
        more = f" (and {signs.unrendered - 1:,} more)" if signs.unrendered > 1 else ""
        hints.append(f"cannot render {signs.first_unrendered}{more}")
    links_in_scope = max(0, signs.links - counts.skipped.get("scope", 0))
    if signs.www_links > links_in_scope:
        hints.append(
            f"most of the site's links lead to {signs.www_host}, which is out of scope; "
            "`scope.mode: domain` follows them"
        )
    if signs.empty_sitemaps:
        others = signs.empty_sitemaps - 1
        more = f", like {others:,} more" if others else ""
        hints.append(f"the sitemap or feed {signs.first_empty_sitemap} lists no URL{more}")
    if counts.warnings.get("challenge"):
        hints.append(
            "the site answered with bot challenges, which crawld does not try to pass; "
            "ask its owner to let the crawler in"
        )
    if signs.left_out:
        hints.append(signs.about_left_out())
    if signs.held_changes:
        hints.append(
            f"{signs.held_changes:,} of the held pages lost most of their text or a field, "
            "or became alike; approval publishes them as they are"
        )
    if signs.held_sign_ins:
        hints.append(
            f"{signs.held_sign_ins:,} of the held pages now ask to sign in, or refuse access; "
            "approval removes them"
        )
    return hints


def missing_assets(counts: Counts) -> Iterator[str]:
    """What a replay of the run would lack. An export says it too."""
    if elsewhere := counts.skipped.get("assets"):
        yield (
            f"the run lacks {plural(elsewhere, 'asset')} on other sites; "
            "`scope.assets: true` fetches assets wherever they are"
        )
    for cause, number in counts.missing_assets.items():
        yield f"the archive lacks {plural(number, 'asset')} {_WHY_MISSING[cause]}"
    if nested := counts.skipped.get("nested_asset"):
        yield (
            f"the archive may lack {plural(nested, 'asset')} nested too deep in frames or other "
            "assets; to go further, add the deepest one that was fetched to `seeds`"
        )
    if scripts := counts.skipped.get("computed_import"):
        yield (
            f"the archive may lack modules whose URLs are computed in {plural(scripts, 'script')}; "
            "`--render always` or `render: {when: always}` archives what scripts load"
        )


def is_about_a_server(hint: str) -> bool:
    """Whether its advice is of no use where a folder is checked."""
    return hint.endswith((_REFUSED, _FAILED))


def _gaps(signs: Signs, counts: Counts, read: int) -> Iterator[str]:
    """What has kept out much of what the site offers."""
    urls = sum(counts.outcomes.values())
    of_them = f"of the {read:,} pages that were read" if read != 1 else "page, the only one read,"
    if signs.nofollow_pages > read * MUCH:
        yield (
            f"{signs.nofollow_pages:,} {of_them} said nofollow, so their links were not followed; "
            "`politeness.robots: false` follows them, if the site is yours to crawl"
        )
    if signs.unlisted > read * MUCH:
        yield (
            f"{signs.unlisted:,} {of_them} said noindex, so the feed goes without them; "
            "`changes.noindex: ignore` lets them in"
        )
    if signs.newly_edited:
        yield (
            f"{signs.newly_edited:,} {of_them} said noindex for having just been edited, so the "
            "feed does not have those edits yet; `changes.noindex: ignore` lets them in"
        )
    if signs.outside > (urls - counts.assets) * MUCH:
        yield (
            f"the site has {plural(signs.outside, 'more URL')} outside the seed's folder, such as "
            f"{signs.first_outside}; `scope.mode: host` follows them"
        )
    for rule in ("exclude", "include"):
        if (links := counts.skipped.get(rule, 0)) > signs.links / 2:
            yield f"`scope.{rule}` kept out most of the site's links: {links:,}"
    refused = sum(n for status, n in counts.statuses.items() if int(status) in (401, 403))
    unreached = sum(counts.errors.get(error, 0) for error in ("connect", "dns", "tls"))
    private = counts.errors.get("address", 0)
    assets = Counter(counts.missing_assets)  # which have hints of their own
    harms = sum(counts.errors.get(error, 0) for error in HARMS)
    blocked = counts.outcomes.get("blocked", 0) - private - harms - assets["robots"]
    lost = {
        "were blocked, as by robots.txt; see `politeness.robots`": blocked,
        "were blocked for an address that is not public; see `network.allow`": private,
        _REFUSED: refused - assets["refused"],
        _UNREACHED if 2 * unreached > counts.unanswered else _FAILED: counts.unanswered,
    }
    for cause, number in lost.items():
        if read and number > urls * MUCH and not counts.warnings.get("challenge"):
            yield f"{number:,} of the {urls:,} URLs {cause}"
    if signs.passing_parameter:
        yield (
            f"the site's links have a new value of `{signs.passing_parameter}`, which changes no "
            f"page; add it to `scope.drop_params`, and the pages keep their URLs"
        )
