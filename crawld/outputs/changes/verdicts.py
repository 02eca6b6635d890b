"""Decides, once a run has ended, which of its undecided lines stand and which pages are removed.

It goes through the phases at the foot of this file, a slice in each transaction. The run's tally
says how far it has come, so that after a crash any node goes on from there.
"""

from collections.abc import Callable, Iterable

from crawld.model.work import Kind
from crawld.outputs.changes import baseline, missed, policy, undecided
from crawld.outputs.changes.policy import NEW_NOTICE, VIA_DETOUR, Hop
from crawld.outputs.changes.state import Progress, progress_of
from crawld.outputs.changes.undecided import Undecided
from crawld.store.database import Tx
from crawld.store.dead_ends import in_dead_ends
from crawld.store.locked_run import LockedRun, Tally, add_count
from crawld.store.pages import among, forget, forget_validators, want_whole_run
from crawld.store.url_rows import key_of

Phase = Callable[[LockedRun], bool]  # says whether it has more to do


def step(tx: Tx, run_id: int) -> Tally | None:
    """Do some more. Returns the run's tally once all is decided."""
    run = LockedRun(tx, run_id)
    progress = progress_of(run)
    while progress.phase in _PHASES and run.state == "sealing":
        phase, following = _PHASES[progress.phase]
        if phase(run):
            run.close()
            return None
        progress.phase = following
        progress.after = ""
    run.close()
    return run.tally


def _for_each_slice(work: Callable[[LockedRun, list[Undecided]], None]) -> Phase:
    def phase(run: LockedRun) -> bool:
        pages = undecided.slice_after(run, progress_of(run).after)
        if pages:
            work(run, pages)
            progress_of(run).after = pages[-1].key
        return len(pages) == undecided.AT_ONCE

    return phase


def _follow_redirects(run: LockedRun, pages: list[Undecided]) -> None:
    chains = {page.url: _hops_from(run, page.url) for page in pages if page.doubt == "redirect"}
    verdicts = {url: policy.has_led_away(hops) for url, hops in chains.items()}
    baseline.mark_gone(run, [url for url, is_gone in verdicts.items() if is_gone], "gone")
    ends = {url: hops[-1].redirect or hops[-1].url for url, hops in chains.items() if hops}
    baseline.note_targets(run, ends)
    staying = [url for url, is_gone in verdicts.items() if is_gone is False]
    baseline.unmark_gone(run, staying, keep_approved=True)
    refused = [page for page in pages if policy.ends_in_refusal(chains.get(page.url, ()))]
    undecided.set_doubt(run, refused, "refusal")
    for url, hops in chains.items():
        if policy.is_detour(hops):
            undecided.note_detour(run, url, hops[-1].url)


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


def _weigh(run: LockedRun, pages: list[Undecided]) -> None:
    """Find the pages that have become alike, and count the doubts that nobody has approved."""
    undecided.withhold_assets(run, pages)
    unsuspected = [page for page in pages if not page.doubt]
    hashes = {page.words_hash for page in unsuspected}
    common = {each for each in hashes if each and undecided.is_common(run, each)}
    if run.tally.update.is_partial:  # it may meet only one page of a notice that is held
        common |= baseline.held_among(run, list(filter(None, hashes)))
    alike = [page for page in unsuspected if page.words_hash in common and page.former_hash]
    notices = [page for page in unsuspected if page.words_hash in common and not page.former_hash]
    undecided.set_doubt(run, alike, "alike")
    undecided.set_doubt(run, notices, NEW_NOTICE)

    changes = alike + [page for page in pages if page.doubt == "collapse"]
    # A notice's date may be later than the page's, which would then answer 304 for good.
    forget_validators(run, _urls(changes + notices))
    approved = baseline.approved_hashes(run, _urls(changes))
    accepted = [page for page in changes if approved.get(page.url, "") == page.words_hash]
    private = [page for page in pages if page.doubt in policy.PRIVATE]
    going = among(run, _urls(private), baseline.GOING)
    undecided.set_doubt(run, accepted + [page for page in private if page.url in going], None)
    staying = [page.doubt for page in private if page.url not in going]
    progress = progress_of(run)
    progress.sign_ins += staying.count("login")
    progress.refusals += staying.count("refusal")
    progress.doubts += len(changes) - len(accepted) + staying.count("login")


def _decide(run: LockedRun) -> bool:
    progress = progress_of(run)
    changes = run.tally.counts.changes
    gone = baseline.count(run, baseline.GONE_UNAPPROVED) if progress.complete else 0
    must_count = gone or progress.doubts or progress.refusals or progress.seed_on_detour
    if not must_count:
        return False
    known, read = _known_and_read(run, gone)
    if read <= 0 or missed.is_control_refused(run):  # refusing all, it says nothing of any page
        progress.refusals = 0
    private = progress.sign_ins + progress.refusals
    doubts = progress.doubts + progress.refusals
    progress.rest_are_read = progress.complete and read >= private
    is_replaced = progress.seed_on_detour and undecided.count_texts_via_detour(run) >= gone
    vanished = doubts + (0 if is_replaced else max(0, gone - progress.excluded))
    presumed = round(progress.presumed * max(0, known - read - gone - doubts))
    progress.holding = (
        policy.too_many(gone + doubts + presumed, known, run.job)
        or policy.is_most_of(vanished + presumed, known, run.job)
        or policy.are_most(doubts, sum(changes.values()) + private, run.job)
        or (progress.complete and 0 < read < private)
    )
    if progress.seed_on_detour and run.tally.update.is_partial:
        if policy.is_a_site(undecided.count_texts_via_detour(run), known):
            want_whole_run(run.tx, run.job.name)  # which can tell whether the site has moved
    elif progress.complete and progress.seed_on_detour and not progress.holding:
        old_ones_go = 2 * (gone + baseline.count(run, baseline.APPROVED_TO_GO)) > known
        old_ones_stay = 2 * read > known and not progress.walled
        is_beside_them = old_ones_stay and policy.is_a_site(
            undecided.count_texts_via_detour(run), known
        )
        progress.has_moved = old_ones_go or is_beside_them
    return False


def _known_and_read(run: LockedRun, gone: int) -> tuple[int, int]:
    """The pages that the feed had before this run, and those that it has read without a doubt."""
    progress = progress_of(run)
    doubted = progress.doubts - progress.sign_ins
    if not run.tally.update.is_partial:
        known, read = (baseline.count(run, each) for each in (baseline.IN_FEED, baseline.READ))
        return known - progress.new_entries, read - doubted
    read = sum(run.tally.counts.changes.values())
    enough = 1000 + 100 * (gone + progress.doubts + progress.refusals) + read  # for any share
    return baseline.count(run, baseline.IN_FEED, enough) - progress.new_entries, read - doubted


def _hold(run: LockedRun, pages: list[Undecided]) -> None:
    """Withhold the lines that are not to stand, whatever their duplicates."""
    progress = progress_of(run)
    signs = run.tally.signs
    withheld = [page for page in pages if _stays_out(page, progress)]
    for page in withheld:
        signs.add_left_out(page.url)
    junk = in_dead_ends(run, [page.key for page in pages if page.doubt == "useless"])
    add_count(run.tally.counts.changes, "useless", len(junk))
    withheld += [page for page in pages if page.key in junk]
    forget(run, _urls(withheld))
    private = policy.PRIVATE if progress.refusals else ("login",)
    sign_ins = [page.url for page in pages if page.doubt in private]
    if progress.rest_are_read:
        baseline.mark_refused(run, sign_ins)
    if progress.holding:
        changes = [page for page in pages if page.doubt in ("collapse", "alike")]
        baseline.hold_changes(run, _urls(changes))
        baseline.hold_sign_ins(run, sign_ins)
        signs.held_changes += len(changes)
        signs.held_sign_ins += len(sign_ins)
        withheld += changes
    undecided.withhold(run, withheld)
    if run.job.changes.dedupe != "none":
        kept_back = {page.key for page in pages if page.withheld} | {page.key for page in withheld}
        read = [page for page in pages if page.change and page.key not in kept_back]
        keys = {page.url: (_duplicate_key(page), page.precedence) for page in read}
        baseline.set_duplicate_keys(run, keys)


def _stays_out(page: Undecided, progress: Progress) -> bool:
    if page.doubt == VIA_DETOUR:
        return not progress.has_moved and not progress.watched.get(page.url)
    return page.doubt == NEW_NOTICE


def _duplicate_key(page: Undecided) -> str | None:
    """Pages that may all be one notice are not removed as its duplicates."""
    return None if page.doubt in ("collapse", "alike") else page.duplicate_key


def _release(run: LockedRun, pages: list[Undecided]) -> None:
    """Let the other lines stand, but for those of duplicates."""
    read = [page for page in pages if page.change and not page.withheld]
    originals = _originals_of(run, read)
    entries = among(run, list(originals), baseline.IN_FEED)
    if not progress_of(run).complete:  # it removes nothing, so these stay entries of their own
        originals = {url: original for url, original in originals.items() if url not in entries}
        entries = set()
    copies = [page for page in read if page.url in originals]
    undecided.withhold(run, copies)
    rows = [(run.id, page.key, originals[page.url]) for page in copies]
    run.tx.insert("duplicates (run, key, original)", rows)  # for the records' `duplicate_of`
    baseline.remove_duplicates(run, [page.url for page in copies if page.url in entries])
    add_count(run.tally.counts.changes, "duplicates", len(copies))
    add_count(run.tally.counts.changes, "removed", len(entries))
    baseline.advance(run, {page.url: page.change for page in read if page.url not in originals})


def _originals_of(run: LockedRun, pages: list[Undecided]) -> dict[str, str]:
    """By each duplicate's URL, the one that stands for it."""
    keys = {page.url: key for page in pages if (key := _duplicate_key(page))}
    first = {key: baseline.original_of(run, key) for key in set(keys.values())}
    return {url: other for url, key in keys.items() if (other := first[key]) and other != url}


def _remove(run: LockedRun) -> bool:
    progress = progress_of(run)
    if not progress.complete:
        return False
    removed = baseline.remove_some(run, baseline.APPROVED_TO_GO)
    if not removed and progress.holding:
        return baseline.hold_some_gone(run) > 0
    removed = removed or baseline.remove_some(run, baseline.GONE)
    add_count(run.tally.counts.changes, "removed", removed)
    return removed > 0


def _sum_up(run: LockedRun) -> bool:
    counts = run.tally.counts.changes
    for name in ("added", "changed", "unchanged", "removed"):
        counts.setdefault(name, 0)
    counts["held"] = baseline.count_held(run)
    return False


def _urls(pages: Iterable[Undecided]) -> list[str]:
    return [page.url for page in pages]


# Each with the number of the next. The numbers are stored, and 7 says that all is decided.
_PHASES: dict[int, tuple[Phase, int]] = {
    0: (_for_each_slice(_follow_redirects), 1),
    1: (_for_each_slice(_weigh), 2),
    2: (_decide, 3),
    3: (_for_each_slice(_hold), 4),
    4: (_for_each_slice(_release), 5),
    5: (_remove, 6),
    6: (_sum_up, 7),
}
