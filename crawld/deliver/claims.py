"""The SQL of a worker: it claims a delivery for one step, and then notes what came of it.

No other node takes the delivery meanwhile, unless the first one's lease lapses. A place is a run
and a position in it. A line that is refused is kept until it, or a newer one of its page, is taken.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from crawld.deliver.base import Place
from crawld.model.record import url_id
from crawld.model.status import AWAITS_LIST
from crawld.store import deliveries, jobs, pages
from crawld.store.database import SKIP_LOCKED, Only, Tx, among_jobs
from crawld.store.deliveries import ONE
from crawld.store.nodes import ALIVE

_NEXT_RUN = """(SELECT MIN(number) FROM runs
                WHERE job = deliveries.job AND number > deliveries.done AND state = 'ended')"""
_IS_DUE = f"""active = 1 AND not_before <= ? AND {_NEXT_RUN} IS NOT NULL AND (node IS NULL
              OR node = ? OR node NOT IN {ALIVE})"""


class DeliveryClaim(NamedTuple):
    """One node's right to take the next step of one delivery."""

    job: str
    destination: str
    token: int  # higher than that of any earlier claim
    run: int  # its number
    done: int
    position: int
    sent: int
    memo: str | None
    failures: int

    @property
    def key(self) -> tuple[str, str]:
        return self.job, self.destination


class Progress(NamedTuple):
    """What a step has achieved."""

    place: Place = Place()
    is_at_end: bool = True  # of the run
    sent: int = 0  # of the run's lines or files
    urls: Sequence[str] = ()  # of each line that was sent
    refused: Mapping[str, tuple[bytes, str]] = {}  # the line and the cause, by URL


def give_back(tx: Tx, node: str) -> None:
    """The claims that the node had."""
    tx.run("UPDATE deliveries SET node = NULL WHERE node = ?", node)


def due(tx: Tx, node: str, only: Only) -> list[str]:
    """The destinations for which the node has something to do."""
    where, among = among_jobs(only)
    sql = f"SELECT DISTINCT destination FROM deliveries WHERE {_IS_DUE} {where}"
    return tx.column(sql, tx.now, node, tx.now, *among)


def take(tx: Tx, node: str, only: Only, destination: str, target: str) -> DeliveryClaim | None:
    """For the job that has waited longest."""
    where, among = among_jobs(only)
    sql = f"""SELECT job, {_NEXT_RUN}, position_in
              FROM deliveries WHERE destination = ? AND target = ? AND {_IS_DUE} {where}
              ORDER BY not_before LIMIT 1 {SKIP_LOCKED}"""
    for job, run, position_in in tx.rows(sql, destination, target, tx.now, node, tx.now, *among):
        if run != position_in:  # also if `keep_runs` has deleted a run that was half sent
            sql = f"""UPDATE deliveries SET position_in = ?, position = 0, sent = 0,
                          memo = CASE WHEN reads_feed = 1 OR tells_news = 1 THEN memo END
                      WHERE {ONE}"""
            tx.run(sql, run, job, destination)
        sql = f"""UPDATE deliveries SET node = ?, turn = turn + 1 WHERE {ONE}
                  RETURNING turn, position_in, done, position, sent, memo, failures"""
        return DeliveryClaim(job, destination, *tx.rows(sql, node, job, destination)[0])
    return None


def holds_up_a_run(tx: Tx, claim: DeliveryClaim) -> bool:
    sql = "SELECT 1 FROM runs WHERE job = ? AND number > ? AND state = 'ended' LIMIT 1"
    return bool(tx.value(sql, claim.job, claim.run))


def lines_to_retry(tx: Tx, claim: DeliveryClaim, most: int, most_bytes: int) -> list[bytes]:
    """A batch of the refused lines that have not yet been tried with this run."""
    sql = f"SELECT id, LENGTH(line) FROM refused_lines WHERE {ONE} AND tried_in < ? LIMIT ?"
    rows = tx.rows(sql, *claim.key, claim.run, most)
    starts = accumulate((size for _, size in rows), initial=0)
    ids = [row[0] for row, start in zip(rows, starts, strict=False) if start < most_bytes]
    return tx.column("SELECT line FROM refused_lines WHERE id IN ?", ids) if ids else []


def advance(tx: Tx, claim: DeliveryClaim, progress: Progress) -> bool:
    """Returns whether the destination is through with the run."""
    if not _release(tx, claim):
        return False
    more_refused = _keep_refused(tx, claim, progress) if progress.urls else 0
    is_through = progress.is_at_end and not lines_to_retry(tx, claim, 1, 1)
    place = (claim.done, progress.place.position, claim.sent + progress.sent)
    sql = f"""UPDATE deliveries SET done = ?, position = ?, sent = ?, memo = ?,
                  refused = refused + ?, failures = 0, problem = NULL, not_before = ?
              WHERE {ONE}"""
    place = (claim.run, 0, 0) if is_through else place
    tx.run(sql, *place, progress.place.memo, more_refused, tx.now, *claim.key)
    if is_through:
        sql = f"""UPDATE deliveries SET last_refusal = NULL WHERE {ONE} AND last_refusal = ?
                  AND done >= (SELECT relist_from FROM jobs WHERE name = deliveries.job)"""
        tx.run(sql, *claim.key, AWAITS_LIST)
    return is_through


def fail(tx: Tx, claim: DeliveryClaim, cause: str, wait: float) -> None:
    if _release(tx, claim):
        sql = f"""UPDATE deliveries SET failures = failures + 1, problem = ?, not_before = ?
                  WHERE {ONE}"""
        tx.run(sql, cause, tx.after(wait), *claim.key)


def pass_over_run(tx: Tx, claim: DeliveryClaim, reads_feed: bool) -> None:
    """Its files are gone."""
    if reads_feed:
        pages.relist(tx, claim.job)
    if _release(tx, claim):
        sql = f"""UPDATE deliveries SET done = ?, position = 0, sent = 0, last_refusal = ?,
                      failures = 0, problem = NULL WHERE {ONE}"""
        tx.run(sql, claim.run, f"the files of run {claim.run} are gone", *claim.key)


def send_all_again(tx: Tx, claim: DeliveryClaim, may_crawl: bool) -> None:
    """The destination has lost what it had. What no feed has any more takes another run."""
    if _release(tx, claim) and deliveries.start_afresh(tx, *claim.key):
        tx.run(f"UPDATE deliveries SET last_refusal = ? WHERE {ONE}", AWAITS_LIST, *claim.key)
        if may_crawl:
            jobs.want_run(tx, claim.job)


def _keep_refused(tx: Tx, claim: DeliveryClaim, progress: Progress) -> int:
    """In place of their pages' older lines. Returns by how many the kept lines have grown."""
    ids = [url_id(url) for url in progress.urls]
    kept = f"FROM refused_lines WHERE {ONE} AND page IN ?"
    replaced = tx.run(f"DELETE {kept} AND tried_in <= ?", *claim.key, ids, claim.run)
    newer = set(tx.column(f"SELECT page {kept}", *claim.key, ids))
    rows = [
        (*claim.key, url_id(url), line, f"{url}: {cause}", claim.run)
        for url, (line, cause) in progress.refused.items()
        if url_id(url) not in newer
    ]
    tx.insert("refused_lines (job, destination, page, line, refusal, tried_in)", rows)
    return len(rows) - replaced


def _release(tx: Tx, claim: DeliveryClaim) -> bool:
    """False if another node has taken the delivery over.

    What this node sent may then have arrived after newer things, so all from there on goes again.
    """
    sql = f"UPDATE deliveries SET node = NULL WHERE {ONE} AND turn = ?"
    if tx.run(sql, *claim.key, claim.token):
        return True
    place = (claim.done, claim.run, claim.position)
    sql = f"""UPDATE deliveries
              SET done = ?, position_in = ?, position = ?, sent = ?, memo = ?, turn = turn + 1
              WHERE {ONE} AND (done, position_in, position) > (?, ?, ?)"""
    if tx.run(sql, *place, claim.sent, claim.memo, *claim.key, *place):
        deliveries.make_up_for_gaps(tx, *claim.key)
    return False
