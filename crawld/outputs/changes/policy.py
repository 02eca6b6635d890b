"""Which pages enter the change feed, and what is evidence that one has left. Pure functions."""

from collections.abc import Collection

from crawld.model.files import Counts
from crawld.model.job import Job
from crawld.model.policy import Step
from crawld.model.scope import Scope
from crawld.model.url import cleaner
from crawld.model.work import Kind, Result

ALWAYS_REMOVABLE = 10  # removals that are never held back

_TEMPORARY_REDIRECTS = (302, 303, 307)
_GONE = (404, 410)


def fed_before(result: Result) -> str | None:
    """The fingerprint of the content that the feed's readers have."""
    past = result.task.past
    return past.fed if past else None


def belongs_in_feed(result: Result) -> bool:
    parsed = result.parsed
    if not parsed or parsed.noindex or result.task.kind is Kind.ASSET:
        return False
    # A page that turns into something without text is changed, or its old text would stand.
    return parsed.readable or bool(fed_before(result))


def is_gone(result: Result, step: Step) -> bool:
    """Whether this is evidence that a page should leave the feed. A failure never is."""
    task = result.task
    if step.action == "retry" or not task.kind.has_record or task.deferred_record:
        return False
    if step.succeeded:
        return bool(result.parsed and result.parsed.noindex)
    if step.outcome == "blocked":
        return step.error == "robots"
    # An immediate refresh counts as permanent: it is how a static site says that a page has moved.
    redirects = step.redirect is not None and not step.error
    moved = redirects and step.status not in _TEMPORARY_REDIRECTS
    return moved or step.status in _GONE


def not_gone_after_all(result: Result, step: Step) -> list[str]:
    """A permanent redirect that comes back to where it started has moved nothing."""
    if step.error == "redirects":
        return [url for _, url in result.task.chain.hops]
    if step.action == "follow" and step.redirect and step.chain.row_of(step.redirect) is not None:
        return [step.redirect]
    return []


def too_many(removals: int, known: int, job: Job) -> bool:
    return removals > ALWAYS_REMOVABLE and removals > known * job.changes.max_removed


class Exclusions:
    """Tells pages that the job has shut out from those that a failure or a detour has hidden."""

    def __init__(
        self,
        job: Job,
        scope: Scope,
        scope_hash: str,
        seed_statuses: Collection[int],
        counts: Counts,
    ) -> None:
        """`scope` is the run's, after its seeds' redirects. A seed with no status counts as 0."""
        self._job = job
        self._scope = scope
        self._scope_hash = scope_hash
        self._seeds_answered = all(_is_answer(status) for status in seed_statuses)
        on_a_detour = any(status in _TEMPORARY_REDIRECTS for status in seed_statuses)
        self._as_written = Scope(job.scope, job.seeds) if on_a_detour else None
        only_answers = all(_is_answer(int(status)) for status in counts.statuses)
        self._all_answered = only_answers and not counts.outcomes.get("failed")

    def excludes(self, url: str, depth: int, scope_hash: str) -> bool | None:
        """Of a page that was last seen at `depth`, under `scope_hash`. None if unsure."""
        job = self._job
        if self._scope.excludes(url) or cleaner(job.scope.drop_params)(url) != url:
            return True
        if job.limits.max_depth is not None and depth > job.limits.max_depth:
            return self._all_answered or None  # a shorter way may lie behind a page that failed
        if scope_hash == self._scope_hash or not self._scope.refusal(url):
            return False
        if self._as_written and not self._as_written.refusal(url):
            return False
        return self._seeds_answered or None


def _is_answer(status: int) -> bool:
    return 200 <= status < 400 or status in _GONE
