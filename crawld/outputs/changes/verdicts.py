"""Decides, once a run has ended, which of its undecided lines stand and which pages are removed.

It goes through the stages at the foot of this file, a slice in each transaction. The run's tally
says how far it has come, so that after a crash any node goes on from there.
"""

from collections.abc import Callable, Iterable, Sequence

from crawld.model.work import Kind
from crawld.outputs.changes import baseline, policy, undecided
from crawld.outputs.changes.policy import Hop
from crawld.outputs.changes.undecided import Undecided
from crawld.store import duplicates
from crawld.store.admission import key_of
from crawld.store.database import Tx
from crawld.store.locked_run import LockedRun, Tally

Stage = Callable[[LockedRun], bool]  # says whether it has more to do


def step(tx: Tx, run_id: int) -> Tally | None:
    """Do some more. Returns the run's tally once all is decided."""
    run = LockedRun(tx, run_id)
    progress = run.tally.feed
    while progress.stage < len(_STAGES) and run.state == "sealing":
        if _STAGES[progress.stage](run):
            run.close()
            return None
        progress.stage += 1
        progress.after = ""
    run.close()
    return run.tally


def _for_each_slice(work: Callable[[LockedRun, list[Undecided]], None]) -> Stage:
    def stage(run: LockedRun) -> bool:
        pages = undecided.slice_after(run, run.tally.feed.after)
        if pages:
            work(run, pages)
            run.tally.feed.after = pages[-1].key
        return len(pages) == undecided.AT_ONCE

    return stage


def _weigh(run: LockedRun, pages: list[Undecided]) -> None:
    """Settle where redirects have led, and count the doubts that nobody has approved."""
    _judge_redirects(run, [page.url for page in pages if page.doubt == "redirect"])
    gists = {page.gist for page in pages if page.gist and not page.doubt}
    most = policy.MANY_ALIKE
    common = {gist for gist in gists if undecided.count_origins(run, gist, most) == most}
    like_many = [page for page in pages if page.gist in common and not page.doubt]
    alike = [page.key for page in like_many if page.former_gist]
    undecided.set_doubt(run, [page.key for page in like_many if not page.former_gist], "newcomer")
    doubted = alike + [page.key for page in pages if page.doubt in ("collapse", "login")]
    approved = baseline.approved_among(run, doubted)
    undecided.set_doubt(run, alike, "alike")
    undecided.set_doubt(run, approved, None)
    run.tally.feed.doubts += len(doubted) - len(approved)


def _judge_redirects(run: LockedRun, urls: list[str]) -> None:
    verdicts = {url: policy.has_led_away(_hops_from(run, url)) for url in urls}
    baseline.mark_gone(run, [url for url, is_gone in verdicts.items() if is_gone])
    baseline.unmark_gone(run, [url for url, is_gone in verdicts.items() if is_gone is False])


def _hops_from(run: LockedRun, url: str) -> list[Hop]:
    """As far as the run has followed them. Several pages may share the last one's row."""
    hops: list[Hop] = []
    sql = "SELECT url, status, redirect, wall FROM urls WHERE run = ? AND key = ? AND status > 0"
    next_url: str | None = url
    while next_url and len(hops) <= run.job.fetch.max_redirects:
        rows = run.tx.rows(sql, run.id, key_of(next_url))
        rows = rows or run.tx.rows(sql, run.id, key_of(next_url, Kind.CHECK))
        if not rows:
            break
        hops.append(Hop(*rows[0]))
        next_url = hops[-1].redirect
    return hops


def _decide(run: LockedRun) -> bool:
    progress = run.tally.feed
    if progress.complete:
        at_stake = baseline.count_newly_gone(run) + progress.doubts
        are_few = at_stake <= policy.ALWAYS_REMOVABLE  # then the pages need not be counted
        known = 0 if are_few else baseline.count_known(run)
        progress.holding = policy.too_many(at_stake, known, run.job)
    return False


def _hold(run: LockedRun, pages: list[Undecided]) -> None:
    """Like a removal, a doubtful change needs a complete run, and too many need approval."""
    progress = run.tally.feed
    changes = [page for page in pages if page.doubt in ("collapse", "alike")]
    signing_in = [page.url for page in pages if page.doubt == "login"]
    newcomers = [page for page in pages if page.doubt == "newcomer"]
    withheld = []
    if progress.holding or not progress.complete:
        withheld = changes + newcomers
        undecided.withhold(run, withheld)
        baseline.forget_twins(run, [page.url for page in newcomers])
    if progress.holding:
        baseline.hold(run, [page.url for page in changes])
        baseline.mark_gone(run, signing_in)
        run.tally.signs.held_changes += len(changes)
        run.tally.signs.held_sign_ins += len(signing_in)
    if run.job.changes.dedupe != "none":
        kept_back = {page.key for page in withheld}
        read = [page for page in pages if page.change and page.key not in kept_back]
        baseline.set_twins(run, {page.key: (page.twin, page.standing) for page in read})


def _release(run: LockedRun, pages: list[Undecided]) -> None:
    """Let the other lines stand, but for those of duplicates."""
    read = [page for page in pages if page.change and not page.withheld]
    originals = _originals_of(run, read)
    fed = baseline.fed_among(run, list(originals))
    if not run.tally.feed.complete:  # it removes nothing, so these stay entries of their own
        originals = {key: url for key, url in originals.items() if key not in fed}
        fed = set()
    copies = [page for page in read if page.key in originals]
    undecided.withhold(run, copies)
    duplicates.add(run.tx, run.id, originals)
    baseline.remove_duplicates(run, [page.url for page in copies if page.key in fed])
    _count(run, "duplicates", len(copies))
    _count(run, "removed", len(fed))
    standing = [page for page in read if page.key not in originals]
    baseline.mark_fed(run, _urls(standing, "added", "changed"), listed=True)
    baseline.mark_fed(run, _urls(standing, "unchanged"), listed=False)


def _originals_of(run: LockedRun, pages: list[Undecided]) -> dict[str, str]:
    """By each duplicate's key, the URL that stands for it."""
    twins = {page.twin for page in pages if page.twin}
    first = {twin: baseline.first_of_twins(run, twin) for twin in twins}
    found = {page.key: first[page.twin] for page in pages if page.twin}
    return {key: url for key, url in found.items() if url and key_of(url) != key}


def _remove(run: LockedRun) -> bool:
    progress = run.tally.feed
    if not progress.complete:
        return False
    removed = baseline.remove_approved(run)
    if not removed and progress.holding:
        return baseline.hold_newly_gone(run) > 0
    removed = removed or baseline.remove_newly_gone(run)
    _count(run, "removed", removed)
    return removed > 0


def _sum_up(run: LockedRun) -> bool:
    counts = run.tally.counts.changes
    for name in ("added", "changed", "unchanged", "removed"):
        counts.setdefault(name, 0)
    counts["held"] = baseline.count_held(run)
    return False


def _count(run: LockedRun, name: str, number: int) -> None:
    counts = run.tally.counts.changes
    if number:
        counts[name] = counts.get(name, 0) + number


def _urls(pages: Iterable[Undecided], *changes: str) -> list[str]:
    return [page.url for page in pages if page.change in changes]


_STAGES: Sequence[Stage] = (
    _for_each_slice(_weigh),
    _decide,
    _for_each_slice(_hold),
    _for_each_slice(_release),
    _remove,
    _sum_up,
)
