"""What a page's links and a redirect's target lead to. Pure functions, which `preview` shares."""

from typing import NamedTuple

import msgspec

from crawld.model import sitemaps
from crawld.model.job import Job
from crawld.model.parsing import Parsed
from crawld.model.patterns import any_of
from crawld.model.profile import unpack_profiles
from crawld.model.scope import Scope
from crawld.model.url import trap_in
from crawld.model.work import GUESSED, Kind, Run, Task


class Outlinks(msgspec.Struct, array_like=True):
    """The URLs that a page lets a run go on to, in scope or not. Stored under `max_depth`."""

    deeper: list[str] = []  # links, which are one step further from a seed
    level: list[str] = []  # assets, and the target of a redirect


class Leads(NamedTuple):
    """A page's URLs, sorted by what a run does with them."""

    pages: list[str]
    assets: list[str]
    skipped: dict[str, str]  # the rule that keeps each of the others out


def outlinks_of(parsed: Parsed, kind: Kind, job: Job) -> Outlinks:
    if is_sitemap(parsed, kind):
        return Outlinks(parsed.links)
    links = parsed.links if follows_links(parsed, kind, job) else []
    unwanted = unwanted_links(parsed, kind, job)
    return Outlinks(
        deeper=[url for url in links if url not in unwanted] if unwanted else links,
        level=parsed.assets if job.assets else [],
    )


def unwanted_links(parsed: Parsed, kind: Kind, job: Job) -> dict[str, str]:
    """The rule for each link that the page's profile keeps out. The job's own keys win."""
    if not parsed.unwanted or job.wants_everything or not follows_links(parsed, kind, job):
        return {}
    # A pattern that a seed matches too only says where the site ends.
    naming = tuple(each for each in job.scope.include if not any_of((each,))(job.seeds[0]))
    is_named = any_of(naming)
    return {url: rule for url, rule in parsed.unwanted.items() if not is_named(url)}


def guessed_sitemaps(parsed: Parsed, kind: Kind, job: Job, scope: Scope) -> list[str]:
    """Those of the page's profile. Their pages are as seeds, and so would pass any `max_depth`."""
    may_guess = job.sitemaps is None and job.limits.max_depth is None and not job.folder
    if not may_guess or not follows_links(parsed, kind, job):
        return []
    return [url for url in parsed.sitemaps if scope.refusal(url) in (None, "include")]


def nested_sitemaps(index: Parsed, depth: int, run: Run) -> list[str]:
    """Of an index that a profile has named, those that it has any use for."""
    if depth != GUESSED or run.job.sitemaps is not None or run.job.wants_everything:
        return index.sitemaps
    profiles = [each for each in unpack_profiles(run.profiles).values() if each.sitemaps]
    is_excluded = any_of(tuple(pattern for each in profiles for pattern in each.scope.exclude))
    return [url for url in index.sitemaps[: sitemaps.MAX_FILES + 1] if not is_excluded(url)]


def follows_links(parsed: Parsed, kind: Kind, job: Job) -> bool:
    return kind is not Kind.ASSET and not _is_barred(parsed, kind, job)


def is_sitemap(parsed: Parsed, kind: Kind) -> bool:
    """Whether its links are as seeds."""
    return kind is Kind.SITEMAP or (kind is Kind.SEED and parsed.is_sitemap)


def nofollow_links(parsed: Parsed, kind: Kind, job: Job) -> list[str]:
    """The links that are not among its outlinks because the page asks so."""
    return [*parsed.links, *parsed.actions] if _is_barred(parsed, kind, job) else []


def leads_of(outlinks: Outlinks, job: Job, scope: Scope) -> Leads:
    leads = Leads([], [], {})
    for url in outlinks.deeper:
        rule = scope.refusal(url)
        if rule:
            leads.skipped[url] = rule
        else:
            leads.pages.append(url)
    for url in outlinks.level:
        if rule := asset_refusal(url, job, scope):
            leads.skipped[url] = rule
        else:
            leads.assets.append(url)
            leads.skipped.pop(url, None)
    return leads


def asset_refusal(url: str, job: Job, scope: Scope) -> str | None:
    """The rule that keeps an asset out, if one does."""
    if scope.excludes(url):
        return "exclude"
    is_wanted = scope.on_site(url) if job.assets == "site" else job.assets
    return None if is_wanted else "assets"


def rule_for_action(url: str, job: Job, scope: Scope) -> str:
    """It counts as `action` only if it would else be crawled or checked."""
    would_be_checked = "links" in job.outputs and may_check(url, job, scope)
    return "action" if would_be_checked else scope.refusal(url) or "action"


def kind_of_asset(url: str, scope: Scope) -> Kind:
    """Whatever lies in scope is a page, however the run came to it."""
    return Kind.ASSET if scope.refusal(url) else Kind.PAGE


def kind_of_target(task: Task) -> Kind:
    """Why a redirect's target is fetched. An image is an asset wherever it has moved to."""
    return Kind.ASSET if task.embedded else task.kind


def redirect_refusal(target: str, kind: Kind, job: Job, scope: Scope) -> str | None:
    """The rule that keeps a redirect's target out, if one does."""
    if kind is Kind.ROBOTS:
        return None
    if kind is Kind.CHECK and not may_check(target, job, scope):
        return "scope"
    trap = trap_in(target)
    if trap:
        return trap
    if kind is Kind.PAGE or (kind is Kind.SEED and job.folder):  # a folder cannot move
        return scope.refusal(target)
    if kind is Kind.ASSET:
        return asset_refusal(target, job, scope)
    if kind.has_record and scope.excludes(target):
        return "exclude"
    return None


def may_check(url: str, job: Job, scope: Scope) -> bool:
    """Whether a URL that is not crawled may be asked for, only to see that it works."""
    if scope.excludes(url) or is_ignored(url, job):
        return False
    return job.links.external or scope.on_site(url)


def is_ignored(url: str, job: Job) -> bool:
    matches = any_of(job.links.ignore)
    return any(map(matches, job.folder.spellings_of(url))) if job.folder else bool(matches(url))


def _is_barred(parsed: Parsed, kind: Kind, job: Job) -> bool:
    is_page = kind in (Kind.SEED, Kind.PAGE) and not is_sitemap(parsed, kind)
    return parsed.nofollow and job.politeness.robots and is_page
