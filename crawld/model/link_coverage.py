"""How much a link report has left unchecked, and the words for that."""

from collections.abc import Mapping

import msgspec

from crawld.model.units import plural

FEW_PAGES = 10
MANY_TIMES = 10

_UNCHECKED = {
    "nofollow": "links on pages that say nofollow",
    "action": "links that look like actions, which links.html lists as unverified",
    "dead_end": "URLs in dead ends, which `scope.dead_ends: follow` requests",
    "max_depth": "pages beyond limits.max_depth",
    "unread_page": "pages that were too large, or could not be parsed or rendered",
    "too_many_links": "links past the most that one page may have",
    "outside_base": "relative links that leave --base, which only --external checks",
}


class LinkCoverage(msgspec.Struct, frozen=True):
    """Each URL counts once, and one that the job ignores or excludes not at all."""

    pages: int = 0  # that were read whole
    unchecked: int = 0  # URLs that those link to, and that the run did not get to
    external: int = 0  # URLs on other sites, which the job does not check
    too_little: bool = False

    def about_external(self, switch: str) -> str:
        sites = "another site" if self.external == 1 else "other sites"
        return f"{_not_checked(self.external, f' on {sites}')}; {switch} checks such links"


def is_too_little(pages: int, kept_from: int, refused: int) -> bool:
    """Whether a run that read so many pages has shown next to nothing.

    A limit or `nofollow` has kept it from some of the site's URLs, and the site has refused others.
    """
    read = max(1, pages)
    return read < FEW_PAGES and (kept_from >= read or kept_from + refused >= MANY_TIMES * read)


def warnings_of(
    state: str, reason: str | None, skipped: Mapping[str, int], coverage: LinkCoverage
) -> list[str]:
    """Why a link report may list less than is wrong."""
    warnings = []
    if coverage.too_little:
        read = plural(coverage.pages, "page")
        warnings.append(f"next to nothing was checked: the run could read {read}")
    if coverage.unchecked:
        warnings.append(_not_checked(coverage.unchecked, " that the pages link to"))
    if state != "finished":
        warnings.append(f"little may have been checked; the run's state is {state}")
    elif reason:
        warnings.append(f"not all was checked; limits.{reason} ended the run early")
    for rule, what in _UNCHECKED.items():
        if skipped.get(rule):
            extent = "little" if rule == "nofollow" and coverage.too_little else "not all"
            warnings.append(f"{extent} was checked; {what}: {skipped[rule]:,}")
    return warnings


def all_clear(state: str, broken: int, coverage: LinkCoverage, warnings: list[str]) -> str:
    """What to say if no link is broken. Nothing, if that would mislead."""
    if broken or state != "finished" or coverage.too_little:
        return ""
    return "No broken links" + (" among those checked" if warnings or coverage.external else "")


def _not_checked(urls: int, which: str) -> str:
    return f"{plural(urls, 'URL')}{which} {'was' if urls == 1 else 'were'} not checked"
