"""Deals with the feed's pages that a run has not read, once it has followed every link.

Each is asked for directly, unless it is now an action or out of scope, or was missed too often.
One that the run has met only as another page's asset counts as not read.
"""

from collections import defaultdict

from crawld.model.profile import marks_a_dead_link
from crawld.model.work import Chain, Kind
from crawld.outputs.changes import baseline, policy, successors
from crawld.outputs.changes.policy import Reason
from crawld.outputs.changes.state import progress_of
from crawld.store.admission import Admission
from crawld.store.database import FIRST_ONLY
from crawld.store.locked_run import LockedRun
from crawld.store.pages import update
from crawld.store.states import DONE, ONLY_EMBEDDED, PARKED, SEED
from crawld.store.url_rows import URLS_BY_KEY, Link, key_of

ASK_AT_ONCE = 2000

_IN_SLICE = "job = ? AND pages.key > ? AND pages.key <= ?"
_STATE = f"CASE WHEN NOT ({ONLY_EMBEDDED}) THEN urls.state END"
_WHY_MISSED = f"""CASE WHEN {ONLY_EMBEDDED} THEN 'unlinked'
                       WHEN urls.status IN (401, 403) OR urls.wall IS NOT NULL THEN 'private'
                       WHEN urls.state = {DONE} THEN 'gone' ELSE 'unlinked' END"""


def ask_for_some(run: LockedRun) -> bool:
    """False once none is left."""
    progress = progress_of(run)
    after = progress.missed_up_to
    sql = f"SELECT key FROM pages WHERE job = ? AND key > ? ORDER BY key LIMIT {ASK_AT_ONCE}"
    keys = run.tx.column(sql, run.job.name, after)
    if not keys:
        return False
    progress.missed_up_to = keys[-1]
    span = (run.job.name, after, keys[-1])
    if run.tally.usable:  # else the run fails, and does not count
        _count_misses(run, span)
    sql = f"""SELECT pages.url, pages.depth, pages.referrer, bounds, misses, {_WHY_MISSED},
                  {_STATE}, fed_gist FROM pages
              LEFT JOIN urls ON urls.run = ? AND urls.key = pages.key
              WHERE {_IN_SLICE} AND {baseline.IN_FEED} AND {_unread(run)}
                  AND (COALESCE(gone_in, 0) <> ? OR {ONLY_EMBEDDED})"""
    rows = run.tx.rows(sql, run.id, *span, run.number, run.number)
    if not rows:
        return len(keys) == ASK_AT_ONCE
    admission = Admission(run)
    exclusions = _exclusions(run, admission)
    most_misses = run.job.changes.remove_after
    actions = _actions_among(run, [row[0] for row in rows])
    missed = []
    gone: dict[Reason, list[str]] = defaultdict(list)
    replaced = successors.remove_replaced(run, {row[0]: row[-1] for row in rows if row[-2] is None})
    for url, depth, referrer, scope_hash, misses, why, state, _ in rows:
        if url in replaced:
            continue
        if most_misses and misses >= most_misses:
            gone[why].append(url)
        elif state in (None, PARKED):
            is_excluded = exclusions.excludes(url, depth, scope_hash, referrer)
            if is_excluded or url in actions:
                progress.excluded += bool(is_excluded)
                gone["out_of_scope" if is_excluded else actions[url]].append(url)
            elif is_excluded is not None:  # with a chain, it takes no place under max_pages
                missed.append(Link(url, Kind.PAGE, depth, referrer, Chain()))
    for reason, urls in gone.items():
        baseline.mark_gone(run, urls, reason)
    admission.offer(missed)
    return True


def ask_for_control(run: LockedRun) -> bool:
    """A rate limiter answers 403 as a private page does, but also for a page that it has given."""
    progress = progress_of(run)
    if not progress.has_met_403 or progress.control:
        return False
    was_read = f"SELECT 1 FROM pages WHERE job = ? AND key = urls.key AND {baseline.READ}"
    sql = f"""SELECT url FROM urls WHERE run = ? AND EXISTS ({was_read} {FIRST_ONLY})
              ORDER BY depth DESC LIMIT 1"""
    progress.control = run.tx.value(sql, run.id, run.job.name, run.number) or ""
    return bool(progress.control) and ask_to_check(run, progress.control)


def is_control_refused(run: LockedRun) -> bool:
    return status_of_check(run, progress_of(run).control) in (403, 429)


def ask_to_check(run: LockedRun, url: str) -> bool:
    """False if the run has already done so."""
    return bool(Admission(run).offer([Link(url, Kind.CHECK, 0)]))


def status_of_check(run: LockedRun, url: str) -> int | None:
    sql = "SELECT status FROM urls WHERE run = ? AND key = ?"
    status: int | None = run.tx.value(sql, run.id, key_of(url, Kind.CHECK))
    return status


def _unread(run: LockedRun) -> str:
    """A condition on a page, in which `?` stands for the run's number."""
    as_an_asset = _has_row(run, ONLY_EMBEDDED) if run.job.assets == "site" else "FALSE"
    return f"(seen_in < ? OR {as_an_asset})"


def _has_row(run: LockedRun, where: str) -> str:
    sql = f"SELECT 1 FROM urls WHERE run = {run.id} AND key = pages.key AND {where}"
    return f"EXISTS ({sql} {FIRST_ONLY})"


def _actions_among(run: LockedRun, urls: list[str]) -> dict[str, Reason]:
    """The sign may be in a link's markup alone, so that nothing else would stop the request."""
    keys = [key_of(url, Kind.ACTION) for url in urls]
    rows = run.tx.rows(f"SELECT url, detail FROM urls WHERE {URLS_BY_KEY}", run.id, keys)
    return {url: "gone" if marks_a_dead_link(rule or "") else "out_of_scope" for url, rule in rows}


def _count_misses(run: LockedRun, span: tuple[str, str, str]) -> None:
    """A page that the run has not come to is no miss if something may have hidden it."""
    sql = f"UPDATE pages SET misses = 0 WHERE {_IN_SLICE} AND misses > 0 AND NOT {_unread(run)}"
    run.tx.run(sql, *span, run.number)
    tried = _has_row(run, f"NOT ({ONLY_EMBEDDED})")
    sql = f"""SELECT url, referrer, {tried} FROM pages
              WHERE {_IN_SLICE} AND {baseline.IN_FEED} AND {_unread(run)}"""
    unread = run.tx.rows(sql, *span, run.number)
    is_obstructed = progress_of(run).was_obstructed
    hidden = {url: referrer for url, referrer, was_tried in unread if not was_tried}
    if not is_obstructed:
        hidden = _behind_dead_ends(run, hidden)
    update(run, [url for url, *_ in unread if url not in hidden], "misses = misses + 1")


def _behind_dead_ends(run: LockedRun, referrers: dict[str, str | None]) -> dict[str, str | None]:
    """Those of these pages whose last referrer may not have been read because of one."""
    if not run.tally.counts.skipped.get("dead_end"):
        return {}
    keys = list({key_of(each) for each in referrers.values() if each})
    sql = f"SELECT url FROM urls WHERE {URLS_BY_KEY} AND state = {DONE} AND NOT ({ONLY_EMBEDDED})"
    read = {None, *run.tx.column(sql, run.id, keys)}
    return {url: referrer for url, referrer in referrers.items() if referrer not in read}


def _exclusions(run: LockedRun, admission: Admission) -> policy.Exclusions:
    status = "CASE WHEN wall IS NULL THEN COALESCE(status, 0) ELSE 0 END"
    sql = f"SELECT DISTINCT {status} FROM urls WHERE run = ? AND kind = {SEED}"
    return policy.Exclusions(
        job=run.job,
        scope=admission.scope,
        scope_hash=run.spec.scope_hash,
        seed_statuses=run.tx.column(sql, run.id),
        counts=run.tally.counts,
        was_obstructed=progress_of(run).was_obstructed,
    )
