"""Which pages enter the change feed, and what is evidence that one has left. Pure functions."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from crawld.model.changes import last_reading
from crawld.model.files import Counts
from crawld.model.http import Response
from crawld.model.job import Job
from crawld.model.parsing import Parsed, has_value
from crawld.model.patterns import any_of
from crawld.model.policy import Step
from crawld.model.record import url_id
from crawld.model.scope import Scope
from crawld.model.url import WEB, cleaner
from crawld.model.walls import is_sign_in_url, is_single_sign_on
from crawld.model.work import HARMS, Kind, Result
from crawld.outputs.changes.state import Entry, entry_of

ALWAYS_REMOVABLE = 10  # removals that are held back only if they are most of the site
MOST_WITH_A_NOTICE = 10  # pages, such as those for status and help
COLLAPSED = 0.2  # the share of its text, or less, that a page has left
LEAST_TO_COMPARE = 60  # characters
MANY_ALIKE = 3  # different pages that turn into one

# Why a page waits for the run's end; the values are stored. A `login` answers with a sign-in form.
# A `refusal` does so by its status, or by a redirect. An `asset` waits for a link to it.
Doubt = Literal[
    "collapse", "alike", "login", "refusal", "redirect", "newcomer", "stranger", "useless", "asset"
]
NEW_NOTICE: Doubt = "newcomer"  # a new page that known ones have turned into
VIA_DETOUR: Doubt = "stranger"
PRIVATE: tuple[Doubt, ...] = ("login", "refusal")

Reason = Literal[
    "gone", "moved", "noindex", "robots", "private", "duplicate", "unlinked", "out_of_scope"
]

_TEMPORARY_REDIRECTS = (302, 303, 307)
_GONE = (404, 410)
_REFUSED = (401, 403, 451)
_ACCEPTED = 202  # the answer is still to come, as when a wall wants proof first


class Hop(NamedTuple):
    """What one URL of a chain of redirects answered."""

    url: str
    status: int
    redirect: str | None
    wall: str | None


def is_in_feed(result: Result) -> bool:
    return entry_of(result.task).fingerprint is not None


def belongs_in_feed(result: Result) -> bool:
    parsed = result.parsed
    if not parsed or result.task.kind is Kind.ASSET or is_unknown_wall(result):
        return False
    if _obeys_noindex(result) or is_left_out(result):
        return False
    # A page that turns into something without text is changed, or its old text would stand.
    return parsed.readable or is_in_feed(result)


def is_left_out(result: Result) -> bool:
    """Whether it is no page, or one that the job or its profile wants only for its links."""
    parsed = result.parsed
    if parsed and (parsed.left_out or parsed.warning == "not_found"):
        return True
    return bool(any_of(result.run.job.changes.exclude)(result.task.url))


def is_newly_edited(result: Result) -> bool:
    """Whether it says `noindex` only for a while, as a wiki's page may to discourage spam."""
    parsed = result.parsed
    response = result.answer
    if not parsed or not isinstance(response, Response) or parsed.warning == "not_found":
        return False
    return response.fetched_at < parsed.noindex_until


def is_unlisted(result: Result) -> bool:
    """Whether nothing but its `noindex` keeps it out."""
    return _obeys_noindex(result) and not is_left_out(result) and not is_unknown_wall(result)


def _obeys_noindex(result: Result) -> bool:
    says_so = result.parsed is not None and result.parsed.noindex
    return says_so and result.run.job.changes.noindex == "obey"


def is_unknown_wall(result: Result) -> bool:
    """Whether a known page has turned empty and `noindex` at once, as bot challenges are."""
    parsed = result.parsed
    if not parsed or not parsed.noindex or not is_in_feed(result):
        return False
    return parsed.warning == "empty" and has_collapsed(parsed, entry_of(result.task))


def is_gone(result: Result, step: Step) -> bool:
    """Whether this is evidence that a page should leave the feed. A failure never is."""
    task = result.task
    if step.action == "retry" or not task.kind.has_record or task.deferred_record or step.wall:
        return False
    if task.is_forbidden:
        return True
    if step.error == "render" or step.by_script or step.status == _ACCEPTED:
        return False
    if step.succeeded:
        is_unlisted = _obeys_noindex(result) and not is_newly_edited(result)
        return is_left_out(result) or (is_unlisted and not is_unknown_wall(result))
    if step.outcome == "blocked":
        return step.error in ("robots", *HARMS)
    # An immediate refresh counts as permanent: it is how a static site says that a page has moved.
    redirects = step.redirect is not None and not step.error
    moved = redirects and step.status not in _TEMPORARY_REDIRECTS
    return moved or step.status in _GONE


def why_gone(result: Result, step: Step) -> Reason:
    """Of a page that `is_gone`."""
    if step.error == "robots" or result.task.is_forbidden:
        return "robots"
    if step.redirect:
        return "moved"
    if step.status in _GONE or (result.parsed and result.parsed.warning == "not_found"):
        return "gone"
    return "out_of_scope" if step.error or is_left_out(result) else "noindex"


def not_gone_after_all(result: Result, step: Step) -> list[str]:
    """A permanent redirect that comes back to where it started has moved nothing."""
    if step.error == "redirects":
        return [url for _, url in result.task.chain.hops]
    if step.action == "follow" and step.redirect and step.chain.row_of(step.redirect) is not None:
        return [step.redirect]
    return []


def doubt_about_absence(result: Result, step: Step) -> Doubt | None:
    """Of a page that was not read, and that the readers may have."""
    if not is_in_feed(result) or step.action == "retry":
        return None
    if step.wall == "login":
        return "login"
    if step.status in _REFUSED and not step.wall:
        return "refusal"
    return "redirect" if step.redirect and not step.error else None


def has_led_away(hops: Sequence[Hop]) -> bool | None:
    """Whether a page's redirects show it to be gone. None leaves that to its own status."""
    if not hops or not hops[0].redirect:
        return None
    if hops[-1].wall or ends_in_refusal(hops):
        return False
    return hops[-1].status in _GONE or None


def ends_in_refusal(hops: Sequence[Hop]) -> bool:
    """Whether a page's redirects lead to where one signs in, or is refused."""
    if not hops or hops[-1].wall == "challenge":
        return False
    last = hops[-1]
    if last.redirect and (is_sign_in_url(last.redirect) or is_single_sign_on(last.redirect)):
        return True
    is_temporary = hops[0].status in _TEMPORARY_REDIRECTS  # or else it has moved, to whatever
    return last.wall == "login" or last.status == 401 or (is_temporary and last.status in _REFUSED)


def is_detour(hops: Sequence[Hop]) -> bool:
    """Whether the redirects are temporary, and end at a page."""
    return len(hops) > 1 and hops[0].status in _TEMPORARY_REDIRECTS and not hops[-1].redirect


def has_collapsed(parsed: Parsed, entry: Entry) -> bool:
    if entry.words_hash and not entry.length:  # it had nothing to lose
        return False
    return parsed.warning == "empty" or parsed.length <= entry.length * COLLAPSED


def has_only_lost_a_field(result: Result) -> bool:
    """Whether a page that has changed has the same words, as when a redesign renames a class."""
    parsed, past, entry = result.parsed, result.task.past, entry_of(result.task)
    if not parsed or not past or parsed.words_hash != entry.words_hash:
        return False
    empty = [name for name, value in parsed.fields.items() if not has_value(value)]
    # If the last reading was held, or is not kept, the field may have been empty before too.
    old = last_reading(result) if empty and past.fingerprint == entry.fingerprint else None
    return any(not old or has_value(old.fields.get(name)) for name in empty)


def may_be_a_notice(result: Result) -> bool:
    """Whether a page that has changed now begins and ends with other words, or that is unknown."""
    if not result.parsed or entry_of(result.task).length < LEAST_TO_COMPARE:
        return False
    old = last_reading(result)
    return not old or set(old.ends).isdisjoint(result.parsed.ends)


def duplicate_key_of(url: str, parsed: Parsed, job: Job) -> tuple[str | None, str | None]:
    """What a page has in common with its duplicates, and its precedence among them.

    The lowest precedence wins: a page that names itself as canonical, then one that names none, and
    then the shorter URL. None of that depends on the order of fetching.
    """
    mode = job.changes.dedupe
    if mode == "none" or not parsed.exact_hash or not parsed.length:
        return None, None
    canonical = parsed.canonical
    if canonical and canonical.startswith(WEB):
        canonical = cleaner(job.scope.drop_params)(canonical)
    key = parsed.exact_hash
    if mode == "canonical":
        key = url_id(f"{canonical or url} {key}")[:32]
    rank = 0 if canonical == url else 2 if canonical else 1
    return key, f"{rank}{len(url):05}{url[:200]}{url_id(url)[:8]}"


def is_walled_off(result: Result, step: Step) -> bool:
    """Whether a wall may hide links from the run. A site's own sign-in page hides none."""
    if not result.task.kind.has_record:
        return step.wall is not None and result.task.kind is Kind.SITEMAP
    if step.error == "render" or is_unknown_wall(result) or is_newly_edited(result):
        return True
    return step.wall == "challenge" or (step.wall == "login" and is_in_feed(result))


def is_temporary_redirect(step: Step) -> bool:
    return step.action == "follow" and (step.status in _TEMPORARY_REDIRECTS or step.by_script)


def is_on_detour(result: Result, step: Step, seed_on_detour: bool) -> bool:
    """Whether the new pages that this one leads to are to stay out of the feed."""
    entry = entry_of(result.task)
    if not result.task.past or result.run.full:
        return entry.via_detour
    if not is_temporary_redirect(step):
        return step.wall == "login" and is_in_feed(result)
    if result.task.kind is Kind.SEED:
        return step.redirect != entry.leads_to
    return seed_on_detour or is_sign_in_url(step.redirect or "")


def too_many(removals: int, known: int, job: Job) -> bool:
    return removals > ALWAYS_REMOVABLE and removals > known * job.changes.max_removed


def is_most_of(some: int, pages: int, job: Job) -> bool:
    return some > pages * max(0.5, job.changes.max_removed)


def are_most(doubts: int, met: int, job: Job) -> bool:
    """Whether the doubts tell of a bad day even on a small site, or in a run that was cut short."""
    return doubts >= MANY_ALIKE and is_most_of(doubts, met, job)


def is_a_site(texts: int, known: int) -> bool:
    """Whether so many different new pages are more than a notice would bring along."""
    return texts > MOST_WITH_A_NOTICE or (texts >= MANY_ALIKE and 2 * texts > known)


class Exclusions:
    """Tells pages that the job has shut out from those that a failure or a detour has hidden."""

    def __init__(
        self,
        job: Job,
        scope: Scope,
        scope_hash: str,
        seed_statuses: Collection[int],
        counts: Counts,
        was_obstructed: bool = False,
    ) -> None:
        """`scope` is the run's, after its seeds' redirects. A seed with no status counts as 0."""
        self._job = job
        self._scope = scope
        self._scope_hash = scope_hash
        self._seeds_answered = all(_is_answer(status) for status in seed_statuses)
        on_a_detour = any(status in _TEMPORARY_REDIRECTS for status in seed_statuses)
        self._as_written = Scope(job.scope, job.seeds) if on_a_detour else None
        only_answers = all(_is_answer(int(status)) for status in counts.statuses)
        any_failed = counts.outcomes.get("failed") or was_obstructed
        self._all_answered = only_answers and not any_failed

    def excludes(self, url: str, depth: int, scope_hash: str, referrer: str | None) -> bool | None:
        """Of a page as it was last seen, under `scope_hash`. None if unsure."""
        job = self._job
        if self._scope.excludes(url) or cleaner(job.scope.drop_params)(url) != url:
            return True
        if any_of(job.changes.exclude)(url):
            return True
        if job.limits.max_depth is not None and depth > job.limits.max_depth:
            return self._all_answered or None  # a shorter way may lie behind a page that failed
        if scope_hash == self._scope_hash:
            return False
        if job.limits.max_depth is not None:  # its depth was counted from seeds that have changed
            was_only_a_seed = job.limits.max_depth == 0 and referrer is None
            return was_only_a_seed or self._all_answered or None
        if not self._scope.refusal(url):
            return False
        if self._as_written and not self._as_written.refusal(url):
            return False
        return self._seeds_answered or None


def _is_answer(status: int) -> bool:
    return 200 <= status < 400 or status in _GONE
