"""The feed's baseline: what its readers have of each page. It lies in the table `pages`.

It moves in the very transaction that lets a page's line stand, and every run publishes the lines
that stand. Removals wait for the end of a complete run.
`fed` is the fingerprint that the readers have, `gist` a `words_hash`, and `twin` a `duplicate_key`.
"""

from collections.abc import Iterator, Mapping, Sequence

from crawld.model.work import Run, Task
from crawld.outputs.changes.policy import Reason
from crawld.outputs.changes.state import NAME, Entry
from crawld.store.database import LOCK, Database, Row, Tx
from crawld.store.locked_run import LockedRun
from crawld.store.pages import PAGES_BY_KEY, forget, numbers_for, select, update, want_whole_run
from crawld.store.url_rows import key_of

AT_ONCE = 2000
ENTRY_COLUMNS = ("fed", "fed_gist", "fed_length", "fed_in", "leads_to", "twin")

# `pages.held`: where a page's removal stands, or without `gone_in` its doubtful change.
NOT_HELD = 0
HELD = 1
APPROVED = 2

# Conditions on a page, in which `?` stands for the run's number.
IN_FEED = "fed IS NOT NULL"
READ = f"{IN_FEED} AND seen_in = ?"
UNREAD = f"{IN_FEED} AND seen_in < ?"
GONE = "gone_in = ?"
GONE_UNAPPROVED = f"{GONE} AND held <> {APPROVED}"
GOING = f"{GONE} OR (held = {APPROVED} AND gone_in IS NOT NULL)"  # its removal is under way
# These two are in the form that a partial index has.
APPROVED_TO_GO = f"held > {NOT_HELD} AND held = {APPROVED} AND gone_in IS NOT NULL"
IS_HELD = f"held > {NOT_HELD} AND held = {HELD}"


def count(run: LockedRun, where: str, most: int = 2**62) -> int:
    found = f"SELECT 1 FROM pages WHERE job = ? AND ({where}) LIMIT {most}"
    sql = f"SELECT COUNT(*) FROM ({found}) AS found"
    return int(run.tx.value(sql, run.job.name, *numbers_for(run, where)))


def note_entries(tx: Tx, run: Run, tasks: Sequence[Task]) -> None:
    relist_from = tx.value("SELECT relist_from FROM jobs WHERE name = ?", run.job.name) or 0
    for task in tasks:
        if task.past:
            row = task.past.columns
            owed = row["fed_in"] < relist_from <= run.number
            entry = Entry(row["fed"], row["fed_gist"], row["fed_length"], row["leads_to"], owed)
            task.notes[NAME] = entry._replace(duplicate_key=row["twin"])


def advance(run: LockedRun, changes: Mapping[str, str | None]) -> None:
    """The readers have these pages as they were just read. Each has a line, unless `unchanged`."""
    listed = [url for url, change in changes.items() if change != "unchanged"]
    unlisted = [url for url, change in changes.items() if change == "unchanged"]
    as_read = f"""fed = fingerprint, fed_gist = gist, fed_length = length,
                  held = {NOT_HELD}, gone_in = NULL"""
    behind = f"""fed IS NULL OR fed <> fingerprint OR fed_length <> length
                 OR held <> {NOT_HELD} OR gone_in IS NOT NULL"""
    update(run, listed, f"{as_read}, fed_in = ?")
    update(run, unlisted, as_read, behind)


def mark_gone(run: LockedRun, urls: Sequence[str], reason: Reason, where: str = IN_FEED) -> None:
    update(run, urls, f"gone_in = ?, gone_for = '{reason}', gone_to = NULL", where)


def note_targets(run: LockedRun, targets: Mapping[str, str]) -> None:
    """Where each of these pages has moved to, if it has."""
    sql = "UPDATE pages SET gone_to = ? WHERE job = ? AND key = ? AND gone_for = 'moved'"
    for url, target in targets.items():
        run.tx.run(sql, target, run.job.name, key_of(url))


def mark_refused(run: LockedRun, urls: Sequence[str]) -> None:
    """Those that were refused before too, since they were last read, have been made private."""
    mark_gone(run, urls, "private", "refused_in > seen_in")
    update(run, urls, "refused_in = ?")


def unmark_gone(run: LockedRun, urls: Sequence[str], keep_approved: bool = False) -> None:
    where = "gone_in IS NOT NULL" + (f" AND held <> {APPROVED}" if keep_approved else "")
    update(run, urls, f"gone_in = NULL, held = {NOT_HELD}", where)


def distrust(run: LockedRun) -> None:
    """The run's feed is lost, so its readers may not have what the baseline says."""
    undecided = "SELECT key FROM undecided WHERE run = ? AND change IS NOT NULL"
    sql = f"""UPDATE pages SET fed = 'lost', known = NULL
              WHERE job = ? AND seen_in = ? AND (fed IS NOT NULL OR key IN ({undecided}))"""
    run.tx.run(sql, run.job.name, run.number, run.id)
    run.tx.run("DELETE FROM undecided WHERE run = ? AND withheld = 0", run.id)


# Duplicates


def set_duplicate_keys(run: LockedRun, by_url: Mapping[str, tuple[str | None, str | None]]) -> None:
    """Each with its precedence."""
    for url, key, *stored in select(run, list(by_url), "url, key, twin, standing"):
        if tuple(stored) != by_url[url]:
            sql = "UPDATE pages SET twin = ?, standing = ? WHERE job = ? AND key = ?"
            run.tx.run(sql, *by_url[url], run.job.name, key)


def forget_duplicate_keys(run: LockedRun, urls: Sequence[str]) -> None:
    has_one = "COALESCE(twin, '') <> ''"  # written plainly, SQLite would read their whole index
    update(run, urls, "twin = NULL, standing = NULL", has_one)


def original_of(run: LockedRun, duplicate_key: str) -> str | None:
    """The first of those that this run has read, and those that the readers have and keep."""
    sql = """SELECT url FROM pages WHERE job = ? AND twin = ? AND twin IS NOT NULL
             AND gone_in IS NULL AND (fed IS NOT NULL OR seen_in = ?) ORDER BY standing LIMIT 1"""
    url: str | None = run.tx.value(sql, run.job.name, duplicate_key, run.number)
    return url


def remove_duplicates(run: LockedRun, urls: Sequence[str]) -> None:
    """That needs no approval, since the readers keep the text under another URL."""
    run.tx.insert("removals (run, url, reason)", [(run.id, url, "duplicate") for url in urls])
    update(run, urls, f"fed = NULL, held = {NOT_HELD}")


# Removals, and what is held back


def approved_hashes(run: LockedRun, urls: Sequence[str]) -> dict[str, str | None]:
    """For each of these pages whose change is approved, what it was to change into."""
    return dict(select(run, urls, "url, held_gist", f"held = {APPROVED}"))


def held_among(run: LockedRun, words_hashes: list[str]) -> set[str]:
    sql = f"SELECT DISTINCT held_gist FROM pages WHERE job = ? AND {IS_HELD} AND held_gist IN ?"
    return set(run.tx.column(sql, run.job.name, words_hashes)) if words_hashes else set()


def hold_changes(run: LockedRun, urls: Sequence[str]) -> None:
    update(run, urls, f"held = {HELD}, held_gist = gist")


def hold_sign_ins(run: LockedRun, urls: Sequence[str]) -> None:
    """As removals that only an approval releases."""
    update(run, urls, f"held = {HELD}, gone_in = ?, gone_for = 'private', gone_to = NULL")


def hold_some_gone(run: LockedRun) -> int:
    """This and the next take a slice, and say how many pages that was."""
    urls = some(run, f"{GONE} AND held = {NOT_HELD}")
    update(run, urls, f"held = {HELD}")
    return len(urls)


def remove_some(run: LockedRun, where: str) -> int:
    urls = some(run, where)
    rows = select(run, urls, "url, gone_for, gone_to")
    run.tx.insert("removals (run, url, reason, moved_to)", [(run.id, *row) for row in rows])
    forget(run, urls)
    return len(urls)


def count_held(run: LockedRun) -> int:
    """Also stores the count with the job, where `status` reads it."""
    held = count(run, IS_HELD)
    run.tx.run("UPDATE jobs SET held = ? WHERE name = ?", held, run.job.name)
    return held


def some_held(tx: Tx, job: str) -> list[str]:
    return sorted(tx.column(f"SELECT url FROM pages WHERE job = ? AND {IS_HELD} LIMIT 500", job))


def count_entries(tx: Tx, job: str) -> int:
    return int(tx.value(f"SELECT COUNT(*) FROM pages WHERE job = ? AND {IN_FEED}", job))


def not_entries(tx: Tx, job: str, urls: list[str]) -> list[str]:
    sql = f"SELECT url FROM pages WHERE {PAGES_BY_KEY} AND {IN_FEED}"
    return sorted(set(urls).difference(tx.column(sql, job, list(map(key_of, urls)))))


def approve(tx: Tx, job: str) -> int:
    """Let what is held back into the next complete run's feed."""
    tx.rows(f"SELECT id FROM runs WHERE job = ? AND state <> 'ended' {LOCK}", job)
    tx.run("UPDATE jobs SET held = 0 WHERE name = ?", job)
    count = tx.run(f"UPDATE pages SET held = {APPROVED} WHERE job = ? AND {IS_HELD}", job)
    if count:  # updates would find the rest of a great change a few pages at a time
        want_whole_run(tx, job)
    return count


def removals(store: Database, run: int) -> Iterator[list[Row]]:
    """Each one's URL, its reason, and where it has moved to. Earlier formats stored no reason."""
    sql = """SELECT id, url, COALESCE(reason, 'gone'), moved_to FROM removals
             WHERE run = ? AND id > ? ORDER BY id LIMIT 2000"""
    for rows in store.in_slices(sql, run):
        yield [row[1:] for row in rows]


def some(run: LockedRun, where: str) -> list[str]:
    sql = f"SELECT url FROM pages WHERE job = ? AND ({where}) LIMIT {AT_ONCE}"
    return run.tx.column(sql, run.job.name, *numbers_for(run, where))
