"""Which destinations each job has, and how far they are. `crawld.deliver.claims` moves them on."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from crawld.model.destinations import DestinationSettings
from crawld.model.record import url_id
from crawld.model.status import SHOWN_REFUSALS, Delivery
from crawld.store import pages
from crawld.store.database import LOCK, Only, Tx, among_jobs
from crawld.store.migrations import MIGRATIONS

ONE = "job = ? AND destination = ?"
MOST_OLD_REMOVALS = 20_000  # of a job

_SINCE_DELIVERIES, _SINCE_REFUSALS, _SINCE_ALERTS = 4, 8, 12  # the formats that brought them


def enrol(tx: Tx, job: str, destinations: Mapping[str, DestinationSettings]) -> None:
    """Have these get the job's runs, from where each left off or else from the first."""
    for name, destination in destinations.items():
        if tx.value(f"SELECT active FROM deliveries WHERE {ONE} {LOCK}", job, name):
            continue
        row = (job, name, destination.target, int(destination.reads_feed))
        tail = "ON CONFLICT (job, destination) DO UPDATE SET active = 1"
        tx.insert("deliveries (job, destination, target, reads_feed)", [row], tail)
        _take_up(tx, job, name, destination)
    aim(tx, destinations, [job])


def keep_only(tx: Tx, job: str, names: Collection[str]) -> None:
    """The others keep their places, in case the job names them again."""
    sql = "UPDATE deliveries SET active = 0 WHERE job = ? AND active = 1 AND NOT destination IN ?"
    tx.run(sql, job, list(names))


def aim(tx: Tx, destinations: Mapping[str, DestinationSettings], only: Only) -> None:
    """Start afresh with each destination that has moved, and try the others again at once."""
    where, among = among_jobs(only)
    for name, destination in destinations.items():
        sql = f"""UPDATE deliveries SET target = ?, reads_feed = ?
                  WHERE destination = ? AND target <> ? {where} RETURNING job, tells_news"""
        target = destination.target
        for job, told in tx.rows(sql, target, int(destination.reads_feed), name, target, *among):
            if not destination.tells_news:
                start_afresh(tx, job, name)
            if not (told and destination.tells_news):  # an alert's URL is mended, and it goes on
                _take_up(tx, job, name, destination)
        sql = f"""UPDATE deliveries SET failures = 0, not_before = 0
                  WHERE destination = ? AND failures > 0 {where}"""
        tx.run(sql, name, *among)


def _take_up(tx: Tx, job: str, name: str, destination: DestinationSettings) -> None:
    sql = f"UPDATE deliveries SET tells_news = ? WHERE {ONE}"
    tx.run(sql, int(destination.tells_news), job, name)
    if destination.tells_news:
        ended = "SELECT MAX(number) FROM runs WHERE job = deliveries.job AND state = 'ended'"
        sql = f"""UPDATE deliveries SET done = COALESCE(({ended}), 0), position = 0, sent = 0,
                      memo = NULL, refused = 0, last_refusal = NULL WHERE {ONE}"""
        tx.run(sql, job, name)
    else:
        make_up_for_gaps(tx, job, name)


def start_afresh(tx: Tx, job: str, destination: str) -> bool:
    """From the first run that is kept. Returns whether that leaves gaps."""
    sql = f"""UPDATE deliveries SET done = 0, position_in = 0, position = 0, sent = 0, memo = NULL,
                  refused = 0, last_refusal = NULL, node = NULL, turn = turn + 1
              WHERE {ONE}"""
    tx.run(sql, job, destination)
    tx.run(f"DELETE FROM refused_lines WHERE {ONE}", job, destination)
    return make_up_for_gaps(tx, job, destination)


def make_up_for_gaps(tx: Tx, job: str, destination: str) -> bool:
    """If `keep_runs` has deleted a feed that it lacks, the next one must list the whole site.

    The removals that it has missed are sent as refused lines are.
    """
    sql = f"SELECT done, position_in, reads_feed, forgotten_to FROM deliveries WHERE {ONE}"
    [(done, has_begun, reads_feed, forgotten_to)] = tx.rows(sql, job, destination)
    last = tx.value("SELECT last_number FROM jobs WHERE name = ?", job)
    kept = tx.value("SELECT COUNT(*) FROM runs WHERE job = ? AND number > ?", job, done)
    if not reads_feed or done + kept >= last:
        return False
    pages.relist(tx, job)
    if has_begun:
        _owe_removals(tx, job, destination, done)
    if has_begun and done < forgotten_to:
        note = f"the runs after {done} that are gone, so it may keep pages that those removed"
        tx.run(f"UPDATE deliveries SET last_refusal = ? WHERE {ONE}", note, job, destination)
    return True


def has_feed_reader(tx: Tx, job: str) -> bool:
    """Also one that the job no longer names."""
    return bool(tx.value("SELECT 1 FROM deliveries WHERE job = ? AND reads_feed = 1 LIMIT 1", job))


def keep_removals(tx: Tx, job: str, number: int, lines: Mapping[str, bytes | None]) -> None:
    """Of a slice of a feed that is to be deleted, by URL. A page with None is there again."""
    sql = "DELETE FROM old_removals WHERE job = ? AND page IN ? AND number <= ?"
    tx.run(sql, job, [url_id(url) for url in lines], number)
    rows = [(job, url_id(url), url, number, line) for url, line in lines.items() if line]
    if not rows:
        return
    tx.insert("old_removals (job, page, url, number, line)", rows, "ON CONFLICT DO NOTHING")
    newest_extra = "SELECT id FROM old_removals WHERE job = ? ORDER BY id DESC LIMIT 1 OFFSET ?"
    sql = f"DELETE FROM old_removals WHERE job = ? AND id <= ({newest_extra}) RETURNING number"
    if last := max(tx.column(sql, job, job, MOST_OLD_REMOVALS), default=0):
        sql = "UPDATE deliveries SET forgotten_to = ? WHERE job = ? AND forgotten_to < ?"
        tx.run(sql, last, job, last)


def note_deleted(tx: Tx, job: str, number: int) -> None:
    """A destination may have come to need the run while its files were being deleted."""
    sql = "SELECT destination FROM deliveries WHERE job = ? AND active = 1 AND done < ?"
    for destination in tx.column(sql, job, number):
        make_up_for_gaps(tx, job, destination)


def last_done(tx: Tx, job: str) -> int | None:
    """The number of the last run that all of the job's destinations have, if it has any."""
    sql = "SELECT MIN(done) FROM deliveries WHERE job = ? AND active = 1"
    done: int | None = tx.value(sql, job)
    return done


def by_job(tx: Tx, only: Only = None, version: int = len(MIGRATIONS)) -> dict[str, list[Delivery]]:
    """`version` is the store's format, which is an older one only if nothing has migrated it."""
    if version < _SINCE_DELIVERIES:
        return {}
    where, among = among_jobs(only)
    tells_news = "tells_news" if version >= _SINCE_ALERTS else "0"
    unit = (
        f"CASE WHEN {tells_news} = 1 THEN 'runs' WHEN reads_feed = 1 THEN 'lines' ELSE 'files' END"
    )
    size = f"CASE {unit} WHEN 'lines' THEN feed_lines WHEN 'files' THEN files END"
    waiting = f"""SELECT SUM(COALESCE({size}, 1))
                  FROM runs WHERE job = deliveries.job AND number > done AND state = 'ended'"""
    sql = f"""SELECT job, destination, ({waiting}), sent, {unit}, done, failures, problem,
                  refused, last_refusal
              FROM deliveries WHERE active = 1 {where} ORDER BY job, destination"""
    found = defaultdict(list)
    for row in tx.rows(sql, *among):
        job, name, total, sent, counted_in, done, failures, problem, refused, note = row
        backlog = max(1, int(total or 0) - sent) if total or failures else 0
        refusals = _refusals(tx, job, name) if refused and version >= _SINCE_REFUSALS else []
        state = (done, failures, problem, refused, refusals[0] if refusals else note, refusals)
        found[job].append(Delivery(name, backlog, counted_in, *state))
    return found


def _owe_removals(tx: Tx, job: str, destination: str, done: int) -> None:
    sql = """INSERT INTO refused_lines (job, destination, page, line, refusal, tried_in)
             SELECT job, ?, page, line, url || ': it has missed this removal', number
             FROM old_removals WHERE job = ? AND number > ?
             ON CONFLICT (job, destination, page) DO UPDATE SET line = excluded.line,
                 refusal = excluded.refusal, tried_in = excluded.tried_in
             WHERE refused_lines.tried_in <= excluded.tried_in"""
    tx.run(sql, destination, job, done)
    count = f"SELECT COUNT(*) FROM refused_lines WHERE {ONE}"
    tx.run(f"UPDATE deliveries SET refused = ({count}) WHERE {ONE}", *(job, destination) * 2)


def _refusals(tx: Tx, job: str, destination: str) -> list[str]:
    sql = f"SELECT refusal FROM refused_lines WHERE {ONE} ORDER BY tried_in DESC, id DESC LIMIT ?"
    return tx.column(sql, job, destination, SHOWN_REFUSALS)
