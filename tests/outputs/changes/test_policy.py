import pytest
from msgspec.structs import replace

from crawld.model.fetch_keys import Fetch
from crawld.model.files import Counts
from crawld.model.http import Failure
from crawld.model.job import Changes, Job, Limits, ScopeRules
from crawld.model.parsing import Parsed
from crawld.model.past import Past
from crawld.model.policy import next_step
from crawld.model.scope import Scope
from crawld.model.settlement import settlement_of
from crawld.model.work import Kind, Verdict
from crawld.outputs.changes import policy
from crawld.outputs.changes.output import ChangeFeed
from crawld.outputs.changes.state import Entry
from tests.support.samples import response, result

SEED = "https://a.example/docs/"
NO_RETRIES = Job(fetch=Fetch(retries=0))


def text(fingerprint, **more):
    return Parsed(readable=True, fingerprint=fingerprint, **more)


def line_for(parsed, seen=None, published=None, answer=None, **task):
    """The change that the feed gets for a page, or None if it gets no line."""
    task |= {"past": Past(seen, None) if seen else None, "notes": {"changes": Entry(published)}}
    settlement = settlement_of(result(answer or response(), parsed=parsed, **task), 0)
    ChangeFeed().judge(settlement)
    return settlement.change if ChangeFeed().writes(settlement) else None


def test_a_page_is_compared_with_what_the_readers_have_not_with_what_was_last_seen():
    assert line_for(text("new")) == "added"
    assert line_for(text("new"), seen="new") == "added"
    assert line_for(text("new"), seen="new", published="old") == "changed"
    assert line_for(text("old"), seen="new", published="old") is None


def test_only_indexable_pages_with_text_enter_the_feed():
    assert line_for(text("new", noindex=True)) is None
    assert line_for(text("new"), kind=Kind.ASSET) is None
    assert line_for(Parsed()) is None
    assert line_for(Parsed(), seen="old", published="old") == "changed"


def test_half_a_page_does_not_replace_a_whole_one():
    cut = replace(response(), truncated=True)
    assert line_for(text("half"), seen="old", published="old", answer=cut) is None
    assert line_for(text("half"), answer=cut) == "added"


@pytest.mark.parametrize(
    ("answer", "parsed", "gone"),
    [
        (response(404), None, True),
        (response(410), None, True),
        (response(301, location="/new"), None, True),
        (response(), Parsed(noindex=True), True),
        (Verdict("blocked", "robots"), None, True),
        (response(302, location="/login"), None, False),
        (response(403), None, False),
        (response(500), None, False),
        (Failure("timeout", ""), None, False),
        (Verdict("blocked", "delay"), None, False),
        (Verdict("expired"), None, False),
    ],
)
def test_only_an_answer_is_evidence_that_a_page_is_gone(answer, parsed, gone):
    happened = result(answer, NO_RETRIES, parsed=parsed)
    assert policy.is_gone(happened, next_step(happened)) == gone


def test_removals_are_held_back_only_when_they_are_many_and_a_large_share():
    job = Job(changes=Changes(max_removed=0.2))
    assert not policy.too_many(10, 10, job)
    assert not policy.too_many(20, 100, job)
    assert policy.too_many(21, 100, job)


def exclusions(job, seed_status=200, failed=0, root=SEED):
    counts = Counts(outcomes={"failed": failed})
    return policy.Exclusions(job, Scope(job.scope, [root]), "now", [seed_status], counts)


def test_a_page_that_the_job_now_shuts_out_is_excluded():
    job = Job(seeds=(SEED,), scope=ScopeRules(exclude=("old",)))
    assert exclusions(job, seed_status=500).excludes(f"{SEED}old", 1, "now", None) is True
    assert exclusions(job).excludes("https://a.example/blog/", 1, "before", None) is True
    assert exclusions(job).excludes(f"{SEED}unlinked", 1, "before", None) is False


def test_a_failure_or_a_detour_excludes_nothing():
    shallow = Job(seeds=(SEED,), limits=Limits(max_depth=1))
    assert exclusions(shallow, failed=1).excludes(f"{SEED}deep", 2, "now", None) is None
    assert exclusions(shallow, failed=1).excludes(f"{SEED}near", 1, "before", SEED) is None
    job = Job(seeds=(SEED,))
    assert (
        exclusions(job, seed_status=500).excludes("https://a.example/b/", 1, "before", None) is None
    )
    detour = exclusions(job, seed_status=302, root="https://a.example/login/")
    assert detour.excludes(f"{SEED}page", 1, "before", None) is False
